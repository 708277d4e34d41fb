"""The layers of MobileNetV3-Large (Howard et al., 2019), read from weights that have timm's names."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array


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


class Layer(NamedTuple):
    """A convolution, with its batch normalisation folded in."""

    name: str
    kernels: Array  # (outputs, inputs, side, side); a depthwise layer has one input
    bias: Array
    activation: str = "none"
    stride: int = 1

    @property
    def matrix(self) -> Array:
        """The kernels as (outputs, inputs), for patches whose channels come last."""
        return self.kernels.transpose(0, 2, 3, 1).reshape(len(self.kernels), -1)


class Gate(NamedTuple):
    """Squeeze-and-excite: the means of a map decide how much of each channel passes."""

    reduce: Layer
    expand: Layer


class Block(NamedTuple):
    widen: Layer
    depthwise: Layer
    gate: Gate | None
    narrow: Layer
    shortcut: str  # what is added to its result: its "input", its "wide" map, or "none"


class Layers(NamedTuple):
    blocks: list[Block]  # the first is widened by the stem
    last: Layer
    head: Layer


def read_layers(weights: Mapping[str, Array]) -> Layers:
    first = Block(
        widen=_folded(weights, "conv_stem", "bn1", "swish", stride=2),
        depthwise=_folded(weights, "blocks.0.0.conv_dw", "blocks.0.0.bn1", "relu"),
        gate=None,
        narrow=_folded(weights, "blocks.0.0.conv_pw", "blocks.0.0.bn2"),
        shortcut="wide",
    )
    last = _folded(weights, "blocks.6.0.conv", "blocks.6.0.bn1", "swish")
    return Layers([first, *_later_blocks(weights)], last, _plain(weights, "conv_head"))


def _later_blocks(weights: Mapping[str, Array]) -> Iterator[Block]:
    for number, stage in enumerate(STAGES, 1):
        for place in range(stage.blocks):
            name = f"blocks.{number}.{place}"
            stride = 1 if place else stage.stride
            yield Block(
                widen=_folded(weights, f"{name}.conv_pw", f"{name}.bn1", stage.activation),
                depthwise=_folded(weights, f"{name}.conv_dw", f"{name}.bn2", stage.activation, stride),
                gate=_gate(weights, f"{name}.se"),
                narrow=_folded(weights, f"{name}.conv_pwl", f"{name}.bn3"),
                shortcut="input" if place else "none",
            )


def _gate(weights: Mapping[str, Array], name: str) -> Gate | None:
    if f"{name}.conv_reduce.weight" not in weights:
        return None
    return Gate(_plain(weights, f"{name}.conv_reduce"), _plain(weights, f"{name}.conv_expand"))


def _plain(weights: Mapping[str, Array], name: str) -> Layer:
    return Layer(name, weights[f"{name}.weight"], weights[f"{name}.bias"])


def _folded(
    weights: Mapping[str, Array], name: str, norm: str, activation: str = "none", stride: int = 1
) -> Layer:
    gains = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernels = weights[f"{name}.weight"] * gains[:, None, None, None]
    bias = weights[f"{norm}.bias"] - gains * weights[f"{norm}.running_mean"]
    return Layer(name, kernels, bias, activation, stride)
