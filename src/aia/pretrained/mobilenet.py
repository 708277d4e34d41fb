"""The ONNX graph of MobileNetV3-Large, on which the models of aia 0.2.0 run."""

from collections.abc import Mapping

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph
from aia.pretrained.mobilenet_layers import Block, Layer, read_layers
from aia.pretrained.published import IMAGENET_DEVIATION, IMAGENET_MEAN


class _Convolutions:
    def __init__(self, graph: Graph, eight_bits: bool) -> None:
        self.graph = graph
        self.eight_bits = eight_bits

    def __call__(self, planes: str, layer: Layer) -> str:
        outputs, inputs, side, _ = layer.kernels.shape
        planes = self.graph(
            "Conv",
            planes,
            layer.kernels,
            layer.bias,
            strides=[layer.stride] * 2,
            pads=[side // 2] * 4,
            group=outputs if inputs == 1 else 1,
        )
        if layer.activation == "swish":
            return self.gated(planes, planes)
        if layer.activation == "relu":
            return self.graph("Relu", planes)
        return planes

    def dense(self, row: str, layer: Layer) -> str:
        """These layers hold two thirds of the weights and use each once, so reading them is all they cost."""
        if self.eight_bits:
            return self.graph.eight_bit_product(row, layer.matrix, layer.bias)
        return self.graph("Gemm", row, layer.matrix, layer.bias, transB=1)

    def mean(self, planes: str) -> str:
        return self.graph("Flatten", self.graph("GlobalAveragePool", planes))

    def gated(self, planes: str, gates: str) -> str:
        return self.graph("Mul", planes, self.graph("HardSigmoid", gates, alpha=1 / 6))

    def block(self, planes: str, block: Block) -> str:
        wide = self(planes, block.widen)
        filtered = self(wide, block.depthwise)
        if block.gate:
            squeezed = self.graph("Relu", self.dense(self.mean(filtered), block.gate.reduce))
            gates = self.dense(squeezed, block.gate.expand)
            filtered = self.gated(filtered, self.graph("Unsqueeze", gates, [2, 3]))
        result = self(filtered, block.narrow)
        if block.shortcut == "none":
            return result
        return self.graph("Add", wide if block.shortcut == "wide" else planes, result)


def image_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """The graph takes any size, and gives the head's hidden layer, before its activation."""
    op = Graph(np.uint8, ["height", "width", 3])
    convolve = _Convolutions(op, eight_bits)
    layers = read_layers(weights)
    planes = op.pixels(IMAGENET_MEAN, IMAGENET_DEVIATION)
    for block in layers.blocks:
        planes = convolve.block(planes, block)
    planes = convolve(planes, layers.last)
    return op.finished((convolve.dense(convolve.mean(planes), layers.head), 1.0))
