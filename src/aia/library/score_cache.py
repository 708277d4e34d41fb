"""Remembers one model's scores for files, in SQLite.

Scores are kept twice. A row for each file serves `annotate`. For `search`, each full chunk of rows is also
kept as one column a keyword, and each folder knows its rows, so that Python does nothing for each file.
"""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH118
import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL

from aia._base.arrays import Array
from aia._base.version import __version__
from aia.io.cache_folder import cache_folder
from aia.library.folders import Folder

FORMAT_VERSION = 1
# Another version of the code that decodes or scores may give other scores.
CODE_VERSION = f"{FORMAT_VERSION}-aia{__version__}-pillow{PIL.__version__}"
CHUNK = 4096  # rows
LENGTH = -1  # the column that holds the length of each row, as a vector
UNUSED_DAYS = 60
_SETTLED_NS = 2_000_000_000  # the coarsest clock of a file system
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, folder BLOB, name BLOB, stamp INTEGER, scores BLOB,
    UNIQUE (folder, name)
);
CREATE TABLE IF NOT EXISTS columns (chunk INTEGER, word INTEGER, scores BLOB, PRIMARY KEY (chunk, word));
CREATE TABLE IF NOT EXISTS folders (
    folder BLOB PRIMARY KEY, changed INTEGER, digest BLOB, listing TEXT, ids BLOB
);
"""


class Known(NamedTuple):
    """A folder as it was when all its images were last tried."""

    changed: int
    digest: bytes
    listing: str  # JSON: the images that failed, subfolders, links, and the count of other files
    ids: bytes  # int64: the rows of the other images, by name


def digest_of(folder: Folder, stamps: Sequence[int]) -> bytes:
    names = "\0".join([*folder.images, "/", *folder.subfolders, "/", *folder.links])
    return hashlib.sha256(os.fsencode(names) + np.array(stamps, np.int64).tobytes()).digest()


def with_length(scores: Array) -> Array:
    """(images, words) scores and the column `LENGTH`, as search uses them."""
    scores = scores.astype(np.float32, copy=False)
    return np.column_stack([scores, np.sqrt(np.einsum("ij,ij->i", scores, scores))])


class ScoreCache:
    """A cache never fails a run: if it cannot be used, `on_trouble` is told once, and it acts as if empty."""

    def __init__(self, fingerprint: str | None, on_trouble: Callable[[str], None]) -> None:
        """No fingerprint gives a cache that keeps nothing."""
        self.path = cache_folder() / "scores" / f"{CODE_VERSION}-{fingerprint}.sqlite"
        self.on_trouble, self.usable = on_trouble, fingerprint is not None
        self.db = sqlite3.connect(":memory:")
        self.db.executescript(_SCHEMA)
        self._empty = self.db
        self._files: list[tuple[bytes, bytes, int, bytes]] = []
        self._folders: list[tuple[Folder, Sequence[int]]] = []
        self._saved = self._opened = time.time_ns()
        if self.usable:
            with self.guarded():
                self._open()

    def _open(self) -> None:
        if not self.path.exists():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            for old in self.path.parent.glob("*.sqlite"):
                with suppress(FileNotFoundError):
                    if time.time() - old.stat().st_mtime > UNUSED_DAYS * 86400:
                        _delete(old)
        self.db = sqlite3.connect(self.path, timeout=20, isolation_level="IMMEDIATE")
        self.db.executescript(_SCHEMA)
        os.utime(self.path)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        if self.db is not self._empty:
            self.db.close()
        self.db, self.usable = self._empty, False
        if (
            type(error) is sqlite3.DatabaseError
        ):  # damaged, where its subclasses mean full, locked or read-only
            with suppress(OSError):
                _delete(self.path)
        self.on_trouble(f"Going on without the cache {self.path}: {getattr(error, 'strerror', error)}.")

    def close(self) -> None:
        self.save()
        self.db.close()
        self._empty.close()

    def get(self, folder: bytes, name: str, stamp: int) -> Array | None:
        query = "SELECT scores FROM files WHERE folder = ? AND name = ? AND stamp = ?"
        try:
            found = self.db.execute(query, (folder, os.fsencode(name), stamp)).fetchone()
        except sqlite3.Error as error:
            self._give_up(error)
            return None
        return found and np.frombuffer(found[0])

    def put(self, folder: Folder, name: str, stamp: int, scores: Array) -> None:
        self._files.append(
            (os.fsencode(folder.real), os.fsencode(name), stamp, scores.astype(float).tobytes())
        )
        self._save_if_due()

    def put_folder(self, folder: Folder, stamps: Sequence[int]) -> None:
        """Record that each image of a whole folder has been tried, at these stamps."""
        self._folders.append((folder, stamps))
        self._save_if_due()

    def _save_if_due(self) -> None:
        if len(self._files) >= 512 or time.time_ns() - self._saved > 500_000_000:
            self.save()

    def save(self) -> None:
        files, folders, self._files, self._folders = self._files, self._folders, [], []
        if self.usable and (files or folders):
            with self.guarded(), self.db:
                self.db.executemany("DELETE FROM folders WHERE folder = ?", {file[:1] for file in files})
                first = self._last_id() // CHUNK
                self.db.executemany("REPLACE INTO files VALUES (NULL, ?, ?, ?, ?)", files)
                for chunk in range(first, self._last_id() // CHUNK):
                    scores = self._chunk(chunk)
                    words = range(LENGTH, scores.shape[1] - 1)
                    rows = ((chunk, word, scores[:, word].tobytes()) for word in words)
                    self.db.executemany("REPLACE INTO columns VALUES (?, ?, ?)", rows)
                for folder, stamps in folders:
                    self._save_folder(folder, stamps)
        self._saved = time.time_ns()

    def _last_id(self) -> int:
        return self.db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()[0]

    def _chunk(self, chunk: int) -> Array:
        """(CHUNK, words + 1) from the files' rows. Places without a file hold zeros."""
        query = "SELECT id, scores FROM files WHERE id >= ? AND id < ?"
        scores = np.zeros((CHUNK, 0), np.float32)
        for row, blob in self.db.execute(query, (chunk * CHUNK, (chunk + 1) * CHUNK)):
            if not scores.size:
                scores = np.zeros((CHUNK, len(blob) // 8), np.float32)
            scores[row % CHUNK] = np.frombuffer(blob)
        return with_length(scores)

    def _save_folder(self, folder: Folder, stamps: Sequence[int]) -> None:
        key, digest = os.fsencode(folder.real), digest_of(folder, stamps)
        # A change in the same tick of the clock as the last would go unseen.
        changed = folder.changed if folder.changed < self._opened - _SETTLED_NS else 0
        known = self.db.execute(
            "SELECT digest, listing, ids FROM folders WHERE folder = ?", (key,)
        ).fetchone()
        if known and known[0] == digest and not json.loads(known[1])[0]:
            failed, ids = [], known[2]
        else:
            query = "SELECT coalesce(max(id), 0) FROM files WHERE folder = ? AND name = ? AND stamp = ?"
            files = zip(repeat(key), map(os.fsencode, folder.images), stamps, strict=False)
            found = np.fromiter((self.db.execute(query, file).fetchone()[0] for file in files), np.int64)
            kept = self.db.execute("SELECT id FROM files WHERE folder = ?", (key,))
            gone = np.setdiff1d(np.fromiter((row for (row,) in kept), np.int64), found)
            self.db.executemany("DELETE FROM files WHERE id = ?", zip(gone.tolist()))
            failed = [folder.images[place] for place in np.flatnonzero(found == 0)]
            ids = found[found > 0].tobytes()
        listing = json.dumps([failed, folder.subfolders, folder.links, folder.passed_over])
        self.db.execute("REPLACE INTO folders VALUES (?, ?, ?, ?, ?)", (key, changed, digest, listing, ids))

    # The rest serves search, which calls it inside `guarded`.

    def folders_under(self, real: str) -> dict[str, Known]:
        start = os.fsencode(os.path.join(real, ""))
        query = "SELECT * FROM folders WHERE folder = ? OR folder >= ? AND folder < ?"
        found = self.db.execute(query, (os.fsencode(real), start, start[:-1] + bytes([start[-1] + 1])))
        return {os.fsdecode(row[0]): Known(*row[1:]) for row in found}

    def columns(self, chunk: int, words: Sequence[int]) -> Array:
        """(words, CHUNK)."""
        query = "SELECT scores FROM columns WHERE chunk = ? AND word = ?"
        found = [self.db.execute(query, (chunk, word)).fetchone() for word in words]
        if all(found):
            return np.frombuffer(b"".join(row[0] for row in found), np.float32).reshape(len(words), CHUNK)
        scores = self._chunk(chunk)
        return scores.T[list(words)] if scores.shape[1] > 1 else np.zeros((len(words), CHUNK), np.float32)

    def file(self, row: int) -> tuple[str, int, Array] | None:
        """A row's name, stamp and scores, unless another run has replaced it."""
        found = self.db.execute("SELECT name, stamp, scores FROM files WHERE id = ?", (row,)).fetchone()
        return found and (os.fsdecode(found[0]), found[1], np.frombuffer(found[2]))


def _delete(database: Path) -> None:
    for ending in "", "-wal", "-shm":
        Path(f"{database}{ending}").unlink(missing_ok=True)
