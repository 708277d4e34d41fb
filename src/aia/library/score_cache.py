"""Remembers one model's scores for files, in SQLite.

Scores belong to a file's content, so a photo that is moved or copied keeps them. They are kept twice. A row
for each serves `annotate`. For `search`, each full chunk of rows is also kept as one column a keyword, and
each folder knows its rows, so that Python does nothing for each file.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import PIL

from aia._base.arrays import Array
from aia._base.version import __version__
from aia.io.cache_database import TROUBLE, given_up, open_database
from aia.io.cache_folder import cache_folder
from aia.io.file_identity import Status
from aia.library.folders import Folder

FORMAT_VERSION = 2
# Another version of the code that decodes or scores may give other scores.
CODE_VERSION = f"{FORMAT_VERSION}-aia{__version__}-pillow{PIL.__version__}"
CHUNK = 4096  # rows
LENGTH = -1  # the column that holds the length of each row, as a vector
_SETTLED_NS = 2_000_000_000  # the coarsest clock of a file system
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS scores (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, scores BLOB);
CREATE TABLE IF NOT EXISTS files (key INTEGER PRIMARY KEY, stamp INTEGER, id INTEGER);
CREATE TABLE IF NOT EXISTS columns (chunk INTEGER, word INTEGER, scores BLOB, PRIMARY KEY (chunk, word));
CREATE TABLE IF NOT EXISTS folders (
    key INTEGER PRIMARY KEY, changed INTEGER, signature INTEGER, listing TEXT, ids BLOB
);
"""


class Known(NamedTuple):
    """A folder as it was when all its images were last tried."""

    changed: int
    signature: int
    listing: str  # JSON: the images that failed, subfolders, links, and the count of other files
    ids: bytes  # int64: each image's row, by name; 0 if it failed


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
        self._files: list[tuple[Status, bytes, bytes | None]] = []
        self._folders: list[tuple[Folder, Sequence[Status | None]]] = []
        self._saved = self._opened = time.time_ns()
        if self.usable:
            with self.guarded():
                self.db = open_database(self.path, _SCHEMA)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except TROUBLE as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        if self.db is not self._empty:
            self.db.close()
        self.db, self.usable = self._empty, False
        self.on_trouble(given_up(self.path, error))

    def close(self) -> None:
        self.save()
        self.db.close()
        self._empty.close()

    def by_status(self, status: Status) -> Array | None:
        return self._scores(
            "SELECT scores FROM files JOIN scores USING (id) WHERE key = ? AND stamp = ?", status
        )

    def by_digest(self, digest: bytes) -> Array | None:
        return self._scores("SELECT scores FROM scores WHERE digest = ?", (digest,))

    def by_id(self, row: int) -> Array | None:
        return self._scores("SELECT scores FROM scores WHERE id = ?", (row,))

    def _scores(self, query: str, values: tuple[object, ...]) -> Array | None:
        try:
            found = self.db.execute(query, values).fetchone()
        except sqlite3.Error as error:
            self._give_up(error)
            return None
        return found and np.frombuffer(found[0])

    def put(self, status: Status, digest: bytes, scores: Array | None = None) -> None:
        """Without `scores`, the file is one more name for content that is known."""
        self._files.append((status, digest, None if scores is None else scores.astype(float).tobytes()))
        self._save_if_due()

    def put_folder(self, folder: Folder, statuses: Sequence[Status | None]) -> None:
        """Record that each image of a folder with a state has been tried."""
        self._folders.append((folder, statuses))
        self._save_if_due()

    def _save_if_due(self) -> None:
        if len(self._files) >= 512 or time.time_ns() - self._saved > 500_000_000:
            self.save()

    def save(self) -> None:
        files, folders, self._files, self._folders = self._files, self._folders, [], []
        if self.usable and (files or folders):
            with self.guarded(), self.db:
                first = self._last_id() // CHUNK
                new = [(digest, blob) for _, digest, blob in files if blob is not None]
                self.db.executemany("INSERT OR IGNORE INTO scores VALUES (NULL, ?, ?)", new)
                self.db.executemany(
                    "REPLACE INTO files SELECT ?, ?, id FROM scores WHERE digest = ?",
                    [(*status, digest) for status, digest, _ in files],
                )
                for chunk in range(first, self._last_id() // CHUNK):
                    scores = self._chunk(chunk)
                    words = range(LENGTH, scores.shape[1] - 1)
                    rows = ((chunk, word, scores[:, word].tobytes()) for word in words)
                    self.db.executemany("REPLACE INTO columns VALUES (?, ?, ?)", rows)
                for folder, statuses in folders:
                    self._save_folder(folder, statuses)
        self._saved = time.time_ns()

    def _last_id(self) -> int:
        return self.db.execute("SELECT coalesce(max(id), 0) FROM scores").fetchone()[0]

    def _chunk(self, chunk: int) -> Array:
        """(CHUNK, words + 1) from the files' rows. Places without a file hold zeros."""
        query = "SELECT id, scores FROM scores WHERE id >= ? AND id < ?"
        scores = np.zeros((CHUNK, 0), np.float32)
        for row, blob in self.db.execute(query, (chunk * CHUNK, (chunk + 1) * CHUNK)):
            if not scores.size:
                scores = np.zeros((CHUNK, len(blob) // 8), np.float32)
            scores[row % CHUNK] = np.frombuffer(blob)
        return with_length(scores)

    def _save_folder(self, folder: Folder, statuses: Sequence[Status | None]) -> None:
        assert folder.state is not None
        key, changed, signature = folder.state
        known = self.folder(key)
        if known and known.signature == signature and not json.loads(known.listing)[0]:
            ids = np.frombuffer(known.ids, np.int64)
        else:
            query = "SELECT coalesce(max(id), 0) FROM files WHERE key = ? AND stamp = ?"
            ids = np.array(
                [self.db.execute(query, each).fetchone()[0] if each else 0 for each in statuses], np.int64
            )
        failed = [folder.images[place] for place in np.flatnonzero(ids == 0)]
        listing = json.dumps([failed, folder.subfolders, folder.links, folder.passed_over])
        self.keep_folder(key, Known(changed, signature, listing, ids.tobytes()))

    def keep_folder(self, key: int, known: Known) -> None:
        # A change in the same tick of the clock as the last would go unseen.
        changed = known.changed if known.changed < self._opened - _SETTLED_NS else 0
        self.db.execute("REPLACE INTO folders VALUES (?, ?, ?, ?, ?)", (key, changed, *known[1:]))

    # The rest serves search, which calls it inside `guarded`.

    def folder(self, key: int) -> Known | None:
        found = self.db.execute(
            "SELECT changed, signature, listing, ids FROM folders WHERE key = ?", (key,)
        ).fetchone()
        return found and Known(*found)

    def columns(self, chunk: int, words: Sequence[int]) -> Array:
        """(words, CHUNK)."""
        query = "SELECT scores FROM columns WHERE chunk = ? AND word = ?"
        found = [self.db.execute(query, (chunk, word)).fetchone() for word in words]
        if all(found):
            return np.frombuffer(b"".join(row[0] for row in found), np.float32).reshape(len(words), CHUNK)
        scores = self._chunk(chunk)
        return scores.T[list(words)] if scores.shape[1] > 1 else np.zeros((len(words), CHUNK), np.float32)
