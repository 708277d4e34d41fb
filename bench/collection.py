"""A training and a test table, described once by each extractor."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import aia
from aia._base import words
from aia._base.arrays import Array
from aia._base.stages import Features
from aia._base.workers import Workers, one_blas_thread
from aia.features.batches import describe_all
from aia.features.extractor import Extractor, Reading
from aia.labels.sources import read_labels
from aia.training.describing import fit_extractor
from aia.training.run import Run
from bench.common import DATA

COREL = DATA / "corel5k"
STARTED = time.perf_counter()


def note(step: str) -> None:
    print(f"{time.perf_counter() - STARTED:5.0f} s  {step}", file=sys.stderr, flush=True)


def table_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--train", type=Path, default=COREL / "train.csv", help="a label table")
    parser.add_argument("--test", type=Path, default=COREL / "test.csv", help="a label table")
    parser.add_argument("--jobs", type=int)
    return parser


def _stop(error: aia.ImageError) -> None:
    raise error


class Collection:
    def __init__(self, train: Path, test: Path, jobs: int | None = None) -> None:
        self.train, self.test, self.workers = read_labels(train), read_labels(test), Workers(jobs)
        self.vocabulary = words.vocabulary_of(self.train.keywords)
        self.labels = words.word_matrix(self.train.keywords, self.vocabulary)
        self.present = words.word_matrix(self.test.keywords, self.vocabulary).toarray() > 0

    def fit(self, extractor: Extractor) -> Extractor:
        with one_blas_thread():
            fit_extractor(extractor, self.train.images, Run(self.workers, 0, Reading(), _stop))
        return extractor

    def describe(self, extractor: Extractor, images: list[Path]) -> Features:
        with one_blas_thread():
            return describe_all(extractor, images, self.workers, Reading(), _stop).features

    def both(self, extractor: Extractor) -> tuple[Features, Features]:
        return self.describe(extractor, self.train.images), self.describe(extractor, self.test.images)

    def frequent_words(self) -> Array:
        """The scores of always giving the most frequent words."""
        return np.tile(self.labels.mean(0), (len(self.present), 1))
