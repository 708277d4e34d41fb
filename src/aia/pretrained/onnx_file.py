"""A user's own ONNX file as the backbone."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from aia._base.arrays import Array, unit
from aia.errors import InputError
from aia.pretrained.networks import backbone_cache
from aia.pretrained.published import SIDE
from aia.pretrained.runtime import open_session

OTHER_TOKENS = 0.6  # the weight of their mean, beside the first


def resized_by_pillow(rgb: Array, height: int, width: int) -> Array:
    """Stored models were trained so, and a network in eight bits magnifies another resizer's rounding."""
    return np.asarray(Image.fromarray(rgb).resize((width, height), Image.Resampling.BICUBIC))


def pinned_file(path: str, digest: str) -> bytes:
    """The file with that SHA-256: at or in ``AIA_BACKBONE``, where it was, or in the cache."""
    named, name = os.environ.get("AIA_BACKBONE"), Path(path).name
    problem = f"{path} is missing or unreadable"
    for place in *([Path(named), Path(named, name)] if named else []), Path(path), backbone_cache() / name:
        with suppress(OSError):
            if hashlib.sha256(content := place.read_bytes()).hexdigest() == digest:
                return content
            problem = f"{place} differs from the one that it was trained with"
    raise InputError(
        f"the model's backbone {problem} (SHA-256 {digest[:16]}…). Copy that file from the machine that "
        f"trained the model to {backbone_cache() / name}, or set AIA_BACKBONE to it, or train again"
    )


class OnnxFile:
    """A model with one float image as input."""

    def __init__(self, name: str, graph: bytes, mean: Sequence[float], deviation: Sequence[float]) -> None:
        self.mean, self.deviation = (255 * np.array([mean, deviation])).astype(np.float32)
        try:
            self.session = open_session(graph)
            (entry,) = self.session.get_inputs()
            self.input, self.channels_last = entry.name, entry.shape[3] == 3
            sides = entry.shape[1:3] if self.channels_last else entry.shape[2:]
            self.size = [side if isinstance(side, int) else SIDE for side in sides]
            self.length = len(self(np.zeros((8, 8, 3), np.uint8)))
        except InputError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(
                f"{name}: not a self-contained ONNX model with one float32 image as input: {error}"
            ) from None

    def __call__(self, rgb: Array) -> Array:
        """From the first output: a vector, a map's mean, or the first token and the mean of the others."""
        pixels = (resized_by_pillow(rgb, *self.size) - self.mean) / self.deviation
        batch = np.ascontiguousarray(pixels if self.channels_last else pixels.transpose(2, 0, 1))[None]
        output = np.nan_to_num(self.session.run(None, {self.input: batch})[0][0].astype(np.float32))
        if output.ndim == 2 and len(output) > 1:
            return np.concatenate([unit(output[0]), OTHER_TOKENS * unit(output[1:].mean(0))])
        return unit(
            output.mean((0, 1) if self.channels_last else (1, 2)) if output.ndim == 3 else output.ravel()
        )
