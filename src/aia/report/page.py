"""Fills page.html with data. The script beside it builds the page, and sets users' text only as text."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from numbers import Real
from string import Template
from typing import Any, BinaryIO

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE, cut_off
from aia._base.workers import Workers, batches
from aia.images.reading import ImageSource
from aia.io.atomic import check_writable, write_atomically
from aia.report.thumbnails import thumbnail

MAX_PHOTOS = 20_000  # about 7 kB each
KEYWORDS, LEAST_CONFIDENCE = 20, 0.05  # how much the slider can bring up for a photo
MISTAKES = 6  # of each kind, for each keyword


def check_page_path(path: str | os.PathLike[str]) -> None:
    check_writable(path, _is_page, "a page that aia wrote")


def _is_page(file: BinaryIO) -> bool:
    head = file.read(1024)
    return b"<title>aia</title>" in head and b"default-src 'none'; img-src data:" in head


def write_page(
    path: str | os.PathLike[str],
    *,
    title: str,
    images: Sequence[ImageSource],
    vocabulary: Sequence[str],
    scores: Array | Sequence[Array],
    names: Sequence[str] | None = None,
    top: int | None = None,
    min_confidence: float | None = None,
    relevance: Sequence[float] | None = None,
    workers: Workers | None = None,
) -> None:
    """Write a page of images with their keywords.

    Parameters
    ----------
    images : paths, bytes, PIL images or arrays
        Those beyond `MAX_PHOTOS` are left out, and the page says so.
    scores : (images, words)
    names : list of str, optional
        By default an image's path, or else its number.
    top, min_confidence
        As in `Annotator.annotate`: what the page shows at first.
    relevance : list of float, optional
        A search's figure for each image.
    """
    shown = range(min(len(images), MAX_PHOTOS))
    min_confidence = cut_off(top, min_confidence)
    photos = _photos(shown, images, names, scores, top, min_confidence, workers)
    for photo, figure in zip(photos, relevance or [], strict=False):
        photo["relevance"] = round(figure, 3)
    _write(path, title, vocabulary, photos, total=len(images), confidence=min_confidence)


def write_evaluation_page(
    path: str | os.PathLike[str],
    *,
    title: str,
    images: Sequence[ImageSource],
    vocabulary: Sequence[str],
    scores: Array,
    present: Array,
    figures: Mapping[str, Any],
    per_keyword: Sequence[Mapping[str, Any]],
    names: Sequence[str] | None = None,
    workers: Workers | None = None,
) -> None:
    """As `write_page`, with the true keywords, the figures, and each keyword's worst mistakes.

    `present` is (images, words). Each of `per_keyword` has keyword, images, precision, recall and
    average_precision.
    """
    present, column_of = np.asarray(present, bool), {word: n for n, word in enumerate(vocabulary)}
    table = [{name: _plain(value) for name, value in row.items()} for row in per_keyword]
    mistakes = [_mistakes(scores, present, column_of[row["keyword"]]) for row in table]
    wanted = [image for kinds in mistakes for kind in kinds.values() for image, _ in kind]
    shown = sorted(list(dict.fromkeys([*wanted, *range(min(len(images), MAX_PHOTOS))]))[:MAX_PHOTOS])
    place = {image: number for number, image in enumerate(shown)}
    for row, kinds in zip(table, mistakes, strict=True):
        row["column"] = column_of[row["keyword"]]
        row |= {name: [(place[i], p) for i, p in kind if i in place] for name, kind in kinds.items()}
    photos = _photos(shown, images, names, scores, None, DEFAULT_CONFIDENCE, workers)
    for photo, image in zip(photos, shown, strict=True):
        photo["truth"] = np.flatnonzero(present[image]).tolist()
    numbers = {name: _plain(value) for name, value in figures.items() if isinstance(value, Real)}
    _write(
        path,
        title,
        vocabulary,
        photos,
        total=len(images),
        confidence=DEFAULT_CONFIDENCE,
        figures=numbers,
        table=table,
    )


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _mistakes(scores: Array, present: Array, word: int) -> dict[str, list[tuple[int, float]]]:
    """Images on the wrong side of the default confidence, or of an image of the other kind."""
    values, has = scores[:, word], present[:, word]
    order = np.argsort(-values, kind="stable")
    wrong = ~has & ((values >= DEFAULT_CONFIDENCE) | (values > values[has].min(initial=1)))
    missed = has & ((values < DEFAULT_CONFIDENCE) | (values < values[~has].max(initial=0)))
    found = {"wrong": order[wrong[order]], "missed": order[missed[order]][::-1]}
    return {
        name: [(image, _shown(values[image])) for image in rows[:MISTAKES].tolist()]
        for name, rows in found.items()
    }


def _shown(confidence: float) -> float:
    """Rounded down, so that the slider agrees with --min-confidence."""
    return math.floor(float(confidence) * 10_000) / 10_000


def _photos(
    shown: Sequence[int],
    images: Sequence[ImageSource],
    names: Sequence[str] | None,
    scores: Array | Sequence[Array],
    top: int | None,
    confidence: float,
    workers: Workers | None,
) -> list[dict[str, Any]]:
    def photo(number: int) -> dict[str, Any]:
        image, row = images[number], scores[number]
        given = int((row >= confidence).sum())
        count = top or max(given, min(int((row >= LEAST_CONFIDENCE).sum()), KEYWORDS))
        name = os.fspath(image) if isinstance(image, str | os.PathLike) else f"image {number + 1}"
        return thumbnail(image) | {
            "name": name if names is None else names[number],
            "keywords": [
                (word, _shown(row[word]))
                for word in np.argsort(-row, kind="stable")[:count].tolist()
                if row[word] >= 0
            ],
        }

    workers = workers or Workers()
    parts = workers.map(lambda part: list(map(photo, part)), batches(shown, 8))
    return list(workers.track((found for part in parts for found in part), "Making thumbnails", len(shown)))


def _write(
    path: str | os.PathLike[str],
    title: str,
    vocabulary: Sequence[str],
    photos: list[dict[str, Any]],
    **more: Any,
) -> None:
    check_page_path(path)
    template, style, script = (
        files("aia.report").joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    data = {"title": title, "vocabulary": list(vocabulary), "photos": photos, **more}
    page = Template(template).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
    write_atomically(path, page.encode())
