"""Writes an ONNX graph, one operation at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aia._base.arrays import Array
from aia._base.extras import require

onnx = require("onnx", "accurate")

RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's fused operations
# Seven bits of range keep the byte products of processors without VNNI from saturating.
LARGEST_WEIGHT = 64
Value = str | Array | Sequence[int] | float  # an earlier result, or a constant


class Graph:
    def __init__(self, dtype: type, shape: Sequence[int | str]) -> None:
        """Its one input is called "input"."""
        self.model = onnx.helper.make_model(
            onnx.helper.make_graph([], "aia", [_declared("input", dtype, shape)], []),
            opset_imports=[onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid(RUNTIME, 1)],
            ir_version=9,
        )

    def __call__(self, operation: str, *inputs: Value, **attributes: Any) -> str:
        return self.several(1, operation, *inputs, **attributes)[0]

    def several(self, count: int, operation: str, *inputs: Value, **attributes: Any) -> list[str]:
        nodes = self.model.graph.node
        outputs = [f"{operation}{len(nodes)}.{number}" for number in range(count)]
        nodes.append(onnx.helper.make_node(operation, list(map(self.named, inputs)), outputs, **attributes))
        return outputs

    def named(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        constants = self.model.graph.initializer
        constants.append(onnx.numpy_helper.from_array(array, f"constant{len(constants)}"))
        return constants[-1].name

    def pixels(self, mean: Array, deviation: Array) -> str:
        """Turn the input of (height, width, 3) bytes into a normalised batch of one, channels first."""
        planes = self("Transpose", "input", perm=[2, 0, 1])
        batch = self("Unsqueeze", planes, [0])
        values = self("Cast", batch, to=onnx.TensorProto.FLOAT)
        centred = self("Sub", values, 255 * mean[:, None, None])
        return self("Div", centred, 255 * deviation[:, None, None])

    def eight_bit_product(self, rows: str, weights: Array, bias: Array) -> str:
        """The weights are (outputs, inputs). Each output has its scale, and the rows get one as they come."""
        scales = np.maximum(abs(weights).max(1), 1e-12) / LARGEST_WEIGHT
        rounded = np.rint(weights.T / scales).astype(np.int8)
        return self("DynamicQuantizeMatMul", rows, rounded, scales, "", bias, domain=RUNTIME)

    def finished(self, *outputs: tuple[str, float]) -> bytes:
        """Return the graph. Its one output joins these rows, each scaled to the length that comes with it."""
        scaled = (self("Mul", self("LpNormalization", rows), length) for rows, length in outputs)
        joined = self("Concat", *(self("Reshape", rows, [-1]) for rows in scaled), axis=0)
        self.model.graph.output.append(_declared(joined, np.float32, None))
        return self.model.SerializeToString()


def _declared(name: str, dtype: type, shape: Sequence[int | str] | None) -> Any:
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.helper.make_tensor_value_info(name, element, shape)
