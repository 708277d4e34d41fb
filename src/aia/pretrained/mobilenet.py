"""The graph of MobileNetV3-Large (Howard et al., 2019), with timm's names for its weights."""

from collections.abc import Mapping

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph
from aia.pretrained.published import IMAGENET_DEVIATION, IMAGENET_MEAN

# Blocks, the stride of the first, and the activation.
STAGES = (2, 2, "relu"), (3, 2, "relu"), (4, 2, "swish"), (2, 1, "swish"), (3, 2, "swish")


class _Convolutions:
    def __init__(self, graph: Graph, weights: Mapping[str, Array], eight_bits: bool) -> None:
        self.graph, self.weights, self.eight_bits = graph, weights, eight_bits

    def __call__(self, planes: str, name: str, norm: str, activation: str = "", stride: int = 1) -> str:
        """A convolution, with its batch normalisation folded in."""
        op, weights, kernels = self.graph, self.weights, self.weights[f"{name}.weight"]
        gains = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernels = kernels * gains[:, None, None, None]
        bias = weights[f"{norm}.bias"] - gains * weights[f"{norm}.running_mean"]
        groups, padding = len(kernels) if kernels.shape[1] == 1 else 1, kernels.shape[2] // 2
        planes = op("Conv", planes, kernels, bias, strides=[stride] * 2, pads=[padding] * 4, group=groups)
        if activation == "swish":
            return self.gated(planes, planes)
        return op("Relu", planes) if activation else planes

    def dense(self, row: str, name: str) -> str:
        """These layers hold two thirds of the weights and use each once, so reading them is all they cost."""
        weights, bias = self.weights[f"{name}.weight"][:, :, 0, 0], self.weights[f"{name}.bias"]
        if self.eight_bits:
            return self.graph.eight_bit_product(row, weights, bias)
        return self.graph("Gemm", row, weights, bias, transB=1)

    def mean(self, planes: str) -> str:
        return self.graph("Flatten", self.graph("GlobalAveragePool", planes))

    def gated(self, planes: str, gates: str) -> str:
        return self.graph("Mul", planes, self.graph("HardSigmoid", gates, alpha=1 / 6))

    def block(self, planes: str, name: str, activation: str, stride: int) -> str:
        wide = self(planes, f"{name}.conv_pw", f"{name}.bn1", activation)
        wide = self(wide, f"{name}.conv_dw", f"{name}.bn2", activation, stride)
        if f"{name}.se.conv_reduce.weight" in self.weights:
            squeezed = self.graph("Relu", self.dense(self.mean(wide), f"{name}.se.conv_reduce"))
            gates = self.dense(squeezed, f"{name}.se.conv_expand")
            wide = self.gated(wide, self.graph("Unsqueeze", gates, [2, 3]))
        return self(wide, f"{name}.conv_pwl", f"{name}.bn3")


def image_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """Takes any size. Gives the head's hidden layer, before its activation."""
    op = Graph(np.uint8, ["height", "width", 3])
    convolve = _Convolutions(op, weights, eight_bits)
    planes = convolve(op.pixels(IMAGENET_MEAN, IMAGENET_DEVIATION), "conv_stem", "bn1", "swish", 2)
    filtered = convolve(planes, "blocks.0.0.conv_dw", "blocks.0.0.bn1", "relu")
    planes = op("Add", planes, convolve(filtered, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))
    for stage, (blocks, stride, activation) in enumerate(STAGES, 1):
        planes = convolve.block(planes, f"blocks.{stage}.0", activation, stride)
        for block in range(1, blocks):
            planes = op("Add", planes, convolve.block(planes, f"blocks.{stage}.{block}", activation, 1))
    mean = convolve.mean(convolve(planes, "blocks.6.0.conv", "blocks.6.0.bn1", "swish"))
    return op.finished((convolve.dense(mean, "conv_head"), 1.0))
