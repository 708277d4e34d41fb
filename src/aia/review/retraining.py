"""Training a model again on a folder, and whether the new one may take the old one's place."""

import copy
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from aia._base.tagging import present_words
from aia._base.texts import counted
from aia._base.words import fold
from aia.annotator import Annotator
from aia.errors import ImageError, InputError
from aia.labels.sources import read_labels


class Retrained(NamedTuple):
    model: Annotator
    loss: str  # what the old model knows and this one does not, or ""


def retrained(old: Annotator, folder: Path, on_error: Callable[[ImageError], None]) -> Retrained:
    labels = read_labels(folder, by_folder=False, with_untagged=True)
    if labels.library is None:
        raise InputError(f"{folder}: is no folder of photos")
    for error in labels.errors:
        on_error(error)
    arguments = labels.library.training_arguments(labels.images, labels.keywords)
    choices = old.quality["choices"]
    answers = labels.library.circumstances.answers
    in_use = [*answers.values(), old.quality["by_text"]]
    if choices["ignore_tags"]:
        arguments["keywords"] = None
    else:
        in_use += map(present_words, labels.keywords)
    keys = {fold(word) for words in in_use for word in words}
    for name in "learn", "ignore":
        arguments[name] = [word for word in choices[name] if _is_level_of_any(word, keys)]
    model = copy.copy(old).fit(**arguments, on_error=on_error)
    tagged = [image for image, tags in zip(labels.images, labels.keywords, strict=True) if tags is not None]
    return Retrained(model, _loss(old, model, [*tagged, *answers]))


def _is_level_of_any(word: str, keys: Collection[str]) -> bool:
    return any(f"|{fold(word)}|" in f"|{key}|" for key in keys)


def _loss(old: Annotator, new: Annotator, teachers: list[Path]) -> str:
    """`teachers` are the photos of the folder that have tags or answers."""
    quality = old.quality
    if quality["choices"]["from_table"]:
        return "it learned from a table or from class folders"
    count = (
        quality["training_images"]
        - quality["copies"]
        - quality["untagged_images"]
        + quality["answered_images"]
    )
    names = [_parts(name) for name in old.training_names()[:count]]
    # Training may have run in another folder, so a relative name matches as an ending.
    lengths = set(map(len, names))
    paths = [path.parts for photo in teachers for path in (photo.absolute(), photo.resolve())]
    endings = {parts[-length:] for parts in paths for length in lengths}
    if elsewhere := sum(name not in endings for name in names):
        return f"it learned from {counted(elsewhere, 'photo')} whose keywords are not in this folder"
    known = set(map(fold, new.vocabulary))
    if lost := [word for word in old.vocabulary if fold(word) not in known]:
        return f"it knows {counted(len(lost), 'keyword')} that this folder does not, such as {lost[0]}"
    return ""


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in Path(os.path.normpath(name)).parts if part != os.pardir)
