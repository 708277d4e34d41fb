"""Time and memory of training as the training set grows, on two cores."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
import psutil

import aia
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure, output_figures
from aia.labels.sources import read_labels
from bench.common import DATA, duration, machine, print_table

WORDS, VALUES, UNSEEN = 1000, 256, 2000


def synthetic(path: Path, images: int) -> list[list[str]]:
    """Each vector is the sum of three words' directions, drawn by Zipf's law, plus noise."""
    rng = np.random.default_rng(0)
    directions, chances = rng.normal(size=(WORDS, VALUES)), 1 / (np.arange(WORDS) + 10)
    words = rng.choice(WORDS, (images, 3), p=chances / chances.sum())
    vectors = np.lib.format.open_memmap(path, "w+", np.float32, (images, VALUES))
    for start in range(0, images, 10_000):
        signal = directions[words[start : start + 10_000]].sum(1)
        vectors[start : start + 10_000] = signal + 3 * rng.standard_normal(signal.shape, np.float32)
    names = [f"word{number}" for number in range(WORDS)]
    return [[names[number] for number in row] for row in words.tolist()]


def fit(method: str, images: int) -> list[object]:
    """`method` "images" runs the fast preset on Corel5K's training images, listed again and again."""
    model, process = aia.Annotator(method="ridge" if method == "images" else method, jobs=2), psutil.Process()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        if method == "images":
            train, test = (read_labels(DATA / "corel5k" / f"{name}.csv") for name in ("train", "test"))
            inputs, keywords = (train.images * 100)[:images], (train.keywords * 100)[:images]
            unseen, truth = test.images, test.keywords
        else:
            keywords = synthetic(Path(scratch, "x.npy"), images + UNSEEN)
            inputs = np.load(Path(scratch, "x.npy"), "r")
            inputs, unseen, keywords, truth = (
                inputs[:images],
                inputs[images:],
                keywords[:images],
                keywords[images:],
            )
        start, peak, training = time.perf_counter(), 0, pool.submit(model.fit, inputs, keywords)
        while not training.done():
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)  # without the mapped input
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        scores = training.result().scores(unseen)
        present = word_matrix(truth, model.vocabulary).toarray() > 0
        figures = measure(scores, present) | output_figures(scores, present)
    recall = model.quality.get("neighbour_recall")
    memory = f"{peak / 1e9:.2f} GB"
    return [
        method,
        f"{images:,}",
        duration(seconds),
        memory,
        *(f"{figures[name]:.1f}" for name in ("map", "default_precision", "default_recall")),
        f"{recall:.0f}%" if recall else "",
    ]


def rows(cases: tuple[str, ...]) -> Iterator[list[object]]:
    for case in cases:
        method, images = case.split(":")
        with ProcessPoolExecutor(1) as fresh:  # so that no case inherits another's memory
            yield fresh.submit(fit, method, int(float(images))).result()


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, metavar="[METHOD:IMAGES]...")
def main(cases: tuple[str, ...]) -> None:
    print(machine())
    usual = "ridge:1e4", "ridge:1e5", "ridge:1e6", "tagprop:1e5", "jec:1e5", "images:45000"
    print_table(
        ["Method", "Images", "Time", "Memory", "MAP on unseen", "Default P", "Default R", "Index recall"],
        rows(cases or usual),
    )


if __name__ == "__main__":
    main()
