"""The connections of ``aia serve``: the order of their replies, their deadlines, and how they close."""

import asyncio
import math
import socket
from collections import deque
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from time import monotonic, time
from typing import cast

from aia.server.exchanges import ANSWERED
from aia.server.messages import CONNECTION_CLOSE, Headers, Refusal, Reply, Request
from aia.server.parsing import Phase, RequestParser
from aia.server.service import Service

# Clients that retry at once would keep the cores busy with 503s. Beyond this rate, those are held back.
REFUSALS_PER_SECOND = 2000
REFUSALS_AT_ONCE = 200
MAX_HOLD_SECONDS = 0.5

# A closing connection stays until its client has been silent for this long.
LINGER_SECONDS = 2.0
IDLE_LINGER_SECONDS = 0.1
# This many closing connections may exist beyond the limit on connections.
SPARE_CONNECTIONS = 32

_REPLY_START = b"HTTP/1.1 "


class Connections:
    """All connections of a server. Its owner calls `sweep` several times a second."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.open: set[Connection] = set()
        self.closing: dict[ClosingConnection, None] = {}  # The keys are a set with the oldest first.
        self.is_stopping = False
        self._next_refusal_at = 0.0

    def __len__(self) -> int:
        return len(self.open) + len(self.closing)

    def add(self, connection: Connection) -> None:
        """Take in a new connection, and refuse it if there are too many."""
        limit = self.service.limits.connections
        self.open.add(connection)
        if len(self) > limit + SPARE_CONNECTIONS:
            oldest = next(iter(self.closing))
            oldest.abort()
        if len(self.open) > limit:
            connection.refuse(Refusal(503, f"all {limit} connections are in use; try again"))
        elif self.is_stopping:
            connection.stop()

    def stop(self) -> None:
        """Let each connection close once its requests under way are answered."""
        self.is_stopping = True
        for connection in list(self.open):
            connection.stop()

    def sweep(self) -> None:
        """Enforce the deadlines. A timer for each would cost every request more than this costs them all."""
        now = monotonic()
        for connection in list(self.open):
            connection.sweep(now)
        for closing in list(self.closing):
            closing.sweep(now)

    def next_hold(self) -> float:
        """Return the seconds for which the next 503 is held back, which may be 0 or less."""
        now = monotonic()
        earliest = now - REFUSALS_AT_ONCE / REFUSALS_PER_SECOND
        due = max(self._next_refusal_at, earliest) + 1 / REFUSALS_PER_SECOND
        self._next_refusal_at = min(due, now + MAX_HOLD_SECONDS)
        return self._next_refusal_at - now


class Turn:
    """One request's place in the order of replies."""

    __slots__ = ("_connection", "exchange", "omits_body", "reply")

    def __init__(self, connection: Connection, *, omits_body: bool) -> None:
        self._connection = connection
        self.omits_body = omits_body
        self.exchange = ANSWERED
        self.reply: Reply | None = None

    def respond(self, reply: Reply) -> None:
        """Take the reply, which is sent when all earlier ones have been."""
        self.exchange = ANSWERED
        hold = self._connection.group.next_hold() if reply.status == 503 else 0
        if hold > 0:
            asyncio.get_running_loop().call_later(hold, self._release, reply)
        else:
            self._release(reply)

    def _release(self, reply: Reply) -> None:
        self.reply = reply
        self._connection.flush()


class Connection(asyncio.Protocol):
    """One client's connection, which reads requests and writes their replies in the same order."""

    _transport: asyncio.Transport
    _parser: RequestParser

    def __init__(self, group: Connections) -> None:
        self.group = group
        self._service = group.service
        self._limits = group.service.limits
        self._turns: deque[Turn] = deque()  # The requests whose replies have not been written.
        self._idle_deadline = monotonic() + self._limits.client_seconds
        self._write_deadline = math.inf
        self._is_parsing = False
        self._owes_continue = False  # The last request waits for "100 Continue" before it sends its body.
        self._input_ended = False
        self._bytes_sent_ahead = 0  # Of the next reply; see `_probe`.

    # The transport calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        local_address, *_ = transport.get_extra_info("sockname") or [""]
        self._parser = RequestParser(self, local_address, self._limits.header_bytes)
        self.group.add(self)

    def data_received(self, data: bytes) -> None:
        self._is_parsing = True
        try:
            self._parser.feed(data)
        except Refusal as refusal:
            self.refuse(refusal)
        finally:
            self._is_parsing = False
        self.flush()

    def eof_received(self) -> bool:
        self._input_ended = True
        if self._parser.phase in (Phase.HEAD, Phase.BODY):
            self.refuse(Refusal(400, "the request is cut short"))
        else:
            self.stop()
        if self._turns:
            self._probe()
        return True  # The client may have closed only its own half, and still wait for the replies.

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave_group()

    def pause_writing(self) -> None:
        self._write_deadline = monotonic() + self._limits.client_seconds
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._write_deadline = math.inf
        if not self._input_ended:
            self._transport.resume_reading()

    # The parser calls these.

    def head_received(self, request: Request, *, expects_continue: bool) -> None:
        if len(self._turns) >= self._limits.pipelined:
            raise Refusal(429, f"over {self._limits.pipelined} requests are unanswered on this connection")
        turn = Turn(self, omits_body=request.method == "HEAD")
        turn.exchange = self._service.begin(request, turn.respond)
        self._turns.append(turn)
        if expects_continue and turn.exchange.is_reading:
            self._owes_continue = True
        elif expects_continue:  # It is answered already, and nobody knows whether the body will still come.
            self._parser.stop_after_this_request()

    def body_received(self, piece: bytes) -> None:
        if self._turns:  # Otherwise the request has been refused, and the rest of its body is skipped.
            self._turns[-1].exchange.feed(piece)

    def request_ended(self) -> None:
        self._owes_continue = False
        if self._turns:
            turn = self._turns[-1]
            turn.exchange = turn.exchange.finish()

    # The group and the turns call these.

    def stop(self) -> None:
        """Answer the requests that have begun, take no other, and close."""
        self._parser.stop_after_this_request()
        if not self._turns and self._parser.phase is Phase.STOPPED:
            self._close(IDLE_LINGER_SECONDS)
        else:
            self.flush()

    def refuse(self, refusal: Refusal) -> None:
        """Answer the request that is being read with a refusal. Nothing after it is read."""
        has_turn = self._parser.phase is Phase.BODY
        self._parser.stop()
        self._owes_continue = False
        if not has_turn:
            turn = Turn(self, omits_body=self._parser.method == b"HEAD")
            turn.reply = self._service.reply_to_unread(refusal)
            self._turns.append(turn)
        elif self._turns:
            self._turns[-1].exchange.refuse(refusal)
        self.flush()

    def flush(self) -> None:
        """Write the replies whose turn has come, and close after the last."""
        if self._is_parsing or self not in self.group.open:
            return
        turns = self._turns
        while turns and (reply := turns[0].reply):
            turn = turns.popleft()
            is_last = not turns and not self._parser.expects_head()
            closes = is_last or CONNECTION_CLOSE in reply.headers
            self._write(reply, closes=closes, omits_body=turn.omits_body)
            if closes:
                self._close(LINGER_SECONDS)
                return
        if not turns and not self._parser.expects_head():
            self._close(LINGER_SECONDS)
        elif self._owes_continue and len(turns) == 1:
            self._owes_continue = False
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def sweep(self, now: float) -> None:
        """Enforce this connection's deadlines."""
        seconds = self._limits.client_seconds
        if now > self._write_deadline:
            self._transport.abort()
        elif self._parser.phase is Phase.HEAD:
            if now > self._parser.head_started_at + seconds:
                self.refuse(Refusal(408, f"the headers took over {seconds:g} s"))
        elif not self._turns:
            if now > self._idle_deadline:
                self._close(IDLE_LINGER_SECONDS)
        elif self._input_ended:
            self._probe()
        elif now > self._turns[-1].exchange.deadline:
            self._turns[-1].exchange.time_out()

    def _write(self, reply: Reply, *, closes: bool, omits_body: bool) -> None:
        head = _encode_head(reply.status, reply.headers, closes, int(time()))
        body = b"" if omits_body else reply.body
        message = b"%scontent-length: %d\r\n\r\n%s" % (head, len(reply.body), body)
        self._transport.write(message[self._bytes_sent_ahead :])
        self._bytes_sent_ahead = 0
        self._idle_deadline = monotonic() + self._limits.idle_seconds

    def _probe(self) -> None:
        """Find out whether a client that has stopped sending is gone, so that its work can be dropped.

        A client that waits for its replies looks the same as one that has closed its socket, until
        something is sent to it. The closed socket then answers with a reset. So while images wait for a
        worker, the bytes with which every reply starts are sent ahead.
        """
        client = self._transport.get_extra_info("socket")
        if self._transport.is_closing() or client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._transport.abort()
        elif self._service.workload.pool.queue and not self._bytes_sent_ahead:
            self._transport.write(_REPLY_START)
            self._bytes_sent_ahead = len(_REPLY_START)

    def _close(self, linger_seconds: float) -> None:
        self._leave_group()
        if self._transport.is_closing():
            return
        self._transport.set_protocol(ClosingConnection(self.group, self._transport, linger_seconds))
        if self._input_ended:
            self._transport.close()
        else:
            self._transport.resume_reading()
            self._transport.write_eof()

    def _leave_group(self) -> None:
        """Stop serving, and drop the requests that will never be answered."""
        self.group.open.discard(self)
        self._parser.stop()
        while self._turns:
            self._turns.pop().exchange.abandon()


class ClosingConnection(asyncio.Protocol):
    """A connection after its last reply, which skips what the client still sends.

    Closing a socket with unread input resets the connection, and the client might never see that reply.
    """

    def __init__(self, group: Connections, transport: asyncio.Transport, linger_seconds: float) -> None:
        self._group = group
        self._transport = transport
        self._close_at = monotonic() + linger_seconds
        self._abort_at = monotonic() + group.service.limits.client_seconds
        group.closing[self] = None

    def data_received(self, data: bytes) -> None:
        self._close_at = monotonic() + LINGER_SECONDS

    def connection_lost(self, exc: Exception | None) -> None:
        self._group.closing.pop(self, None)

    def sweep(self, now: float) -> None:
        """Close once the client is silent, and abort if it goes on sending or takes no reply."""
        if now > self._abort_at:
            self.abort()
        elif now > self._close_at:
            self._transport.close()

    def abort(self) -> None:
        """Close at once, whatever is still unsent."""
        del self._group.closing[self]
        self._transport.abort()


@lru_cache(64)
def _encode_head(status: int, headers: Headers, closes: bool, second: int) -> bytes:
    """Return a reply's status line and its headers, except for the length."""
    if closes and CONNECTION_CLOSE not in headers:
        headers = (*headers, CONNECTION_CLOSE)
    lines = [b"%s%d %s\r\n" % (_REPLY_START, status, HTTPStatus(status).phrase.encode())]
    lines += [b"%s: %s\r\n" % (name, value) for name, value in headers]
    lines.append(b"date: %s\r\n" % _encode_date(second))
    return b"".join(lines)


@lru_cache(1)
def _encode_date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()
