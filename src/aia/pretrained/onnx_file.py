"""A user's own ONNX file as the backbone."""

import hashlib
import os
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from aia._base.arrays import Array, unit
from aia.errors import InputError
from aia.pretrained.built import backbone_cache
from aia.pretrained.published import IMAGENET_DEVIATION, IMAGENET_MEAN, SIDE
from aia.pretrained.runtime import open_session

OTHER_TOKENS = 0.6  # the weight of their mean, beside the first


class Levels(NamedTuple):
    """What the red, green and blue of an input are normalised by, where they run from 0 to 1."""

    mean: list[float]
    deviation: list[float]

    @classmethod
    def checked(cls, mean: Any, deviation: Any) -> Levels:
        """Each is one number, three, or None for ImageNet's."""
        if mean is None:
            mean = IMAGENET_LEVELS.mean
        if deviation is None:
            deviation = IMAGENET_LEVELS.deviation
        return cls(_three_levels("mean", mean, 0), _three_levels("deviation", deviation, 1e-3))


IMAGENET_LEVELS = Levels(IMAGENET_MEAN.tolist(), IMAGENET_DEVIATION.tolist())


def _three_levels(name: str, given: Any, least: float) -> list[float]:
    values = given if isinstance(given, list | tuple) else [given]
    in_range = all(isinstance(value, Real) and least <= float(value) <= 1 for value in values)
    if len(values) not in (1, 3) or not in_range:
        raise InputError(f"{name} must be one or three numbers from {least:g} to 1, got {given!r}")
    return [float(value) for value in values] * (3 // len(values))


def resized_by_pillow(rgb: Array, height: int, width: int) -> Array:
    """Models are trained with this resizer, and a network in eight bits magnifies another's rounding."""
    return np.asarray(Image.fromarray(rgb).resize((width, height), Image.Resampling.BICUBIC))


def pinned_file(path: str, digest: str) -> bytes:
    """Read the file with that SHA-256: at or in ``AIA_BACKBONE``, where it was, or in the cache."""
    name = Path(path).name
    places = [Path(path), backbone_cache() / name]
    if variable := os.environ.get("AIA_BACKBONE"):
        places = [Path(variable), Path(variable, name), *places]
    problem = f"{path} is missing or unreadable"
    for place in places:
        with suppress(OSError):
            content = place.read_bytes()
            if hashlib.sha256(content).hexdigest() == digest:
                return content
            problem = f"{place} differs from the one that it was trained with"
    raise InputError(
        f"the model's backbone {problem} (SHA-256 {digest[:16]}…). Copy that file from the machine that "
        f"trained the model to {backbone_cache() / name}, or set AIA_BACKBONE to it, or train again"
    )


class OnnxFile:
    """A model with one float image as input."""

    def __init__(self, name: str, graph: bytes, levels: Levels) -> None:
        self.mean = (255 * np.array(levels.mean)).astype(np.float32)
        self.deviation = (255 * np.array(levels.deviation)).astype(np.float32)
        try:
            self.session = open_session(graph)
            (entry,) = self.session.get_inputs()
            self.input = entry.name
            self.channels_last = entry.shape[3] == 3
            sides = entry.shape[1:3] if self.channels_last else entry.shape[2:]
            self.size = [side if isinstance(side, int) else SIDE for side in sides]
            self(np.zeros((8, 8, 3), np.uint8))
        except InputError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(
                f"{name}: not a self-contained ONNX model with one float32 image as input: {error}"
            ) from None

    def __call__(self, rgb: Array) -> Array:
        """Pool the first output: a vector, a map's mean, or the first token and the mean of the others."""
        pixels = (resized_by_pillow(rgb, *self.size) - self.mean) / self.deviation
        if not self.channels_last:
            pixels = pixels.transpose(2, 0, 1)
        first_output = self.session.run(None, {self.input: np.ascontiguousarray(pixels)[None]})[0]
        values = np.nan_to_num(first_output[0].astype(np.float32))
        if values.ndim == 2 and len(values) > 1:
            return np.concatenate([unit(values[0]), OTHER_TOKENS * unit(values[1:].mean(0))])
        if values.ndim == 3:
            return unit(values.mean((0, 1) if self.channels_last else (1, 2)))
        return unit(values.ravel())
