"""Fills page.html with data. The script beside it builds the page, and sets users' text only as text."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import chain
from numbers import Real
from string import Template
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE, cut_off
from aia._base.workers import Workers, batches
from aia.images.reading import ImageSource
from aia.io.atomic import check_writable, write_atomically
from aia.report.thumbnails import thumbnail

MAX_PHOTOS = 20_000  # Each takes about 7 kB.
# The slider can bring up this many keywords for a photo, down to this confidence.
MOST_KEYWORDS = 20
LEAST_CONFIDENCE = 0.05
MISTAKES = 6  # of each kind, for each keyword


class _Mistakes(NamedTuple):
    """The images on which a keyword went most wrong, with the worst first."""

    wrong: list[int]
    missed: list[int]


def check_page_path(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot be written, or that holds anything but one of aia's pages."""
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
    path : path
        An existing file is replaced only if it is one of aia's pages.
    title : str
    images : paths, bytes, PIL images or arrays
        Those beyond `MAX_PHOTOS` are left out, and the page says so.
    vocabulary : list of str
        It names the columns of `scores`.
    scores : array, shape (images, words)
    names : list of str, optional
        By default an image is named by its path, or else by its number.
    top, min_confidence
        They choose the keywords that the page shows at first, as in `Annotator.annotate`.
    relevance : list of float, optional
        A search's figure for each image, which is shown before its name.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> from aia.report import write_page
    >>> from aia.scenes import draw_scenes
    >>> images, _ = draw_scenes(2)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "page.html")
    ...     write_page(path, title="Two", images=images, vocabulary=["sky", "sea"], scores=np.eye(2))
    ...     path.read_text("utf-8").count("data:image/jpeg")
    2
    """
    shown = range(min(len(images), MAX_PHOTOS))
    min_confidence = cut_off(top, min_confidence)
    photos = _photos(shown, images, names, workers)
    for photo, image in zip(photos, shown, strict=True):
        photo["keywords"] = _keywords(scores[image], top, min_confidence)
    for photo, figure in zip(photos, relevance or [], strict=False):
        photo["relevance"] = round(figure, 3)
    data = {
        "title": title,
        "vocabulary": list(vocabulary),
        "photos": photos,
        "total": len(images),
        "confidence": min_confidence,
    }
    _write(path, data)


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
    """Write a page that also has the true keywords, the figures, and each keyword's worst mistakes.

    Parameters
    ----------
    path, title, images, vocabulary, scores, names
        They are as for `write_page`.
    present : array, shape (images, words)
        It marks the true keywords.
    figures : mapping
        Its numbers are shown above the table of keywords.
    per_keyword : list of mappings
        Each has ``keyword``, ``images``, ``precision``, ``recall`` and ``average_precision``.
    """
    present = np.asarray(present, bool)
    column_of = {word: column for column, word in enumerate(vocabulary)}
    columns = [column_of[row["keyword"]] for row in per_keyword]
    mistakes = {column: _mistakes(scores[:, column], present[:, column]) for column in columns}
    shown = _shown_images(len(images), mistakes.values())
    place_of = {image: place for place, image in enumerate(shown)}

    def on_page(mistaken: list[int], column: int) -> list[dict[str, Any]]:
        return [
            {"place": place_of[image], "confidence": _rounded_down(scores[image, column])}
            for image in mistaken
            if image in place_of
        ]

    table = []
    for keyword_figures, column in zip(per_keyword, columns, strict=True):
        row = {name: _for_json(value) for name, value in keyword_figures.items()}
        row["column"] = column
        row["wrong"] = on_page(mistakes[column].wrong, column)
        row["missed"] = on_page(mistakes[column].missed, column)
        table.append(row)

    photos = _photos(shown, images, names, workers)
    for photo, image in zip(photos, shown, strict=True):
        photo["keywords"] = _keywords(scores[image], None, DEFAULT_CONFIDENCE)
        photo["truth"] = np.flatnonzero(present[image]).tolist()
    data = {
        "title": title,
        "vocabulary": list(vocabulary),
        "photos": photos,
        "total": len(images),
        "confidence": DEFAULT_CONFIDENCE,
        "figures": {name: _for_json(value) for name, value in figures.items() if isinstance(value, Real)},
        "table": table,
    }
    _write(path, data)


def _for_json(value: Any) -> Any:
    """Return NumPy's numbers as Python's, and None for NaN and the infinities."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def _mistakes(scores: Array, present: Array) -> _Mistakes:
    """Find one keyword's images on the wrong side of the default confidence, or of one of the other kind."""
    lowest_present = scores[present].min(initial=1)
    highest_absent = scores[~present].max(initial=0)
    is_wrong = ~present & ((scores >= DEFAULT_CONFIDENCE) | (scores > lowest_present))
    is_missed = present & ((scores < DEFAULT_CONFIDENCE) | (scores < highest_absent))
    falling = np.argsort(-scores, kind="stable")
    rising = falling[::-1]
    return _Mistakes(
        wrong=falling[is_wrong[falling]][:MISTAKES].tolist(),
        missed=rising[is_missed[rising]][:MISTAKES].tolist(),
    )


def _shown_images(count: int, mistakes: Iterable[_Mistakes]) -> list[int]:
    """Choose up to `MAX_PHOTOS` of the images. Those with mistakes go before the others."""
    mistaken = [image for each in mistakes for image in each.wrong + each.missed]
    by_priority = dict.fromkeys([*mistaken, *range(min(count, MAX_PHOTOS))])
    return sorted(list(by_priority)[:MAX_PHOTOS])


def _rounded_down(confidence: float) -> float:
    """Round down, so that the slider agrees with --min-confidence."""
    return math.floor(float(confidence) * 10_000) / 10_000


def _keywords(scores: Array, top: int | None, min_confidence: float) -> dict[str, list[Any]]:
    """Return the columns and confidences of one photo's keywords, with the most confident first."""
    given = int((scores >= min_confidence).sum())
    within_reach = min(int((scores >= LEAST_CONFIDENCE).sum()), MOST_KEYWORDS)
    count = top or max(given, within_reach)
    columns = np.argsort(-scores, kind="stable")[:count]
    # A negative score marks a keyword that no cut-off may bring up.
    columns = columns[scores[columns] >= 0]
    return {"columns": columns.tolist(), "confidences": [_rounded_down(score) for score in scores[columns]]}


def _photos(
    shown: Sequence[int], images: Sequence[ImageSource], names: Sequence[str] | None, workers: Workers | None
) -> list[dict[str, Any]]:
    """Return the name and thumbnail of each image that is shown."""

    def name_of(number: int) -> str:
        if names is not None:
            return names[number]
        image = images[number]
        return os.fspath(image) if isinstance(image, str | os.PathLike) else f"image {number + 1}"

    def describe(numbers: list[int]) -> list[dict[str, Any]]:
        return [{"name": name_of(number), **thumbnail(images[number])} for number in numbers]

    workers = workers or Workers()
    photos = chain.from_iterable(workers.map(describe, batches(shown, 8)))
    return list(workers.track(photos, "Making thumbnails", len(shown)))


def _write(path: str | os.PathLike[str], data: dict[str, Any]) -> None:
    check_page_path(path)
    script = _resource("elements.js") + _resource("page.js")
    # The page's security policy lets only the script with this hash run.
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Without a bare "<", no text in the data can end its script element.
    data_text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    page = Template(_resource("page.html")).substitute(
        style=_resource("page.css"), script=script, script_hash=script_hash, data=data_text
    )
    write_atomically(path, page.encode())


def _resource(name: str) -> str:
    return files("aia.report").joinpath(name).read_text("utf-8")
