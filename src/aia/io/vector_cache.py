"""Remembers what a pretrained network made of photos and phrases. Every model on that network shares it."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash

from aia._base.arrays import Array
from aia.io.cache_folder import cache_folder
from aia.io.content_cache import ContentCache, Entry

FORMAT_VERSION = 2
_EMPTY = np.zeros(0, np.float16)


class Vectors(NamedTuple):
    """All are flat, and float16. A phrase has only the first."""

    vector: Array
    windows: Array
    traits: Array

    @classmethod
    def rounded(cls, vector: Array, windows: Array = _EMPTY, traits: Array = _EMPTY) -> Vectors:
        """They are rounded whether or not they are kept, so that no result depends on the cache."""
        return cls(vector.astype(np.float16), windows.astype(np.float16), traits.astype(np.float16))


class VectorCache(ContentCache[Vectors]):
    columns = "checksum", *Vectors._fields
    # It is opened for each batch, so it must not wait for the disk. A checksum guards each row instead.
    pragmas = "PRAGMA synchronous = OFF;"

    def __init__(self, network: str, *, enabled: bool) -> None:
        super().__init__(cache_folder() / "vectors" / f"{FORMAT_VERSION}-{network}.sqlite", enabled=enabled)

    def encode(self, digest: bytes, value: Vectors) -> tuple[Any, ...]:
        blobs = [array.tobytes() for array in value]
        return _checksum(digest, blobs), *blobs

    def decode(self, digest: bytes, cells: Sequence[Any]) -> Vectors | None:
        checksum, *blobs = cells
        if checksum != _checksum(digest, blobs):
            return None
        return Vectors(*(np.frombuffer(blob, np.float16) for blob in blobs))

    def look_up_images(self, images: Sequence[object]) -> list[Entry[Vectors]]:
        """Look up the files among the images. Nothing is known or kept of a picture in memory."""
        paths = {
            place: os.fsdecode(image)
            for place, image in enumerate(images)
            if isinstance(image, str | os.PathLike)
        }
        entries = dict(zip(paths, self.look_up(list(paths.values())), strict=True))
        return [entries.get(place) or Entry("") for place in range(len(images))]


def _checksum(digest: bytes, blobs: Sequence[bytes]) -> bytes:
    return xxhash.xxh3_64_digest(b"".join([digest, *blobs]))
