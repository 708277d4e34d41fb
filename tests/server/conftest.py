import http.client
import io
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple

import httpx2
import psutil
import pytest
from systems import PATIENCE, skip_without_fork

import aia

if sys.platform == "win32":
    # They test only aia serve, and import what Windows lacks.
    collect_ignore = ["test_limits.py", "test_promises.py", "test_random_clients.py"]


class Answer(NamedTuple):
    status: int
    content: Any


class Server:
    """``aia serve`` on a free loopback port. `prelude` is code that its process runs first."""

    def __init__(self, model, *options, environment=None, prelude=""):
        skip_without_fork()
        inherited = {name: value for name, value in os.environ.items() if name != "AIA_TOKEN"}
        # A test that ran the command in this process has left SIGHUP ignored, which would be inherited.
        default_sighup = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
        code = "\n".join([default_sighup, prelude, "from aia.cli import main", "main()"])
        self.process = subprocess.Popen(
            [sys.executable, "-c", code, "serve", str(model), "--port", "0", *map(str, options)],
            stderr=subprocess.PIPE,
            text=True,
            env=inherited | (environment or {}),
            start_new_session=True,
        )
        self.client = httpx2.Client(trust_env=False, timeout=PATIENCE)
        self.get = self.client.get
        self.post = self.client.post
        self._sockets = []

    def wait_until_serving(self):
        # The line is read byte by byte, since `stop` would miss what a buffer had read beyond it.
        line = b""
        while not line.endswith(b"\n") and (byte := os.read(self.process.stderr.fileno(), 1)):
            line += byte
        assert b" at http://127.0.0.1:" in line
        self.url = line.decode().split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        self.client.base_url = self.url
        return self

    def _descendants(self, generation):
        processes = [psutil.Process(self.process.pid)]
        for _ in range(generation):
            children = []
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    children += process.children()
            processes = children
        return processes

    @property
    def launcher(self):
        (launcher,) = self._descendants(1)
        return launcher

    @property
    def holders(self):
        return self._descendants(2)

    @property
    def workers(self):
        return self._descendants(3)

    @property
    def processes(self):
        first = psutil.Process(self.process.pid)
        return [first, *first.children(recursive=True)]

    def send(self, data):
        """Open a connection, and send raw bytes."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        self._sockets.append(connection)
        connection.sendall(data)
        return connection

    def begin(self, length, body=b"", headers=b""):
        """Open a connection, and send a POST that announces this length."""
        start = b"POST /annotate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n" % length
        return self.send(start + headers + b"\r\n" + body)

    @staticmethod
    def answer(connection):
        response = http.client.HTTPResponse(connection)
        response.begin()
        return Answer(response.status, json.load(response))

    @staticmethod
    def read_all(connection):
        with connection.makefile("rb") as stream:
            return stream.read()

    @staticmethod
    def reset(connection):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()

    @staticmethod
    def wait_for(condition):
        end = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < end
            time.sleep(0.01)

    def metric(self, name):
        """Return the value of a series, or 0 if there is none."""
        for line in self.get("/metrics").text.splitlines():
            if line.startswith(f"{name} "):
                return float(line.split()[-1])
        return 0

    def wait_for_metric(self, name, value):
        self.wait_for(lambda: self.metric(name) == value)

    def wait_until_ended(self, processes):
        def has_ended(process):
            with suppress(psutil.NoSuchProcess):
                return process.status() == psutil.STATUS_ZOMBIE
            return True

        self.wait_for(lambda: all(map(has_ended, processes)))

    def kill(self, *processes):
        for process in processes:
            process.kill()
        self.wait_until_ended(processes)

    def stop(self, *, tracebacks=0):
        """End the server, which must have come to no harm, and return its log."""
        for connection in (self.client, *self._sockets):
            connection.close()
        self.process.terminate()
        try:
            _, log = self.process.communicate(timeout=PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        assert self.process.returncode == 0, log
        assert log.count("Traceback") == tracebacks, log
        return log


@pytest.fixture
def launch(model_file):
    """Starts a server, and does not wait for it."""
    servers = []

    def launch(*options, model=model_file, **settings):
        servers.append(Server(model, *options, **settings))
        return servers[-1]

    yield launch
    for server in servers:
        server.client.close()
        if not server.process.stderr.closed:
            server.stop()


@pytest.fixture
def start(launch):
    return lambda *options, **settings: launch(*options, **settings).wait_until_serving()


def _shared_server(model_file, options):
    server = Server(model_file, *options.split()).wait_until_serving()
    yield server
    assert server.stop() == ""


@pytest.fixture(scope="session")
def server(model_file):
    yield from _shared_server(model_file, "--workers 2")


@pytest.fixture(scope="session")
def strict(model_file):
    yield from _shared_server(model_file, "--workers 1 --max-bytes 200000 --max-pixels 500000 --max-files 3")


@pytest.fixture(scope="session")
def impatient(model_file):
    yield from _shared_server(model_file, "--workers 1 --client-timeout 1.5")


@pytest.fixture(scope="session")
def model(model_file):
    return aia.load(model_file)


@pytest.fixture(scope="session")
def other_file(scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp("other") / "other.aia"
    images, keywords = scenes
    aia.Annotator().fit(images[:30], [[f"new {word}" for word in row] for row in keywords[:30]]).save(path)
    return path


@pytest.fixture
def live(model_file, tmp_path):
    return shutil.copyfile(model_file, tmp_path / "live.aia")


@pytest.fixture(scope="session")
def encode():
    def encode(image, kind="JPEG"):
        file = io.BytesIO()
        image.save(file, kind)
        return file.getvalue()

    return encode


@pytest.fixture(scope="session")
def photos(scenes, encode):
    images, _ = scenes
    return [encode(image) for image in images[:8]]


@pytest.fixture(scope="session")
def photo(photos):
    return photos[0]


@pytest.fixture(scope="session")
def post(photo):
    """The bytes of a whole request with that photo."""
    return b"POST /annotate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(photo), photo)


@pytest.fixture(scope="session")
def expected(model):
    """Gives the keywords that a reply must hold."""

    def expected(image, model=model, **options):
        return [
            {"keyword": word, "confidence": pytest.approx(confidence, abs=1e-4)}
            for word, confidence in model.annotate(image, **options)
        ]

    return expected
