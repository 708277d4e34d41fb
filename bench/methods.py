"""Trains, times and measures every method with its default options, on the paper preset.

Methods with the same features share one extraction, whose time counts for each of them.
"""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import aia
from aia._base.arrays import Array
from aia.cli._figures import shown
from aia.evaluation.metrics import measure
from aia.presets import METHODS, Settings
from bench.collection import Collection, table_arguments
from bench.common import duration, machine, print_table, seconds_of

FIGURES = {"precision": "P", "recall": "R", "f1": "F1", "n_plus": "N+", "map": "MAP"}
TIMED_IMAGES = 30


def rows(collection: Collection, methods: Sequence[str]) -> Iterator[list[str]]:
    def figures(scores: Array) -> list[str]:
        found = measure(scores, collection.present)
        return [shown(found[name]) for name in FIGURES]

    described = {}
    for method in methods:
        model = aia.Annotator("paper", method, jobs=collection.workers.jobs)
        extractor = Settings("paper", method).new_extractor()
        if type(extractor) not in described:
            start = time.perf_counter()
            train = collection.describe(collection.fit(extractor), collection.train.images)
            seconds = time.perf_counter() - start
            test = collection.describe(extractor, collection.test.images)
            described[type(extractor)] = extractor, train, test, seconds
        extractor, train, test, describing = described[type(extractor)]
        fitting = seconds_of(partial(model.fit, train, collection.train.keywords))
        model._trained = replace(model.trained, extractor=extractor)  # so that it reads images
        each = [seconds_of(partial(model.annotate, path)) for path in collection.test.images[:TIMED_IMAGES]]
        times = map(duration, (describing, fitting, statistics.median(each)))
        yield [f"`{method}`", *figures(model.scores(test)), *times]
    yield ["Five most frequent words", *figures(collection.frequent_words()), "", "", ""]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = table_arguments(__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    chosen = parser.parse_args(arguments)
    print(machine())
    header = ["Method", *FIGURES.values(), "Describe", "Fit", "Annotate"]
    print_table(header, rows(Collection(chosen.train, chosen.test, chosen.jobs), chosen.methods))


if __name__ == "__main__":
    main()
