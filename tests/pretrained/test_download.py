"""A download that fails says why. The hub is a stand-in on this machine."""

import os
import re
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

FETCH = """if True:
    import aia
    from aia.pretrained import published
    try:
        published.published_file(published.MOBILENET, published.WEIGHTS_FILE, [])
    except aia.InputError as error:
        print(error)
"""


@contextmanager
def hub(status, context=None):
    """Gives its address, and the Authorization header of each request."""
    tokens = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            tokens.append(self.headers["Authorization"])
            self.send_response(status)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", "tag")
            self.send_header("Content-Length", "1")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"x")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}", tokens
        server.shutdown()


@pytest.fixture
def message(tmp_path):
    def fetch(address, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        own = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hub"), "NO_PROXY": "127.0.0.1", **variables}
        return subprocess.check_output([sys.executable, "-c", FETCH], env=inherited | own, text=True)

    return fetch


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_is_named_and_a_mirror_gets_its_token(message, status):
    with hub(status) as (address, tokens):
        assert f"status {status}" in message(address, HF_TOKEN="secret")
    assert set(tokens) == {"Bearer secret"}


def test_the_public_hub_gets_no_token(monkeypatch):
    import huggingface_hub

    from aia.pretrained.download import download

    calls = []
    monkeypatch.delenv("HF_ENDPOINT", raising=False)
    monkeypatch.setenv("HF_TOKEN", "secret")
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *_, **options: calls.append(options) or "file"
    )
    download("owner/name", "main", "file", again=False)
    assert calls[0]["token"] is False


def test_a_huge_timeout_is_no_obstacle(message):
    with hub(404) as (address, _):
        assert "status 404" in message(address, HF_HUB_ETAG_TIMEOUT="1500000000")


def test_being_offline_is_named(message):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert re.search(r"cannot be reached \([^)]*refused", message(address))  # in the system's words
        assert "HF_HUB_OFFLINE is set" in message(address, HF_HUB_OFFLINE="1")


def test_a_bad_certificate_is_named(message, program, tmp_path):
    files = "-keyout", tmp_path / "key.pem", "-out", tmp_path / "certificate.pem"
    options = "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"
    subprocess.run([program("openssl"), *options, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    with hub(200, context) as (address, _):
        assert "is not trusted (self-signed certificate)" in message(address)


def test_a_cache_that_cannot_be_written_is_named(message, tmp_path):
    (tmp_path / "file").touch()
    with hub(200) as (address, _):
        assert "the hub's cache cannot be written" in message(address, HF_HOME=str(tmp_path / "file/hub"))
