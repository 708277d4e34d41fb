import resource
import select
import signal
import socket
import time

import pytest
from PIL import Image
from systems import PATIENCE

from aia.server import Limits

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
CHUNKED = b"POST /annotate HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def many_files():
    """Lets the test open as many files as the system allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_announced_size_is_refused_before_the_body(strict):
    answer = strict.answer(strict.begin(200_001, headers=b"Expect: 100-continue\r\n"))
    assert answer.status == 413
    assert "200000 bytes" in answer.content["error"]
    assert strict.post("/annotate", content=bytes(200_000)).status_code == 422


def test_client_that_sends_everything_first_still_hears_why(server):
    size = Limits().body_bytes + 1
    assert server.answer(server.begin(size, bytes(size), b"Connection: close\r\n")).status == 413


def test_unannounced_size(strict):
    assert strict.post("/annotate", content=iter([bytes(50_000)] * 5)).status_code == 413
    strict.wait_for_metric("aia_upload_bytes", 0)


def test_pixels(strict, encode):
    assert strict.post("/annotate", content=encode(Image.new("1", (1000, 500)), "PNG")).status_code == 200
    response = strict.post("/annotate", content=encode(Image.new("1", (1000, 501)), "PNG"))
    assert response.status_code == 413
    assert "pixels" in response.json()["error"]


def test_files(strict, photo):
    assert strict.post("/annotate", files=[("f", ("a", photo))] * 3).status_code == 200
    response = strict.post("/annotate", files=[("f", ("a", photo))] * 4)
    assert response.status_code == 413
    assert "files is 3" in response.json()["error"]


@pytest.mark.parametrize("beginning", [HEALTH[:-2], CHUNKED + b"5\r\nab"], ids=["headers", "body"])
def test_stalled_request(impatient, beginning):
    connection = impatient.send(beginning)
    assert impatient.answer(connection).status == 408
    assert connection.recv(1) == b""


@pytest.mark.parametrize(
    "beginning", [b"GET /", CHUNKED + b"fffff\r\n" + bytes(150_000)], ids=["headers", "body"]
)
def test_trickle_does_not_keep_a_connection(impatient, beginning):
    connection = impatient.send(beginning)
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    for _ in range(150):
        if poll.poll(50):
            break
        connection.sendall(b"x")
    else:
        pytest.fail("the trickle was never refused")
    assert impatient.answer(connection).status == 408


def test_silent_connection_is_closed(impatient):
    assert impatient.send(b"").recv(1) == b""


def test_client_that_takes_no_replies_is_dropped(impatient):
    connection = impatient.send(b"")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    with pytest.raises(ConnectionError):
        for _ in range(6000):
            connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
            time.sleep(0.005)


def test_connections_are_limited(start, many_files):
    server = start("--workers", 1, "--client-timeout", 600)
    held = [server.send(b"") for _ in range(Limits().connections)]
    answer = server.answer(server.send(HEALTH))
    assert answer.status == 503
    assert "4096 connections" in answer.content["error"]
    held[-1].sendall(HEALTH)
    assert server.answer(held[-1]).status == 200


def with_open_files(limit, taken=0):
    """Return a prelude that sets the hard limit on open files, and uses some of them up."""
    return (
        f"import os, resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({limit}, {limit}))\n"
        f"for _ in range({taken}): os.dup(2)"
    )


@pytest.mark.parametrize(("limit", "taken"), [(256, 0), (1024, 0), (256, 100)])
def test_connections_fit_the_limit_on_open_files(start, many_files, photo, limit, taken):
    server = start("--workers", 2, "--client-timeout", 600, prelude=with_open_files(limit, taken))
    server.get("/health")  # This connection stays open.
    idle = [server.send(b"") for _ in range(2 * limit)]
    for connection in idle[limit:]:
        assert server.answer(connection).status == 503
    idle[0].sendall(HEALTH)
    assert server.answer(idle[0]).status == 200

    server.kill(*server.workers)
    server.wait_for(lambda: server.post("/annotate", content=photo).status_code == 200)
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_metric('aia_reloads_total{result="done"}', 1)
    assert server.get("/").status_code == 200
    assert "leaves room for" in server.stop()


def test_too_few_open_files_are_explained(launch):
    server = launch(prelude=with_open_files(40))
    _, log = server.process.communicate(timeout=PATIENCE)
    assert server.process.returncode == 2
    assert "only 40 files may be open" in log


def test_full_queue_sheds_load_while_health_answers(start, photo, post):
    server = start("--workers", 1, "--max-queue", 3)
    for _ in range(5):
        server.send(post[:-10])  # Slow clients take no place.
    (worker,) = server.workers
    worker.suspend()
    waiting = [server.send(post) for _ in range(3)]
    server.wait_for_metric("aia_queue_requests", 3)
    response = server.post("/annotate", content=photo)
    assert response.status_code == 503
    assert response.headers["retry-after"] == "1"
    assert "queue" in response.json()["error"]
    assert server.get("/health").status_code == 200
    worker.resume()
    for connection in waiting:
        assert server.answer(connection).status == 200
