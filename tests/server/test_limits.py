import asyncio
import os
import re
import select
import socket
import time

import httpx2
import psutil
import pytest
from PIL import Image

from aia.server import Limits, create_app
from aia.server.options import Options
from aia.server.processes import Processes

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
CHUNKED = b"POST /annotate HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"


def test_announced_size_is_refused_before_the_body(strict):
    status, reply = strict.answer(strict.begin(200_001, headers=b"Expect: 100-continue\r\n"))
    assert status == 413 and "200000 bytes" in reply["error"]
    assert strict.post("/annotate", content=bytes(200_000)).status_code == 422


def test_client_that_asks_first_is_told_to_go_on(server, photo):
    connection = server.begin(len(photo), headers=b"Expect: 100-continue\r\n")
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(photo)
    assert server.answer(connection)[0] == 200


def test_client_that_sends_everything_first_still_hears_why(server):
    size = Limits().body_bytes + 1
    assert server.answer(server.begin(size, bytes(size), b"Connection: close\r\n"))[0] == 413


def test_unannounced_size(strict):
    assert strict.post("/annotate", content=iter([bytes(50_000)] * 5)).status_code == 413
    strict.wait_for_metric("aia_upload_bytes 0.0")


def test_pixels(strict, encode):
    assert strict.post("/annotate", content=encode(Image.new("1", (1000, 500)), "PNG")).status_code == 200
    response = strict.post("/annotate", content=encode(Image.new("1", (1000, 501)), "PNG"))
    assert response.status_code == 413 and "pixels" in response.json()["error"]


def test_files(strict, photo):
    assert strict.post("/annotate", files=[("f", ("a", photo))] * 3).status_code == 200
    response = strict.post("/annotate", files=[("f", ("a", photo))] * 4)
    assert response.status_code == 413 and "files is 3" in response.json()["error"]


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"\x16\x03\x01 not HTTP", 400),
        (b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", 400),
        (b"GET /\xff HTTP/1.1\r\n\r\n", 400),
        (CHUNKED + b"zz\r\n", 400),
        (HEALTH[:-2] + b"X: " + b"x" * 70_000 + b"\r\n\r\n", 431),
        (b"GET /" + b"x" * 2_000_000, 431),
        (CHUNKED + b"1\r\nx\r\n0\r\n" + b"Trailer: x\r\n" * 100_000, 431),
        (HEALTH[:-2], 408),
        (CHUNKED + b"5\r\nab", 408),
    ],
    ids=range(9),
)
def test_bad_or_stalled_request(strict, data, status):
    connection = strict.send(data)
    found, reply = strict.answer(connection)
    assert found == status and reply["error"]
    assert connection.recv(1) == b""


@pytest.mark.parametrize(
    "beginning", [b"GET /", CHUNKED + b"fffff\r\n" + bytes(150_000)], ids=["headers", "body"]
)
def test_trickle_does_not_keep_a_connection(strict, beginning):
    connection = strict.send(beginning)
    for _ in range(100):
        if select.select([connection], [], [], 0.05)[0]:
            break
        connection.sendall(b"x")
    else:
        pytest.fail("the trickle was never refused")
    assert strict.answer(connection)[0] == 408


def test_silent_connection_is_closed(strict):
    assert strict.send(b"").recv(1) == b""


def test_client_that_takes_no_replies_is_dropped(strict):
    connection = strict.send(b"")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    with pytest.raises(ConnectionError):
        for _ in range(3000):
            connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
            time.sleep(0.005)


def test_pipelined_requests_and_clients_that_leave(server, photo):
    request = b"POST /annotate HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(photo), photo)
    server.send(request * 3).close()
    server.send(request[:-10]).close()
    connection = server.send(request * 3 + HEALTH[:-2] + b"Connection: close\r\n\r\n")
    assert connection.makefile("rb").read().count(b"HTTP/1.1 200 OK") == 4
    server.wait_for_metric("aia_upload_bytes 0.0")


def test_too_many_pipelined_requests(server):
    statuses = re.findall(rb"HTTP/1.1 (\d+)", server.send(HEALTH * 100).makefile("rb").read())
    assert statuses == [b"200"] * 64 + [b"429"]


def test_replies_keep_the_order_of_their_requests(server, photo):
    request = b"POST /annotate HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(photo), photo)
    requests = request, b"HEAD /health HTTP/1.1\r\n\r\n", request.replace(b"annotate", b"no"), request, b"\0"
    replies = server.send(b"".join(requests)).makefile("rb").read()
    assert re.findall(rb"HTTP/1.1 (\d+)", replies) == [b"200", b"200", b"404", b"200", b"400"]
    assert b'"status"' not in replies


def test_a_request_may_arrive_byte_by_byte(server):
    connection = server.send(b"")
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in CHUNKED + b"1\r\nx\r\n0\r\n\r\n" + HEALTH.replace(b"1.1", b"1.0"):
        connection.sendall(bytes([byte]))
        time.sleep(0.001)
    assert re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read()) == [b"422", b"200"]


def test_offer_of_http2_is_ignored(server, photo, expected):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    assert server.answer(server.begin(len(photo), photo, offer))[1]["keywords"] == expected(photo)


def test_connections_are_limited(start):
    server = start("--workers", 1, "--client-timeout", 60)
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (psutil.Process().rlimit(psutil.RLIMIT_NOFILE)[1],) * 2)
    held = [server.send(b"") for _ in range(Limits().connections)]
    status, reply = server.answer(server.send(HEALTH))
    assert status == 503 and "connections" in reply["error"]
    held[-1].sendall(HEALTH)
    assert server.answer(held[-1])[0] == 200


def test_full_queue_sheds_load_while_health_answers(start, photo):
    server = start("--workers", 1, "--max-queue", 3)
    for _ in range(5):
        server.begin(len(photo), photo[:10])  # slow clients take no place
    (worker,) = server.workers
    worker.suspend()
    waiting = [server.begin(len(photo), photo) for _ in range(3)]
    server.wait_for_metric("aia_queue_requests 3.0")
    response = server.post("/annotate", content=photo)
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert "queue" in response.json()["error"] and server.get("/health").status_code == 200
    worker.resume()
    assert [server.answer(connection)[0] for connection in waiting] == [200] * 3


def test_bodies_share_a_budget(model):
    app = create_app(model, limits=Limits(body_bytes=1000, held_bytes=1500))

    async def scenario():
        arrived, finish = asyncio.Event(), asyncio.Event()

        async def slowly():
            yield bytes(900)
            arrived.set()
            await finish.wait()

        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(app), base_url="http://localhost"
        ) as client:
            first = asyncio.create_task(client.post("/annotate", content=slowly()))
            await arrived.wait()
            second = await client.post("/annotate", content=bytes(900))
            finish.set()
            return [await first, second, await client.post("/annotate", content=bytes(900))]

    assert [response.status_code for response in asyncio.run(scenario())] == [422, 503, 422]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_image_that_hangs_or_ends_its_worker_costs_no_other(model, photo, monkeypatch):
    from aia.server import worker

    label, faults = worker.label, {b"hang": lambda: time.sleep(60), b"crash": lambda: os._exit(1)}

    def faulty(model, jobs, pixels):
        for image, _ in jobs:
            faults.get(image, int)()
        return label(model, jobs, pixels)

    monkeypatch.setattr(worker, "label", faulty)
    monkeypatch.setattr("aia.server.pool.BATCH_SECONDS", 9)

    async def statuses(images, **limits):
        pool, found = Processes(model, 1, Limits(image_seconds=1, **limits)), {}
        for place, image in enumerate(images):
            pool.submit([image], Options(), lambda outcome, place=place: found.update({place: outcome[0]}))
        while len(found) < len(images):
            await asyncio.sleep(0.02)
            pool.sweep(time.monotonic())
        pool.end()
        await asyncio.sleep(0.02)
        return [found[place] for place in range(len(images))]

    assert asyncio.run(statuses([photo, b"crash", photo, b"hang", photo])) == [200, 422, 200, 422, 200]
    assert asyncio.run(statuses([photo, b"text", photo, photo + bytes(1 << 25)])) == [200, 422, 200, 200]
    monkeypatch.setattr("aia.server.pool.BATCH_SECONDS", 0)
    assert asyncio.run(statuses([b"hang", photo], wait_seconds=0.5)) == [422, 503]


def test_a_thread_is_not_waited_for_too_long(model, photo, monkeypatch):
    app = create_app(model, workers=1, limits=Limits(wait_seconds=0.05))
    monkeypatch.setattr("aia.server.pool.label", lambda *_: time.sleep(0.5) or [(200, b'{"keywords": []}')])

    async def scenario():
        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(app), base_url="http://localhost"
        ) as client:
            return await asyncio.gather(*(client.post("/annotate", content=photo) for _ in range(2)))

    assert sorted(response.status_code for response in asyncio.run(scenario())) == [200, 503]
