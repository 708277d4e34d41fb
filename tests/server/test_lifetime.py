"""How ``aia serve`` starts, logs and stops."""

import json
import os
import signal
import subprocess
import sys
from datetime import datetime

import pytest
from systems import PATIENCE

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"

# In this server, loading a model says that it has begun, and then waits while a file exists.
SLOW_LOAD = """
import pathlib, time
from aia.server import worker
folder = pathlib.Path({folder!r})
load = worker.load
def slow_load(*arguments, **options):
    (folder / "loading").touch()
    while (folder / "obstacle").exists():
        time.sleep(0.01)
    return load(*arguments, **options)
worker.load = slow_load
"""

# This server gets SIGHUP before it has imported what handles the signal.
EARLY_SIGNAL = """
import os, signal, sys
def on_event(event, arguments):
    if event == "import" and arguments[0] in ("numpy", "aia.server"):
        os.kill(os.getpid(), signal.SIGHUP)
sys.addaudithook(on_event)
"""


@pytest.fixture
def loading(launch, tmp_path):
    """A server that is loading its model, until the file `obstacle` is removed."""
    (tmp_path / "obstacle").touch()
    server = launch("--workers", 1, prelude=SLOW_LOAD.format(folder=str(tmp_path)))
    server.wait_for((tmp_path / "loading").exists)
    return server


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_finishes_requests_under_way(start, photo, post, expected, number):
    server = start("--workers", 1, "--client-timeout", 600)
    processes = server.processes
    (worker,) = server.workers
    worker.suspend()
    queued = [server.send(post) for _ in range(3)]
    in_body = server.send(post[:-100])
    in_head = server.send(post[:20])
    idle = server.send(HEALTH)
    server.answer(idle)
    server.wait_for_metric("aia_queue_requests", 3)
    os.killpg(server.process.pid, number)  # Terminals and systemd signal every process.
    assert idle.recv(1) == b""
    worker.resume()
    in_body.sendall(post[-100:])
    in_head.sendall(post[20:])
    for connection in (*queued, in_body, in_head):
        assert server.answer(connection).content["keywords"] == expected(photo)
    assert server.process.wait(PATIENCE) == 0
    assert [process for process in processes if process.is_running()] == []


def test_stopping_answers_no_further_pipelined_request(start, post):
    server = start("--workers", 1, "--client-timeout", 600)
    (worker,) = server.workers
    worker.suspend()
    connection = server.send(post * 3 + post[:-100])
    server.wait_for(lambda: server.metric("aia_upload_bytes") > 3 * len(post))
    idle = server.send(HEALTH)
    server.answer(idle)
    server.process.terminate()
    assert idle.recv(1) == b""
    connection.sendall(post[-100:] + post * 20 + HEALTH)
    worker.resume()
    replies = server.read_all(connection)
    assert replies.count(b"HTTP/1.1 200") == 4
    assert replies.count(b"HTTP/1.1") == 4
    assert replies.count(b"connection: close") == 1


def test_sighup_while_the_model_loads_is_kept_for_later(loading, tmp_path):
    os.killpg(loading.process.pid, signal.SIGHUP)
    (tmp_path / "obstacle").unlink()
    loading.wait_until_serving()
    loading.wait_for_metric('aia_reloads_total{result="done"}', 1)  # The file may have been replaced.


def test_sighup_during_the_imports_does_no_harm(start):
    assert start("--workers", 1, prelude=EARLY_SIGNAL).get("/health").status_code == 200


def test_sighup_while_stopping_does_no_harm(start):
    server = start("--workers", 1)
    server.process.terminate()

    def has_ended():
        server.process.send_signal(signal.SIGHUP)
        return server.process.poll() is not None

    server.wait_for(has_ended)
    assert server.process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_does_not_wait_for_the_model(loading, number):
    loading.process.send_signal(number)
    _, log = loading.process.communicate(timeout=PATIENCE)  # All its processes hold this pipe.
    assert loading.process.returncode == 0
    assert log == ""


def test_a_slow_swap_holds_up_nothing(start, photo, tmp_path):
    server = start("--workers", 1, prelude=SLOW_LOAD.format(folder=str(tmp_path)))
    (worker,) = server.workers
    (tmp_path / "loading").unlink()
    (tmp_path / "obstacle").touch()
    server.process.send_signal(signal.SIGHUP)
    server.wait_for((tmp_path / "loading").exists)
    server.kill(worker)
    server.wait_for(lambda: set(server.workers) - {worker})
    assert server.post("/annotate", content=photo).status_code == 200
    assert "swapped" not in server.stop()


def test_a_kill_while_the_model_loads_is_explained(loading):
    loading.kill(*loading.holders)
    _, log = loading.process.communicate(timeout=PATIENCE)
    assert loading.process.returncode == 2
    assert "was killed" in log


def test_access_log(start, photo, tmp_path):
    server = start("--access-log", tmp_path / "log")
    own_id = server.post("/annotate?top=1", content=photo).headers["x-request-id"]
    (tmp_path / "log").rename(tmp_path / "old")
    server.get('/a%0A"b', headers={"x-request-id": "from-a-proxy"})
    server.answer(server.send(b"no HTTP"))
    (annotated,) = map(json.loads, (tmp_path / "old").read_text("utf-8").splitlines())
    missing, unreadable = map(json.loads, (tmp_path / "log").read_text("utf-8").splitlines())
    assert annotated["status"] == 200
    assert annotated["path"] == "/annotate"
    assert annotated["request_id"] == own_id
    assert annotated["duration_ms"] > 0
    assert datetime.fromisoformat(annotated["time"]).tzinfo
    assert missing["status"] == 404
    assert missing["path"] == '/a\n"b'
    assert missing["request_id"] == "from-a-proxy"
    assert unreadable["status"] == 400
    assert unreadable["path"] is None


@pytest.mark.parametrize("log", ["/dev/full", "-"])
def test_a_full_disk_costs_only_the_log(start, photo, log):
    server = start("--access-log", log, prelude="import os; os.dup2(os.open('/dev/full', os.O_WRONLY), 1)")
    for _ in range(3):
        assert server.post("/annotate", content=photo).status_code == 200
    assert server.stop().count("lines are lost") == 1


def test_failures_to_start_are_explained(server, model_file, tmp_path):
    (tmp_path / "text").write_text("not a model")
    for arguments, cause in [
        ([tmp_path / "missing", "--port", 0], "No such file"),
        ([tmp_path / "text", "--port", 0], "not an aia model"),
        ([model_file, "--port", server.port], "in use"),
    ]:
        command = [sys.executable, "-m", "aia", "serve", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert result.returncode == 2
        assert cause in result.stderr
        assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("prelude", "advice"),
    [
        ("import sys; sys.modules['uvloop'] = None", "pip install '.[server]'"),
        ("import sys; sys.modules['prometheus_client'] = None", "pip install '.[server]'"),
        ("import os; del os.fork", "create_app under uvicorn"),
    ],
    ids=["without the extra", "without part of it", "without fork"],
)
def test_what_is_missing_is_named(launch, prelude, advice):
    server = launch(prelude=prelude)
    _, log = server.process.communicate(timeout=PATIENCE)
    assert server.process.returncode == 2
    assert advice in log
    assert log.count("\n") == 1
