import http.client
import io
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx2
import psutil
import pytest

import aia


class Server:
    """``aia serve`` on a free loopback port."""

    def __init__(self, model, *options, environment=None):
        inherited = {name: value for name, value in os.environ.items() if name != "AIA_TOKEN"}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "aia", "serve", str(model), "--port", "0", *map(str, options)],
            stderr=subprocess.PIPE,
            text=True,
            env=inherited | (environment or {}),
            start_new_session=True,
        )
        line = self.process.stderr.readline()
        assert " at http://127.0.0.1:" in line, line + self.process.stderr.read()
        self.url = line.split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        self.client = httpx2.Client(base_url=self.url, trust_env=False, timeout=20)
        self.get, self.post, self._sockets = self.client.get, self.client.post, []

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def send(self, data):
        """Open a connection and send raw bytes."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=20)
        self._sockets.append(connection)
        connection.sendall(data)
        return connection

    def begin(self, length, body=b"", headers=b""):
        start = b"POST /annotate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n" % length
        return self.send(start + headers + b"\r\n" + body)

    @staticmethod
    def answer(connection):
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status, json.load(response)

    def wait_for(self, condition):
        end = time.monotonic() + 15
        while not condition():
            assert time.monotonic() < end
            time.sleep(0.01)

    def wait_for_metric(self, line):
        self.wait_for(lambda: line in self.get("/metrics").text.splitlines())

    def stop(self):
        """End the server, which must have come to no harm, and return its log."""
        for connection in (self.client, *self._sockets):
            connection.close()
        self.process.terminate()
        try:
            log = self.process.communicate(timeout=20)[1]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, 9)
        assert self.process.returncode == 0 and "Traceback" not in log, log
        return log


@pytest.fixture
def start(model_file):
    servers = []

    def start(*options, model=model_file, **settings):
        servers.append(Server(model, *options, **settings))
        return servers[-1]

    yield start
    for server in servers:
        if not server.process.stderr.closed:
            server.stop()


@pytest.fixture(scope="session")
def server(model_file):
    server = Server(model_file, "--workers", 2)
    yield server
    assert server.stop() == ""


@pytest.fixture(scope="session")
def strict(model_file):
    limits = "--max-bytes 200000 --max-pixels 500000 --max-files 3 --client-timeout 0.6"
    server = Server(model_file, "--workers", 1, *limits.split())
    yield server
    assert server.stop() == ""


@pytest.fixture(scope="session")
def model(model_file):
    return aia.load(model_file)


@pytest.fixture(scope="session")
def encode():
    def encode(image, kind="JPEG"):
        file = io.BytesIO()
        image.save(file, kind)
        return file.getvalue()

    return encode


@pytest.fixture(scope="session")
def photos(scenes, encode):
    return [encode(image) for image in scenes[0][:8]]


@pytest.fixture(scope="session")
def photo(photos):
    return photos[0]


@pytest.fixture(scope="session")
def expected(model):
    """The keywords that a reply must hold."""
    return lambda image, model=model, **options: [
        {"keyword": word, "confidence": pytest.approx(confidence, abs=1e-4)}
        for word, confidence in model.annotate(image, **options)
    ]
