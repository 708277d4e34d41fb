import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import psutil
import pytest
from PIL import Image

import aia


@pytest.fixture(scope="module")
def other_file(scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp("other") / "other.aia"
    images, keywords = scenes
    aia.Annotator().fit(images[:30], [[f"new {word}" for word in row] for row in keywords[:30]]).save(path)
    return path


@pytest.fixture
def live(model_file, tmp_path):
    return shutil.copyfile(model_file, tmp_path / "live.aia")


def test_workers_share_the_model_and_start_no_threads(start, model_file, photo):
    server = start("--workers", 3, environment={"OPENBLAS_NUM_THREADS": "4"})
    server.post("/annotate", files=[("f", ("a", photo))] * 6)
    assert [worker.num_threads() for worker in server.workers] == [1] * 3
    for worker in server.workers:
        memory = worker.memory_full_info()
        assert memory.uss < memory.rss / 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_finishes_requests_under_way(start, photo, expected, number):
    server = start("--workers", 1)
    (worker,) = server.workers
    worker.suspend()
    queued = [server.begin(len(photo), photo) for _ in range(3)]
    uploading = server.begin(len(photo), photo[:100])
    beginning = server.send(b"POST /annotate HTTP/1.1\r\n")
    idle = server.send(b"GET /health HTTP/1.1\r\n\r\n")
    server.answer(idle)
    server.wait_for_metric("aia_queue_requests 3.0")
    os.killpg(server.process.pid, number)  # as a terminal and systemd do
    assert idle.recv(1) == b""
    worker.resume()
    uploading.sendall(photo[100:])
    beginning.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(photo), photo))
    for connection in (*queued, uploading, beginning):
        assert server.answer(connection)[1]["keywords"] == expected(photo)
    assert server.process.wait(10) == 0 and not worker.is_running()


def test_workers_end_with_a_server_that_is_killed(start):
    server = start("--workers", 2)
    server.get("/health")
    server.process.kill()
    assert server.process.communicate(timeout=10)[1] == ""  # the workers hold this pipe too


def test_dead_worker_is_replaced(start, photo):
    server = start("--workers", 1)
    (worker,) = server.workers
    worker.kill()
    server.wait_for(lambda: not worker.is_running())
    assert server.post("/annotate", content=photo).status_code == 200
    (worker,) = server.workers
    assert len(worker.net_connections("all")) == 1  # it holds no client's socket open
    worker.suspend()
    lost, next_in_line = server.begin(len(photo), photo), server.begin(len(photo), photo)
    server.wait_for_metric("aia_queue_requests 2.0")
    worker.kill()
    assert sorted(server.answer(connection)[0] for connection in (lost, next_in_line)) == [200, 422]


def test_swap_drops_no_request(start, live, other_file, model, photo, expected):
    server, other, done = start("--workers", 2, model=live), aia.load(other_file), threading.Event()
    old_workers = server.workers

    def client():
        responses = [server.post("/annotate?top=2", content=photo)]
        while not done.is_set():
            responses.append(server.post("/annotate?top=2", content=photo))
        return [*responses, server.post("/annotate?top=2", content=photo)]

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(client) for _ in range(4)]
        try:
            server.wait_for(lambda: "aia_images_total{" in server.get("/metrics").text)
            shutil.copyfile(other_file, live.with_suffix(".new")).replace(live)
            server.process.send_signal(signal.SIGHUP)
            server.wait_for(lambda: not any(worker.is_running() for worker in old_workers))
        finally:
            done.set()
    right = {each.fingerprint: expected(photo, each, top=2) for each in (model, other)}
    responses = [response for client in clients for response in client.result()]
    assert {response.headers["aia-model"] for response in responses} == right.keys()
    assert all(response.json()["keywords"] == right[response.headers["aia-model"]] for response in responses)
    assert server.get("/vocabulary").json()["vocabulary"] == other.vocabulary
    assert len(server.workers) == 2


def test_bad_new_model_leaves_the_old_one(start, live, photo, expected):
    server = start(model=live)
    server.get("/health")
    live.unlink()
    live.write_bytes(b"not a model")
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_metric('aia_reloads_total{result="failed"} 1.0')
    assert server.post("/annotate", content=photo).json()["keywords"] == expected(photo)
    assert "not an aia model" in server.stop()


def test_the_model_file_may_be_written_over(start, live, other_file, photo, expected):
    server, content = start("--workers", 1, model=live), other_file.read_bytes()
    live.write_bytes(content[: len(content) // 2])
    for worker in server.workers:
        worker.kill()
        server.wait_for(lambda: not worker.is_running())  # noqa: B023
    assert server.post("/annotate", content=photo).json()["keywords"] == expected(photo)


def test_memory_is_given_back_after_large_uploads(start, photo, encode):
    server, large = start("--workers", 1), encode(Image.new("RGB", (2600, 2600)), "BMP")
    server.post("/annotate", content=photo)
    processes = psutil.Process(server.process.pid), *server.workers
    before = sum(each.memory_info().rss for each in processes)
    with ThreadPoolExecutor(6) as pool:
        ways = [{"content": large}, {"files": {"f": large}}] * 3
        assert {r.status_code for r in pool.map(lambda way: server.post("/annotate", **way), ways)} == {200}
    server.wait_for(lambda: sum(each.memory_info().rss for each in processes) < before + 10_000_000)


def test_access_log(start, photo, tmp_path):
    server = start("--access-log", tmp_path / "log")
    own = server.post("/annotate?top=1", content=photo).headers["x-request-id"]
    (tmp_path / "log").rename(tmp_path / "old")
    server.get('/a%0A"b', headers={"x-request-id": "from-a-proxy"})
    server.answer(server.send(b"no HTTP"))
    lines = [
        json.loads(line) for name in ("old", "log") for line in (tmp_path / name).read_text().splitlines()
    ]
    assert [(line["status"], line["path"]) for line in lines] == [
        (200, "/annotate"),
        (404, '/a\n"b'),
        (400, None),
    ]
    assert [line["request_id"] for line in lines[:2]] == [own, "from-a-proxy"]
    assert lines[0]["duration_ms"] > 0 and datetime.fromisoformat(lines[0]["time"]).tzinfo


def test_a_full_disk_costs_only_the_log(start, photo):
    server = start("--access-log", "/dev/full")
    assert [server.post("/annotate", content=photo).status_code for _ in range(3)] == [200] * 3
    assert server.stop().count("lines are lost") == 1


def test_failures_to_start_are_explained(server, model_file, tmp_path):
    (tmp_path / "text").write_text("not a model")
    for arguments, cause in [
        ([tmp_path / "missing", "--port", 0], "No such file"),
        ([tmp_path / "text", "--port", 0], "not an aia model"),
        ([model_file, "--port", server.port], "in use"),
    ]:
        command = [sys.executable, "-m", "aia", "serve", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=30)
        assert result.returncode == 2 and cause in result.stderr and result.stderr.count("\n") == 1


def test_missing_extra(run, model_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvloop", None)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    result = run("serve", model_file)
    assert result.exit_code == 2 and "pip install '.[server]'" in result.stderr
