"""What the caches of scores and of vectors share.

A value belongs to a file's content, so a photo that is moved or copied keeps it. The table of files leads
from a file's status to its content, so a file that has not changed is not even read.
"""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from aia._base.workers import batches
from aia.io.cache_database import CacheDatabase
from aia.io.file_identity import Status, digest_of, status_of

_IN_ONE_QUERY = 500
_SCHEMA = """
CREATE TABLE IF NOT EXISTS contents (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, {columns});
CREATE TABLE IF NOT EXISTS files (key INTEGER PRIMARY KEY, stamp INTEGER, id INTEGER);
"""


@dataclass(slots=True)
class Entry[Value]:
    """What is known of a file. One that is no regular file, or cannot be read, has no digest."""

    path: str
    status: Status | None = None
    digest: bytes | None = None
    value: Value | None = None


class ContentCache[Value](ABC):
    """It serves one thread. What is put is written by `save`, and as its block ends."""

    columns: ClassVar[tuple[str, ...]]  # that hold a value
    pragmas: ClassVar[str]
    more_tables: ClassVar[str] = ""

    def __init__(self, path: Path, *, enabled: bool) -> None:
        self.selected = ", ".join(self.columns)
        schema = self.pragmas + _SCHEMA.format(columns=self.selected) + self.more_tables
        self.database = CacheDatabase(path, schema, enabled=enabled)
        self.new_files: list[Entry[Value]] = []
        self.new_contents: dict[bytes, Value] = {}

    @abstractmethod
    def encode(self, digest: bytes, value: Value) -> tuple[Any, ...]:
        """Return what its `columns` hold of a value."""

    @abstractmethod
    def decode(self, digest: bytes, cells: Sequence[Any]) -> Value | None:
        """Undo `encode`, or return None if the cells are damaged."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.save()
        self.database.close()

    def look_up(self, paths: Sequence[str]) -> list[Entry[Value]]:
        if not self.database.usable:
            return [Entry(path) for path in paths]
        entries: list[Entry[Value]] = [Entry(path, status_of(path)) for path in paths]
        self._find_by_status(entries)
        unknown = [entry for entry in entries if entry.status and entry.value is None]
        for entry in unknown:
            entry.digest = digest_of(entry.path)
        values = self.by_digest([entry.digest for entry in unknown if entry.digest])
        for entry in unknown:
            if entry.digest in values:
                entry.value = values[entry.digest]
                self.new_files.append(entry)
        return entries

    def _find_by_status(self, entries: Sequence[Entry[Value]]) -> None:
        query = f"SELECT key, stamp, digest, {self.selected} FROM files JOIN contents USING (id) WHERE key IN"
        rows = self.rows_among(query, [entry.status.key for entry in entries if entry.status])
        by_status = {row[:2]: row for row in rows}
        for entry in entries:
            if row := by_status.get(entry.status):
                entry.digest = row[2]
                entry.value = self.decode(row[2], row[3:])

    def by_digest(self, digests: Sequence[bytes]) -> dict[bytes, Value]:
        rows = self.rows_among(f"SELECT digest, {self.selected} FROM contents WHERE digest IN", digests)
        values = {digest: self.decode(digest, cells) for digest, *cells in rows}
        return {digest: value for digest, value in values.items() if value is not None}

    def rows_among(self, query: str, keys: Sequence[object]) -> list[Any]:
        """Many keys share a query, since each query takes and frees the file's lock."""
        rows = []
        for part in batches(keys, _IN_ONE_QUERY):
            rows += self.database.rows(f"{query} ({','.join('?' * len(part))})", part)
        return rows

    def put(self, entry: Entry[Value], value: Value) -> None:
        """Keep a file's value, unless it has been written to: the value may then be of other content."""
        if entry.digest and entry.status == status_of(entry.path):
            self.new_files.append(entry)
            self.put_content(entry.digest, value)

    def put_content(self, digest: bytes, value: Value) -> None:
        self.new_contents[digest] = value

    def has_news(self) -> bool:
        return bool(self.new_files or self.new_contents)

    def save(self) -> None:
        if self.has_news():
            self.database.write(self.write_new)
        self.new_files = []
        self.new_contents = {}

    def write_new(self, connection: sqlite3.Connection) -> None:
        marks = ", ".join("?" * len(self.columns))
        updates = ", ".join(f"{column} = excluded.{column}" for column in self.columns)
        connection.executemany(
            f"INSERT INTO contents VALUES (NULL, ?, {marks}) ON CONFLICT (digest) DO UPDATE SET {updates}",
            ((digest, *self.encode(digest, value)) for digest, value in self.new_contents.items()),
        )
        connection.executemany(
            "REPLACE INTO files SELECT ?, ?, id FROM contents WHERE digest = ?",
            ((*entry.status, entry.digest) for entry in self.new_files if entry.status),
        )
