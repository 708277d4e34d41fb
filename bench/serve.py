"""Loads ``aia serve`` with wrk, on loopback:  bench/run serve [--model MODEL] [--other FOLDER] [PART...]

With --other, the aia that is installed in that folder is measured too, in alternating rounds.
"""

import argparse
import asyncio
import io
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
from PIL import Image
from threadpoolctl import threadpool_limits

import aia
from aia._base.workers import usable_cores
from aia.server import create_app
from bench.carriers import CARRIERS
from bench.common import DATA, duration, machine, print_table, seconds_of

COREL = DATA / "corel5k"

# wrk runs this. Its arguments are files that each hold a whole request.
SCRIPT = """
local requests = {}
local turn = 0

function init(args)
  for i = 1, #args do
    local file = io.open(args[i], "rb")
    requests[i] = file:read("*a")
    file:close()
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  local broken = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format(
    '{"seconds": %f, "requests": %d, "refused": %d, "broken": %d, "median": %f, "p99": %f}',
    summary.duration / 1e6, summary.requests, errors.status, broken,
    latency:percentile(50) / 1e6, latency:percentile(99) / 1e6))
end
"""

UNDER_UVICORN = """
import socket, sys, uvicorn, aia.server
listener = socket.create_server(("127.0.0.1", 0))
app = aia.server.create_app(sys.argv[1], workers=int(sys.argv[2]))
print(":", listener.getsockname()[1], file=sys.stderr)
uvicorn.Server(uvicorn.Config(app, http="httptools", log_level="error")).run([listener])
"""

Figures = dict[str, float]


class Load(NamedTuple):
    """What wrk saw."""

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
    process: psutil.Process
    port: int

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=10)) as connection:
            connection.request("POST" if body else "GET", path, body)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return response.read()

    def wait_until_listening(self) -> None:
        for _ in range(100):
            with suppress(ConnectionRefusedError):
                self.ask("/health")
                return
            time.sleep(0.1)
        raise TimeoutError(f"nothing listens on port {self.port}")

    def statuses(self) -> set[str]:
        """Return the statuses that /annotate has given."""
        return set(re.findall(r'path="/annotate",status="(\d+)"', self.ask("/metrics").decode()))

    def cpu_seconds(self) -> float:
        """Return the processor time of the first process."""
        times = self.process.cpu_times()
        return times.user + times.system

    def mebibytes(self) -> float:
        """Return the memory of all processes, with shared pages counted once."""
        processes = [self.process, *self.process.children(recursive=True)]
        return sum(process.memory_full_info().pss for process in processes) / 2**20

    def load(self, requests: Sequence[bytes], connections: int, seconds: int, rest_ms: int = 0) -> Load:
        """Have wrk send the requests in a circle. Each connection rests about this long between two."""
        delay = f"function delay() return math.random(0, {2 * rest_ms}) end" if rest_ms else ""
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "load.lua")
            script.write_text(SCRIPT + delay)
            files = [Path(folder, str(number)) for number in range(len(requests))]
            for file, request in zip(files, requests, strict=True):
                file.write_bytes(request)
            command = f"wrk -t1 -c{connections} -d{seconds}s --timeout 10s http://127.0.0.1:{self.port}"
            output = subprocess.check_output([*command.split(), "-s", script, "--", *files], text=True)
        return Load(**json.loads(output.splitlines()[-1]))

    def load_with_images(self, images: Sequence[bytes], connections: int, seconds: int) -> Load:
        """Post the images in a circle. All must be annotated."""
        load = self.load([post(image) for image in images], connections, seconds)
        assert load.refused == 0, load
        assert load.broken == 0, load
        return load


class Bench(NamedTuple):
    model: Path
    thumbnails: list[bytes]
    camera_photos: list[bytes]
    builds: dict[str, dict[str, str]]  # The variables that select each build of aia, by its name.
    rounds: int

    def image_sets(self) -> dict[str, list[bytes]]:
        return {"thumbnails": self.thumbnails, "camera photos": self.camera_photos}

    @contextmanager
    def started(self, build: str, *arguments: str | Path) -> Iterator[Server]:
        """Run Python with these arguments. Its first line on standard error ends with its port."""
        command = [sys.executable, *arguments]
        environment = os.environ | self.builds[build]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
            try:
                _, _, port = process.stderr.readline().rpartition(":")
                yield Server(psutil.Process(process.pid), int(port))
            finally:
                process.terminate()

    @contextmanager
    def serving(self, build: str) -> Iterator[Server]:
        with self.started(build, "-m", "aia", "serve", self.model, "--port", "0") as server:
            yield server

    @contextmanager
    def all_serving(self) -> Iterator[dict[str, Server]]:
        with ExitStack() as stack:
            servers = {build: stack.enter_context(self.serving(build)) for build in self.builds}
            for server in servers.values():
                self.check(server)
            yield servers

    def check(self, server: Server) -> None:
        """Check that the server gives the library's keywords."""
        model = aia.load(self.model)
        for image in self.thumbnails[:10] + self.camera_photos:
            served = json.loads(server.ask("/annotate", image))["keywords"]
            assert [entry["keyword"] for entry in served] == [word for word, _ in model.annotate(image)]


def medians(measure: Callable[[str], Figures], names: Iterable[str], rounds: int) -> dict[str, Figures]:
    """Measure the named rivals in turns, and return the median of each figure, by name."""
    order = list(names)
    samples = {name: defaultdict(list) for name in order}
    for _ in range(rounds):
        for name in order:
            for figure, value in measure(name).items():
                samples[name][figure].append(value)
        order.reverse()
    return {name: {figure: median(values) for figure, values in samples[name].items()} for name in samples}


def post(body: bytes, query: str = "", kind: str = "image/jpeg") -> bytes:
    head = f"POST /annotate{query} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def per_second(rate: float) -> str:
    return f"{rate:.0f}/s"


def call_times(path: Path, images: Sequence[bytes], seconds: float) -> list[float]:
    """Return the times of `annotate` in this process."""
    model = aia.load(path)
    model.annotate(images[0])
    turns = cycle(images)
    times = []
    end = time.perf_counter() + seconds
    with threadpool_limits(1):
        while time.perf_counter() < end:
            times.append(seconds_of(lambda: model.annotate(next(turns))))
    return times


def start(bench: Bench) -> None:
    def measure(build: str) -> Figures:
        begin = time.perf_counter()
        with bench.serving(build) as server:
            server.ask("/annotate", bench.thumbnails[0])
            return {"seconds": time.perf_counter() - begin}

    rows = [
        [build, duration(figures["seconds"])]
        for build, figures in medians(measure, bench.builds, bench.rounds).items()
    ]
    print_table(["Build", "From the start to the first annotation"], rows)


def latency(bench: Bench) -> None:
    def measure(images: list[bytes], build: str) -> Figures:
        own = median(call_times(bench.model, images, 0.5))
        load = servers[build].load_with_images(images, connections=1, seconds=2)
        return {"own": own, "served": load.median, "added": load.median - own, "p99": load.p99}

    rows = []
    with bench.all_serving() as servers:
        for name, images in bench.image_sets().items():
            for build, figures in medians(partial(measure, images), bench.builds, bench.rounds).items():
                rows.append([name, build, *map(duration, figures.values())])
    print_table(["One client", "Build", "In process", "Served, median", "Added", "Served, p99"], rows)


def throughput(bench: Bench) -> None:
    cores = usable_cores()

    def measure(images: list[bytes], build: str) -> Figures:
        all_times = pool.starmap(call_times, [(bench.model, images, 1)] * cores)
        own = sum(len(times) / sum(times) for times in all_times)
        server = servers[build]
        before = server.cpu_seconds()
        load = server.load_with_images(images, connections=8 * cores, seconds=2)
        return {"own": own, "served": load.rate, "cpu": (server.cpu_seconds() - before) / load.requests}

    rows = []
    with bench.all_serving() as servers, multiprocessing.get_context("spawn").Pool(cores) as pool:
        for name, images in bench.image_sets().items():
            for build, figures in medians(partial(measure, images), bench.builds, bench.rounds).items():
                rates = [per_second(figures["own"]), per_second(figures["served"])]
                share = figures["served"] / figures["own"]
                rows.append([name, build, *rates, f"{share:.0%}", duration(figures["cpu"])])
    header = ["Saturated", "Build", f"In {cores} processes", "Served", "Share", "First process, each request"]
    print_table(header, rows)


def carriers(bench: Bench) -> None:
    """Compare aia's connection code with other servers that carry the same app and workers."""
    own = "aia serve"

    def measure(name: str) -> Figures:
        server = servers[name]
        return {
            "thumbnail": server.load_with_images(bench.thumbnails, connections=1, seconds=1).median,
            "photo": server.load_with_images(bench.camera_photos, connections=1, seconds=1).median,
            "rate": server.load_with_images(bench.thumbnails, 8 * usable_cores(), seconds=1).rate,
        }

    with ExitStack() as stack:
        servers = {own: stack.enter_context(bench.serving("this"))}
        for name in CARRIERS:
            servers[name] = stack.enter_context(
                bench.started("this", "-m", "bench.carriers", name, bench.model)
            )
        for server in servers.values():
            server.wait_until_listening()
            bench.check(server)
        results = medians(measure, servers, bench.rounds)
    rows = []
    for name, figures in results.items():
        row = [name]
        for image in ("thumbnail", "photo"):
            added = figures[image] - results[own][image]
            row += [duration(figures[image]), f"{1000 * added:+.2f} ms"]
        rows.append([*row, per_second(figures["rate"])])
    print_table(["Server", "Thumbnail", "Added", "Camera photo", "Added", "Thumbnails, saturated"], rows)


async def rate_of_calls(app: Any, images: Sequence[bytes]) -> float:
    """Return the images a second that 16 clients get from an ASGI app, without HTTP."""
    statuses = []
    turns = cycle(images)
    begin = time.perf_counter()

    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": next(turns)}

    async def send(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            statuses.append(message["status"])

    async def client() -> None:
        scope = {"type": "http", "method": "POST", "path": "/annotate", "query_string": b"", "headers": []}
        while time.perf_counter() < begin + 1:
            await app(dict(scope), receive, send)

    await asyncio.gather(*(client() for _ in range(16)))
    assert set(statuses) == {200}
    return len(statuses) / (time.perf_counter() - begin)


def mounted(bench: Bench) -> None:
    """Compare `create_app` with one thread and with two."""
    threads = {"one": 1, "two": 2}

    def under_uvicorn(images: list[bytes], build: str) -> Figures:
        return {key: servers[build, key].load_with_images(images, 16, 1).rate for key in threads}

    def as_calls(images: list[bytes], build: str) -> Figures:
        return {key: asyncio.run(rate_of_calls(apps[key], images)) for key in threads}

    def row(name: str, build: str, rates: Figures) -> list[str]:
        ratio = rates["two"] / rates["one"]
        return [name, build, per_second(rates["one"]), per_second(rates["two"]), f"{ratio:.2f}×"]

    rows = []
    servers = {}
    with ExitStack() as stack:
        for build in bench.builds:
            for key, count in threads.items():
                running = bench.started(build, "-c", UNDER_UVICORN, bench.model, str(count))
                servers[build, key] = stack.enter_context(running)
                bench.check(servers[build, key])
        for name, images in bench.image_sets().items():
            for build, rates in medians(partial(under_uvicorn, images), bench.builds, bench.rounds).items():
                rows.append(row(f"{name}, under uvicorn", build, rates))
    apps = {key: create_app(bench.model, workers=count) for key, count in threads.items()}
    for name, images in bench.image_sets().items():
        for build, rates in medians(partial(as_calls, images), ["this"], bench.rounds).items():
            rows.append(row(f"{name}, as ASGI calls", build, rates))
    print_table(["create_app", "Build", "One thread", "Two", "Ratio"], rows)


def overload(bench: Bench) -> None:
    requests = [post(image) for image in bench.thumbnails]
    connections = 4000

    def measure(build: str) -> Figures:
        with bench.serving(build) as server, ThreadPoolExecutor(1) as thread:
            capacity = server.load(requests, 8 * usable_cores(), 2).rate
            # wrk has no set rate, so rests make one. They allow for the time in the queue and for the reply.
            rest_ms = round(1000 * 0.8 * connections / (10 * capacity))
            running = thread.submit(server.load, requests, connections, 6, rest_ms)
            waits = []
            while not running.done():
                waits.append(seconds_of(lambda: server.ask("/health")))
                time.sleep(0.05)
            load = running.result()
            assert server.statuses() <= {"200", "499", "503"}  # At its end, wrk leaves requests behind.
        return {
            "offered": load.requests / load.seconds / capacity,
            "annotated": load.rate,
            "refused": load.refused / load.seconds,
            "broken": load.broken,
            "health": median(waits),
            "slowest": max(waits),
        }

    rows = []
    for build, figures in medians(measure, bench.builds, bench.rounds).items():
        rates = [per_second(figures["annotated"]), per_second(figures["refused"])]
        waits = [duration(figures["health"]), duration(figures["slowest"])]
        rows.append([build, f"{figures['offered']:.1f}× capacity", *rates, figures["broken"], *waits])
    print_table(["Build", "Offered", "Annotated", "503", "Unanswered", "/health, median", "Slowest"], rows)


def mixed_requests(images: Sequence[bytes]) -> list[bytes]:
    """Return requests of which four in five are bad."""
    part = b'--b\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\n%s\r\n'
    form = "multipart/form-data; boundary=b"
    huge = io.BytesIO()
    Image.new("1", (10_000, 10_000)).save(huge, "PNG")
    requests = []
    for image in images:
        requests += [
            post(image),
            post(part % image + part % b"x" + b"--b--", "?region=1", form),
            post(image[:1000]),
            post(os.urandom(3000)),
            post(b""),
            post(image, "?top=0"),
            post(huge.getvalue()),
            post(part % image, kind=form),
            post(b"x").replace(b"Length: 1", b"Length: 999999999"),
            b"GET /%s HTTP/1.1\r\nHost: localhost\r\n\r\n" % os.urandom(8).hex().encode(),
        ]
    return requests


def memory(bench: Bench) -> None:
    requests = mixed_requests(bench.thumbnails[:40])
    rows = []
    for build in bench.builds:
        with bench.serving(build) as server:
            count = 0
            for goal in (10_000, 60_000, 110_000):
                while count < goal:
                    count += server.load(requests, 8, 2).requests
                rows.append([build, count, f"{server.mebibytes():.1f} MiB"])
            assert "500" not in server.statuses()
    print_table(["Build", "Requests", "Memory of all processes"], rows)


PARTS = {part.__name__: part for part in (start, latency, throughput, carriers, mounted, overload, memory)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--model", type=Path, help="by default, a fast one is trained on Corel5K")
    parser.add_argument("--other", type=Path, help="a folder with another aia, which must read the model")
    parser.add_argument("--rounds", type=int, default=7, help="the turns that each rival gets")
    arguments = parser.parse_args()
    builds = {"this": {}}
    if arguments.other:
        builds["other"] = {"PYTHONPATH": str(arguments.other)}
    rows = (COREL / "test.csv").read_text().splitlines()[1::5]
    thumbnails = [(COREL / row.partition(",")[0]).read_bytes() for row in rows]
    camera_photos = [path.read_bytes() for path in sorted(DATA.glob("formats/large/*_4*.jpg"))]
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        model = arguments.model or Path(folder, "corel.aia")
        if not arguments.model:
            train = ["train", COREL / "train.csv", "--preset", "fast", "-o", model]
            subprocess.run([sys.executable, "-m", "aia", *train], check=True)
        bench = Bench(model, thumbnails, camera_photos, builds, arguments.rounds)
        for part in arguments.parts:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
