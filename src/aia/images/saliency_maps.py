"""The salient region: the union of two bottom-up models, as in Sarin et al. (2012)."""

from functools import cache

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._numerics.resample import resample


@cache
def _bordered(height: int, width: int) -> Array:
    """Indices that frame a half spectrum's magnitudes with their neighbours, which wrap and mirror."""
    half = width // 2 + 1
    rows, columns = np.arange(-1, height + 1)[:, None], np.arange(-1, half + 1) % width
    return np.where(columns < half, rows % height * half + columns, -rows % height * half + width - columns)


def spectral_residual(grey: Array) -> Array:
    """Hou and Zhang's map: what is left of the image once its smooth log spectrum is taken away."""
    # Sides in multiples of 8 suit the FFT.
    small = resample(grey, *(8 * max(round(8 * side / max(grey.shape)), 1) for side in grey.shape))
    if small.max() - small.min() < 1e-2:
        return np.zeros_like(grey)
    spectrum = np.fft.fft(np.fft.rfft(small), axis=0)
    # The floor keeps the empty frequencies of drawings from deciding the result.
    logs = np.log(abs(spectrum) + np.float32(1)).take(_bordered(*small.shape))
    logs = logs[:-2] + logs[1:-1] + logs[2:]
    local = logs[:, :-2] + logs[:, 1:-1] + logs[:, 2:]
    residual = np.fft.irfft(np.fft.ifft(spectrum * np.exp(local * np.float32(-1 / 9)), axis=0))
    return resample(residual * residual, grey.shape[0], grey.shape[1], blur=2.5)


def cut(saliency: Array) -> Array:
    """Above the mean by more than a standard deviation, and by more than rounding noise."""
    values = saliency.ravel()
    mean = float(np.einsum("i->", values)) / len(values)
    spread = max(float(np.einsum("i,i", values, values)) / len(values) - mean * mean, 0) ** 0.5
    return saliency > mean + max(spread, 1e-3 * mean)


def union(grey: Array, lab: Array) -> Array:
    """The cuts of the spectral residual and of the frequency-tuned map, together."""
    return cut(spectral_residual(grey)) | cut(aia_core.contrast_map(lab))
