"""The cases of the primitives benchmark: inputs, our call, the peer's call, and how far they disagree."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import faiss
import numpy as np
import scipy.sparse
import scipy.special
from PIL import Image
from sklearn.mixture import GaussianMixture

import aia
import aia_core
from aia._base.arrays import Array
from aia._numerics.projection import Projection
from bench import distance_cases, vlfeat
from bench.inputs import GALLERY, Case, descriptors, photo, rng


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
                partial(aia_core.dense_sift, plane, step, out=out),
                {"VLFeat": partial(peer, plane)},
                error,
                1,
                plane,
            )


def sift_at() -> Iterator[Case]:
    """VLFeat has these descriptors only on a grid. It describes each patch alone, or all pixels' patches."""

    def patch_by_patch(peer: vlfeat.DenseSift, patches: list[Array]) -> None:
        for patch in patches:
            peer(patch)

    for width, height, count, size in [
        (192, 128, 20, 4),
        (640, 480, 1000, 4),
        (640, 480, 1000, 8),
        (640, 480, 30_000, 4),
        (1920, 1080, 300, 6),
        (1920, 1080, 5000, 16),
    ]:
        plane = photo(width, height).mean(2, dtype=np.float32)
        side = 5 * size + 1
        corners = rng.integers(0, [height - side, width - side], (count, 2))
        points = (corners + 2.5 * size).astype(np.float32)
        patches = [plane[top : top + side, left : left + side].copy() for top, left in corners]
        alone = vlfeat.DenseSift((side, side), side, offset=(size, size), size=size)
        peers = {"VLFeat": partial(patch_by_patch, alone, patches)}
        if count * side**2 > 10 * plane.size:
            peers["VLFeat on every pixel"] = partial(vlfeat.DenseSift(plane.shape, 1, size=size), plane)
        out = aia_core.sift_at(plane, points, size)
        error = 0
        for patch, descriptor in zip(patches, out.astype(int), strict=True):
            alone(patch)
            error = max(error, abs(descriptor - alone.descriptors()).max())
        ours = partial(aia_core.sift_at, plane, points, size, out=out)
        yield Case(
            "sift_at", f"{width}×{height}, {count:,} points, bins of {size}", ours, peers, error, 1, plane
        )


def phow() -> Iterator[Case]:
    for width, height, step in (192, 128, 2), (333, 251, 3), (640, 480, 2), (640, 480, 4), (1920, 1080, 6):
        plane = photo(width, height).mean(2, dtype=np.float32)
        peer, (_, out, norms) = vlfeat.Phow(plane.shape, step), aia_core.phow(plane, step, norms=True)
        peer(plane)
        # VLFeat's running sums leave residue in faint patches, so the share that differs is given.
        error = np.mean(abs(out.astype(int) - peer.descriptors()).max(1)[norms > 1] > 1)
        assert np.allclose(norms, peer.norms(), 1e-2, 1e-2)
        ours, peers = partial(aia_core.phow, plane, step, out=out), {"VLFeat": partial(peer, plane)}
        yield Case("phow", f"{width}×{height}, step {step}", ours, peers, error, 0.01, plane)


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
        pillow = partial(Image.fromarray(image).histogram, None if mask is None else Image.fromarray(mask))
        error = max(
            abs(ours() - peer()).max(), abs(ours() - np.reshape(pillow(), (3, bins, -1)).sum(2)).max()
        )
        yield Case("histogram", name, ours, {"OpenCV": peer, "Pillow": pillow}, error, 0, image)


def quantize() -> Iterator[Case]:
    def by_product(rows: Array, centroids: Array, halves: Array, out: Array) -> Array:
        """In blocks whose products stay in the cache."""
        blocks = (rows[start : start + len(out)] for start in range(0, len(rows), len(out)))
        products = (np.matmul(block, centroids.T, out=out[: len(block)]) for block in blocks)
        return np.concatenate([np.subtract(each, halves, out=each).argmax(1) for each in products])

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
        floats, out = rows.astype(np.float32), np.empty((400, 512), np.float32)
        peers = {
            "faiss": lambda: index.search(floats, 1)[1][:, 0],  # noqa: B023
            "NumPy": partial(by_product, floats, centroids, (centroids**2).sum(1) / 2, out),
        }
        ours, inputs = (
            partial(aia_core.quantize, rows, centroids),
            f"{n:,} × {pool.shape[1]}, {'real' if real else 'random'}",
        )
        error = max(np.mean(ours() != peer()) for peer in peers.values())
        yield Case("quantize", inputs, ours, peers, error, 0.01, rows, rows.size * 512)


def vlad() -> Iterator[Case]:
    for n, size, dtype in (
        (1300, 64, "u1"),
        (1300, 64, "f4"),
        (300, 16, "u1"),
        (20_000, 256, "u1"),
        (20_000, 256, "f4"),
    ):
        rows, centroids = (
            descriptors(1)[-n:].astype(dtype),
            aia.Codebook(size).fit(descriptors(1)[::9]).centroids,
        )
        ours, peer = (
            partial(aia_core.vlad, rows, centroids),
            partial(vlfeat.Vlad(centroids, n), rows.astype("f4")),
        )
        inputs, error = f"{n:,} × 128 {np.dtype(dtype)}, {size} centroids", 1 - ours() @ peer()
        yield Case("vlad", inputs, ours, {"VLFeat": peer}, error, 2e-3, rows, rows.size * size)


def codebook() -> Iterator[Case]:
    rows = descriptors(1)
    floats = rows.astype(np.float32)
    ours, peer = aia.Codebook(512, iterations=10), faiss.Kmeans(128, 512, niter=10)
    peer.train(floats)

    def by_numpy() -> Array:
        centroids, places = floats[:: len(floats) // 512][:512], np.arange(len(floats))
        for _ in range(10):
            halves = (centroids * centroids).sum(1) / 2
            words = np.hstack(
                [(part @ centroids.T - halves).argmax(1) for part in np.array_split(floats, 250)]
            )
            members = scipy.sparse.csr_array(
                (np.ones(len(words), np.float32), (words, places)), (512, len(words))
            )
            centroids = members @ floats / np.maximum(members.sum(1), 1)[:, None]
        return centroids

    fitted = ours.fit(rows).centroids, peer.centroids, by_numpy()
    errors = [faiss.knn(floats, found, 1)[0].mean() for found in fitted]
    yield Case(
        "Codebook.fit",
        f"{len(rows):,} × 128, 10 iterations",
        partial(ours.fit, rows),
        {"faiss": partial(peer.train, floats), "NumPy": by_numpy},
        max(errors[0] / min(errors[1:]) - 1, 0),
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
        ours,
        {"NumPy and SciPy": peer},
        error,
        1e-3,
        distances,
        2 * distances.size,
    )


def reduced(length: int) -> Array:
    roots, projection = aia_core.root_sift(descriptors(1)), Projection()
    projection.fit(roots[::5], length, 0)
    return projection(roots)


def mixture() -> Iterator[Case]:
    def likelihood(rows: Array, means: Array, variances: Array, weights: Array) -> float:
        model = GaussianMixture(covariance_type="diag")
        model.means_, model.precisions_cholesky_, model.weights_ = means, variances**-0.5, weights
        return model.score(rows.astype(float))

    for n, size, length in (5000, 16, 45), (40_000, 64, 64), (100_000, 256, 64):
        rows = reduced(length)
        rows = rows[descriptors(1).any(1)][-n:]  # VLFeat would shrink a Gaussian onto the flat patches
        ours, peer = partial(aia.Mixture(size).fit, rows), partial(vlfeat.mixture, rows, size, 15)
        found = ours()
        lost = likelihood(rows, *peer()) - likelihood(rows, found.means, found.variances, found.weights)
        inputs = f"{n:,} × {length}, {size} Gaussians, 15 iterations"
        yield Case("Mixture.fit", inputs, ours, {"VLFeat": peer}, max(lost / length, 0), 0.01, rows)


def fisher() -> Iterator[Case]:
    for n, size, length in (1305, 32, 32), (333, 17, 45), (20_000, 256, 64):
        found = aia.Mixture(size, iterations=5).fit((rows := reduced(length))[::3])
        mixture = tuple(map(np.float32, (found.means, found.variances, found.weights)))
        ours = partial(aia_core.FisherEncoder(*mixture), rows[-n:])
        peer = partial(vlfeat.fisher, rows[-n:], mixture, np.empty(2 * size * length, np.float32))
        inputs = f"{n:,} × {length}, {size} Gaussians"
        error = float(np.linalg.norm(ours() - peer()))
        yield Case(
            "FisherEncoder", inputs, ours, {"VLFeat": peer}, error, 5e-3, rows[-n:], 2 * n * size * length
        )


def colour() -> Iterator[Case]:
    def opencv(image: Array, code: int, floats: Array, out: Array) -> Array:
        return cv2.cvtColor(np.multiply(image, np.float32(1 / 255), out=floats), code, out)

    for width, height in (192, 128), (640, 480), (1920, 1080):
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
                f"color_planes, {space}", f"{width}×{height}", ours, {"OpenCV": peer}, error, allowed, image
            )


GROUPS: dict[str, Callable[[], Iterator[Case]]] = {
    "sift": sift,
    "sift_at": sift_at,
    "phow": phow,
    "histogram": histogram,
    **{
        metric: partial(distance_cases.distance, metric)
        for metric in ("chi2", "l1", "l2", "kl", "cosine", "hellinger", "js", "intersection")
    },
    "among": distance_cases.among,
    "nearest": distance_cases.nearest,
    "embeddings": distance_cases.embeddings,
    "quantize": quantize,
    "codebook": codebook,
    "vlad": vlad,
    "mixture": mixture,
    "tagprop": tagprop,
    "fisher": fisher,
    "colour": colour,
}
