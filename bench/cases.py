"""The cases of the primitives benchmark: inputs, our call, the peer's call, and how far they disagree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import cv2
import faiss
import numpy as np
import scipy.sparse
import scipy.special
from numpy.typing import NDArray
from PIL import Image
from sklearn.metrics.pairwise import additive_chi2_kernel

import aia
import aia_core
from aia._numerics.mixture import fit_mixture
from aia._numerics.projection import fit_projection, project
from bench import vlfeat
from bench.common import DATA

Array = NDArray[Any]
GALLERY = 4500
rng = np.random.default_rng(0)


@dataclass
class Case:
    primitive: str
    inputs: str
    peer_name: str
    ours: Callable[[], object]
    peer: Callable[[], object]
    error: float
    allowed: float
    reads: Array  # the data that any implementation must read
    operations: float = 0  # multiply-adds, or terms, that the plain formula has
    peer_share: float = 1  # the share of the work on which a slow peer is timed


def photo(width: int, height: int) -> Array:
    with Image.open(DATA / "formats" / "large" / "craft-beer.jpg") as image:
        image.draft("RGB", (width, height))
        return np.array(image.resize((width, height), Image.Resampling.LANCZOS))


@cache
def corel() -> list[Array]:
    return [np.asarray(Image.open(path).convert("RGB")) for path in sorted(DATA.glob("corel5k/images/*"))]


@cache
def descriptors(planes: int) -> Array:
    return np.vstack(
        [
            np.hstack([aia_core.dense_sift(image[..., c], 8)[1] for c in range(planes)])
            for image in corel()[::12]
        ]
    )[:125_000]


@cache
def histograms(bins: int, real: bool) -> Array:
    """5,000 rows that sum to 1."""
    if not real:
        counts = rng.random((5000, bins))
    elif bins == 48:
        counts = np.array([aia_core.histogram(image).ravel() for image in corel()])
    elif bins == 512:
        words = aia_core.Quantizer(aia.Codebook(512).fit(descriptors(1)).centroids)
        sift = (aia_core.dense_sift(image[..., 1], honeycomb=True)[1] for image in corel())
        counts = np.array([np.bincount(words(found), minlength=512) for found in sift])
    else:
        counts = np.array([aia_core.joint_histogram(image, 16).ravel() for image in corel()])
    return (counts / counts.sum(1, keepdims=True)).astype(np.float32)


def relative(found: Array, expected: Array) -> float:
    return float((abs(found - expected) / np.maximum(expected, 1e-30)).max())


def sift_error(plane: Array, points: Array, ours: Array, theirs: Array) -> int:
    """VLFeat's running sums drift along a large plane, so it gets a second try on the patch alone."""
    errors = abs(ours.astype(int) - theirs).max(1)
    for i in np.flatnonzero(errors > 1):
        top, left = (points[i] - 6).astype(int)
        patch = plane[max(top - 4, 0) : top + 17, max(left - 4, 0) : left + 17].copy()
        peer = vlfeat.DenseSift(patch.shape, 100, offset=(min(top, 4), min(left, 4)))
        peer(patch)
        errors[i] = abs(ours[i].astype(int) - peer.descriptors()).max()
    return errors.max()


def sift() -> Iterator[Case]:
    for width, height, noise in (192, 128, False), (333, 251, True), (640, 480, False), (1920, 1080, False):
        plane = (rng.random((height, width)) * 255 if noise else photo(width, height).mean(2)).astype(
            np.float32
        )
        for step in (3, 5, 8) if noise else (3, 4, 6, 8):
            peer = vlfeat.DenseSift(plane.shape, step)
            peer(plane)
            points, out = aia_core.dense_sift(plane, step)
            error = sift_error(plane, points, out, peer.descriptors())
            yield Case(
                "dense_sift",
                f"{width}×{height} {'noise' if noise else 'photo'}, step {step}",
                "VLFeat",
                partial(aia_core.dense_sift, plane, step, out=out),
                partial(peer, plane),
                error,
                1,
                plane,
            )


def histogram() -> Iterator[Case]:
    def opencv(image: Array, bins: int, mask: Array | None, out: Array) -> Array:
        for c in range(3):
            out[c] = cv2.calcHist([image], [c], mask, [bins], [0, 256], out[c]).ravel()
        return out

    for width, height, noise, bins, masked in [
        (64, 64, False, 16, False), (192, 128, False, 16, False), (333, 251, True, 16, False),
        (1920, 1080, False, 16, False), (640, 480, False, 16, True), (640, 480, False, 64, False),
        (640, 480, False, 256, False),
    ]:  # fmt: skip
        image = rng.integers(0, 256, (height, width, 3), np.uint8) if noise else photo(width, height)
        mask = aia.salient_mask(image).astype(np.uint8) if masked else None
        name = f"{width}×{height} {'noise' if noise else 'photo'}, {bins} bins{', mask' * masked}"
        ours = partial(aia_core.histogram, image, bins, mask)
        peer = partial(opencv, image, bins, mask, np.zeros((3, bins), np.float32))
        yield Case("histogram", name, "OpenCV", ours, peer, abs(ours() - peer()).max(), 0, image)
        peer = partial(Image.fromarray(image).histogram, None if mask is None else Image.fromarray(mask))
        error = abs(ours() - np.reshape(peer(), (3, bins, -1)).sum(2)).max()
        yield Case("histogram", name, "Pillow", ours, peer, error, 0, image)


def distance_inputs() -> Iterator[tuple[str, Array, Array]]:
    for bins, real in (48, True), (333, False), (512, True), (4096, True), (4096, False):
        rows = histograms(bins, real)
        for n in 1, 500:
            yield f"{n} × {GALLERY:,} × {bins:,}, {'real' if real else 'random'}", rows[-n:], rows[:GALLERY]


def in_float64(x: Array, y: Array, metric: str) -> Array:
    x, y = x[-1].astype(float), y.astype(float)
    if metric == "kl":
        return (x * np.log((x + 1e-10) / (y + 1e-10))).sum(1)
    return (abs(x - y) if metric == "l1" else (x - y) ** 2 / np.maximum(x + y, 1e-300)).sum(1)


def fastest_peer(metric: str, x: Array, y: Array) -> tuple[str, Callable[[], Array]]:
    out = np.empty((len(x), len(y)), np.float32)
    if metric == "chi2":
        return "VLFeat", partial(vlfeat.chi2, x, y, out)
    if metric == "l1":
        return "faiss", partial(faiss.pairwise_distances, x, y, faiss.METRIC_L1)
    logs = np.log(y + np.float32(1e-10))

    def kl() -> Array:
        own = (x * np.log(x + np.float32(1e-10))).sum(1, keepdims=True)
        return np.subtract(own, np.matmul(x, logs.T, out=out), out=out)

    return "NumPy", kl


def distance(metric: str) -> Iterator[Case]:
    for name, x, y in distance_inputs():
        out, expected = np.empty((len(x), len(y)), np.float32), in_float64(x, y, metric)
        # The χ² and L1 peers take the same time for each query, so a large case times them on a part.
        part = x if metric == "kl" or x.size < 300_000 else x[-100:]
        peers = [(*fastest_peer(metric, part, y), len(part))]
        assert np.allclose(peers[0][1]()[-1], expected, rtol=1e-3, atol=1e-3)
        if metric == "chi2" and x.shape[1] == 512:
            peers.append(("scikit-learn", partial(additive_chi2_kernel, x[-10:], y), len(x[-10:])))
        calls = {"": partial(aia_core.pairwise, x, y, metric, out=out)}
        if len(x) == 1 or metric == "kl":
            calls[", prepared"] = partial(aia_core.Gallery(y, metric).pairwise, x, out=out)
        if metric == "kl":  # the peer has its logarithms ready, so ours has too
            del calls[""]
        for suffix, ours in calls.items():
            error = abs(ours()[-1] - expected).max() if metric == "kl" else relative(ours()[-1], expected)
            for peer_name, peer, timed in peers:
                yield Case(
                    metric,
                    name + suffix,
                    peer_name,
                    ours,
                    peer,
                    error,
                    1e-4,
                    y,
                    x.size * len(y),
                    timed / len(x),
                )


def nearest() -> Iterator[Case]:
    def partition(distances: Callable[[], Array], k: int) -> Array:
        return np.argpartition(distances(), k - 1)[:, :k]

    for metric in "chi2", "l1", "kl":
        for bins, n, k in (48, 500, 10), (512, 1, 10), (512, 500, 200):
            x, y = histograms(bins, True)[-n:], histograms(bins, True)[:GALLERY]
            peer_name, distances = fastest_peer(metric, x, y)
            ours, peer = partial(aia_core.Gallery(y, metric).nearest, x, k), partial(partition, distances, k)
            error = abs(ours()[1] - np.sort(np.take_along_axis(distances(), peer(), 1))).max()
            yield Case(
                "nearest",
                f"{metric}, {n} × {GALLERY:,} × {bins}, k = {k}, prepared",
                f"{peer_name} + argpartition",
                ours,
                peer,
                error,
                1e-4,
                y,
                x.size * len(y),
            )


def quantize() -> Iterator[Case]:
    for planes, n, real in (
        (1, 1200, True),
        (3, 1200, True),
        (1, 50_000, True),
        (3, 50_000, True),
        (1, 5001, False),
    ):
        pool = descriptors(planes) if real else rng.integers(0, 256, (20_000, 128), np.uint8)
        centroids = aia.Codebook(512, iterations=5).fit(pool[::3]).centroids
        rows = pool[-n:]
        index = faiss.IndexFlatL2(pool.shape[1])
        index.add(centroids)
        ours, peer = (
            partial(aia_core.quantize, rows, centroids),
            partial(index.search, rows.astype(np.float32), 1),
        )
        yield Case(
            "quantize",
            f"{n:,} × {pool.shape[1]}, {'real' if real else 'random'}",
            "faiss",
            ours,
            peer,
            np.mean(ours() != peer()[1][:, 0]),
            0.01,
            rows,
            rows.size * 512,
        )


def codebook() -> Iterator[Case]:
    rows = descriptors(1)
    floats = rows.astype(np.float32)
    ours, peer = aia.Codebook(512, iterations=10), faiss.Kmeans(128, 512, niter=10)
    peer.train(floats)
    errors = [faiss.knn(floats, found, 1)[0].mean() for found in (ours.fit(rows).centroids, peer.centroids)]
    yield Case(
        "Codebook.fit",
        f"{len(rows):,} × 128, 10 iterations",
        "faiss",
        partial(ours.fit, rows),
        partial(peer.train, floats),
        max(errors[0] / errors[1] - 1, 0),
        0.01,
        rows,
        10 * rows.size * 512,
    )


def tagprop() -> Iterator[Case]:
    n, k, features, words = GALLERY, 200, 43, 374
    distances, index = rng.random((n, k, features), np.float32), rng.integers(0, n, (n, k))
    labels = rng.random((n, words)) < 3.5 / words
    weights, slope, offset = (
        np.float32(v) for v in (rng.random(features), rng.random(words) * 9, -rng.random(words))
    )
    # votes @ π gives every x, and its transpose gives every g.
    pairs = scipy.sparse.csr_array(labels)[index.ravel()].tocoo()
    votes = scipy.sparse.csc_array(
        (np.ones(pairs.nnz, np.float32), (pairs.row // k * words + pairs.col, pairs.row)), (n * words, n * k)
    )
    signs = np.where(labels, 1, -1).astype(np.float32)
    costs = np.where(labels, 1 / labels.sum(), 1 / (~labels).sum()).astype(np.float32)
    flat = distances.reshape(-1, features)

    def peer() -> tuple[float, Array]:
        pi = scipy.special.softmax((flat @ -weights).reshape(n, k), axis=1)
        x = (votes @ pi.ravel()).reshape(n, words) * (1 - 2e-5) + 1e-5
        odds = np.exp(-signs * (slope * x + offset))
        pull = (votes.T @ (costs * signs * (slope * (1 - 2e-5)) * odds / (1 + odds)).ravel()).reshape(n, k)
        pull -= np.einsum("ij,ij->i", pi, pull)[:, None]
        return float(np.vdot(costs, np.log1p(odds))), (pi * pull).ravel() @ flat

    ours = partial(aia_core.TagPropObjective(distances, index, labels), weights, slope, offset)
    error = abs(ours()[1] - peer()[1]).max() / abs(peer()[1]).max()
    yield Case(
        "TagProp",
        f"{n:,} × {k} × {features}",
        "NumPy and SciPy",
        ours,
        peer,
        error,
        1e-3,
        distances,
        2 * distances.size,
    )


def fisher() -> Iterator[Case]:
    roots = aia_core.root_sift(descriptors(1))
    for n, size, length in (1305, 32, 32), (333, 17, 45), (20_000, 256, 64):
        rows = project(fit_projection(roots[::5], length, 0), roots)
        mixture = tuple(np.float32(part) for part in fit_mixture(rows[::3], size, 0, 5))
        ours = partial(aia_core.FisherEncoder(*mixture), rows[-n:])
        peer = partial(vlfeat.fisher, rows[-n:], mixture, np.empty(2 * size * length, np.float32))
        inputs = f"{n:,} × {length}, {size} Gaussians"
        error = float(np.linalg.norm(ours() - peer()))
        yield Case(
            "FisherEncoder", inputs, "VLFeat", ours, peer, error, 5e-3, rows[-n:], 2 * n * size * length
        )


def colour() -> Iterator[Case]:
    def opencv(image: Array, code: int, floats: Array, out: Array) -> Array:
        return cv2.cvtColor(np.multiply(image, np.float32(1 / 255), out=floats), code, out)

    for width, height in (192, 128), (1920, 1080):
        image = photo(width, height)
        floats, out = np.empty((2, height, width, 3), np.float32)
        # OpenCV interpolates L*a*b* from a table, and gives hue in degrees.
        for space, code, unit, allowed in (
            ("lab", cv2.COLOR_RGB2Lab, 1, 0.6),
            ("hsv", cv2.COLOR_RGB2HSV, (360, 1, 1), 1e-3),
        ):
            ours = partial(aia_core.color_planes, image, space, out=np.empty((3, height, width), np.float32))
            peer = partial(opencv, image, code, floats, out)
            error = abs(ours().transpose(1, 2, 0) - peer() / unit).max()
            yield Case(
                "color_planes", f"{width}×{height}, {space}", "OpenCV", ours, peer, error, allowed, image
            )


GROUPS: dict[str, Callable[[], Iterator[Case]]] = {
    "sift": sift,
    "histogram": histogram,
    "chi2": partial(distance, "chi2"),
    "l1": partial(distance, "l1"),
    "kl": partial(distance, "kl"),
    "nearest": nearest,
    "quantize": quantize,
    "codebook": codebook,
    "tagprop": tagprop,
    "fisher": fisher,
    "colour": colour,
}
