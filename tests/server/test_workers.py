"""The processes of ``aia serve``: how they are replaced, and what memory they keep."""

import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from PIL import Image
from systems import PATIENCE

import aia

SWAPS = 'aia_reloads_total{result="done"}'

# In this server, an image hangs or crashes its worker if its bytes say so. Waiting images go in one batch.
FAULTY = """
import functools, os, time
from aia.server import limits, pool, worker
limits.Limits = functools.partial(limits.Limits, **{limits})
pool.BATCH_SECONDS = 1000
label = worker.label
def faulty(model, tasks, max_pixels):
    for task in tasks:
        if task.image == b"hang":
            time.sleep(600)
        if task.image == b"crash":
            os._exit(1)
    return label(model, tasks, max_pixels)
worker.label = faulty
"""

# In this server, no process can fork while a file exists.
NO_FORKS = """
import os
fork = os.fork
def failing():
    if os.path.exists({path!r}):
        raise BlockingIOError(11, "no more processes")
    return fork()
os.fork = failing
"""


def resident_bytes(processes):
    return sum(process.memory_info().rss for process in processes)


def test_workers_end_with_a_server_that_is_killed(start):
    server = start("--workers", 2)
    server.get("/health")
    server.process.kill()
    _, log = server.process.communicate(timeout=PATIENCE)  # All its processes hold this pipe.
    assert log == ""


def test_dead_worker_is_replaced(start, photo, post):
    server = start("--workers", 1)
    server.kill(*server.workers)
    server.wait_for(lambda: server.workers)
    assert server.post("/annotate", content=photo).status_code == 200
    (worker,) = server.workers
    assert len(worker.net_connections("all")) == 1  # It holds no client's socket open.
    worker.suspend()
    lost = server.send(post)
    server.wait_for_metric("aia_queue_requests", 1)
    next_in_line = server.send(post)
    server.wait_for_metric("aia_queue_requests", 2)
    worker.kill()
    assert server.answer(lost).status == 422
    assert server.answer(next_in_line).status == 200
    assert server.stop().count("a worker ended") == 2


def test_health_fails_while_there_is_no_worker(start, post, model, tmp_path):
    obstacle = tmp_path / "obstacle"
    server = start("--workers", 2, prelude=NO_FORKS.format(path=str(obstacle)))
    obstacle.touch()
    first, second = server.workers
    server.kill(first)
    assert server.get("/health").status_code == 200
    server.kill(second)
    server.wait_for(lambda: server.get("/health").status_code == 503)
    assert server.get("/health").json() == {"status": "no worker", "model": model.fingerprint}
    waiting = server.send(post)
    obstacle.unlink()
    assert server.answer(waiting).status == 200
    assert server.get("/health").status_code == 200


def test_a_swap_that_cannot_fork_leaves_the_old_model(start, photo, tmp_path):
    obstacle = tmp_path / "obstacle"
    server = start("--workers", 1, prelude=NO_FORKS.format(path=str(obstacle)))
    obstacle.touch()
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_metric('aia_reloads_total{result="failed"}', 1)
    assert server.post("/annotate", content=photo).status_code == 200
    assert "could not be started" in server.stop()


def statuses_of(server, images):
    """Post the images in a row on one connection, so that they wait together."""
    head = b"POST /annotate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    connection = server.send(b"".join(head % len(image) + image for image in images))
    connection.shutdown(socket.SHUT_WR)
    replies = server.read_all(connection).split(b"HTTP/1.1 ")
    return [int(reply[:3]) for reply in replies[1:]]


def test_an_image_that_hangs_or_ends_its_worker_costs_no_other(start, photo):
    server = start("--workers", 1, prelude=FAULTY.format(limits={"image_seconds": 3}))
    assert statuses_of(server, [photo, b"crash", photo, b"hang", photo]) == [200, 422, 200, 422, 200]


def test_an_image_may_be_larger_than_the_shared_buffer(server, photo):
    assert statuses_of(server, [photo, b"text", photo + bytes(1 << 25), photo]) == [200, 422, 200, 200]


def test_a_worker_is_not_waited_for_too_long(start, photo):
    server = start("--workers", 1, prelude=FAULTY.format(limits={"wait_seconds": 0.2}))
    hanging = server.begin(4, b"hang")
    server.wait_for_metric("aia_queue_requests", 1)
    response = server.post("/annotate", content=photo)
    assert response.status_code == 503
    assert "no worker was free" in response.json()["error"]
    server.reset(hanging)


def test_swap_drops_no_request(start, live, other_file, model, photo, expected):
    server = start("--workers", 2, model=live)
    other = aia.load(other_file)
    old_processes = [*server.holders, *server.workers]
    done = threading.Event()

    def client():
        responses = []
        while not done.is_set():
            responses.append(server.post("/annotate?top=2", content=photo))
        return [*responses, server.post("/annotate?top=2", content=photo)]

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(client) for _ in range(4)]
        try:
            server.wait_for(lambda: server.metric('aia_images_total{status="200"}') > 0)
            shutil.copyfile(other_file, live.with_suffix(".new")).replace(live)
            server.process.send_signal(signal.SIGHUP)
            server.wait_until_ended(old_processes)
        finally:
            done.set()
    right = {each.fingerprint: expected(photo, each, top=2) for each in (model, other)}
    responses = [response for client in clients for response in client.result()]
    assert {response.headers["aia-model"] for response in responses} == right.keys()
    for response in responses:
        assert response.json()["keywords"] == right[response.headers["aia-model"]]
    assert server.get("/vocabulary").json()["vocabulary"] == other.vocabulary
    assert len(server.workers) == 2


def test_bad_new_model_leaves_the_old_one(start, live, photo, expected):
    server = start(model=live)
    live.write_bytes(b"not a model")
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_metric('aia_reloads_total{result="failed"}', 1)
    assert server.post("/annotate", content=photo).json()["keywords"] == expected(photo)
    assert "not an aia model" in server.stop()


def test_all_but_the_first_process_may_be_killed(start, photo, expected):
    server = start("--workers", 2)
    server.kill(server.launcher, *server.holders, *server.workers)
    server.wait_for(lambda: len(server.workers) == 2)
    server.wait_for(lambda: server.get("/health").status_code == 200)
    assert server.post("/annotate", content=photo).json()["keywords"] == expected(photo)
    assert server.metric(SWAPS) == 0


def test_a_killed_holder_does_not_bring_in_a_changed_file(start, live, other_file, model):
    server = start("--workers", 1, model=live)
    shutil.copyfile(other_file, live)
    (holder,) = server.holders
    server.kill(holder)
    server.wait_for(lambda: set(server.holders) - {holder})
    server.wait_for(lambda: not server.holders)
    assert server.get("/health").json() == {"status": "ok", "model": model.fingerprint}
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_metric(SWAPS, 1)
    assert server.get("/health").json()["model"] == aia.load(other_file).fingerprint


@pytest.mark.parametrize("cause", ["swap", "kill"])
def test_new_workers_inherit_no_uploads(start, photo, cause):
    server = start("--workers", 1, "--client-timeout", 600)
    server.post("/annotate", content=photo)
    old_workers = server.workers
    before = resident_bytes(old_workers)
    for _ in range(100):
        server.begin(2_000_000, bytes(1_000_000))
    server.wait_for_metric("aia_upload_bytes", 100_000_000)
    if cause == "swap":
        server.process.send_signal(signal.SIGHUP)
    else:
        server.kill(*old_workers)
    server.wait_until_ended(old_workers)
    server.wait_for(lambda: set(server.workers) - set(old_workers))
    server.wait_for(lambda: len(server.holders) == 1)
    assert server.post("/annotate", content=photo).status_code == 200
    assert resident_bytes(server.workers) < before + 10_000_000


def test_memory_is_given_back_after_large_uploads(start, photo, encode):
    server = start("--workers", 1)
    large = encode(Image.new("RGB", (2600, 2600)), "BMP")
    server.post("/annotate", content=photo)
    processes = [psutil.Process(server.process.pid), *server.workers]
    before = resident_bytes(processes)
    ways = [{"content": large}, {"files": {"f": large}}] * 3
    with ThreadPoolExecutor(6) as pool:
        for response in pool.map(lambda way: server.post("/annotate", **way), ways):
            assert response.status_code == 200
    server.wait_for(lambda: resident_bytes(processes) < before + 10_000_000)
