"""Labelled images or features from the command line, and a model's scores for them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from aia.cli._common import PATH, Failures, say
from aia.errors import ImageError, InputError

if TYPE_CHECKING:
    from aia._base.arrays import Array
    from aia.annotator import Annotator


class Labelled(NamedTuple):
    inputs: Any  # paths, or `Features`
    names: list[str]
    keywords: list[list[str]]
    source: Path

    def only(self, rows: list[int]) -> "Labelled":
        if len(rows) == len(self.names):  # always so for features
            return self
        inputs, names = [self.inputs[row] for row in rows], [self.names[row] for row in rows]
        return Labelled(inputs, names, [self.keywords[row] for row in rows], self.source)


class Scored(NamedTuple):
    names: list[str]  # of the readable images
    scores: "Array"
    present: "Array"  # bool, over the model's vocabulary
    rows: list[int]  # in the labelled set


def read_labelled(labels: Path, failures: Failures, by_folder: bool = False) -> Labelled:
    from aia.io.feature_files import is_feature_file, read_features
    from aia.labels.sources import read_labels

    if is_feature_file(labels):
        features, keywords, names = read_features(labels)
        return Labelled(
            features, names or [f"row {row + 1}" for row in range(len(keywords))], keywords, labels
        )
    found = read_labels(labels, by_folder=by_folder)
    for note in found.notes:
        say(note)
    for error in found.errors:
        failures(error)
    return Labelled(found.images, [str(path) for path in found.images], found.keywords, labels)


def score_labelled(model: "Annotator", labelled: Labelled, failures: Failures) -> Scored:
    import numpy as np

    from aia._base.stages import Features
    from aia._base.words import word_matrix

    if isinstance(labelled.inputs, Features):
        try:
            results: Any = model.scores(labelled.inputs)
        except ValueError as error:  # also the core's, for values outside the range of the model's metric
            raise InputError(f"{labelled.source}: {error}") from None
    else:
        results = model.stream(labelled.inputs)
    kept, rows = [], []
    for number, row in enumerate(results):
        if isinstance(row, ImageError):
            failures(row)
        else:
            kept.append(number)
            rows.append(row)
    if not kept:
        raise InputError(f"{labelled.source}: none of the images can be read")
    present = word_matrix([labelled.keywords[number] for number in kept], model.vocabulary).toarray() > 0
    if not present.any():
        raise InputError(f"{labelled.source}: none of its images has a keyword that the model knows")
    return Scored([labelled.names[number] for number in kept], np.array(rows), present, kept)


labels_argument = click.argument("labels", type=PATH)
by_folder_option = click.option(
    "--by-folder", is_flag=True, help="Take subfolders' names as keywords, even if photos have some."
)
