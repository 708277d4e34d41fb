"""Labelled images or features from the command line, and a model's scores for them."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from aia.cli._common import PATH, Failures, say
from aia.errors import ImageError, InputError

if TYPE_CHECKING:
    from aia._base.arrays import Array
    from aia.annotator import Annotator
    from aia.labels.sources import Library


class Labelled(NamedTuple):
    inputs: Any  # paths, or `Features`
    names: list[str]
    keywords: list[Any]  # of `Tagging`
    source: Path
    library: Library | None = None

    def only(self, rows: list[int]) -> Labelled:
        if len(rows) == len(self.names):  # always so for features
            return self
        return Labelled(
            inputs=[self.inputs[row] for row in rows],
            names=[self.names[row] for row in rows],
            keywords=[self.keywords[row] for row in rows],
            source=self.source,
        )

    @property
    def holds_features(self) -> bool:
        from aia._base.stages import Features

        return isinstance(self.inputs, Features)


class Scored(NamedTuple):
    names: list[str]  # of the readable images
    scores: Array
    present: Array  # bool, over the model's vocabulary
    rows: list[int]  # in the labelled set


def read_labelled(
    labels: Path, failures: Failures, by_folder: bool | None, with_untagged: bool = False, **choices: Any
) -> Labelled:
    from aia.io.feature_files import is_feature_file, read_features
    from aia.labels.columns import Choices
    from aia.labels.sources import read_labels

    if is_feature_file(labels):
        features, keywords, names = read_features(labels)
        names = names or [f"row {row + 1}" for row in range(len(keywords))]
        return Labelled(features, names, keywords, labels)
    found = read_labels(labels, by_folder=by_folder, choices=Choices(**choices), with_untagged=with_untagged)
    for note in found.notes:
        say(note)
    for error in found.errors:
        failures(error)
    return Labelled(found.images, [str(path) for path in found.images], found.keywords, labels, found.library)


def score_labelled(model: Annotator, labelled: Labelled, failures: Failures) -> Scored:
    import numpy as np

    from aia._base.tagging import is_complete, present_words
    from aia._base.words import word_matrix

    scores = _readable_scores(model, labelled, failures)
    if not scores:
        raise InputError(f"{labelled.source}: none of the images can be read")
    readable = labelled.only(list(scores))
    seen = 0 if labelled.holds_features else _count_seen(model, readable.names)
    if seen:
        say(f"The model was trained on {seen} of these {len(scores)} images, so the figures flatter it.")
    if partly := sum(not is_complete(tags) for tags in readable.keywords):
        say(f"{partly} images are only partly tagged; what is unknown of them counts as absent here.")
    truth = [present_words(tags) for tags in readable.keywords]
    present = word_matrix(truth, model.vocabulary).toarray() > 0
    if not present.any():
        raise InputError(f"{labelled.source}: none of its images has a keyword that the model knows")
    return Scored(readable.names, np.array(list(scores.values())), present, list(scores))


def _readable_scores(model: Annotator, labelled: Labelled, failures: Failures) -> dict[int, Array]:
    if labelled.holds_features:
        try:
            return dict(enumerate(model.scores(labelled.inputs)))
        except InputError as error:
            raise InputError(f"{labelled.source}: {error}") from None
    scores = {}
    for row, result in enumerate(model.stream(labelled.inputs)):
        if isinstance(result, ImageError):
            failures(result)
        else:
            scores[row] = result
    return scores


def _count_seen(model: Annotator, paths: list[str]) -> int:
    """Count the training images. Training may have run in another folder, so an ending also matches."""
    names = [Path(name) for name in model.training_names()]
    whole = {path.resolve() for path in names}
    endings = {path.parts for path in names if not path.is_absolute() and not path.exists()}
    lengths = set(map(len, endings))

    def is_seen(path: Path) -> bool:
        return path in whole or any(path.parts[-length:] in endings for length in lengths)

    return sum(is_seen(Path(path).resolve()) for path in paths)


_READING = (
    click.option(
        "--by-folder/--no-by-folder",
        default=None,
        help="Take subfolders' names as keywords, or the photos' own.",
    ),
    click.option("--image-column", metavar="NAME", help="The table's column of file names."),
    click.option(
        "--keyword-column",
        "keyword_columns",
        metavar="NAME",
        multiple=True,
        help="Its column of keywords; repeat it for several, or for 0/1 columns.",
    ),
    click.option("--separator", metavar="TEXT", help="What separates the keywords in a cell."),
)


def labels_argument(command: Callable[..., None]) -> Callable[..., None]:
    """Add LABELS and the options that say how to read it. They arrive as `labels` and `reading`."""
    return click.argument("labels", type=PATH)(_reading_options(command))


def optional_labels_argument(command: Callable[..., None]) -> Callable[..., None]:
    return click.argument("labels", type=PATH, required=False)(_reading_options(command))


def _reading_options(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def with_reading(**arguments: Any) -> None:
        names = "by_folder", "image_column", "keyword_columns", "separator"
        reading = {name: arguments.pop(name) for name in names}
        command(reading=reading, **arguments)

    decorated: Callable[..., None] = with_reading
    for decorate in reversed(_READING):
        decorated = decorate(decorated)
    return decorated
