"""MobileNetV3 as `aia_core` runs it, from the file that `mobilenet_rounding` makes."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from aia._base.arrays import Array, unit
from aia_core import _network

EARLY_CHANNELS = 2_424  # of the first twelve blocks
EARLY_LENGTH = 0.4  # of their standardised means, on a usual photo


class CompiledMobileNet:
    def __init__(self, content: bytes) -> None:
        tree = _tree_in(content)
        self.network = _network.Network(
            border=tree["border"],
            blocks=[_block(block) for block in tree["blocks"]],
            last=_network.Pointwise(**tree["last"]),
            head=_network.Dense(**tree["head"]),
        )
        self.centres = tree["mean_centres"][:EARLY_CHANNELS]
        self.factors = EARLY_LENGTH / EARLY_CHANNELS**0.5 / tree["mean_deviations"][:EARLY_CHANNELS]

    def __call__(self, rgb: Array) -> Array:
        """Return the head's hidden layer at length 1, and then the means of early layers."""
        head, means = self.network.run(rgb)
        early = (means[:EARLY_CHANNELS] - self.centres) * self.factors
        return np.concatenate([unit(head), early])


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
