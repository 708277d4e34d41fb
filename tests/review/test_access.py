"""Who may ask, and for what."""

import json
import signal
import socket
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from PIL import Image
from starlette.testclient import TestClient

import aia
from aia.cli._library import Source
from aia.cli.review import open_session
from aia.review.app import ReviewApp


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()
    }


def test_only_the_page_with_its_secret_is_answered(library, serve, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "private.jpg")
    before = contents(tmp_path)
    served = serve(library)
    if sys.platform != "win32":  # Wine lists no process's sockets.
        sockets = psutil.Process(served.process.pid).net_connections()
        assert [each.laddr.ip for each in sockets if not each.raddr] == ["127.0.0.1"]
    assert urlsplit(served.url).hostname == "127.0.0.1"
    with pytest.raises((ConnectionRefusedError, TimeoutError)):  # a server on all addresses would answer
        socket.create_connection(("127.0.0.2", urlsplit(served.url).port), timeout=3)
    secret = urlsplit(served.url).path
    for path in "", "page.js", "page.css", "thumbnail/0", "large/99":
        assert served.request("GET", path)[0] == 200
    for path in "/", "/thumbnail/0", f"{secret[:-2]}/", f"{secret[:-1]}x/", "/%ff/":
        assert served.request("GET", path)[0] == 404
    for name in "100", "-1", "²", "../private.jpg", f"{tmp_path}/private.jpg", "%2e%2e%2fprivate.jpg":
        assert served.request("GET", f"thumbnail/{name.replace('²', '%c2%b2')}")[0] == 404
    answer = json.dumps({"keyword": "night", "yes": [0]})
    assert served.request("POST", "answer", answer, Origin="http://other.example")[0] == 403
    assert served.request("POST", "answer", answer, Host="other.example")[0] == 403
    assert served.request("GET", "answer")[0] == 404
    for action in "overview", "preview":
        served.post(action)
    served.post("questions", keyword="sea")
    served.post("search", text="sea")
    served.post("similar", photo=3)
    assert contents(tmp_path) == before
    if sys.platform != "win32":
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait(5) == 130


@pytest.fixture
def app(library):
    app = ReviewApp(open_session(Source(library.model, 1, None, no_cache=False), library.folder))
    yield app
    app.close()


def test_the_browsers_ticket_serves_once(app):
    client = TestClient(app, "http://localhost")
    ticket = f"/{app.ticket}"
    assert client.get(ticket).url.path == f"/{app.secret}/"
    assert client.get(ticket).status_code == 404


def test_bad_requests_are_named(app):
    client = TestClient(app, f"http://localhost/{app.secret}/")
    for action, body, message in [
        ("answer", "{", "no JSON"),
        ("answer", "[" * 100_000, "no JSON"),
        ("answer", "[]", "must be a JSON object"),
        ("answer", '{"keyword": "a", "yes": [100]}', "yes: no photo has that number"),
        ("answer", '{"keyword": "a", "no": [true]}', "no: no photo has that number"),
        ("answer", '{"keyword": 3}', "keyword must be a text"),
        ("answer", '{"keyword": "a||b", "yes": [0]}', "no empty level"),
        ("questions", '{"keyword": "\\u0000"}', "ordinary characters"),
        ("search", '{"text": "moon"}', "has no keyword 'moon'"),
        ("search", "{}", "type a word"),
        ("similar", "{}", "photo: no photo has that number"),
        ("undo", "{}", "no answer to take back"),
        ("replace", "{}", "train first"),
        ("write", "{}", "look again"),
    ]:
        response = client.post(action, content=body)
        assert response.status_code == 400
        assert message in response.json()["error"]
    assert client.post("answer", content=b" " * 2_000_000).status_code == 413


def test_what_cannot_be_reviewed_is_named(library, scenes, run, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "holds no image" in run("review", library.model, tmp_path / "empty").stderr
    aia.Annotator("paper").fit(scenes[0][:8], scenes[1][:8]).save(tmp_path / "paper.aia")
    assert "needs the preset fast, balanced" in run("review", tmp_path / "paper.aia", library.folder).stderr
