"""What the caller says of each training image, checked."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aia._base import tagging
from aia._base.arrays import Array
from aia._base.tagging import Tagging
from aia.errors import InputError


class Labels(NamedTuple):
    tags: Sequence[Tagging | None]
    groups: Array  # images that share a number are left out together


def checked_labels(images: int, keywords: Any, groups: Any) -> Labels:
    tags = tagging.checked(keywords)
    if len(tags) != images:
        raise InputError(f"there are {images} images but {len(tags)} lists of keywords")
    return Labels(tags, numbered("groups", groups, images))


def numbered(argument: str, names: Any, images: int) -> Array:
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
