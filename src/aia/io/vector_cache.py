"""Remembers what a pretrained network made of photos and phrases. Every model on that network shares it."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH119
import os
import sqlite3
import warnings
from typing import Any, Self

import numpy as np
import xxhash

from aia._base.arrays import Array
from aia.io.cache_database import TROUBLE, given_up, open_database
from aia.io.cache_folder import cache_folder
from aia.io.file_identity import Status, digest_of, status_of

# It is opened for each batch, so it must not wait for the disk. A checksum guards each vector instead.
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS vectors (digest BLOB UNIQUE, checksum BLOB, vector BLOB);
CREATE TABLE IF NOT EXISTS files (key INTEGER PRIMARY KEY, stamp INTEGER, digest BLOB);
"""


class VectorCache:
    """For one block of work on one thread. What is put is written as the block ends."""

    def __init__(self, network: str | None) -> None:
        """No network gives a cache that keeps nothing."""
        self.path = cache_folder() / "vectors" / f"{network}.sqlite"
        self.db: sqlite3.Connection | None = None
        self.vectors: dict[bytes, bytes] = {}
        self.files: list[tuple[str, Status, bytes]] = []
        try:
            self.db = open_database(self.path, _SCHEMA) if network else None
        except TROUBLE as error:
            self._give_up(error)

    def key_of(self, image: object) -> bytes | None:
        """The digest of a regular file. Pictures in memory and pipes have none."""
        path = os.fsdecode(image) if self.db and isinstance(image, str | os.PathLike) else None
        if not (path and (status := _status(path))):
            return None
        if known := self._row("SELECT digest FROM files WHERE key = ? AND stamp = ?", *status):
            digest = known[0]
        elif not (digest := digest_of(path)):
            return None
        if not known or self._row("SELECT 1 FROM vectors WHERE digest = ?", digest) is None:
            self.files.append((path, status, digest))
        return digest

    def get(self, key: bytes | None) -> Array | None:
        found = self._row("SELECT checksum, vector FROM vectors WHERE digest = ?", key) if key else None
        if key and found and found[0] == xxhash.xxh3_64_digest(key + found[1]):
            return np.frombuffer(found[1], np.float16)
        return None

    def put(self, key: bytes | None, vector: Array) -> Array:
        """Returns it as `get` will, so that no result depends on the cache."""
        narrow = vector.astype(np.float16)
        if key:
            self.vectors[key] = narrow.tobytes()
        return narrow

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.db is None:
            return
        # The vector of a file that was written to meanwhile may be of other content than its digest.
        changed = {digest for path, status, digest in self.files if _status(path) != status}
        files = [(*status, digest) for _, status, digest in self.files if digest not in changed]
        kept = [item for item in self.vectors.items() if item[0] not in changed]
        try:
            with self.db:
                if files:
                    self.db.executemany("REPLACE INTO files VALUES (?, ?, ?)", files)
                if kept:
                    rows = [(key, xxhash.xxh3_64_digest(key + vector), vector) for key, vector in kept]
                    self.db.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            self.db.close()
        except TROUBLE as error:
            self._give_up(error)

    def _row(self, query: str, *values: object) -> Any:
        try:
            return self.db and self.db.execute(query, values).fetchone()
        except sqlite3.Error as error:
            self._give_up(error)
            return None

    def _give_up(self, error: Exception) -> None:
        if self.db:
            self.db.close()
        self.db = None
        warnings.warn(given_up(self.path, error), stacklevel=1)


def _status(path: str) -> Status | None:
    return status_of(path, os.path.basename(path))
