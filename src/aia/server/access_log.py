"""One line of JSON for each reply."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime
from logging.handlers import WatchedFileHandler

from aia.errors import InputError
from aia.server.messages import Reply, Request


class _File(WatchedFileHandler):
    """It is opened again after a rotation."""

    failing = False

    def emit(self, record: logging.LogRecord) -> None:
        try:
            super().emit(record)
        except OSError:
            self.handleError(record)

    def handleError(self, record: logging.LogRecord) -> None:
        if not self.failing:
            logging.getLogger("aia.server").error(
                "aia: %s: lines are lost: %s", self.baseFilename, sys.exception()
            )
        self.failing = True


class AccessLog:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        """The path "-" is standard output."""
        try:
            self._handler = logging.StreamHandler(sys.stdout) if str(path) == "-" else _File(path)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None

    def logged(self, request: Request | None, reply: Reply, seconds: float) -> Reply:
        """The reply with the request's id: that of a proxy in front, or a new one."""
        given = (request and request.header(b"x-request-id")) or ""
        identity = given if re.fullmatch(r"[!-~]{1,128}", given) else os.urandom(8).hex()
        line = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "request_id": identity,
            "method": request and request.method,
            "path": request and request.path[:200],
            "status": reply.status,
            "duration_ms": round(1000 * seconds, 3),
        }
        self._handler.handle(logging.makeLogRecord({"msg": json.dumps(line)}))
        return reply._replace(headers=(*reply.headers, (b"x-request-id", identity.encode())))
