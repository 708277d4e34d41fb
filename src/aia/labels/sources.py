"""Reads which image has which keywords: from a table, COCO JSON, or a folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aia.errors import ImageError, InputError
from aia.labels.image_names import locate
from aia.labels.layouts import Entry, entries_of
from aia.labels.tables import Table, read_table
from aia.library.folders import Walk


@dataclass
class Labels:
    images: list[Path]
    keywords: list[list[str]]
    notes: list[str] = field(default_factory=list)  # how the source was understood, for the user
    errors: list[ImageError] = field(default_factory=list)  # files whose keywords could not be read


def read_labels(path: str | os.PathLike[str], *, by_folder: bool = False) -> Labels:
    """Read tagged images. Untagged ones are left out, since nobody has said what they lack.

    In a folder, the keywords are those of the photos and their sidecars. If there are none, or with
    `by_folder`, each subfolder's name is the keyword of the images under it.
    """
    path = Path(path)
    try:
        if path.is_dir():
            return _from_folder(path, by_folder)
        source = read_table(path)
        if isinstance(source, Table):
            return _joined(entries_of(source), [path.parent], source.notes)
        return _joined(_coco_entries(source), _coco_folders(path), [])
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None


def _joined(entries: list[Entry], bases: list[Path], notes: list[str]) -> Labels:
    names = list(dict.fromkeys(name for name, _ in entries))
    paths = dict(zip(names, locate(names, bases), strict=True))
    tagged: dict[Path, dict[str, None]] = {}
    for name, words in entries:
        if words is not None:
            tagged.setdefault(paths[name], {}).update(dict.fromkeys(filter(None, words)))
    if not any(tagged.values()):
        raise InputError("no image has a keyword")
    if untagged := len(set(paths.values())) - len(tagged):
        notes.append(f"Left out {untagged} of the images, whose keywords are blank.")
    return Labels(list(tagged), [list(words) for words in tagged.values()], notes)


def _coco_entries(document: dict[str, Any]) -> list[Entry]:
    try:
        names = {category["id"]: category["name"].strip() for category in document["categories"]}
        words: dict[str, list[str]] = {image["id"]: [] for image in document["images"]}
        for annotation in document["annotations"]:
            for part in annotation.get("segments_info", [annotation]):
                words[annotation["image_id"]].append(names[part["category_id"]])
        return [(image["file_name"].strip(), words[image["id"]]) for image in document["images"]]
    except KeyError as error:
        raise InputError(f"the COCO file lacks the field or id {error}") from None
    except (TypeError, AttributeError):
        raise InputError("COCO's images, annotations and categories must be lists of objects") from None


def _coco_folders(path: Path) -> list[Path]:
    """The images of annotations/instances_val2017.json are in val2017 or images/val2017."""
    split = path.stem.rpartition("_")[2]
    return [
        root / folder
        for root in (path.parent, path.parent / "..")
        for folder in ("", split, f"images/{split}", "images")
    ]


def _from_folder(root: Path, by_folder: bool) -> Labels:
    from aia.xmp.sidecars import users_keywords

    labels = Labels([], [])
    walk = Walk([root], labels.errors.append)
    photos = list(walk.images())
    if not photos:
        raise InputError(labels.errors[0].cause if labels.errors else "holds no images")
    unread = []
    for photo in [] if by_folder else photos:
        try:
            if words := users_keywords(photo):
                labels.images.append(Path(photo))
                labels.keywords.append(words)
        except ImageError as error:
            unread.append(error)
    if labels.images:
        labels.errors += unread
        note = f"{len(labels.images)} of {len(photos)} photos have keywords; the others are left out."
    else:
        labels.images = [path for path in map(Path, photos) if path.parent != root]
        labels.keywords = [[path.relative_to(root).parts[0]] for path in labels.images]
        if len({words[0] for words in labels.keywords}) < 2:
            raise InputError(
                "no photo has keywords, and there is no folder per class; save the keywords from your photo "
                f"manager to the files, or name a table{f' ({unread[0]})' if unread else ''}"
            )
        labels.errors += [error for error in unread if error.image.lower().endswith(".xmp")]
        note = f"Each subfolder's name is the keyword of its images ({len(labels.images)} of {len(photos)})."
        note = note if by_folder else f"No photo has keywords of its own. {note}"
    labels.notes = [note, *walk.notes()]
    return labels
