"""Trains a preset on Corel5K, then times it on one core against the peers' three heaviest steps."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import faiss
import numpy as np
from threadpoolctl import threadpool_limits

import aia
import aia_core
from aia.features import local
from aia.images.picture import read_picture
from aia.labels.sources import read_labels
from bench import vlfeat
from bench.common import DATA, duration, interleaved, machine, print_table, seconds_of

COREL = DATA / "corel5k"


def peer_steps(image: Path) -> dict[str, Callable[[], object]]:
    """SIFT on 13 planes and two grids, 7 codebooks, and χ² against the training set."""
    picture, rng = read_picture(image), np.random.default_rng(0)
    sources = {source for sources in local.VARIANTS.values() for source in sources}
    planes = [picture.planes(space)[plane] for space, plane in sources]
    grids = [vlfeat.DenseSift(picture.shape, 6, (offset, offset)) for offset in (0, 3)]
    searches = []
    for rows in local.describe(picture, local.VARIANTS)[1].values():
        index = faiss.IndexFlatL2(rows.shape[1])
        index.add(aia.Codebook(512).fit(rows).centroids)
        searches.append(partial(index.search, np.resize(rows, (1200, rows.shape[1])).astype(np.float32), 1))
        assert (
            np.mean(searches[-1]()[1][: len(rows), 0] == aia_core.quantize(rows, index.reconstruct_n()))
            > 0.98
        )
    gallery, out = rng.random((4500, 13_328), np.float32), np.empty((1, 4500), np.float32)
    assert np.allclose(
        vlfeat.compare(vlfeat.CHI2, gallery[:1], gallery, out),
        aia_core.pairwise(gallery[:1], gallery),
        rtol=1e-3,
    )
    return {
        "VLFeat SIFT": lambda: [grid(plane) for plane in planes for grid in grids],
        "faiss quantising": lambda: [search() for search in searches],
        "VLFeat χ²": partial(vlfeat.compare, vlfeat.CHI2, gallery[:1], gallery, out),
    }


def train(preset: str, path: Path) -> list[tuple[str, str]]:
    start = time.perf_counter()
    options = "--preset", preset, "--jobs", "2", "--no-cache"
    command = [sys.executable, "-m", "aia", "train", COREL / "train.csv", "-o", path, *options]
    subprocess.run(command, check=True, capture_output=True)
    return [
        ("`aia train`, two cores", duration(time.perf_counter() - start)),
        ("its peak memory", f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB"),
        ("model file", f"{path.stat().st_size / 1e6:.1f} MB"),
    ]


def stages(model: aia.Annotator, images: list[bytes]) -> list[tuple[str, str]]:
    """Each stage follows the one before, as in `annotate`, so that the caches are as they would be."""
    laps = []
    for image in images:
        marks = [time.perf_counter()]
        picture = read_picture(image, model.trained.extractor.image_side)
        marks.append(time.perf_counter())
        features = model.trained.extractor.describe([picture])
        marks.append(time.perf_counter())
        model.keywords(model.trained.scorer(features)[0])
        laps.append(np.diff([*marks, time.perf_counter()]))
    names = "decoding", "features", "method and confidences"
    return [(f"· {name}", duration(lap)) for name, lap in zip(names, np.median(laps, 0), strict=True)]


@click.command(help=__doc__)
@click.argument("preset", default="fast")
@click.option("--model", "path", type=Path, help="Keep the model here, or use the one that is here.")
def main(preset: str, path: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = path or Path(scratch, "corel.aia")
        rows = [] if path.exists() else train(preset, path)
        model = aia.load(path)
        rows.append(("loading", duration(min(seconds_of(partial(aia.load, path)) for _ in range(3)))))
    threadpool_limits(1)
    paths = read_labels(COREL / "test.csv").images[:: 5 if preset == "fast" else 20]
    images, peers = [image.read_bytes() for image in paths], peer_steps(paths[0])
    ours, *theirs = interleaved(lambda: list(map(model.annotate, images)), *peers.values(), seconds=5)
    ours /= len(images)
    rows += [("`annotate`, JPEG bytes to keywords", duration(ours)), *stages(model, images)]
    rows += [("the peers' three steps", duration(sum(theirs)))]
    rows += [(f"· {name}", duration(seconds)) for name, seconds in zip(peers, theirs, strict=True)]
    rows += [("peers ÷ `annotate`", f"{sum(theirs) / ours:.1f}×")]
    print(machine())
    print_table(["", preset], rows)


if __name__ == "__main__":
    main()
