"""Rounds MobileNetV3 to the bytes that `aia_core` multiplies.

Each input channel of a 1 × 1 layer has a fixed range, which bench/mobilenet_ranges.py measured on photos. Its
step is folded into the weights before they are rounded, and the bias makes up for what rounding does to the
layer's mean.
"""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from aia._base.arrays import Array
from aia.pretrained.mobilenet_layers import Block, Layer, read_layers
from aia.pretrained.published import IMAGENET_DEVIATION, IMAGENET_MEAN
from aia_core._network import LARGEST_SUM, largest_sums

RANGES_FILE = "mobilenet_ranges.npz"
LARGEST_CODE = 127
# The sums have 16 bits, so fewer levels for the inputs leave more for the weights. Pooling averages the
# errors of inputs away, and those of weights not.
TOP = 160
FEW_INPUTS = 24  # up to which a layer's sums have room for all 255
BORDER = np.rint(255 * IMAGENET_MEAN)  # stands for the zeros around the normalised picture

type Arguments = dict[str, Any]  # of a class of `aia_core._network`


class Range(NamedTuple):
    """What a layer's input channels were on photos."""

    low: Array
    high: Array
    mean: Array


class Levels(NamedTuple):
    """An input is ``steps * (byte - zeros)``."""

    steps: Array
    zeros: Array
    top: int


def rounded_network(weights: Mapping[str, Array]) -> bytes:
    with files("aia.pretrained").joinpath(RANGES_FILE).open("rb") as file:
        ranges = {name: values.astype(float) for name, values in np.load(file).items()}
    layers = read_layers(weights)
    tree = {
        "border": BORDER,
        "blocks": [_block(block, ranges) for block in layers.blocks],
        "last": _pointwise(layers.last, ranges),
        "head": _dense(layers.head),
        "means": ranges["means"],
        "mean_axes": ranges["mean_axes"],
        "peaks": ranges["peaks"],
    }
    return _file_of(tree)


def _file_of(tree: Arguments) -> bytes:
    """Return a safetensors file, whose array "tree" is JSON that names the others."""
    arrays: dict[str, Array] = {}

    def named(array: Array) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(array, np.int8 if array.dtype == np.int8 else np.float32)
        return {"array": name}

    text = json.dumps(tree, default=named)
    arrays["tree"] = np.frombuffer(text.encode(), np.uint8)
    return safetensors.numpy.save(arrays)


def _block(block: Block, ranges: Mapping[str, Array]) -> Arguments:
    gate = None
    if block.gate:
        gate = {"reduce": _dense(block.gate.reduce), "expand": _dense(block.gate.expand)}
    widen = _stem if block.shortcut == "wide" else _pointwise
    return {
        "widen": widen(block.widen, ranges),
        "depthwise": _depthwise(block.depthwise),
        "gate": gate,
        "narrow": _pointwise(block.narrow, ranges),
        "adds_input": block.shortcut == "input",
    }


def _stem(layer: Layer, ranges: Mapping[str, Array]) -> Arguments:
    """Its inputs are the picture's own bytes."""
    pixels = layer.matrix.shape[1] // 3
    steps = np.tile(1 / (255 * IMAGENET_DEVIATION), pixels)
    zeros = np.tile(255 * IMAGENET_MEAN, pixels)
    return _product(layer, Levels(steps, zeros, top=255), Range(*ranges[layer.name]).mean)


def _pointwise(layer: Layer, ranges: Mapping[str, Array]) -> Arguments:
    seen = Range(*ranges[layer.name])
    spans = seen.high - seen.low
    # A channel that photos hardly use may be the one that noise or a drawing does.
    spans = np.maximum(spans, np.median(spans))
    top = 255 if len(spans) <= FEW_INPUTS else TOP
    steps = spans / top
    # Spare range goes to each side as far as the channel does, and zero gets a level of its own.
    reach = np.maximum(abs(seen.low) + abs(seen.high), 1e-12)
    spare = spans - (seen.high - seen.low)
    low = seen.low - spare * abs(seen.low) / reach
    zeros = np.rint(-low / steps)
    return _product(layer, Levels(steps, zeros, top), seen.mean)


def _product(layer: Layer, levels: Levels, mean_input: Array) -> Arguments:
    codes, scales = _codes_within_sums(layer.matrix * levels.steps, LARGEST_SUM // levels.top)
    mean_byte = mean_input / levels.steps + levels.zeros
    return {
        "codes": codes,
        "scales": scales,
        "biases": layer.bias + layer.matrix @ mean_input - scales * (codes @ mean_byte),
        "factors": 1 / levels.steps,
        "zeros": levels.zeros,
        "top": levels.top,
        "activation": layer.activation,
    }


def _codes_within_sums(weights: Array, largest_sum: int) -> tuple[Array, Array]:
    """Return each row in bytes, with the finest scale at which no sum can overflow."""
    scales = np.maximum(_scales_for_bytes(weights), largest_sums(weights) / largest_sum)
    while True:
        codes = np.rint(weights / scales[:, None]).astype(np.int8)
        too_large = largest_sums(codes) > largest_sum
        if not too_large.any():
            return codes, scales
        scales[too_large] *= 1.01


def _scales_for_bytes(weights: Array) -> Array:
    return np.maximum(abs(weights).max(1), 1e-12) / LARGEST_CODE


def _dense(layer: Layer) -> Arguments:
    scales = _scales_for_bytes(layer.matrix)
    codes = np.rint(layer.matrix / scales[:, None]).astype(np.int8)
    return {"codes": codes, "scales": scales, "biases": layer.bias}


def _depthwise(layer: Layer) -> Arguments:
    taps = layer.kernels[:, 0]
    return {
        "taps": np.where(abs(taps) < 1e-12, 0, taps),  # subnormal products are slow on some processors
        "biases": layer.bias,
        "stride": layer.stride,
        "activation": layer.activation,
    }
