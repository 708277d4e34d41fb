import os
import signal
import socket

import pytest
from systems import skip_without_fork


@pytest.fixture
def bound(monkeypatch):
    """The addresses that the command tries to listen on; none is really opened."""
    skip_without_fork()
    addresses = []

    def refuse(address, **_):
        addresses.append(address[0])
        raise OSError(0, "stopped by the test")

    monkeypatch.setattr(socket, "create_server", refuse)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != "AIA_TOKEN"})
    return addresses


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "::", "192.0.2.1"])
def test_other_addresses_need_a_token(run, model_file, bound, host):
    result = run("serve", model_file, "--host", host)
    assert result.exit_code == 2
    assert bound == []
    assert "AIA_TOKEN" in result.stderr


def test_addresses_that_are_allowed(run, model_file, bound):
    run("serve", model_file)
    run("serve", model_file, "--host", "localhost")
    run("serve", model_file, "--host", "0.0.0.0", "--no-token")
    os.environ["AIA_TOKEN"] = "secret"
    run("serve", model_file, "--host", "0.0.0.0")
    assert bound == ["127.0.0.1", "127.0.0.1", "0.0.0.0", "0.0.0.0"]


@pytest.mark.parametrize(
    ("token", "options"),
    [("", []), (" \n", []), ("two secrets", []), ("sécret", []), ("secret", ["--no-token"])],
)
def test_unusable_token_is_refused_unseen(run, model_file, bound, token, options):
    os.environ["AIA_TOKEN"] = token
    result = run("serve", model_file, *options)
    assert result.exit_code == 2
    assert bound == []
    assert "token" in result.stderr
    assert "cret" not in result.stderr


def test_token_guards_all_that_tells_of_the_model(start, photo, tmp_path):
    file = tmp_path / "token"
    file.write_text("s3cret\r\n", "utf-8-sig")
    server = start("--token-file", file, environment={"AIA_TOKEN": "other"})
    for given, status in {b"": 401, b"Bearer other": 401, b"Bearer \xff": 401, b"bearer s3cret": 200}.items():
        headers = {"authorization": given, "host": "photos.example"}
        assert server.post("/annotate", content=photo, headers=headers).status_code == status
        assert server.post("/embed", content=photo, headers=headers).status_code == status
        assert server.get("/model", headers=headers).status_code == status
        assert server.get("/vocabulary", headers=headers).status_code == status
        assert server.get("/metrics", headers=headers).status_code == status
    assert server.get("/vocabulary?token=s3cret").headers["www-authenticate"] == "Bearer"
    for path in ("/health", "/", "/openapi.json"):
        assert server.get(path).status_code == 200
    assert server.stop() == ""


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("LocalHost:8000", 200),
        ("aia.localhost.", 200),
        ("[::1]:80", 200),
        ("site.example", 403),
        ("localhost.site.example", 403),
        ("127.0.0.1.site.example:8000", 403),
    ],
)
def test_names_that_could_be_rebound_are_refused(server, host, status):
    assert server.get("/vocabulary", headers={"host": host}).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost:1", "host": "localhost:1"}, 200),
        ({"origin": "https://behind-a-proxy.example", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": "http://localhost:2", "host": "localhost:1"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "https://site.example", "sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_other_sites_may_not_post(server, photo, headers, status):
    assert server.post("/annotate", content=photo, headers=headers).status_code == status


def test_allowed_host(start, photo):
    server = start("--allow-host", "Photos.example:443")
    headers = {"host": "photos.example", "origin": "https://photos.example", "sec-fetch-site": "same-site"}
    assert server.post("/annotate", content=photo, headers=headers).status_code == 200
    assert server.get("/health", headers={"host": "site.example"}).status_code == 403
