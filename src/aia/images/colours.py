"""From an image's own colour space to sRGB: by its ICC profile, or by the code points of ITU-T H.273."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from aia._base.arrays import Array, row_blocks

CODE_POINTS = "aia code points"  # the key of an image's `CodePoints` in its info
# These are H.273's numbers of primaries, and then of transfer curves.
SRGB_PRIMARIES = 1
BT2020 = 9
DISPLAY_P3 = 12
LINEAR = 8
SRGB_CURVE = 13
PQ = 16
HLG = 18

# These matrices take linear light to sRGB's primaries.
_TO_SRGB = {
    BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    DISPLAY_P3: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_WHITE_NITS = 203  # of paper in an HDR picture, by BT.2408
_KNEE = 0.5  # Highlights above this share of white are rolled off.
_LARGEST_CACHED_PROFILE = 4 << 20  # bytes


class CodePoints(NamedTuple):
    """A colour space, named by the numbers of its primaries and its transfer curve."""

    primaries: int
    curve: int

    @property
    def is_hdr(self) -> bool:
        return self.curve in (PQ, HLG)

    @property
    def is_unlike_srgb(self) -> bool:
        return self.primaries in _TO_SRGB or self.curve in (PQ, HLG, LINEAR)


def to_srgb(image: Image.Image, profile: object, code_points: CodePoints | None) -> Image.Image:
    """Convert an image to RGB in sRGB. A profile goes before code points, unless the picture is HDR."""
    if code_points and code_points.is_unlike_srgb and (code_points.is_hdr or not profile):
        pixels = np.asarray(image.convert("RGB"))
        return Image.fromarray(_converted(pixels, code_points))
    if isinstance(profile, bytes):
        build = _cached_transform if len(profile) <= _LARGEST_CACHED_PROFILE else _profile_transform
        transform = build(profile, image.mode)
        if transform:
            return transform(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def srgb_signal(light: Array) -> Array:
    """Apply sRGB's curve to linear light, which must not be negative. White is 1 in both."""
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _light_of_levels(curve: int) -> Array:
    """Return the linear light of each 8-bit level. White is 1."""
    signal = np.linspace(0, 1, 256, dtype=np.float32)
    if curve == PQ:
        power = signal ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
        return 10_000 / _WHITE_NITS * ratio ** (8192 / 1305)
    if curve == HLG:
        lower_half = signal**2 / 3
        upper_half = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene_light = np.where(signal <= 0.5, lower_half, upper_half)
        # This is how a display of 1,000 nits shows it.
        return 1000 / _WHITE_NITS * scene_light**1.2
    if curve == LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _converted(pixels: Array, code_points: CodePoints) -> Array:
    light_of_levels = _light_of_levels(code_points.curve)
    matrix = np.array(_TO_SRGB.get(code_points.primaries, np.eye(3)), np.float32)
    result = np.empty_like(pixels)
    for rows in row_blocks(len(pixels), 256):
        own_light = light_of_levels[pixels[rows]]
        light = np.maximum(np.einsum("yxi,oi->yxo", own_light, matrix), 0)
        if code_points.is_hdr:
            # All channels are scaled alike, which keeps a highlight's hue.
            peak = np.maximum(light.max(2, keepdims=True), _KNEE)
            light *= (1 - _KNEE * _KNEE / peak) / peak
        result[rows] = np.minimum(srgb_signal(light), 1) * 255 + 0.5
    return result


def _profile_transform(profile: bytes, mode: str) -> Callable[[Image.Image], Image.Image] | None:
    """Return the conversion from a profile to sRGB, or None if it changes nothing or cannot be made."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    scattered_levels = bytes(step * 89 % 256 for step in range(64 * len(mode)))
    probe = Image.frombytes(mode, (64, 1), scattered_levels)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform.apply if abs(change).max() > 1 else None


_cached_transform = lru_cache(16)(_profile_transform)
