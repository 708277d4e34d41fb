"""From an image's own colour space to sRGB: by its ICC profile, or by the code points of ITU-T H.273."""

import io
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from PIL import Image

from aia._base.arrays import Array

_PQ, _HLG, _LINEAR = 16, 18, 8
# Linear light, to sRGB's primaries: from those of BT.2020, and of Display P3.
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_WHITE_NITS = 203  # of paper in an HDR picture, by BT.2408
_KNEE = 0.5  # of white; above it highlights are rolled off


def to_srgb(image: Image.Image, profile: object, code_points: tuple[int, int] | None) -> Image.Image:
    """`code_points` are the primaries and the transfer curve. A profile wins, unless the picture is HDR."""
    if code_points and (code_points[1] in (_PQ, _HLG) or not profile):
        primaries, curve = code_points
        if primaries in _TO_SRGB or curve in (_PQ, _HLG, _LINEAR):
            return Image.fromarray(_converted(np.asarray(image.convert("RGB")), primaries, curve))
    if isinstance(profile, bytes) and (transform := _profile_transform(profile, image.mode)):
        return transform(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _light(curve: int) -> Array:
    """For each 8-bit level; white is 1."""
    signal = np.linspace(0, 1, 256, dtype=np.float32)
    if curve == _PQ:
        power = signal ** (32 / 2523)
        return (
            10_000
            / _WHITE_NITS
            * (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305)
        )
    if curve == _HLG:  # on a display of 1,000 nits
        scene = np.where(
            signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        )
        return 1000 / _WHITE_NITS * scene**1.2
    return (
        signal
        if curve == _LINEAR
        else np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    )


def _converted(pixels: Array, primaries: int, curve: int) -> Array:
    table, matrix = _light(curve), np.array(_TO_SRGB.get(primaries, np.eye(3)), np.float32)
    result = np.empty_like(pixels)
    for row in range(0, len(pixels), 256):
        light = np.maximum(np.einsum("yxi,oi->yxo", table[pixels[row : row + 256]], matrix), 0)
        if curve in (_PQ, _HLG):
            # All channels are scaled alike, which keeps a highlight's hue.
            peak = np.maximum(light.max(2, keepdims=True), _KNEE)
            light *= (1 - _KNEE * _KNEE / peak) / peak
        signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        result[row : row + 256] = np.minimum(signal, 1) * 255 + 0.5
    return result


@lru_cache(16)
def _profile_transform(profile: bytes, mode: str) -> Callable[[Image.Image], Image.Image] | None:
    """From an embedded profile to sRGB; None if that changes nothing, or the profile is unusable."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = Image.frombytes(mode, (64, 1), bytes(step * 89 % 256 for step in range(64 * len(mode))))
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform.apply if abs(change).max() > 1 else None
