"""Reads which image has which keywords: from a table, COCO JSON, or a folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aia._base.tagging import PartlyTagged, Tagging, present_words
from aia.errors import ImageError, InputError
from aia.labels.coco import coco_entries, coco_folders
from aia.labels.columns import Choices, Entry, entries_of
from aia.labels.image_names import locate
from aia.labels.tables import Table, read_table


@dataclass
class Labels:
    images: list[Path]
    keywords: list[Any]  # of `Tagging`
    notes: list[str] = field(default_factory=list)  # how the source was understood, for the user
    errors: list[ImageError] = field(default_factory=list)  # files whose keywords could not be read


def read_labels(
    path: str | os.PathLike[str],
    *,
    by_folder: bool | None = None,
    choices: Choices | None = None,
    with_untagged: bool = False,
) -> Labels:
    """Read tagged images. Untagged ones are left out, or `with_untagged` have None for their keywords."""
    path, choices, errors = Path(path), choices or Choices(), list[ImageError]()
    try:
        if path.is_dir():
            from aia.labels.photo_folders import folder_labels

            if choices != Choices():
                raise InputError("a folder has no columns or separator to choose")
            tagged, notes = folder_labels(path, by_folder, errors, with_untagged)
        elif isinstance(
            source := read_table(path, [choices.image_column or "image", *choices.keyword_columns]), Table
        ):
            folders = [path.parent / name for name in ("", path.stem, "images", "../images")]
            tagged, notes = _by_image(entries_of(source, choices), folders), source.notes
        else:
            tagged, notes = _by_image(coco_entries(source), coco_folders(path)), []
        if not with_untagged and (untagged := sum(tags is None for tags in tagged.values())):
            notes.append(f"Left out {untagged} of the images, whose keywords are blank.")
            tagged = {image: tags for image, tags in tagged.items() if tags is not None}
        words = list(dict.fromkeys(word for tags in tagged.values() for word in present_words(tags)))
        if not (words or with_untagged):
            raise InputError("no image has a keyword")
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    if words:
        notes.append(f"The first keywords: {', '.join(repr(word[:60]) for word in words[:8])}.")
    return Labels(list(tagged), list(tagged.values()), notes, errors)


def _by_image(entries: list[Entry], bases: list[Path]) -> dict[Path, Tagging | None]:
    names = list(dict.fromkeys(name for name, _ in entries))
    paths = dict(zip(names, locate(names, bases), strict=True))
    tagged: dict[Path, dict[str, None]] = {}
    unknown: dict[Path, Any] = {}
    for name, tags in entries:
        if tags is not None:
            tagged.setdefault(paths[name], {}).update(dict.fromkeys(filter(None, present_words(tags))))
        if isinstance(tags, PartlyTagged):
            unknown[paths[name]] = tags.unknown
    known: dict[Path, Tagging | None] = {
        path: PartlyTagged(list(words), unknown=unknown[path], others="absent")
        if path in unknown
        else list(words)
        for path, words in tagged.items()
    }
    return known | {path: None for path in paths.values() if path not in known}
