"""What the caller says of the training images, checked."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aia._base import tagging
from aia._base.arrays import Array
from aia._base.tagging import PartlyTagged, Tagging
from aia._base.words import columns_under, fold, vocabulary_of
from aia.errors import InputError


@dataclass(frozen=True)
class Labels:
    """The labels of a set that was made for training, whose every keyword is meant to be learned."""

    tags: Sequence[Tagging | None]
    groups: Array  # images that share a number are left out together, and count as one
    occasions: Array  # those that share one of these are left out together
    words: list[str]  # keywords that need no example


@dataclass(frozen=True)
class LibraryLabels(Labels):
    """The labels of a photo library, whose keywords must show that they can be seen in a picture."""

    forced: frozenset[str]  # folded, like the next
    names: frozenset[str]  # of people and places


class Choices(NamedTuple):
    """The arguments of `Annotator.fit` that say how the keywords are to be taken."""

    groups: Any
    occasions: Any
    learn: Any
    ignore: Any
    names: Any


def checked_labels(images: int, keywords: Any, words: list[str], choices: Choices) -> Labels:
    tags = tagging.checked(keywords)
    if len(tags) != images:
        raise InputError(f"there are {images} images but {len(tags)} lists of keywords")
    groups = _numbered("groups", choices.groups, images)
    occasions = _numbered("occasions", choices.occasions, images)
    known = vocabulary_of([*map(tagging.present_words, tags), words])
    forced = _keys_under(tagging.texts("learn", choices.learn), known)
    ignored = _keys_under(tagging.texts("ignore", choices.ignore), known)
    if ignored and len(ignored) == len(known):
        raise InputError("every keyword is ignored")
    kept_words = _without(words, ignored)
    kept_tags = [_tagging_without(each, ignored) for each in tags]
    is_library = choices.occasions is not None or (words and (None in tags or not tags))
    if not is_library:
        return Labels(kept_tags, groups, occasions, kept_words)
    # A photo whose keywords are all ignored is as if nobody had tagged it.
    for place, (before, after) in enumerate(zip(tags, kept_tags, strict=True)):
        if before and after == []:
            kept_tags[place] = None
    names = frozenset(map(fold, tagging.texts("names", choices.names)))
    return LibraryLabels(kept_tags, groups, occasions, kept_words, forced, names)


def _keys_under(asked: list[str], known: list[str]) -> frozenset[str]:
    if asked and not known:
        raise InputError(f"no image has a keyword, so none has {asked[0]!r}")
    # All of a table's thousands of keywords may be asked for, so each plain one is looked up directly.
    keys = set(map(fold, known))
    paths = [key for key in keys if "|" in key]
    found = {fold(word) for word in asked} & keys
    for word in asked:
        if fold(word) in keys:
            found.update(path for path in paths if f"|{fold(word)}|" in f"|{path}|")
        else:
            found.update(fold(known[column]) for column in columns_under(word, known))
    return frozenset(found)


def _without(words: Collection[str], ignored: frozenset[str]) -> list[str]:
    return [word for word in words if fold(word) not in ignored]


def _tagging_without(tags: Tagging | None, ignored: frozenset[str]) -> Tagging | None:
    if tags is None or not ignored:
        return tags
    if isinstance(tags, PartlyTagged):
        return replace(tags, present=_without(tags.present, ignored))
    return _without(tags, ignored)


def _numbered(argument: str, names: Any, images: int) -> Array:
    """Give each image the place of the first with the same name. An image without one has its own place."""
    if names is None:
        return np.arange(images)
    if not isinstance(names, Iterable) or isinstance(names, str):
        raise InputError(f"{argument} must hold a name or a number for each image, got {names!r}")
    listed = list(names)
    for place, name in enumerate(listed):
        if not isinstance(name, Hashable):
            raise InputError(f"{argument}[{place}] must be a name or a number, got {name!r}")
    if len(listed) != images:
        raise InputError(f"there are {images} images but {len(listed)} {argument}")
    first: dict[Hashable, int] = {}
    return np.array(
        [place if name is None else first.setdefault(name, place) for place, name in enumerate(listed)], int
    )
