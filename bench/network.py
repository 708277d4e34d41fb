"""Times MobileNetV3 alone, at 288 × 192 on one thread, beside ONNX Runtime and OpenVINO at each precision.

It needs openvino and nncf, without openvino-telemetry. The peers get a fixed shape, and their input ready.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np
import onnx

import aia_core
from aia._base.arrays import Array, unit
from aia.images.reading import read_image
from aia.labels.sources import read_labels
from aia.pretrained import mobilenet, networks, published
from aia.pretrained.built import Weights
from aia.pretrained.mobilenet_compiled import CompiledMobileNet
from aia.pretrained.runtime import open_session
from bench.common import DATA, duration, interleaved, machine, print_table

HEIGHT = 192
WIDTH = 288
CALIBRATING = 32  # photos, for the peers' 8 bits
TIMED = 16

type Run = Callable[[Array], Array]


def peer_graph(weights: Weights, eight_bits: bool, hard_swish: bool) -> onnx.ModelProto:
    """Return the graph from the normalised picture on, with each activation as one node or as two."""
    model = onnx.load_from_string(mobilenet.image_graph(weights, eight_bits))
    nodes = list(model.graph.node)
    nodes = nodes[[node.op_type for node in nodes].index("Conv") :]
    nodes[0].input[0] = "input"
    gates = {node.output[0]: node.input[0] for node in nodes if node.op_type == "HardSigmoid"}
    for place, node in enumerate(nodes):
        if hard_swish and node.op_type == "Mul" and gates.get(node.input[1]) == node.input[0]:
            nodes[place] = onnx.helper.make_node("HardSwish", node.input[:1], node.output)
    used = {name for node in nodes for name in node.input} | {model.graph.output[0].name}
    picture = onnx.helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [1, 3, HEIGHT, WIDTH])
    graph = onnx.helper.make_graph(
        [node for node in nodes if node.output[0] in used],
        "peer",
        [picture],
        model.graph.output,
        [constant for constant in model.graph.initializer if constant.name in used],
    )
    return onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def in_runtime(model: onnx.ModelProto) -> Run:
    session = open_session(model.SerializeToString())
    return lambda batch: session.run(None, {"input": batch})[0]


def runtime_peers(weights: Weights, calibration: list[Array]) -> Iterator[tuple[str, Run]]:
    yield "ONNX Runtime, float32", in_runtime(peer_graph(weights, False, True))
    yield "ONNX Runtime, dense layers in 8 bits", in_runtime(peer_graph(weights, True, False))

    from onnxruntime import quantization  # after open_session has turned the usage reports off

    class Reader(quantization.CalibrationDataReader):
        batches = iter(calibration)

        def get_next(self) -> dict[str, Array] | None:
            batch = next(self.batches, None)
            return None if batch is None else {"input": batch}

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(peer_graph(weights, False, False), path)
        options = {
            "per_channel": True,
            "reduce_range": True,
            "activation_type": quantization.QuantType.QUInt8,
        }
        quantization.quantize_static(path, path, Reader(), **options)
        yield "ONNX Runtime, 8 bits", in_runtime(onnx.load(path))


def openvino_peers(weights: Weights, calibration: list[Array]) -> Iterator[tuple[str, Run]]:
    import nncf
    import openvino

    core = openvino.Core()

    def compiled(model: openvino.Model, precision: str) -> Run:
        options = {
            "INFERENCE_NUM_THREADS": 1,
            "INFERENCE_PRECISION_HINT": precision,
            "ENABLE_CPU_PINNING": False,
        }
        request = core.compile_model(model, "CPU", options).create_infer_request()
        return lambda batch: request.infer(batch, share_inputs=True)[0]

    model = core.read_model(peer_graph(weights, False, True).SerializeToString())
    yield "OpenVINO, float32", compiled(model, "f32")
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        yield "OpenVINO, bfloat16", compiled(model, "bf16")
    rounded = nncf.quantize(model, nncf.Dataset(calibration), subset_size=len(calibration))
    yield "OpenVINO, 8 bits", compiled(rounded, "f32")


def as_batch(rgb: Array) -> Array:
    normalised = (rgb / 255 - published.IMAGENET_MEAN) / published.IMAGENET_DEVIATION
    return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)


def run_all(run: Run, inputs: list[Array]) -> list[Array]:
    return [run(each) for each in inputs]


@click.command(help=__doc__)
@click.option("--seconds", default=10.0, help="How long the calls take turns.")
def main(seconds: float) -> None:
    if find_spec("openvino_telemetry"):
        sys.exit("OpenVINO would send usage reports; run pip uninstall openvino-telemetry")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    weights = Weights(published.published_file(published.MOBILENET, published.WEIGHTS_FILE, []))
    paths = read_labels(DATA / "voc/train.csv").images[:CALIBRATING]
    paths += read_labels(DATA / "voc/test.csv").images[:TIMED]
    pictures = [aia_core.resize(read_image(path), HEIGHT, WIDTH) for path in paths]
    batches = [as_batch(picture) for picture in pictures]
    own = CompiledMobileNet(networks.COMPILED_MOBILENET.graph.file().content).network

    calls = {"aia": partial(run_all, lambda rgb: own.run(rgb).head, pictures[CALIBRATING:])}
    for peers in runtime_peers, openvino_peers:
        for name, run in peers(weights, batches[:CALIBRATING]):
            calls[name] = partial(run_all, run, batches[CALIBRATING:])
    exact = np.array(calls["ONNX Runtime, float32"]())
    cosines = [(unit(np.array(call())) * exact).sum(1).mean() for call in calls.values()]
    times = interleaved(*calls.values(), seconds=seconds)
    print(machine())
    print_table(
        ["Network alone", "Time", "As a multiple of aia's", "Cosine with float32"],
        [
            [name, duration(time / TIMED), f"{time / times[0]:.2f}", f"{cosine:.3f}"]
            for name, time, cosine in zip(calls, times, cosines, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
