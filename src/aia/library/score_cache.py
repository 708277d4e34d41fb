"""Remembers one model's predictions for files.

Scores are kept twice. A row for each photo serves `annotate`. For `search`, each full chunk of rows is also
kept as one column for each keyword, and each folder knows its rows, so Python does nothing for each file.
"""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import PIL

from aia._base.arrays import Array
from aia._base.prediction import Prediction
from aia._base.version import __version__
from aia.io.cache_folder import cache_folder
from aia.io.content_cache import ContentCache, Entry
from aia.io.file_identity import Status
from aia.library.folders import Folder, FolderState

FORMAT_VERSION = 3
# Another version of the code that decodes or scores may give other scores.
CODE_VERSION = f"{FORMAT_VERSION}-aia{__version__}-pillow{PIL.__version__}"
CHUNK_ROWS = 4096
CHUNK_SCORES = 1 << 21  # a large vocabulary has fewer rows in a chunk
_LENGTHS = -1  # stands for a keyword in the table of columns: the length of each row, as a vector
_SETTLED_NS = 2_000_000_000  # the coarsest clock of a file system
_SAVE_EVERY_NS = 500_000_000
_MOST_UNSAVED_SCORES = 1 << 20


class KnownFolder(NamedTuple):
    """A folder as it was when all its images were last tried."""

    changed: int
    signature: int
    listing: str  # see `listing_of`
    ids: bytes  # int64: each image's row, in the order of their names; 0 if it failed

    def has_the_images_of(self, folder: Folder) -> bool:
        """Tell whether no image has come, gone or changed since."""
        return folder.state is not None and folder.state.signature == self.signature

    def folder(self, path: str, real: str) -> Folder:
        """Return the folder, with only those images that failed."""
        fields = json.loads(self.listing)
        return Folder(path, real, **fields | {"passed_over": Counter(fields["passed_over"])})


def listing_of(folder: Folder, failed: list[str]) -> str:
    return json.dumps({
        "images": failed,
        "subfolders": folder.subfolders,
        "links": folder.links,
        "passed_over": folder.passed_over,
        "opted_out": folder.opted_out,
    })  # fmt: skip


class TriedFolder(NamedTuple):
    """A folder of which each image has been tried."""

    folder: Folder
    state: FolderState
    statuses: Sequence[Status | None]


def lengths_of(scores: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", scores, scores))


class ScoreCache(ContentCache[Prediction]):
    """Embeddings are kept as float16."""

    columns = "scores", "embedding"
    pragmas = "PRAGMA page_size = 16384; PRAGMA synchronous = NORMAL;"
    more_tables = """
    CREATE TABLE IF NOT EXISTS columns (chunk INTEGER, word INTEGER, scores BLOB, PRIMARY KEY (chunk, word));
    CREATE TABLE IF NOT EXISTS folders (
        key INTEGER PRIMARY KEY, changed INTEGER, signature INTEGER, listing TEXT, ids BLOB
    );
    """

    def __init__(self, fingerprint: str | None, words: int, *, enabled: bool) -> None:
        super().__init__(cache_folder() / "scores" / f"{CODE_VERSION}-{fingerprint}.sqlite", enabled=enabled)
        self.words = words
        self.chunk_rows = min(CHUNK_ROWS, CHUNK_SCORES // words)
        self.new_folders: list[TriedFolder] = []
        self.opened_at = time.time_ns()
        self.saved_at = self.opened_at

    def encode(self, digest: bytes, value: Prediction) -> tuple[Any, ...]:
        return value.scores.astype(float).tobytes(), value.embedding.astype(np.float16).tobytes()

    def decode(self, digest: bytes, cells: Sequence[Any]) -> Prediction:
        scores, embedding = cells
        return Prediction(np.frombuffer(scores), np.frombuffer(embedding, np.float16))

    def put(self, entry: Entry[Prediction], value: Prediction) -> None:
        super().put(entry, value)
        self._save_if_due()

    def put_folder(self, tried: TriedFolder) -> None:
        self.new_folders.append(tried)
        self._save_if_due()

    def _save_if_due(self) -> None:
        many = len(self.new_contents) * self.words > _MOST_UNSAVED_SCORES
        if many or time.time_ns() - self.saved_at > _SAVE_EVERY_NS:
            self.save()

    def has_news(self) -> bool:
        return super().has_news() or bool(self.new_folders)

    def save(self) -> None:
        super().save()
        self.new_folders = []
        self.saved_at = time.time_ns()

    def write_new(self, connection: sqlite3.Connection) -> None:
        full_before = self._full_chunks(connection)
        super().write_new(connection)
        for number in range(full_before, self._full_chunks(connection)):
            self._write_columns(connection, number)
        for tried in self.new_folders:
            self._write_folder(connection, tried)

    def _full_chunks(self, connection: sqlite3.Connection) -> int:
        (last_id,) = connection.execute("SELECT coalesce(max(id), 0) FROM contents").fetchone()
        return last_id // self.chunk_rows

    def _write_columns(self, connection: sqlite3.Connection, number: int) -> None:
        scores = Chunk(self, number).rows
        columns = [(_LENGTHS, lengths_of(scores)), *enumerate(scores.T)]
        cells = ((number, word, column.tobytes()) for word, column in columns)
        connection.executemany("REPLACE INTO columns VALUES (?, ?, ?)", cells)

    def _write_folder(self, connection: sqlite3.Connection, tried: TriedFolder) -> None:
        folder, state, statuses = tried
        known = self.folder(state.key)
        if known and known.has_the_images_of(folder) and np.frombuffer(known.ids, np.int64).all():
            ids = np.frombuffer(known.ids, np.int64)
        else:
            ids = np.array([_id_of(connection, status) for status in statuses], np.int64)
        failed = [folder.images[place] for place in np.flatnonzero(ids == 0)]
        known = KnownFolder(state.changed, state.signature, listing_of(folder, failed), ids.tobytes())
        self._replace_folder(connection, state.key, known)

    def _replace_folder(self, connection: sqlite3.Connection, key: int, known: KnownFolder) -> None:
        # A change in the same tick of the clock as the last would go unseen.
        if known.changed >= self.opened_at - _SETTLED_NS:
            known = known._replace(changed=0)
        connection.execute("REPLACE INTO folders VALUES (?, ?, ?, ?, ?)", (key, *known))

    def keep_folder(self, key: int, known: KnownFolder) -> None:
        self.database.write(lambda connection: self._replace_folder(connection, key, known))

    def folder(self, key: int) -> KnownFolder | None:
        rows = self.database.rows("SELECT changed, signature, listing, ids FROM folders WHERE key = ?", [key])
        return KnownFolder(*rows[0]) if rows else None

    def by_id(self, ids: Sequence[int]) -> dict[int, tuple[bytes, Prediction]]:
        """Return the digest and the prediction of each row."""
        rows = self.rows_among("SELECT id, digest, scores, embedding FROM contents WHERE id IN", ids)
        return {row: (digest, self.decode(digest, cells)) for row, digest, *cells in rows}


def _id_of(connection: sqlite3.Connection, status: Status | None) -> int:
    if status is None:
        return 0
    query = "SELECT coalesce(max(id), 0) FROM files WHERE key = ? AND stamp = ?"
    return connection.execute(query, status).fetchone()[0]


class Chunk:
    """A run of the cache's rows, which reads only what it is asked for. A row without a file is zero."""

    def __init__(self, cache: ScoreCache, number: int) -> None:
        self.cache = cache
        self.number = number

    def __len__(self) -> int:
        return self.cache.chunk_rows

    def _stacked(self, column: str, stored: type, width: int) -> Array:
        start = self.number * len(self)
        query = f"SELECT id, {column} FROM contents WHERE id >= ? AND id < ?"
        rows = self.cache.database.rows(query, [start, start + len(self)])
        values: Array = np.frombuffer(b"".join([blob for _, blob in rows]), stored)
        stacked = np.zeros((len(self), width), np.float32)
        stacked[[row - start for row, _ in rows]] = values.reshape(len(rows), width)
        return stacked

    @cached_property
    def rows(self) -> Array:
        """All of its scores, as (rows, words)."""
        return self._stacked("scores", np.float64, self.cache.words)

    def _column(self, word: int) -> Array | None:
        """The last chunk has no columns yet."""
        query = "SELECT scores FROM columns WHERE chunk = ? AND word = ?"
        found = self.cache.database.rows(query, [self.number, word])
        return np.frombuffer(found[0][0], np.float32) if found else None

    def scores(self, word: int) -> Array:
        column = self._column(word)
        return self.rows[:, word] if column is None else column

    def lengths(self) -> Array:
        column = self._column(_LENGTHS)
        return lengths_of(self.rows) if column is None else column

    def products(self, direction: Array) -> Array:
        return np.einsum("ij,j", self._stacked("embedding", np.float16, len(direction)), direction)
