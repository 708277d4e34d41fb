"""Labelled images or features from the command line, and a model's scores for them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from aia.cli._common import PATH, Failures, say
from aia.errors import ImageError, InputError

if TYPE_CHECKING:
    from aia.annotator import Annotator
    from aia.stages import Array


class Labelled(NamedTuple):
    inputs: Any  # paths, or `Features`
    names: list[str]
    keywords: list[list[str]]


class Scored(NamedTuple):
    names: list[str]  # of the readable images
    scores: "Array"
    present: "Array"  # bool, over the model's vocabulary


def read_labelled(labels: Path, failures: Failures) -> Labelled:
    from aia.io.labels import read_labels

    found = read_labels(labels)
    for note in found.notes:
        say(note)
    for error in found.errors:
        failures(error)
    return Labelled(found.images, [str(path) for path in found.images], found.keywords)


def score_labelled(model: "Annotator", labelled: Labelled, failures: Failures) -> Scored:
    import numpy as np

    from aia.words import word_matrix

    kept, rows = [], []
    for number, row in enumerate(model.stream(labelled.inputs)):
        if isinstance(row, ImageError):
            failures(row)
        else:
            kept.append(number)
            rows.append(row)
    if not kept:
        raise InputError("none of the images can be read")
    present = word_matrix([labelled.keywords[number] for number in kept], model.vocabulary).toarray() > 0
    return Scored([labelled.names[number] for number in kept], np.array(rows), present)


labels_argument = click.argument("labels", type=PATH)
