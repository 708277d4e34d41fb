"""The distances' cases in the primitives benchmark. Peers have the gallery's logarithms or roots ready."""

from collections.abc import Callable, Iterator
from functools import partial

import faiss
import numkong
import numpy as np
from scipy.special import rel_entr

import aia_core
from aia._base.arrays import Array, unit
from bench import vlfeat
from bench.inputs import GALLERY, Case, histograms, relative, rng

PRODUCTS = "kl", "cosine", "hellinger"  # the peers of these are prepared, so ours is too
EPS = np.float32(1e-10)


def in_float64(x: Array, y: Array, metric: str) -> Array:
    x, y = x[-1].astype(float), y.astype(float)
    return {
        "chi2": lambda: ((x - y) ** 2 / np.maximum(x + y, 1e-300)).sum(1),
        "l1": lambda: abs(x - y).sum(1),
        "l2": lambda: np.linalg.norm(x - y, axis=1),
        "kl": lambda: (x * np.log((x + 1e-10) / (y + 1e-10))).sum(1),
        "cosine": lambda: 1 - unit(y) @ unit(x),
        "hellinger": lambda: np.linalg.norm(x**0.5 - y**0.5, axis=1) / 2**0.5,
        "js": lambda: (abs(rel_entr(x, (x + y) / 2) + rel_entr(y, (x + y) / 2)).sum(1) / 2) ** 0.5,
        "intersection": lambda: 1 - np.minimum(x, y).sum(1),
    }[metric]()


def peers_of(metric: str, x: Array, y: Array) -> dict[str, Callable[[], Array]]:
    out = np.empty((len(x), len(y)), np.float32)

    def by_numkong(name: str, rows: Array = x, others: Array = y) -> Array:
        numkong.cdist(rows, others, name, out=out)
        return out

    def by_product(own: Array | float, rows: Array, others: Array) -> Array:
        return np.subtract(own, np.matmul(rows, others.T, out=out), out=out)

    def root(squares: Array) -> Array:
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    if metric == "chi2":
        return {"VLFeat": partial(vlfeat.compare, vlfeat.CHI2, x, y, out)}
    if metric == "l1":
        return {
            "faiss": partial(faiss.pairwise_distances, x, y, faiss.METRIC_L1),
            "VLFeat": partial(vlfeat.compare, vlfeat.L1, x, y, out),
        }
    if metric == "l2":  # NumPy's way loses the digits of close rows, but it is the usual one
        squares = (y * y).sum(1)

        def by_squares() -> Array:
            return root(np.add(by_product(squares, 2 * x, y), (x * x).sum(1, keepdims=True), out=out))

        return {"NumKong": partial(by_numkong, "euclidean"), "NumPy": by_squares}
    if metric == "kl":
        logs = np.log(y + EPS)
        return {"NumPy": lambda: by_product((x * np.log(x + EPS)).sum(1, keepdims=True), x, logs)}
    if metric == "cosine":
        units = unit(y)
        return {"NumPy": lambda: by_product(1, unit(x), units), "NumKong": partial(by_numkong, "angular")}
    if metric == "hellinger":
        roots = np.sqrt(y)
        return {"NumPy": lambda: root(by_product(1, np.sqrt(x), roots))}
    if metric == "js":  # both peers pass over a bin that is zero on either side
        filled = x + EPS, y + EPS
        return {
            "NumKong": partial(by_numkong, "jensenshannon", *filled),
            "faiss": lambda: root(faiss.pairwise_distances(*filled, faiss.METRIC_JensenShannon)),
        }
    return {  # of rows that sum to 1, it is half of L1
        "faiss": lambda: np.multiply(faiss.pairwise_distances(x, y, faiss.METRIC_L1), 0.5, out=out),
        "VLFeat": lambda: np.multiply(vlfeat.compare(vlfeat.L1, x, y, out), 0.5, out=out),
    }


def agreeing(peers: dict[str, Callable[[], Array]], expected: Array) -> dict[str, Callable[[], Array]]:
    """NumKong's Jensen-Shannon distance is rough. On sparse rows it is far off, and is no peer."""
    if "NumKong" in peers and np.corrcoef(peers["NumKong"]()[-1], expected)[0, 1] < 0.9:
        del peers["NumKong"]
    for name in peers.keys() - {"NumKong"}:
        assert np.allclose(peers[name]()[-1], expected, 1e-3, 1e-3), name
    return peers


def distance(metric: str) -> Iterator[Case]:
    for bins, real in (48, True), (333, False), (512, True), (4096, True), (4096, False):
        rows = histograms(bins, real)
        for n in 1, 500 if metric not in ("chi2", "l2", "js") or bins < 512 else 96:
            x, y = rows[-n:], rows[: GALLERY if metric != "js" or n == 1 else 500]
            out, expected = np.empty((len(x), len(y)), np.float32), in_float64(x, y, metric)
            calls = {} if metric in PRODUCTS else {"": partial(aia_core.pairwise, x, y, metric, out=out)}
            if n == 1 or metric in PRODUCTS:
                calls[", prepared"] = partial(aia_core.Gallery(y, metric).pairwise, x, out=out)
            peers = agreeing(peers_of(metric, x, y), expected)
            for suffix, ours in calls.items():
                is_relative = metric in ("chi2", "l1", "l2")
                error = relative(ours()[-1], expected) if is_relative else abs(ours()[-1] - expected).max()
                inputs = f"{n} × {len(y):,} × {bins:,}, {'real' if real else 'random'}{suffix}"
                kind = metric + (", one query" if n == 1 else ", many") + suffix * (metric not in PRODUCTS)
                yield Case(kind, inputs, ours, peers, error, 1e-4, y, x.size * len(y))


def among() -> Iterator[Case]:
    for metric, bins in ("chi2", 48), ("chi2", 512), ("l1", 512):
        x, out = histograms(bins, True)[:2000], np.empty((2000, 2000), np.float32)
        ours, whole = (partial(aia_core.pairwise, x, y, metric, out=out) for y in (None, x))
        error = abs(ours().copy() - whole()).max()
        yield Case(
            "pairwise(x)", f"{metric}, 2,000 × {bins}", ours, {"pairwise(x, x)": whole}, error, 1e-4, x
        )


def nearest() -> Iterator[Case]:
    def partition(distances: Callable[[], Array], k: int) -> Array:
        return np.argpartition(distances(), k - 1)[:, :k]

    for metric in "chi2", "l1", "kl":
        for bins, n, k in (48, 500, 10), (512, 1, 10), (512, 500, 200):
            x, y = histograms(bins, True)[-n:], histograms(bins, True)[:GALLERY]
            found, ours = peers_of(metric, x, y), partial(aia_core.Gallery(y, metric).nearest, x, k)
            error = max(abs(ours()[1] - np.sort(peer())[:, :k]).max() for peer in found.values())
            peers = {f"{name} + argpartition": partial(partition, peer, k) for name, peer in found.items()}
            inputs = f"{metric}, {n} × {GALLERY:,} × {bins}, k = {k}, prepared"
            yield Case("nearest", inputs, ours, peers, error, 1e-4, y, x.size * len(y))


def embeddings() -> Iterator[Case]:
    """The peer has the gallery's unit rows or squared lengths ready, and ranks without any root."""

    def by_numpy(x: Array, y: Array, squares: Array, out: Array) -> Array:
        np.matmul(-2 * x, y.T, out=out)
        if squares.size:
            out += squares
        return np.argpartition(out, 9)[:, :10]

    out = np.empty((500, 30_000), np.float32)
    for bins, clusters in (128, 0), (384, 300), (768, 0), (768, 300):
        rows = rng.standard_normal((30_500, bins), np.float32)
        if clusters:
            rows += 1 + rows[rng.integers(0, clusters, len(rows))]
        x, y = np.split(rows, [500])
        for metric, ready in {"cosine": (unit(y), np.zeros(0)), "l2": (y, (y * y).sum(1))}.items():
            peer = partial(by_numpy, x, *ready, out)
            calls = {
                "": partial(aia_core.nearest, x, y, 10, metric),
                ", prepared": partial(aia_core.Gallery(y, metric).nearest, x, 10),
            }
            for suffix, ours in calls.items():
                differing = (np.sort(ours()[0]) != np.sort(peer())).mean()
                inputs = f"{metric}, 500 × 30,000 × {bins}, {'clustered' if clusters else 'random'}{suffix}"
                peers = {"NumPy + argpartition": peer}
                yield Case("nearest embeddings", inputs, ours, peers, differing, 0.01, y, x.size * len(y))
