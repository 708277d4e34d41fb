"""What the caches in SQLite share. A cache never fails a run."""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

UNUSED_DAYS = 60
TROUBLE = sqlite3.Error, OSError


def open_database(path: Path, schema: str) -> sqlite3.Connection:
    """A new one clears away those beside it that have long been unused."""
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        for old in path.parent.glob("*.sqlite"):
            with suppress(FileNotFoundError):
                if time.time() - old.stat().st_mtime > UNUSED_DAYS * 86400:
                    _delete(old)
    database = sqlite3.connect(path, timeout=20, isolation_level="IMMEDIATE")
    try:
        database.executescript(schema)
        os.utime(path)
    except TROUBLE:
        database.close()
        raise
    return database


def given_up(path: Path, error: Exception) -> str:
    """Delete a closed database if it is damaged, and return what to tell the user."""
    if type(error) is sqlite3.DatabaseError:  # its subclasses mean full, locked or read-only
        with suppress(OSError):
            _delete(path)
    return f"Going on without the cache {path}: {getattr(error, 'strerror', error)}."


def _delete(database: Path) -> None:
    for ending in "", "-wal", "-shm", "-journal":
        Path(f"{database}{ending}").unlink(missing_ok=True)
