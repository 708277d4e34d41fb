"""MobileNetV3 as `aia_core` runs it, from the file that `mobilenet_rounding` makes."""

import json
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from aia._base.arrays import Array, unit
from aia_core import Gallery, _network

# The lengths of these parts of a vector, beside the embedding's 1.
MEANS_LENGTH = 0.7  # early layers keep colour and texture
PEAKS_LENGTH = 0.7  # the last layer's peaks keep small things, which its means lose


class Standard(NamedTuple):
    """What the first so many channels are on usual photos."""

    centres: Array
    deviations: Array

    def scores(self, channels: Array) -> Array:
        return (channels[: len(self.centres)] - self.centres) / self.deviations


class CompiledMobileNet:
    def __init__(self, content: bytes) -> None:
        tree = _tree_in(content)
        self.network = _network.Network(
            border=tree["border"],
            blocks=[_block(block) for block in tree["blocks"]],
            last=_network.Pointwise(**tree["last"]),
            head=_network.Dense(**tree["head"]),
        )
        self.usual_means = Standard(*tree["means"])
        self.mean_axes = Gallery(tree["mean_axes"], "dot", dtype=np.float16)
        self.usual_peaks = Standard(*tree["peaks"])

    def __call__(self, rgb: Array) -> Array:
        """Return the head's hidden layer, the means of the early layers, and the peaks of the last."""
        outputs = self.network.run(rgb)
        (means,) = self.mean_axes.pairwise(self.usual_means.scores(outputs.means)[None])
        peaks = self.usual_peaks.scores(outputs.peaks)
        return np.concatenate([unit(outputs.head), MEANS_LENGTH * unit(means), PEAKS_LENGTH * unit(peaks)])


def _tree_in(content: bytes) -> dict[str, Any]:
    arrays = safetensors.numpy.load(content)

    def with_array(node: dict[str, Any]) -> Any:
        return arrays[node["array"]] if "array" in node else node

    return json.loads(arrays["tree"].tobytes(), object_hook=with_array)


def _block(tree: dict[str, Any]) -> _network.Block:
    gate = None
    if tree["gate"]:
        gate = _network.Gate(**{name: _network.Dense(**layer) for name, layer in tree["gate"].items()})
    return _network.Block(
        widen=_network.Pointwise(**tree["widen"]),
        depthwise=_network.Depthwise(**tree["depthwise"]),
        gate=gate,
        narrow=_network.Pointwise(**tree["narrow"]),
        adds_input=tree["adds_input"],
    )
