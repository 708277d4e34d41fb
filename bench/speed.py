"""Times a preset against decoders, and another build of aia: bench/run speed [PART...] [--other FOLDER].

FOLDER is where `pip install --target` put that build. Each build trains its own model on Corel5K.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import click
import cv2
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

import aia
import aia_core
from bench.common import DATA, duration, interleaved, machine, print_table, seconds_of

CAMERA = sorted(DATA.glob("formats/large/*"))
THUMBNAILS = sorted(DATA.glob("corel5k/images/*"))
LEAST_FILES = 30  # that share a command's start
# Answers each line, a folder, with the seconds that `annotate` takes for one of its files.
TIMER = """
import os, pathlib, sys, time
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import aia, numpy
model = aia.load(sys.argv[1])
for line in sys.stdin:
    paths = pathlib.Path(line[:-1]).iterdir()
    images = [numpy.load(path) if path.suffix == ".npy" else path.read_bytes() for path in paths]
    start = time.perf_counter()
    list(map(model.annotate, images))
    print((time.perf_counter() - start) / len(images), flush=True)
"""


class Build(NamedTuple):
    environment: dict[str, str]
    model: Path

    def run(self, command: str, *arguments: object) -> None:
        line = [sys.executable, "-m", "aia", command, *map(str, arguments)]
        subprocess.run(line, env=self.environment, check=True, capture_output=True)

    @contextmanager
    def started(self, *arguments: object) -> Iterator[subprocess.Popen[str]]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        line = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(line, env=self.environment, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()


def draft(content: bytes, mode: str = "RGB") -> Image.Image:
    image = Image.open(io.BytesIO(content))
    image.draft(mode, (image.width // 8, image.height // 8))
    image.load()
    return image


def spread(ratios: list[float]) -> str:
    return f"{geometric_mean(ratios):.1f}× ({min(ratios):.1f} to {max(ratios):.1f})"


def kernels(builds: list[Build], work: Path) -> None:
    model, rows = aia.load(builds[0].model), []
    for progressive in (False, True):
        times = []
        for path in CAMERA:
            content, image = path.read_bytes(), Image.open(path)
            if progressive and not image.info.get("progressive"):
                image.save(
                    file := io.BytesIO(), "JPEG", quality="keep", progressive=True, exif=image.getexif()
                )
                content = file.getvalue()
            elif image.info.get("progressive") and not progressive:
                continue
            luma = np.asarray(Image.fromarray(aia_core.jpeg_eighth(content)).convert("L"), int)
            assert abs(luma - np.asarray(draft(content, "L"))).mean() < 0.3
            times.append(
                interleaved(*(partial(f, content) for f in (draft, aia_core.jpeg_eighth, model.annotate)))
            )
        peer, *ours = np.transpose(times)
        for name, own in zip(("`jpeg_eighth`", "`annotate`"), ours, strict=True):
            kind = f"{len(times)} {'progressive' if progressive else 'baseline'} photos"
            rows.append(
                [f"{name}, {kind}", duration(median(own)), "Pillow's eighth", spread(list(peer / own))]
            )
    cv2.setNumThreads(1)
    for name, size, height in ("1080p", (1920, 1080), 108), ("12 MP", (4000, 3000), 144):
        image = Image.open(CAMERA[-1]).resize(size)
        pixels = np.asarray(image)
        calls = [
            partial(aia_core.resize, pixels, height, 192),
            partial(cv2.resize, pixels, (192, height), interpolation=cv2.INTER_AREA),
            partial(image.resize, (192, height), Image.Resampling.BICUBIC, reducing_gap=3),
        ]
        assert all(abs(calls[0]().astype(int) - call()).mean() < 2 for call in calls)
        own, *peers = interleaved(*calls, seconds=1)
        rows.append([f"`resize`, {name}", duration(own), "OpenCV or Pillow", f"{min(peers) / own:.1f}×"])
    with ThreadPoolExecutor(2) as pool:
        for name, paths in ("thumbnails", THUMBNAILS[:100]), ("camera photos", CAMERA * 3):
            contents = [path.read_bytes() for path in paths]

            def threads(count: int, contents: list[bytes] = contents) -> None:
                list(pool.map(lambda _: list(map(model.annotate, contents)), range(count)))

            one, two = interleaved(partial(threads, 1), partial(threads, 2), seconds=4)
            rows.append(
                [f"two threads, {name}", duration(two / 2 / len(paths)), "one", f"{2 * one / two:.2f}×"]
            )
    print_table(["Work", "Time", "Against", "Ratio"], rows)


def save_dng(path: Path, image: Image.Image) -> None:
    camera = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Make"), (272, "s", 0, "Model")]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(path) as file:
        preview = {"compression": "jpeg", "rowsperstrip": image.height, "subfiletype": 1, "subifds": 1}
        file.write(np.asarray(image), extratags=camera, metadata=None, **preview)
        file.write(
            np.asarray(image)[..., 1] * np.uint16(257), photometric=32803, extratags=mosaic, metadata=None
        )


def samples(work: Path, wanted: tuple[str, ...]) -> dict[str, Path]:
    """A folder for each kind of input."""
    pillow_heif.register_heif_opener()
    kinds = {
        "500-pixel JPEG": ("jpg", (500, 375)),
        "1080p JPEG": ("jpg", (1920, 1080)),
        "1080p PNG": ("png", (1920, 1080)),
        "1080p WebP": ("webp", (1920, 1080)),
        "1080p HEIC": ("heic", (1920, 1080)),
        "DNG with a 12 MP preview": ("dng", (4000, 3000)),
        "1080p array": ("npy", (1920, 1080)),
    }
    given = {
        "thumbnail": THUMBNAILS[::25],
        "camera JPEG": CAMERA,
        "iPhone HEIC": [DATA / "formats/heif/iphone_13_pro_max.HEIC"],
    }
    folders = {name: work / name for name in wanted or [*given, *kinds]}
    for name, folder in folders.items():
        if folder.exists():
            continue
        folder.mkdir()
        for path in given.get(name, []):
            shutil.copy(path, folder)
        for path in CAMERA[1:5] if name in kinds else []:
            ending, size = kinds[name]
            image, target = Image.open(path).resize(size, reducing_gap=2), folder / f"{path.stem}.{ending}"
            {"npy": np.save, "dng": save_dng}.get(ending, lambda to, it: it.save(to, quality=85))(
                target, image
            )
    return folders


def medians(measures: list[Callable[[], float]], rounds: int) -> np.ndarray:
    return np.median([[measure() for measure in measures] for _ in range(rounds)], 0)


def with_multiples(own: float, *others: float) -> str:
    return duration(own) + "".join(f" ({other / own:.1f}×)" for other in others)


def compared(measures: list[Callable[[], float]], rounds: int) -> str:
    return with_multiples(*medians(measures, rounds))


def in_python(timer: subprocess.Popen[str], folder: Path) -> float:
    print(folder, file=timer.stdin, flush=True)
    return float(timer.stdout.readline())


def over_http(port: int, folder: Path) -> float:
    connection, contents = HTTPConnection("127.0.0.1", port), [path.read_bytes() for path in folder.iterdir()]
    start = time.perf_counter()
    for content in contents:
        connection.request("POST", "/annotate", content)
        assert b"keywords" in connection.getresponse().read()
    return (time.perf_counter() - start) / len(contents)


def by_command(build: Build, folder: Path, count: int) -> float:
    return seconds_of(partial(build.run, "annotate", build.model, folder, "--no-cache", "-j", 1)) / count


def inputs(builds: list[Build], work: Path, kinds: tuple[str, ...]) -> None:
    folders, rows, ports = samples(work, kinds), [], range(8731, 8731 + len(builds))
    with ExitStack() as stack:
        timers = [stack.enter_context(build.started("-c", TIMER, build.model)) for build in builds]
        for build, port in zip(builds, ports, strict=True):
            stack.enter_context(
                build.started("-m", "aia", "serve", build.model, "--port", port, "--workers", 1)
            )
        time.sleep(4)
        for name, folder in folders.items():
            called = [partial(in_python, timer, folder) for timer in timers]
            if "array" in name:
                rows.append([name, compared(called, 7), "", ""])
                continue
            files, many = sorted(folder.iterdir()), work / f"many {name}"
            own, *others = (in_python(timer, folder) for timer in timers)
            count = max(int(min(2 / own, 3000, *(10 / other for other in others))), LEAST_FILES)
            shutil.rmtree(many, ignore_errors=True)
            many.mkdir()
            for number in range(count):
                (many / f"{number}{files[0].suffix}").hardlink_to(files[number % len(files)])
            command = compared([partial(by_command, build, many, count) for build in builds], 1)
            # These take turns, or the machine's drift would pass for the cost of HTTP.
            requested = [partial(over_http, port, folder) for port in ports]
            python, http = np.split(medians(called + requested, 7), 2)
            rows.append([name, with_multiples(*python), command, with_multiples(*http)])
    print_table(["Each image, one core", "Python", "Command, start included", "HTTP"], rows)


def outputs(builds: list[Build], work: Path) -> None:
    def extra(build: Build, paths: list[Path], *option: object) -> float:
        folder = Path(tempfile.mkdtemp(dir=work))
        for number, path in enumerate(paths):
            shutil.copy(path, folder / f"{number:04}.jpg")
        os.sync()
        time.sleep(2.1)  # younger files are not trusted by the cache
        build.run("annotate", build.model, folder)
        plain, more = (
            seconds_of(partial(build.run, "annotate", build.model, folder, *o)) for o in ((), option)
        )
        return (more - plain) / len(paths)

    rows = [
        [f"`{option[0]}`, {name}", compared([partial(extra, build, paths, *option) for build in builds], 1)]
        for option in (["--write-xmp"], ["--html", work / "page.html"])
        for name, paths in (("thumbnails", THUMBNAILS[:2000]), ("camera photos", CAMERA * 25))
    ]
    print_table(["Added to each cached photo", "Time"], rows)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["kernels", "inputs", "outputs"]))
@click.option("--other", type=Path, help="Its times are given as multiples, in brackets.")
@click.option("--work", type=Path, help="A folder that keeps models and samples between runs.")
@click.option("--preset", default="fast")
@click.option("--kind", "kinds", multiple=True, help="Time only this row of the inputs.")
def main(
    parts: tuple[str, ...], other: Path | None, work: Path | None, preset: str, kinds: tuple[str, ...]
) -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        work, builds = work or Path(scratch), []
        for number, more in enumerate([{}, {"PYTHONPATH": str(other)}] if other else [{}]):
            builds.append(
                Build({**os.environ, "AIA_CACHE": scratch, **more}, work / f"{preset}-{number}.aia")
            )
            if not builds[-1].model.exists():
                builds[-1].run(
                    "train", DATA / "corel5k/train.csv", "-o", builds[-1].model, "--preset", preset
                )
        for name, part in {
            "kernels": kernels,
            "inputs": partial(inputs, kinds=kinds),
            "outputs": outputs,
        }.items():
            if name in parts or not parts:
                part(builds, work)


if __name__ == "__main__":
    main()
