"""ONNX Runtime, on the calling thread and without its usage reports."""

import os
from typing import Any

from aia._base.extras import require


def open_session(graph: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read at the import
    runtime = require("onnxruntime", "accurate")
    runtime.disable_telemetry_events()  # the program may have imported it before
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
