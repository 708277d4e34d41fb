"""`create_app`, mounted, called directly and under uvicorn."""

import asyncio
import doctest
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient
from systems import PATIENCE

import aia
from aia.server import Limits, create_app, threads
from aia.server.labelling import Task, label
from aia.server.options import KeywordOptions


def client_of(app):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost")


async def wait_for_metric(client, line):
    async with asyncio.timeout(PATIENCE):
        while line not in (await client.get("/metrics")).text.splitlines():
            await asyncio.sleep(0.01)


class Gate:
    """Holds the worker threads until it is opened, and counts the images that they take."""

    def __init__(self, label):
        self.opened = threading.Event()
        self.reached = threading.Event()
        self.images = 0
        self._label = label

    def __call__(self, model, tasks, max_pixels):
        self.images += len(tasks)
        self.reached.set()
        self.opened.wait()
        return self._label(model, tasks, max_pixels)


@pytest.fixture
def gate(monkeypatch):
    gate = Gate(threads.label)
    monkeypatch.setattr(threads, "label", gate)
    yield gate
    gate.opened.set()


def test_apps_can_be_mounted(model, model_file, photo, expected):
    mounts = [Mount("/a", create_app(model)), Mount("/b", create_app(model_file, token="secret"))]
    with TestClient(Starlette(routes=mounts)) as client:
        assert client.post("/a/annotate?top=3", content=photo).json()["keywords"] == expected(photo, top=3)
        assert client.get("/a/openapi.json").json()["servers"] == [{"url": "/a"}]
        assert client.post("/b/annotate", content=photo).status_code == 401


def test_the_app_runs_under_uvicorn(model, photo, expected):
    server = uvicorn.Server(uvicorn.Config(create_app(model), log_config=None, loop="none", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        _, port = listener.getsockname()
        thread.submit(asyncio.run, server.serve([listener]))
        try:
            with httpx2.Client(
                base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=PATIENCE
            ) as client:
                assert client.post("/annotate", content=photo).json()["keywords"] == expected(photo)
                assert client.get("/health", headers={"host": "site.example"}).status_code == 403
        finally:
            server.should_exit = True


def test_the_app_needs_nothing_that_windows_lacks():
    code = "import sys; sys.modules.update(uvloop=None, resource=None, httptools=None); import aia.server"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr == ""


@pytest.mark.parametrize("documented", [create_app, Limits])
def test_examples_run(documented):
    (example,) = doctest.DocTestFinder(recurse=False).find(documented, globs={})
    result = doctest.DocTestRunner().run(example)
    assert result.attempted > 0
    assert result.failed == 0


def test_unusable_settings_are_refused(model):
    with pytest.raises(aia.InputError, match="not trained"):
        create_app(aia.Annotator())
    with pytest.raises(aia.InputError, match="token"):
        create_app(model, token="")
    with pytest.raises(aia.InputError, match="workers"):
        create_app(model, workers=0)
    with pytest.raises(aia.InputError, match="queue"):
        Limits(queue=0)


def test_bodies_share_a_budget(model):
    app = create_app(model, limits=Limits(body_bytes=1000, held_bytes=1500))

    async def scenario():
        arrived = asyncio.Event()
        finish = asyncio.Event()

        async def slowly():
            yield bytes(900)
            arrived.set()
            await finish.wait()

        async with client_of(app) as client:
            first = asyncio.create_task(client.post("/annotate", content=slowly()))
            await arrived.wait()
            assert (await client.post("/annotate", content=bytes(900))).status_code == 503
            finish.set()
            assert (await first).status_code == 422
            assert (await client.post("/annotate", content=bytes(900))).status_code == 422

    asyncio.run(scenario())


def test_a_stalled_body_times_out(model):
    app = create_app(model, limits=Limits(client_seconds=0.05))

    async def stalling():
        yield b"x"
        await asyncio.Event().wait()

    assert asyncio.run(client_of(app).post("/annotate", content=stalling())).status_code == 408


def test_a_thread_is_not_waited_for_too_long(model, photo, gate):
    app = create_app(model, workers=1, limits=Limits(wait_seconds=1))

    async def scenario():
        async with client_of(app) as client:
            first = asyncio.create_task(client.post("/annotate", content=photo))
            await asyncio.to_thread(gate.reached.wait, 60)
            assert (await client.post("/annotate", content=photo)).status_code == 503
            gate.opened.set()
            assert (await first).status_code == 200

    asyncio.run(scenario())


@pytest.mark.parametrize("ending", ["disconnect", "cancel"])
def test_work_for_a_client_that_left_is_dropped(model, photo, gate, ending):
    app = create_app(model, workers=1)
    scope = {"type": "http", "method": "POST", "path": "/annotate", "query_string": b"", "headers": []}

    async def scenario():
        received = asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": photo})
        async with client_of(app) as client:
            first = asyncio.create_task(client.post("/annotate", content=photo))
            await asyncio.to_thread(gate.reached.wait, 60)
            leaving = asyncio.create_task(app(scope, received.get, asyncio.Queue().put))
            await wait_for_metric(client, "aia_queue_requests 2.0")
            if ending == "disconnect":
                received.put_nowait({"type": "http.disconnect"})
            else:
                leaving.cancel()
            await wait_for_metric(client, 'aia_requests_total{path="/annotate",status="499"} 1.0')
            gate.opened.set()
            assert (await first).status_code == 200
            assert (await client.post("/annotate", content=photo)).status_code == 200
            await wait_for_metric(client, "aia_upload_bytes 0.0")

    asyncio.run(scenario())
    assert gate.images == 2


def test_a_fault_on_one_image_costs_no_other(model, photo, monkeypatch, caplog):
    monkeypatch.setattr("aia.server.labelling.Picture", lambda *_, **__: 1 / 0)
    tasks = [Task(photo, KeywordOptions(region=region)) for region in (False, True, False)]
    assert [outcome.status for outcome in label(model, tasks, 10**6)] == [200, 500, 200]
    assert "ZeroDivisionError" in caplog.text


def test_an_exception_in_a_route_gives_500(model, monkeypatch, caplog):
    monkeypatch.setattr("aia.server.service.page", lambda: 1 / 0)
    response = TestClient(create_app(model)).get("/")
    assert response.status_code == 500
    assert "fault in aia" in response.json()["error"]
    assert "ZeroDivisionError" in caplog.text
