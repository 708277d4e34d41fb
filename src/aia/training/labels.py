"""What the caller says of the training images, checked."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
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
    answers: Mapping[int, Mapping[str, bool]]  # by the place of the image
    choices: dict[str, Any]  # for the model's `quality`, so that it can be trained again in the same way


@dataclass(frozen=True)
class LibraryLabels(Labels):
    """The labels of a photo library, whose keywords must show that they can be seen in a picture."""

    forced: frozenset[str]  # folded, like the next
    names: frozenset[str]  # of people and places


class Choices(NamedTuple):
    """The arguments of `Annotator.fit` that say how the keywords are to be taken."""

    groups: Any
    occasions: Any
    answers: Any
    learn: Any
    ignore: Any
    names: Any


def checked_labels(images: int, keywords: Any, words: list[str], choices: Choices) -> Labels:
    ignores_tags = keywords is None and bool(words or choices.answers is not None)
    tags = tagging.checked([None] * images if ignores_tags else keywords)
    if len(tags) != images:
        raise InputError(f"there are {images} images but {len(tags)} lists of keywords")
    groups = _numbered("groups", choices.groups, images)
    occasions = _numbered("occasions", choices.occasions, images)
    answers = _checked_answers(choices.answers, images)
    known = vocabulary_of([*map(tagging.present_words, tags), words, *answers.values()])
    learn = tagging.texts("learn", choices.learn)
    ignore = tagging.texts("ignore", choices.ignore)
    forced = _keys_under(learn, known)
    ignored = _keys_under(ignore, known)
    if ignored and len(ignored) == len(known):
        raise InputError("every keyword is ignored")
    kept_words = _without(words, ignored)
    kept_tags = [_tagging_without(each, ignored) for each in tags]
    kept_answers = {
        place: {word: said[word] for word in _without(said, ignored)} for place, said in answers.items()
    }
    is_library = choices.occasions is not None or answers or (words and (None in tags or not tags))
    chosen = {
        "learn": learn if is_library else [],
        "ignore": ignore,
        "ignore_tags": ignores_tags and images > 0,
        "from_table": choices.occasions is None and any(tags),
    }
    if not is_library:
        return Labels(kept_tags, groups, occasions, kept_words, kept_answers, chosen)
    # A photo whose keywords are all ignored is as if nobody had tagged it.
    for place, (before, after) in enumerate(zip(tags, kept_tags, strict=True)):
        if before and after == []:
            kept_tags[place] = None
    names = frozenset(map(fold, tagging.texts("names", choices.names)))
    return LibraryLabels(kept_tags, groups, occasions, kept_words, kept_answers, chosen, forced, names)


def _checked_answers(answers: Any, images: int) -> dict[int, Mapping[str, bool]]:
    if answers is None:
        return {}
    if not isinstance(answers, Iterable) or isinstance(answers, Mapping | str):
        raise InputError(f"answers must hold a mapping or None for each image, got {answers!r}")
    listed = list(answers)
    if len(listed) != images:
        raise InputError(f"there are {images} images but {len(listed)} answers")
    for place, said in enumerate(listed):
        if said is not None and not _is_yes_or_no_by_word(said):
            raise InputError(f"answers[{place}] must map keywords to True or False, got {said!r}")
    return {place: said for place, said in enumerate(listed) if said}


def _is_yes_or_no_by_word(said: Any) -> bool:
    if not isinstance(said, Mapping):
        return False
    return all(isinstance(word, str) and isinstance(yes, bool | np.bool) for word, yes in said.items())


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
