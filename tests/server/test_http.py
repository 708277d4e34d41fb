"""What ``aia serve`` makes of the bytes on a connection."""

import re
import socket
import time

import pytest

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
LAST = b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
POST = b"POST /annotate HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
CHUNKS = b"1\r\nx\r\n0\r\n\r\n"


def statuses(replies):
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", replies)]


UNREADABLE = {
    "not HTTP": (b"\x16\x03\x01 not HTTP", 400),
    "a tunnel": (b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost:1\r\n\r\n", 400),
    "a path outside ASCII": (HEALTH.replace(b"health", b"\xff"), 400),
    "another version": (HEALTH.replace(b"1.1", b"2.0"), 505),
    "no host": (b"GET /health HTTP/1.1\r\n\r\n", 400),
    "no host beside a URL": (b"GET http://localhost/health HTTP/1.1\r\n\r\n", 400),
    "two hosts": (HEALTH[:-2] + b"host: localhost\r\n\r\n", 400),
    "two hosts in HTTP/1.0": (b"GET / HTTP/1.0\r\nHost: localhost\r\nHost: localhost\r\n\r\n", 400),
    "a list of hosts": (HEALTH.replace(b"localhost", b"localhost, localhost"), 400),
    "a host with a path": (HEALTH.replace(b"localhost", b"site.example/.localhost"), 400),
    "a host with a bad port": (HEALTH.replace(b"localhost", b"localhost:x"), 400),
    "a URL with a user": (HEALTH.replace(b"/health", b"http://me@localhost/health"), 400),
    "a URL of another scheme": (HEALTH.replace(b"/health", b"ftp://localhost/health"), 400),
    "a URL without a host": (HEALTH.replace(b"/health", b"http:///health"), 400),
    "a space before a colon": (HEALTH.replace(b"Host:", b"Host :"), 400),
    "a folded header": (HEALTH[:-2] + b"X: a\r\n b\r\n\r\n", 400),
    "two lengths": (POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx", 400),
    "a negative length": (POST + b"Content-Length: -1\r\n\r\n", 400),
    "a length and chunks": (CHUNKED[:-2] + b"Content-Length: 1\r\n\r\n" + CHUNKS, 400),
    "chunks in HTTP/1.0": (CHUNKED.replace(b"1.1", b"1.0") + CHUNKS, 400),
    "no last coding": (CHUNKED.replace(b"chunked", b"gzip") + b"x", 400),
    "an unknown coding": (CHUNKED.replace(b"chunked", b"gzip, chunked") + CHUNKS, 501),
    "a bad chunk": (CHUNKED + b"zz\r\n", 400),
    "a long header": (HEALTH[:-2] + b"X: " + b"x" * 70_000 + b"\r\n\r\n", 431),
    "an endless target": (b"GET /" + b"x" * 2_000_000, 431),
    "endless trailers": (CHUNKED + b"1\r\nx\r\n0\r\n" + b"Trailer: x\r\n" * 100_000, 431),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_unreadable_request_is_refused_and_ends_the_connection(server, case):
    request, status = UNREADABLE[case]
    connection = server.send(request)
    answer = server.answer(connection)
    assert answer.status == status
    assert answer.content["error"]
    assert connection.recv(1) == b""


READABLE = {
    "no host in HTTP/1.0": (b"GET /health HTTP/1.0\r\n\r\n", 200),
    "an empty host": (HEALTH.replace(b"localhost", b""), 200),
    "an empty line first": (b"\r\n" + HEALTH, 200),
    "a URL": (HEALTH.replace(b"/health", b"HTTP://LocalHost:1/health?a=b"), 200),
    "a URL of IPv6": (HEALTH.replace(b"/health", b"http://[::1]:1/health"), 200),
    "a URL overrules a foreign host": (
        b"GET http://localhost/health HTTP/1.1\r\nHost: site.example\r\n\r\n",
        200,
    ),
    "a foreign URL overrules the host": (HEALTH.replace(b"/health", b"http://site.example/health"), 403),
    "the server as a whole": (b"OPTIONS * HTTP/1.1\r\nHost: localhost\r\n\r\n", 404),
    "space after the host": (HEALTH.replace(b"localhost", b"\t localhost \t"), 200),
    "space after the origin": (POST + b"Origin: http://localhost \r\nContent-Length: 1\r\n\r\nx", 422),
    "space after the fetch site": (POST + b"Sec-Fetch-Site: none\t\r\nContent-Length: 1\r\n\r\nx", 422),
    "space after the length": (POST + b"Content-Length: 1 \r\n\r\nx", 422),
    "a tab after the length": (POST + b"Content-Length: 1\t\r\n\r\nx", 422),
    "space after too great a length": (POST + b"Content-Length: 999999999 \r\n\r\n", 413),
    "space after the coding": (CHUNKED.replace(b"chunked", b"Chunked ") + CHUNKS, 422),
    "a host among the trailers": (CHUNKED + b"1;a=b\r\nx\r\n0\r\nHost: site.example\r\n\r\n", 422),
}


@pytest.mark.parametrize("case", READABLE)
def test_unusual_request_is_read(server, case):
    request, status = READABLE[case]
    assert server.answer(server.send(request)).status == status


def test_a_url_without_a_path_is_the_page(server):
    replies = server.read_all(server.send(LAST.replace(b"/health", b"http://localhost")))
    assert statuses(replies) == [200]
    assert b"<!doctype html>" in replies


@pytest.mark.parametrize("value", [b"close ", b"close\t", b"TE, Close"])
def test_request_to_close_is_understood(server, value):
    assert statuses(server.read_all(server.send(LAST.replace(b"close", value) + LAST))) == [200]


def test_refusal_of_head_has_no_body(server):
    reply = server.read_all(server.send(b"HEAD /health HTTP/1.1\r\n\r\n"))
    assert statuses(reply) == [400]
    assert reply.endswith(b"\r\n\r\n")


@pytest.mark.parametrize("expectation", [b"100-continue", b"100-Continue \t"])
def test_client_that_asks_first_is_told_to_go_on(server, photo, expectation):
    connection = server.begin(len(photo), headers=b"Expect: %s\r\n" % expectation)
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(photo)
    assert server.answer(connection).status == 200


def test_http_1_0_gets_no_interim_reply(start, post):
    server = start("--workers", 1)
    request = post.replace(b"HTTP/1.1\r\n", b"HTTP/1.0\r\nExpect: 100-continue\r\n", 1)
    connection = server.send(request[:-1])
    server.wait_for(lambda: server.metric("aia_upload_bytes") > 0)
    connection.sendall(request[-1:])
    assert statuses(server.read_all(connection)) == [200]


def test_offer_of_http2_is_ignored(server, photo, expected):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    answer = server.answer(server.begin(len(photo), photo, offer))
    assert answer.content["keywords"] == expected(photo)


def test_replies_keep_the_order_of_their_requests(server, post):
    requests = [post, HEALTH.replace(b"GET", b"HEAD"), post.replace(b"annotate", b"no"), post, b"\0"]
    replies = server.read_all(server.send(b"".join(requests)))
    assert statuses(replies) == [200, 200, 404, 200, 400]
    assert b'"status"' not in replies


def test_too_many_pipelined_requests(server):
    assert statuses(server.read_all(server.send(HEALTH * 100))) == [200] * 64 + [429]


def test_a_request_may_arrive_byte_by_byte(server):
    connection = server.send(b"")
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in CHUNKED + CHUNKS + LAST:
        connection.sendall(bytes([byte]))
        time.sleep(0.001)
    assert statuses(server.read_all(connection)) == [422, 200]


@pytest.mark.parametrize("count", [1, 5])
def test_client_that_closes_its_half_is_answered(server, post, count):
    connection = server.send(post * count)
    connection.shutdown(socket.SHUT_WR)
    assert statuses(server.read_all(connection)) == [200] * count


@pytest.mark.parametrize("end", [10, -10], ids=["in the head", "in the body"])
def test_client_that_closes_its_half_too_early_is_told(server, post, end):
    connection = server.send(post + post[:end])
    connection.shutdown(socket.SHUT_WR)
    assert statuses(server.read_all(connection)) == [200, 400]


def test_client_that_closes_its_half_is_answered_after_a_wait(start, photo, post, expected):
    server = start("--workers", 1)
    (worker,) = server.workers
    worker.suspend()
    connections = [server.send(post) for _ in range(3)]
    for connection in connections:
        connection.shutdown(socket.SHUT_WR)
    assert connections[-1].recv(100, socket.MSG_PEEK) == b"HTTP/1.1 "
    worker.resume()
    for connection in connections:
        assert server.answer(connection).content["keywords"] == expected(photo)


@pytest.mark.parametrize("ending", ["reset", "close", "half-close and reset"])
def test_work_for_clients_that_vanish_is_dropped(start, photo, post, ending):
    server = start("--workers", 1)
    (worker,) = server.workers
    worker.suspend()
    staying = server.send(post)
    server.wait_for_metric("aia_queue_requests", 1)
    leaving = [server.send(post) for _ in range(127)]
    server.wait_for_metric("aia_queue_requests", 128)
    for connection in leaving:
        if ending == "half-close and reset":
            connection.shutdown(socket.SHUT_WR)
        if ending == "close":
            connection.close()
        else:
            server.reset(connection)
    server.wait_for_metric("aia_queue_requests", 1)
    assert server.metric("aia_upload_bytes") == len(photo)
    assert server.metric('aia_requests_total{path="/annotate",status="499"}') == 127
    worker.resume()
    assert server.answer(staying).status == 200
    assert server.metric('aia_images_total{status="200"}') == 1


GET_PAGE = HEALTH.replace(b"/health", b"/")
POST_TEXT = POST + b"Content-Length: 1\r\n\r\nx"
FAULTS = {
    "aia.server.service.page": GET_PAGE,
    "aia.server.parsing._parse_target": GET_PAGE,
    "aia.server.exchanges.read_options": POST_TEXT,
    "aia.server.bodies.ImageBody.write": POST_TEXT,
    "aia.server.bodies.ImageBody.content": POST_TEXT,
    "aia.server.processes.ProcessPool.submit": POST_TEXT,
    "aia.server.exchanges.encoded_json_reply": POST_TEXT,
}
FAIL_ONCE = """
import pkgutil
owner = pkgutil.resolve_name({owner!r})
original = getattr(owner, {name!r})
def fail_once(*_):
    setattr(owner, {name!r}, original)
    raise RuntimeError("a planted fault")
setattr(owner, {name!r}, fail_once)
"""


@pytest.mark.parametrize("function", FAULTS)
def test_an_exception_gives_500_and_a_line_in_the_log(start, photo, function):
    owner, _, name = function.rpartition(".")
    server = start("--workers", 1, prelude=FAIL_ONCE.format(owner=owner, name=name))
    answer = server.answer(server.send(FAULTS[function]))
    assert answer.status == 500
    assert "planted" not in answer.content["error"]
    assert server.post("/annotate", content=photo).status_code == 200
    assert server.metric("aia_queue_requests") == 0
    assert server.metric("aia_upload_bytes") == 0
    assert "a planted fault" in server.stop(tracebacks=1)
