"""The access log, with one line of JSON for each reply."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime
from logging.handlers import WatchedFileHandler

from aia.errors import InputError
from aia.server.messages import Reply, Request, logger


class _ReportingOnce(logging.Handler):
    """A handler that reports only the first line that it cannot write."""

    _has_failed = False

    def handleError(self, record: logging.LogRecord) -> None:
        if not self._has_failed:
            logger.error("aia: %s: lines are lost: %s", self.name, sys.exception())
        self._has_failed = True


class _StreamHandler(_ReportingOnce, logging.StreamHandler):
    """Writes to an open stream."""


class _FileHandler(_ReportingOnce, WatchedFileHandler):
    """Writes to a file, which it opens again after a rotation."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            super().emit(record)
        except OSError:  # The file could not be opened again.
            self.handleError(record)


class AccessLog:
    """An access log in a file, or on standard output if the path is "-"."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._handler: logging.Handler
        if str(path) == "-":
            self._handler = _StreamHandler(sys.stdout)
            self._handler.name = "standard output"
            return
        try:
            self._handler = _FileHandler(path)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None
        self._handler.name = str(path)

    def write(self, request: Request | None, reply: Reply, seconds: float) -> Reply:
        """Log a reply, and return it with the request's id. A request that could not be parsed is None."""
        request_id = _request_id(request)
        line = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "request_id": request_id,
            "method": None,
            "path": None,
            "status": reply.status,
            "duration_ms": round(1000 * seconds, 3),
        }
        if request:
            line["method"] = request.method
            line["path"] = request.path[:200]
        self._handler.handle(logging.makeLogRecord({"msg": json.dumps(line)}))
        return reply._replace(headers=(*reply.headers, (b"x-request-id", request_id.encode())))


def _request_id(request: Request | None) -> str:
    """Return the id that a proxy in front has given the request, or else a new one."""
    given = request.header(b"x-request-id") if request else None
    if given and re.fullmatch(r"[!-~]{1,128}", given):
        return given
    return os.urandom(8).hex()
