"""Clients that cut, pipeline and abandon their requests at random, with h11 as the judge.

The connections are real, but they share one event loop with the clients, and the test plays the workers. So
the seed decides where the bytes are cut, in which order the images are done, and when the server stops.
h11 reads what each client sent, to tell which replies it is owed, and then reads those replies.
For a long run, set AIA_EXAMPLES to the number of seeds.
"""

import asyncio
import json
import os
import random
import socket
import struct
import zlib
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import h11
import pytest
import uvloop

from aia.server import Limits
from aia.server.access import SiteCheck
from aia.server.connections import Connection, Connections
from aia.server.labelling import Outcome
from aia.server.pool import WorkerPool
from aia.server.service import Service

SEEDS = 5 * int(os.environ.get("AIA_EXAMPLES", 60))
LIMITS = Limits(body_bytes=400_000, client_seconds=600)
STATUS_OF_GET = {b"/health": 200, b"/": 200, b"/annotate": 405, b"/nothing": 404}
STATUS_OF_POST = {b"/annotate": 200, b"/annotate?top=0": 400, b"/health": 405, b"/nothing": 404}


def random_request(rng):
    version = b"1.0" if rng.random() < 0.03 else b"1.1"
    headers = [rng.choice([b"Host: localhost", b"hOST:localhost \t"])]
    if rng.random() < 0.03:
        headers = rng.choice([[], headers * 2])
    if rng.random() < 0.05:
        headers.append(b"Connection: close")
    elif rng.random() < 0.2:
        headers += [b"Connection: Upgrade", b"Upgrade: h2c"]
    if rng.random() < 0.4:
        method = rng.choice([b"GET", b"HEAD"])
        target = rng.choice(list(STATUS_OF_GET))
        body = b""
    else:
        method = b"POST"
        target = b"/annotate" if rng.random() < 0.7 else rng.choice(list(STATUS_OF_POST))
        if rng.random() < 0.15:
            headers.append(b"Expect: 100-continue")
        body = random_content(rng)
        if version == b"1.1" and rng.random() < 0.4:
            headers.append(b"Transfer-Encoding: chunked")
            body = in_chunks(rng, body)
        else:
            headers.append(b"Content-Length: %d" % len(body))
    if rng.random() < 0.1:
        target = b"http://localhost" + target
    rng.shuffle(headers)
    return b"\r\n".join([b"%s %s HTTP/%s" % (method, target, version), *headers, b"", body])


def random_content(rng):
    if rng.random() < 0.1:
        return b"\r\n0\r\n\r\nGET /nothing HTTP/1.1\r\nHost: localhost\r\n\r\n"
    (size,) = rng.choices([0, 1, 300, 70_000, LIMITS.body_bytes + 1], weights=[1, 3, 20, 3, 1])
    return rng.randbytes(size)


def in_chunks(rng, content):
    chunks = []
    while content:
        size = rng.randint(1, len(content))
        extension = rng.choice([b"", b";name=value"])
        chunks.append(b"%x%s\r\n%s\r\n" % (size, extension, content[:size]))
        content = content[size:]
    trailer = rng.choice([b"", b"Trailer: x\r\n"])
    return b"".join(chunks) + b"0\r\n" + trailer + b"\r\n"


def random_stream(rng):
    stream = b"".join(random_request(rng) for _ in range(rng.randint(1, 8)))
    if rng.random() < 0.1:
        stream += b"\0 not HTTP\r\n\r\n"
    if rng.random() < 0.3:
        stream = stream[: rng.randrange(len(stream))]
    return stream


class Owed(NamedTuple):
    """The reply that a request is owed."""

    status: int
    method: bytes = b"GET"
    checksum: int | None = None  # Of the image, if there is one for a worker.
    may_continue: bool = False  # Whether "100 Continue" may come first.


def owed_replies(stream):
    """Return the replies that a client is owed which has sent this, and then closed its half."""
    owed = []
    while stream:
        judge = h11.Connection(h11.SERVER)
        judge.receive_data(stream)
        judge.receive_data(b"")
        try:
            request = judge.next_event()
        except h11.RemoteProtocolError:
            # The first line may be whole, and a reply to HEAD has no body.
            return [*owed, Owed(400, b"HEAD" if stream.startswith((b"HEAD /", b"HEAD h")) else b"GET")]
        reply, stays_open = owed_reply(judge, request)
        owed.append(reply)
        if not stays_open:
            break
        stream, _ = judge.trailing_data
    return owed


def owed_reply(judge, request):
    """Read the request's body. Return its reply, and whether the connection stays open afterwards."""
    headers = dict(request.headers)
    expects_continue = judge.they_are_waiting_for_100_continue
    body = b""
    is_whole = False
    with suppress(h11.RemoteProtocolError):
        while isinstance(event := judge.next_event(), h11.Data):
            body += event.data
        is_whole = True
    stays_open = is_whole and request.http_version == b"1.1" and headers.get(b"connection") != b"close"
    target = request.target.removeprefix(b"http://localhost")
    if request.method != b"POST":
        return Owed(STATUS_OF_GET[target], request.method), stays_open
    if target != b"/annotate":
        return Owed(STATUS_OF_POST[target]), stays_open and not expects_continue
    if max(len(body), int(headers.get(b"content-length", 0))) > LIMITS.body_bytes:
        return Owed(413, may_continue=expects_continue), False
    if not (is_whole and body):
        return Owed(400, may_continue=expects_continue), stays_open
    return Owed(200, checksum=zlib.crc32(body), may_continue=expects_continue), stays_open


def check_replies(received, owed):
    """Check that the bytes are the first of the owed replies, each whole, and return how many they are."""
    for count, reply in enumerate(owed):
        if not received:
            return count
        judge = h11.Connection(h11.CLIENT)
        judge.send(h11.Request(method=reply.method, target="/", headers=[("host", "localhost")]))
        judge.receive_data(received)
        judge.receive_data(b"")
        response = judge.next_event()
        if isinstance(response, h11.InformationalResponse):
            assert reply.may_continue
            response = judge.next_event()
        assert response.status_code == reply.status
        body = b""
        while isinstance(event := judge.next_event(), h11.Data):
            body += event.data
        if reply.checksum is not None:
            assert json.loads(body)["checksum"] == reply.checksum
        received, _ = judge.trailing_data
        if (b"connection", b"close") in list(response.headers):
            assert received == b""
    assert received == b""
    return len(owed)


class Ending(Enum):
    HALF_CLOSE = auto()
    CLOSE = auto()
    RESET = auto()


class Client:
    def __init__(self, rng, address):
        self.stream = random_stream(rng)
        (self.ending,) = rng.choices(list(Ending), weights=[4, 1, 1])
        self.sent = 0
        self.received = b""
        self.is_sending = True
        self.is_done = False
        self._rng = rng
        self._socket = socket.create_connection(address)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)

    def act(self):
        with suppress(BlockingIOError):
            if self.is_sending and self._rng.random() < 0.8:
                self._send()
            else:
                self._receive()

    def _send(self):
        if self.sent < len(self.stream):
            size = self._rng.choice([1, 2, 7, 40, 500, 100_000, len(self.stream)])
            self.sent += self._socket.send(self.stream[self.sent : self.sent + size])
        elif self.ending is Ending.HALF_CLOSE:
            self._socket.shutdown(socket.SHUT_WR)
            self.is_sending = False
        else:
            if self.ending is Ending.RESET:
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._close()

    def _receive(self):
        data = self._socket.recv(1 << 20)
        self.received += data
        if not data:
            self._close()

    def _close(self):
        self._socket.close()
        self.is_done = True


class ManualPool(WorkerPool):
    """A pool whose jobs are done when the test says so. An outcome is the image's checksum."""

    def __init__(self):
        super().__init__({"fingerprint": None}, 1, LIMITS)
        self.jobs = []

    def has_workers(self):
        return True

    def submit(self, job):
        self.jobs.append(job)
        self.queue.add(job)

    def withdraw(self, job):
        self.jobs.remove(job)
        self.queue.remove(job)

    def finish_one(self, rng):
        if self.jobs:
            job = rng.choice(self.jobs)
            self.withdraw(job)
            checksum = zlib.crc32(b"".join(job.pieces))
            job.on_done(Outcome(200, b'{"checksum": %d}' % checksum))


async def run_clients(rng):
    pool = ManualPool()
    service = Service(pool, SiteCheck(), None)
    connections = Connections(service)
    loop = asyncio.get_running_loop()
    async with await loop.create_server(partial(Connection, connections), "127.0.0.1", 0) as server:
        clients = [Client(rng, server.sockets[0].getsockname()) for _ in range(4)]
        while len(connections) < len(clients):
            await asyncio.sleep(0)
        steps_until_stop = rng.randrange(100) if rng.random() < 0.25 else -1
        work_chance = rng.choice([0.02, 0.3])
        while connections or not all(client.is_done for client in clients):
            client = rng.choice(clients)
            if not client.is_done:
                client.act()
            if rng.random() < work_chance:
                pool.finish_one(rng)
            if rng.random() < 0.1:
                connections.sweep()
            if steps_until_stop == 0:
                connections.stop()
            steps_until_stop -= 1
            await asyncio.sleep(0)

    for client in clients:
        if client.ending is Ending.HALF_CLOSE:
            owed = owed_replies(client.stream)
            answered = check_replies(client.received, owed)
            if not connections.is_stopping:
                assert answered == len(owed)
    assert pool.jobs == []
    assert pool.open_requests == 0
    assert service.workload.queued_requests == 0
    assert service.workload.held_bytes == 0


@pytest.mark.parametrize("first_seed", range(5))
def test_random_clients(first_seed, caplog, monkeypatch):
    # On a busy machine, a client might be silent for longer than a closing connection waits.
    monkeypatch.setattr("aia.server.connections.LINGER_SECONDS", 600)
    monkeypatch.setattr("aia.server.connections.IDLE_LINGER_SECONDS", 600)
    for seed in range(first_seed, SEEDS, 5):
        try:
            uvloop.run(asyncio.wait_for(run_clients(random.Random(seed)), 60))
            assert caplog.text == ""  # Neither the service nor the event loop has logged an exception.
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
