"""An SQLite file that is only a cache, and so never fails a run."""

import os
import sqlite3
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

UNUSED_DAYS = 60
LOCK_SECONDS = 5  # a write takes milliseconds, so a lock that is held longer may never be let go
RETRY_SECONDS = 600
_given_up: dict[Path, float] = {}  # when each file was found locked, full or read-only


class CacheDatabase:
    """It is opened at its first use. After any trouble it warns once, and acts as if it were empty.

    It keeps SQLite's rollback journal, since a write-ahead log does not work on a network file system.
    """

    def __init__(self, path: Path, schema: str, *, enabled: bool) -> None:
        self.path = path
        self.schema = schema
        self.usable = enabled and not _recently_given_up(path)

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            _delete_unused(self.path.parent)
        connection = sqlite3.connect(self.path, timeout=LOCK_SECONDS, isolation_level="IMMEDIATE")
        try:
            connection.executescript(self.schema)
            os.utime(self.path)
        except BaseException:
            connection.close()
            raise
        return connection

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        if self.usable:
            with self._guarded():
                return self._connection.execute(query, values).fetchall()
        return []

    def write(self, change: Callable[[sqlite3.Connection], object]) -> None:
        """Make a change in one transaction."""
        if not self.usable:
            return
        with self._guarded(), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            change(connection)

    def close(self) -> None:
        if connection := vars(self).pop("_connection", None):
            connection.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        if not self.usable:  # it was given up within the same transaction
            return
        self.close()
        self.usable = False
        if type(error) is sqlite3.DatabaseError:  # damaged; its subclasses mean full, locked or read-only
            with suppress(OSError):
                _delete(self.path)
        elif _recently_given_up(self.path):  # another thread has said so
            return
        else:
            _given_up[self.path] = time.monotonic()
        cause = getattr(error, "strerror", error)
        warnings.warn(f"Going on without the cache {self.path}: {cause}.", stacklevel=1)


def _recently_given_up(path: Path) -> bool:
    return path in _given_up and time.monotonic() - _given_up[path] < RETRY_SECONDS


def _delete_unused(folder: Path) -> None:
    for database in folder.glob("*.sqlite"):
        with suppress(FileNotFoundError):
            if time.time() - database.stat().st_mtime > UNUSED_DAYS * 86400:
                _delete(database)


def _delete(database: Path) -> None:
    for ending in "", "-wal", "-shm", "-journal":
        Path(f"{database}{ending}").unlink(missing_ok=True)
