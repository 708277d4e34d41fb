"""Reads which image has which keywords: from a table, COCO JSON, or a folder."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from aia._base.tagging import PartlyTagged, Tagging, present_words
from aia.errors import ImageError, InputError
from aia.labels.cells import with_plain_spaces
from aia.labels.coco import coco_entries, coco_folders, is_coco
from aia.labels.columns import Choices
from aia.labels.entries import Entry, entries_of
from aia.labels.image_names import locate
from aia.labels.json_tables import is_json, json_table, read_documents
from aia.labels.occasions import Circumstances
from aia.labels.tables import WORKBOOK_SIGNATURES, Table, decoded, read_delimited, read_workbook

MAX_TABLE_BYTES = 1 << 30
_SHOWN_WORDS = 8  # in the note on how a source was understood


class Library(NamedTuple):
    """A folder of photos that carry their own keywords, if any."""

    untagged: list[Path]  # those that were left out of the images
    circumstances: Circumstances

    def training_arguments(self, images: list[Path], keywords: list[Any]) -> dict[str, Any]:
        """Return the arguments of `Annotator.fit` for those images and the untagged ones."""
        photos = [*images, *self.untagged]
        return {
            "images": photos,
            "keywords": [*keywords, *[None] * len(self.untagged)],
            "occasions": [self.circumstances.occasions.get(photo) for photo in photos],
            "answers": [self.circumstances.answers.get(photo) for photo in photos],
            "names": self.circumstances.names,
        }


@dataclass
class Labels:
    images: list[Path]
    keywords: list[Any]  # of `Tagging`
    notes: list[str] = field(default_factory=list)  # how the source was understood, for the user
    errors: list[ImageError] = field(default_factory=list)  # files whose keywords could not be read
    library: Library | None = None  # a table and class folders are none


class _Source(NamedTuple):
    tags: Mapping[Path, Tagging | None]
    notes: list[str]
    circumstances: Circumstances | None = None


def read_labels(
    path: str | os.PathLike[str],
    *,
    by_folder: bool | None = None,
    choices: Choices | None = None,
    with_untagged: bool = False,
) -> Labels:
    """Read tagged images. Untagged ones are left out, or `with_untagged` have None for their keywords."""
    path = Path(path)
    choices = choices or Choices()
    errors: list[ImageError] = []
    try:
        if path.is_dir():
            source = _read_folder(path, choices, by_folder, errors, with_untagged)
        else:
            source = _read_file(path, choices)
    except (InputError, OSError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path}: {cause}") from None

    images = []
    keywords = []
    left_out = []
    for image, tags in source.tags.items():
        if with_untagged or tags is not None:
            images.append(image)
            keywords.append(tags)
        else:
            left_out.append(image)
    notes = list(source.notes)
    library = source.circumstances and Library(left_out, source.circumstances)
    if left_out and not library:
        notes.append(f"Left out {len(left_out)} of the images, whose keywords are blank.")
    first_words = ", ".join(repr(word[:60]) for word in _first_words(keywords))
    if first_words:
        notes.append(f"The first keywords: {first_words}.")
    elif not (with_untagged or (library and library.circumstances.answers)):
        raise InputError(f"{path}: no image has a keyword")
    return Labels(images, keywords, notes, errors, library)


def _first_words(keywords: list[Tagging | None]) -> list[str]:
    words: dict[str, None] = {}
    for tags in keywords:
        words.update(dict.fromkeys(present_words(tags)))
        if len(words) >= _SHOWN_WORDS:
            break
    return list(words)[:_SHOWN_WORDS]


def _read_folder(
    path: Path, choices: Choices, by_folder: bool | None, errors: list[ImageError], with_untagged: bool
) -> _Source:
    from aia.labels.photo_folders import folder_labels

    if choices != Choices():
        raise InputError("a folder has no columns or separator to choose")
    return _Source(*folder_labels(path, by_folder, errors, with_untagged))


def _read_file(path: Path, choices: Choices) -> _Source:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"above the limit of {MAX_TABLE_BYTES >> 30} GB")
    with path.open("rb") as file:
        content = file.read(MAX_TABLE_BYTES)
    named = [choices.image_column or "image", *choices.keyword_columns]
    if content.startswith(WORKBOOK_SIGNATURES):
        return _from_table(read_workbook(content, named), path, choices)
    text = decoded(content)
    if not text.strip():
        raise InputError("the table is empty")
    if not is_json(text):
        return _from_table(read_delimited(text, named), path, choices)
    documents = read_documents(text)
    if len(documents) == 1 and is_coco(documents[0].value):
        entries = coco_entries(documents[0].value)
        return _Source(_by_image(entries, coco_folders(path)), notes=[])
    return _from_table(json_table(documents), path, choices)


def _from_table(table: Table, path: Path, choices: Choices) -> _Source:
    entries, notes = entries_of(table, choices)
    folders = [path.parent / name for name in ("", path.stem, "images", "../images")]
    return _Source(_by_image(entries, folders), notes)


def _by_image(entries: list[Entry], folders: list[Path]) -> dict[Path, Tagging | None]:
    """Find each entry's file, and join the entries of each. The untagged images come last."""
    names = list(dict.fromkeys(entry.image for entry in entries))
    path_of = dict(zip(names, locate(names, folders), strict=True))
    taggings: dict[Path, list[Tagging]] = {}
    for entry in entries:
        if entry.tags is not None:
            taggings.setdefault(path_of[entry.image], []).append(entry.tags)
    by_image: dict[Path, Tagging | None] = {path: _joined(each) for path, each in taggings.items()}
    for path in path_of.values():
        by_image.setdefault(path, None)
    return by_image


def _joined(taggings: list[Tagging]) -> Tagging:
    """Join what several rows say of one image."""
    present: dict[str, None] = {}
    unknown: Collection[str] = ()
    for tagging in taggings:
        for word in present_words(tagging):
            if word:
                present[with_plain_spaces(word)] = None
        if isinstance(tagging, PartlyTagged):
            unknown = [with_plain_spaces(word) for word in tagging.unknown]
    if unknown:
        return PartlyTagged(list(present), unknown=unknown, others="absent")
    return list(present)
