"""Processes that fork on request, and the messages between a server and its processes.

A fork keeps all of its parent's memory alive. The process that speaks HTTP holds other clients' uploads, so
it asks a quiet process, a fork server, to fork in its place. Each new process gets one end of a socket pair
as its channel, and ends when the other end is closed.
"""

import asyncio
import gc
import os
import pickle
import signal
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple, NoReturn

from aia.server.messages import logger

LENGTH = struct.Struct("=Q")  # It stands in front of each message.

Main = Callable[[socket.socket], None]  # What a new process runs, given its channel.


def encode(message: Any) -> bytes:
    """Return a message as it is sent over a channel."""
    content = pickle.dumps(message)
    return LENGTH.pack(len(content)) + content


def read_message(stream: BinaryIO) -> Any:
    """Wait for the next message. Raise `EOFError` if the other end is closed."""
    prefix = stream.read(LENGTH.size)
    if not prefix:
        raise EOFError
    (length,) = LENGTH.unpack(prefix)
    return pickle.loads(stream.read(length))


class Child(NamedTuple):
    """A process, as the server's event loop sees it."""

    pid: int
    channel: socket.socket

    async def receive(self) -> Any:
        """Wait for its next message. Raise `ChildProcessError` if it ends first."""
        return await _receive(self.channel)

    async def fork(self) -> Child:
        """Have this process, which must be a fork server, fork. Raise an `OSError` if that fails."""
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        try:
            with theirs:
                socket.send_fds(self.channel, [b"f"], [theirs.fileno()])
            pid = await _receive(ours)
        except BaseException:
            ours.close()
            raise
        return Child(pid, ours)

    def has_ended(self) -> bool:
        """Return whether its end of the channel is closed."""
        try:
            return not self.channel.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except ConnectionError:
            return True

    def kill(self) -> None:
        """End it at once, whatever it is doing."""
        if not self.has_ended():  # Otherwise its number may be another process's by now.
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def start_fork_server(main: Main) -> Child:
    """Fork this process into a fork server, whose children run `main`."""
    ours, theirs = socket.socketpair()
    with theirs:
        gc.freeze()  # Collecting inherited objects would copy their pages, and close their descriptors again.
        pid = os.fork()
        if pid == 0:
            _run_and_exit(lambda: _become_fork_server(theirs, main))
    ours.setblocking(False)
    return Child(pid, ours)


def stop_fork_server(server: Child, seconds: float) -> None:
    """End a process of `start_fork_server`. It gets this long to wait for its own children."""
    with server.channel, suppress(OSError):
        server.channel.shutdown(socket.SHUT_WR)
        server.channel.settimeout(seconds)
        server.channel.recv(1)
    with suppress(ProcessLookupError, ChildProcessError):  # With SIGCHLD ignored, it is gone already.
        os.kill(server.pid, signal.SIGKILL)
        os.waitpid(server.pid, 0)


def serve_forks(channel: socket.socket, main: Main) -> None:
    """Fork for each request on the channel. Return once it is closed, and all children have ended."""
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then clears away each child that ends.
    while child_channel := _next_request(channel):
        # If no fork is possible, closing the child's channel tells the server.
        with child_channel, suppress(OSError):
            if os.fork() == 0:
                channel.close()
                _run_and_exit(lambda: _become_child(child_channel, main))
    with suppress(ChildProcessError):
        os.wait()  # With SIGCHLD ignored, this waits for all of them.


def _next_request(channel: socket.socket) -> socket.socket | None:
    """Wait for a request to fork, and return the child's channel. Return None if no more will come."""
    _, descriptors, _, _ = socket.recv_fds(channel, bufsize=1, maxfds=1)
    if not descriptors:
        return None
    return socket.socket(fileno=descriptors[0])


def _become_fork_server(channel: socket.socket, main: Main) -> None:
    # Terminals and systemd signal every process, but these must stay until the server lets go of them.
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    os.closerange(3, channel.fileno())
    os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    serve_forks(channel, main)


def _become_child(channel: socket.socket, main: Main) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    channel.sendall(encode(os.getpid()))
    main(channel)


def _run_and_exit(run: Callable[[], None]) -> NoReturn:
    """Run the whole life of a forked process, which must never return into its parent's code."""
    try:
        run()
    except EOFError, ConnectionError:
        pass  # The server has let go of it.
    except Exception:
        logger.exception("aia: a process of the server failed")
    finally:
        os._exit(0)


async def _receive(channel: socket.socket) -> Any:
    (length,) = LENGTH.unpack(await _receive_exactly(channel, LENGTH.size))
    return pickle.loads(await _receive_exactly(channel, length))


async def _receive_exactly(channel: socket.socket, size: int) -> bytearray:
    loop = asyncio.get_running_loop()
    data = bytearray()
    while len(data) < size:
        piece = await loop.sock_recv(channel, size - len(data))
        if not piece:
            raise ChildProcessError("a process of the server could not be started, or was killed")
        data += piece
    return data
