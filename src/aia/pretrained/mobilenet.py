"""The graph of MobileNetV3-Large (Howard et al., 2019), with timm's names for its weights."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph
from aia.pretrained.published import IMAGENET_DEVIATION, IMAGENET_MEAN


class Stage(NamedTuple):
    blocks: int
    stride: int  # of the first
    activation: str


STAGES = (
    Stage(2, 2, "relu"),
    Stage(3, 2, "relu"),
    Stage(4, 2, "swish"),
    Stage(2, 1, "swish"),
    Stage(3, 2, "swish"),
)


class _Convolutions:
    def __init__(self, graph: Graph, weights: Mapping[str, Array], eight_bits: bool) -> None:
        self.graph = graph
        self.weights = weights
        self.eight_bits = eight_bits

    def __call__(self, planes: str, name: str, norm: str, activation: str = "", stride: int = 1) -> str:
        """Add a convolution, with its batch normalisation folded in."""
        weights = self.weights
        gains = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernels = weights[f"{name}.weight"] * gains[:, None, None, None]
        bias = weights[f"{norm}.bias"] - gains * weights[f"{norm}.running_mean"]
        outputs, inputs, side, _ = kernels.shape
        groups = outputs if inputs == 1 else 1
        planes = self.graph(
            "Conv", planes, kernels, bias, strides=[stride] * 2, pads=[side // 2] * 4, group=groups
        )
        if activation == "swish":
            return self.gated(planes, planes)
        if activation == "relu":
            return self.graph("Relu", planes)
        return planes

    def dense(self, row: str, name: str) -> str:
        """These layers hold two thirds of the weights and use each once, so reading them is all they cost."""
        weights = self.weights[f"{name}.weight"][:, :, 0, 0]
        bias = self.weights[f"{name}.bias"]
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
    """The graph takes any size, and gives the head's hidden layer, before its activation."""
    op = Graph(np.uint8, ["height", "width", 3])
    convolve = _Convolutions(op, weights, eight_bits)
    pixels = op.pixels(IMAGENET_MEAN, IMAGENET_DEVIATION)
    planes = convolve(pixels, "conv_stem", "bn1", "swish", stride=2)
    filtered = convolve(planes, "blocks.0.0.conv_dw", "blocks.0.0.bn1", "relu")
    planes = op("Add", planes, convolve(filtered, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))
    for number, stage in enumerate(STAGES, 1):
        planes = convolve.block(planes, f"blocks.{number}.0", stage.activation, stage.stride)
        for block in range(1, stage.blocks):
            residual = convolve.block(planes, f"blocks.{number}.{block}", stage.activation, 1)
            planes = op("Add", planes, residual)
    planes = convolve(planes, "blocks.6.0.conv", "blocks.6.0.bn1", "swish")
    return op.finished((convolve.dense(convolve.mean(planes), "conv_head"), 1.0))
