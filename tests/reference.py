"""Slow, obvious float64 forms of the kernels."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import rel_entr


def sift(plane, step, size, honeycomb=False, first=0, deviation=2):
    """Points, descriptors and norms."""
    plane = np.asarray(plane, float)
    height, width = plane.shape
    corners = [
        (y, x)
        for offset in ([0, step // 2] if honeycomb else [first])
        for y in range(offset, height - 3 * size, step)
        for x in range(offset, width - 3 * size, step)
    ]
    if not corners:
        return np.empty((0, 2)), np.empty((0, 128)), np.empty(0)
    gy, gx = np.gradient(plane)
    rise = abs(gy) + 2.0**-23
    r = np.where(gx >= 0, gx - rise, gx + rise) / (abs(gx) + rise)
    angle = np.where(gx >= 0, np.pi / 4, 3 * np.pi / 4) + (0.1821 * r**2 - 0.9675) * r
    eighths = np.where(gy < 0, -angle, angle) * 4 / np.pi
    apart = abs((eighths[..., None] - np.arange(8) + 4) % 8 - 4)
    magnitude = np.hypot(gx, gy)
    oriented = np.maximum(1 - apart, 0) * np.where(magnitude < 1e-4, 0, magnitude)[..., None]
    oriented = np.pad(oriented, [(size - 1,) * 2] * 2 + [(0, 0)], "edge")
    taps = np.arange(1 - size, size)
    triangle = 1 - abs(taps) / size
    window = [np.exp(-0.5 * ((taps - size * (c - 1.5)) / (deviation * size)) ** 2).mean() for c in range(4)]
    patches = np.lib.stride_tricks.sliding_window_view(oriented, (len(taps),) * 2, (0, 1))
    smooth = patches @ triangle @ triangle
    cells = np.array([smooth[y : y + 4 * size : size, x : x + 4 * size : size] for y, x in corners])
    h = (cells * np.outer(window, window)[..., None]).reshape(-1, 128)
    norms = h.sum(1) / (3 * size + 1) ** 2
    for clip in (0.2, 1):
        h = np.minimum(h / (np.linalg.norm(h, axis=1, keepdims=True) + 2.0**-23), clip)
    return np.array(corners) + 1.5 * size, np.minimum(np.floor(512 * h), 255), norms


def phow(plane, step, sizes):
    parts = [
        sift(
            gaussian_filter(
                np.asarray(plane, float), size / 6, mode="nearest", radius=int(np.ceil(size / 1.5))
            ),
            step,
            size,
            first=int(1.5 * (max(sizes) - size)),
            deviation=1.5,
        )
        for size in sizes
    ]
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def vlad(rows, words, centroids, root, intra):
    parts = np.array([(rows[words == k] - centre).sum(0) for k, centre in enumerate(centroids.astype(float))])
    parts = np.sign(parts) * np.sqrt(abs(parts)) if root else parts
    for axis in [1] * intra + [None]:
        parts = parts / np.maximum(np.linalg.norm(parts, axis=axis, keepdims=True), 1e-300)
    return parts.ravel()


def distances(x, y, metric, eps=1e-10):
    x, y = np.asarray(x, float)[:, None], np.asarray(y, float)[None]
    if metric == "chi2":
        return ((x - y) ** 2 / np.where(x + y > 0, x + y, 1)).sum(2)
    if metric == "kl":
        return np.maximum((x * np.log((x + eps) / (y + eps))).sum(2), 0)
    equal = (x == y).all(2)
    if metric == "cosine":
        return np.where(
            equal, 0, 1 - (x * y).sum(2) / np.maximum(np.sqrt((x**2).sum(2) * (y**2).sum(2)), 1e-300)
        )
    if metric == "hellinger":
        return np.sqrt(((np.sqrt(x) - np.sqrt(y)) ** 2).sum(2) / 2)
    if metric == "js":
        return np.sqrt(abs((rel_entr(x, (x + y) / 2) + rel_entr(y, (x + y) / 2)).sum(2)) / 2)
    if metric == "intersection":
        return np.where(
            equal, 0, 1 - np.minimum(x, y).sum(2) / np.maximum(np.maximum(x.sum(2), y.sum(2)), 1e-300)
        )
    if metric == "l1":
        return abs(x - y).sum(2)
    return np.sqrt(((x - y) ** 2).sum(2)) if metric == "l2" else (x * y).sum(2)


def histogram(image, bins, mask):
    index = image[mask].astype(int) * bins // 256
    return np.array([np.bincount(channel, minlength=bins) for channel in index.T])


def joint_histogram(image, bins, mask):
    counts = np.zeros(bins, int)
    np.add.at(counts, tuple((image[mask].astype(int) * bins // 256).T), 1)
    return counts


def tagprop(distances, index, labels, weights, slope=None, offset=None, eps=1e-5):
    """The loss, and x."""
    energy = np.asarray(distances, float) @ weights
    pi = np.exp(energy.min(1, keepdims=True) - energy)
    pi /= pi.sum(1, keepdims=True)
    x = np.einsum("ij,ijw->iw", pi, np.where(labels, 1 - eps, eps)[index])
    p = x if slope is None else 1 / (1 + np.exp(-(slope * x + offset)))
    return -sum(np.log(part).sum() / max(len(part), 1) for part in (p[labels], 1 - p[~labels])), x
