"""Loads ``aia serve`` with wrk, on loopback:  bench/run serve [--model MODEL] [PART...]"""

import argparse
import asyncio
import io
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from PIL import Image
from threadpoolctl import threadpool_limits

import aia
from aia._base.workers import usable_cores
from aia.server import create_app
from bench.common import DATA, duration, machine, print_table, seconds_of

AIA = [sys.executable, "-m", "aia"]
COREL = DATA / "corel5k"
ROUNDS = 5
CAMERA = [path.read_bytes() for path in sorted(DATA.glob("formats/large/*_4*.jpg"))]

# Its arguments are files that each hold a whole request.
SCRIPT = """
local requests, turn = {}, 0
function init(args)
  for i = 1, #args do
    local file = io.open(args[i], "rb"); requests[i] = file:read("*a"); file:close()
  end
end
function request() turn = turn % #requests + 1; return requests[turn] end
function done(s, latency)
  local e = s.errors
  print(string.format("[%f, %d, %d, %d, %f, %f]", s.duration / 1e6, s.requests, e.status,
    e.connect + e.read + e.write + e.timeout, latency:percentile(50) / 1e6, latency:percentile(99) / 1e6))
end
"""


class Load(NamedTuple):
    seconds: float
    requests: int
    refused: int
    broken: int
    median: float
    p99: float

    @property
    def rate(self) -> float:
        return (self.requests - self.refused) / self.seconds


class Server(NamedTuple):
    pid: int
    port: int

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=10)) as connection:
            connection.request("POST" if body else "GET", path, body)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return response.read()

    def statuses(self) -> dict[str, int]:
        found = re.findall(r'path="/annotate",status="(\d+)"} (\S+)', self.ask("/metrics").decode())
        return {status: int(float(count)) for status, count in sorted(found)}

    def memory(self) -> float:
        """MiB of all processes, with shared pages counted once."""
        front = psutil.Process(self.pid)
        return sum(process.memory_full_info().pss for process in (front, *front.children())) / 2**20

    def load(self, requests: Sequence[bytes], connections: int, seconds: int, rest_ms: int = 0) -> Load:
        with tempfile.TemporaryDirectory() as folder:
            delay = f"function delay() return math.random(0, {2 * rest_ms}) end" if rest_ms else ""
            (script := Path(folder, "load.lua")).write_text(SCRIPT + delay)
            files = [Path(folder, str(number)) for number in range(len(requests))]
            for file, request in zip(files, requests, strict=True):
                file.write_bytes(request)
            command = f"wrk -t1 -c{connections} -d{seconds}s --timeout 10s http://127.0.0.1:{self.port}"
            output = subprocess.check_output([*command.split(), "-s", script, "--", *files], text=True)
        return Load(*json.loads(output.splitlines()[-1]))


def serving(model: Path) -> AbstractContextManager[Server]:
    return started([*AIA, "serve", model, "--port", "0"])


@contextmanager
def started(command: Sequence[str | Path]) -> Iterator[Server]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process.pid, int(process.stderr.readline().rpartition(":")[2]))
        finally:
            process.terminate()


def post(body: bytes, query: str = "", kind: str = "image/jpeg") -> bytes:
    head = f"POST /annotate{query} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def call_times(path: Path, photos: Sequence[bytes], seconds: float) -> list[float]:
    model, times, turns = aia.load(path), [], cycle(photos)
    model.annotate(photos[0])
    end = time.perf_counter() + seconds
    with threadpool_limits(1):
        while time.perf_counter() < end:
            times.append(seconds_of(lambda: model.annotate(next(turns))))
    return times


def check(server: Server, path: Path, photos: Sequence[bytes]) -> None:
    model = aia.load(path)
    for photo in photos[:20]:
        served = json.loads(server.ask("/annotate", photo))["keywords"]
        assert [entry["keyword"] for entry in served] == [word for word, _ in model.annotate(photo)]


def start(model: Path, photos: Sequence[bytes]) -> None:
    times = []
    for _ in range(5):
        begin = time.perf_counter()
        with serving(model) as server:
            server.ask("/annotate", photos[0])
            times.append(time.perf_counter() - begin)
    row = [duration(statistics.median(times)), duration(max(times))]
    print_table(["Start to first annotation, median", "Slowest of 5"], [row])


def latency(model: Path, photos: Sequence[bytes]) -> None:
    rows = []
    with serving(model) as server:
        for name, images in {"thumbnails": photos, "camera photos": CAMERA}.items():
            check(server, model, images)
            rounds = []
            for _ in range(ROUNDS):
                own = statistics.median(call_times(model, images, 1))
                load = server.load([post(image) for image in images], 1, 2)
                assert not load.refused and not load.broken
                rounds.append((own, load.median, load.median - own, load.p99))
            rows.append([name, *(duration(statistics.median(each)) for each in zip(*rounds, strict=True))])
    print_table(["One client", "In process", "Served, median", "Added", "Served, p99"], rows)


def throughput(model: Path, photos: Sequence[bytes]) -> None:
    cores, rows = usable_cores(), []
    with serving(model) as server, multiprocessing.get_context("spawn").Pool(cores) as pool:
        check(server, model, photos[:10])
        front = psutil.Process(server.pid)
        for name, images in {"thumbnails": photos, "camera photos": CAMERA}.items():
            rounds = []
            for _ in range(ROUNDS):
                parts = pool.starmap(call_times, [(model, images, 2)] * cores)
                spent = -sum(front.cpu_times()[:2])
                load = server.load([post(image) for image in images], 8 * cores, 3)
                spent += sum(front.cpu_times()[:2])
                assert not load.refused and not load.broken
                rounds.append(
                    (sum(len(times) / sum(times) for times in parts), load.rate, spent / load.requests)
                )
            own, served, each = map(statistics.median, zip(*rounds, strict=True))
            rows.append([name, f"{own:.0f}/s", f"{served:.0f}/s", f"{served / own:.0%}", duration(each)])
    print_table(
        ["Saturated", f"In {cores} processes", "Served", "Share", "First process, each request"], rows
    )


def ratio_row(name: str, rounds: list[list[float]]) -> list[str]:
    one, two = map(statistics.median, zip(*rounds, strict=True))
    return [name, f"{one:.0f}/s", f"{two:.0f}/s", f"{two / one:.2f}×"]


async def called_directly(app: Any, images: Sequence[bytes]) -> float:
    """Images a second, from 16 clients without HTTP."""
    statuses, turns, end = [], cycle(images), time.perf_counter() + 2

    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": next(turns)}

    async def send(message: dict[str, Any]) -> None:
        statuses.extend([message["status"]] if "status" in message else [])

    async def client() -> None:
        while time.perf_counter() < end:
            scope = {
                "type": "http",
                "method": "POST",
                "path": "/annotate",
                "query_string": b"",
                "headers": [],
            }
            await app(scope, receive, send)

    await asyncio.gather(*(client() for _ in range(16)))
    assert set(statuses) == {200}
    return len(statuses) / (time.perf_counter() - end + 2)


def mounted(model: Path, photos: Sequence[bytes]) -> None:
    """`create_app` with one thread and with two."""
    code = """if True:
        import socket, sys, uvicorn, aia.server
        listener = socket.create_server(("127.0.0.1", 0))
        app = aia.server.create_app(sys.argv[1], workers=int(sys.argv[2]))
        print(":", listener.getsockname()[1], file=sys.stderr)
        uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
    """
    rows = []
    with (
        started([sys.executable, "-c", code, model, "1"]) as one,
        started([sys.executable, "-c", code, model, "2"]) as two,
    ):
        check(two, model, photos[:10])
        for name, images in {"thumbnails": photos, "camera photos": CAMERA}.items():
            requests = [post(image) for image in images]
            rounds = [[server.load(requests, 16, 2).rate for server in (one, two)] for _ in range(ROUNDS)]
            rows.append(ratio_row(f"{name}, under uvicorn", rounds))
    apps = [create_app(model, workers=count) for count in (1, 2)]
    for name, images in {"thumbnails": photos, "camera photos": CAMERA}.items():
        rounds = [[asyncio.run(called_directly(app, images)) for app in apps] for _ in range(ROUNDS)]
        rows.append(ratio_row(f"{name}, as ASGI calls", rounds))
    print_table(["create_app", "One thread", "Two", "Ratio"], rows)


def overload(model: Path, photos: Sequence[bytes]) -> None:
    requests, connections = [post(photo) for photo in photos], 4000
    with serving(model) as server, ThreadPoolExecutor(1) as pool:
        capacity = server.load(requests, 8 * usable_cores(), 2).rate
        # wrk has no set rate: rests make up for it. The queue holds some connections, and replies take time.
        rest_ms = round(1000 * 0.8 * connections / (10 * capacity))
        running, waits = pool.submit(server.load, requests, connections, 6, rest_ms), []
        while not running.done():
            waits.append(seconds_of(lambda: server.ask("/health")))
            time.sleep(0.05)
        load = running.result()
        assert server.statuses().keys() == {"200", "503"}
    offered = load.requests / load.seconds
    row = [f"{offered:.0f}/s, {offered / capacity:.1f}× capacity", f"{load.rate:.0f}/s"]
    row += [f"{load.refused / load.seconds:.0f}/s", str(load.broken)]
    row += [duration(statistics.median(waits)), duration(max(waits))]
    print_table(["Offered", "Annotated", "503", "Unanswered", "/health, median", "Slowest"], [row])


def memory(model: Path, photos: Sequence[bytes]) -> None:
    part = b'--b\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\n%s\r\n'
    form, bomb = "multipart/form-data; boundary=b", encoded(Image.new("1", (10_000, 10_000)), "PNG")
    requests = []
    for photo in photos[:40]:
        requests += [post(photo), post(part % photo + part % b"x" + b"--b--", "?region=1", form)]
        requests += [post(photo[:1000]), post(os.urandom(3000)), post(b""), post(photo, "?top=0"), post(bomb)]
        requests += [post(part % photo, kind=form), post(b"x").replace(b"Length: 1", b"Length: 999999999")]
        requests += [b"GET /%s HTTP/1.1\r\n\r\n" % os.urandom(8).hex().encode()]
    rows, count = [], 0
    with serving(model) as server:
        for goal in range(10_000, 120_000, 25_000):
            while count < goal:
                count += server.load(requests, 8, 2).requests
            rows.append([count, f"{server.memory():.1f} MiB"])
        statuses = server.statuses()
    print_table(["Requests", "Memory of all processes"], rows)
    print(f"\nStatuses of /annotate: {statuses}")


PARTS = {part.__name__: part for part in (start, latency, throughput, mounted, overload, memory)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--model", type=Path, help="by default, a fast one is trained on Corel5K")
    arguments = parser.parse_args()
    names = [line.partition(",")[0] for line in (COREL / "test.csv").read_text().splitlines()[1::5]]
    photos = [(COREL / name).read_bytes() for name in names]
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        model = arguments.model or Path(folder, "corel.aia")
        if not arguments.model:
            subprocess.run([*AIA, "train", COREL / "train.csv", "--preset", "fast", "-o", model], check=True)
        for part in arguments.parts:
            PARTS[part](model, photos)


if __name__ == "__main__":
    main()
