"""Slow, obvious float64 forms of the kernels."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter
from scipy.special import expit, rel_entr, softmax

EPSILON = 2.0**-23  # VLFeat adds it to whatever it divides by
TINY = 1e-300  # keeps zero from being divided by zero


class Sift(NamedTuple):
    points: np.ndarray
    descriptors: np.ndarray
    norms: np.ndarray


class TagProp(NamedTuple):
    loss: float
    votes: np.ndarray


def _orientations(plane):
    """Share each pixel's gradient between the two nearest of eight orientations, by VLFeat's arctangent."""
    gy, gx = np.gradient(plane)
    rise = abs(gy) + EPSILON
    r = np.where(gx >= 0, gx - rise, gx + rise) / (abs(gx) + rise)
    angle = np.where(gx >= 0, np.pi / 4, 3 * np.pi / 4) + (0.1821 * r**2 - 0.9675) * r
    eighths = np.where(gy < 0, -angle, angle) * 4 / np.pi
    apart = abs((eighths[..., None] - np.arange(8) + 4) % 8 - 4)
    magnitude = np.hypot(gx, gy)
    magnitude[magnitude < 1e-4] = 0
    return np.maximum(1 - apart, 0) * magnitude[..., None]


def _cells(oriented, size):
    """Sum the orientations around every pixel under a triangular filter, with the edges repeated."""
    reach = size - 1
    padded = np.pad(oriented, [(reach, reach), (reach, reach), (0, 0)], "edge")
    triangle = 1 - abs(np.arange(-reach, reach + 1)) / size
    patches = sliding_window_view(padded, (len(triangle), len(triangle)), axis=(0, 1))
    return patches @ triangle @ triangle


def _window(size, deviation):
    """Give the weights of a descriptor's 4 × 4 cells: the mean of a Gaussian over each."""
    centres = size * (np.arange(4) - 1.5)
    distances = np.arange(1 - size, size) - centres[:, None]
    along_side = np.exp(-0.5 * (distances / (deviation * size)) ** 2).mean(1)
    return np.outer(along_side, along_side)


def _unit_rows(rows):
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + EPSILON)


def sift(plane, step, size, honeycomb=False, first=0, deviation=2):
    height, width = np.shape(plane)
    offsets = [0, step // 2] if honeycomb else [first]
    corners = [
        (y, x)
        for offset in offsets
        for y in range(offset, height - 3 * size, step)
        for x in range(offset, width - 3 * size, step)
    ]
    return sift_from_corners(plane, corners, size, deviation)


def sift_from_corners(plane, corners, size, deviation=2):
    """Describe the patches whose first cells are centred on these pixels, which may lie past the edge."""
    if not len(corners):
        return Sift(points=np.empty((0, 2)), descriptors=np.empty((0, 128)), norms=np.empty(0))
    margin = 2 * size
    oriented = np.pad(_orientations(np.asarray(plane, float)), [(margin,) * 2, (margin,) * 2, (0, 0)], "edge")
    everywhere = _cells(oriented, size)
    inside = np.array(corners) + margin
    cells = np.array([everywhere[y : y + 4 * size : size, x : x + 4 * size : size] for y, x in inside])
    sums = (cells * _window(size, deviation)[..., None]).reshape(-1, 128)
    clipped = np.minimum(_unit_rows(sums), 0.2)
    return Sift(
        points=np.array(corners) + 1.5 * size,
        descriptors=np.minimum(np.floor(512 * _unit_rows(clipped)), 255),
        norms=sums.sum(1) / (3 * size + 1) ** 2,
    )


def phow(plane, step, sizes):
    scales = []
    for size in sizes:
        radius = int(np.ceil(size / 1.5))
        blurred = gaussian_filter(np.asarray(plane, float), size / 6, mode="nearest", radius=radius)
        first = int(1.5 * (max(sizes) - size))
        scales.append(sift(blurred, step, size, first=first, deviation=1.5))
    return Sift(
        points=np.concatenate([scale.points for scale in scales]),
        descriptors=np.concatenate([scale.descriptors for scale in scales]),
        norms=np.concatenate([scale.norms for scale in scales]),
    )


def vlad(rows, words, centroids, root, intra):
    parts = np.array([(rows[words == k] - centre).sum(0) for k, centre in enumerate(centroids.astype(float))])
    if root:
        parts = np.sign(parts) * np.sqrt(abs(parts))
    if intra:
        parts /= np.maximum(np.linalg.norm(parts, axis=1, keepdims=True), TINY)
    return parts.ravel() / max(np.linalg.norm(parts), TINY)


def distances(x, y, metric, eps=1e-10):
    x = np.asarray(x, float)[:, None]
    y = np.asarray(y, float)[None]
    equal = (x == y).all(2)
    match metric:
        case "chi2":
            return ((x - y) ** 2 / np.where(x + y > 0, x + y, 1)).sum(2)
        case "kl":
            return np.maximum((x * np.log((x + eps) / (y + eps))).sum(2), 0)
        case "l1":
            return abs(x - y).sum(2)
        case "l2":
            return np.sqrt(((x - y) ** 2).sum(2))
        case "dot":
            return (x * y).sum(2)
        case "cosine":
            lengths = np.sqrt((x**2).sum(2) * (y**2).sum(2))
            return np.where(equal, 0, 1 - (x * y).sum(2) / np.maximum(lengths, TINY))
        case "hellinger":
            return np.sqrt(((np.sqrt(x) - np.sqrt(y)) ** 2).sum(2) / 2)
        case "js":
            middle = (x + y) / 2
            divergence = (rel_entr(x, middle) + rel_entr(y, middle)).sum(2) / 2
            return np.sqrt(abs(divergence))
        case "intersection":
            larger_sum = np.maximum(x.sum(2), y.sum(2))
            return np.where(equal, 0, 1 - np.minimum(x, y).sum(2) / np.maximum(larger_sum, TINY))
    raise ValueError(f"there is no reference for {metric!r}")


def histogram(image, bins, mask):
    index = image[mask].astype(int) * bins // 256
    return np.array([np.bincount(channel, minlength=bins) for channel in index.T])


def joint_histogram(image, bins, mask):
    index = image[mask].astype(int) * bins // 256
    counts = np.zeros(bins, int)
    np.add.at(counts, tuple(index.T), 1)
    return counts


def _mean_log(chances):
    return np.log(chances).sum() / max(len(chances), 1)


def tagprop(distances, index, labels, weights, slope=None, offset=None, eps=1e-5):
    energies = np.asarray(distances, float) @ weights
    shares = softmax(-energies, axis=1)
    soft_labels = np.where(labels, 1 - eps, eps)
    votes = np.einsum("ij,ijw->iw", shares, soft_labels[index])
    chances = votes if slope is None else expit(slope * votes + offset)
    loss = -_mean_log(chances[labels]) - _mean_log(1 - chances[~labels])
    return TagProp(loss, votes)
