"""Times the work on photo collections: python -m bench.photos [annotate] [search] [--photos N]."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import aia
from aia.labels.sources import read_labels
from aia.library.folders import Walk, list_with_state
from aia.library.score_cache import ScoreCache
from aia.library.scoring import score_folders
from bench.common import DATA, duration, interleaved, machine, print_table, seconds_of

PER_FOLDER = 200


def command(*arguments: object) -> str:
    return subprocess.run(
        [sys.executable, "-m", "aia", *map(str, arguments)], capture_output=True, text=True, check=True
    ).stdout


def annotate(model: Path, work: Path, count: int) -> None:
    def first_and_second(name: str, folder: Path) -> list[str]:
        outputs: list[str] = []
        times = [seconds_of(lambda: outputs.append(command("annotate", model, folder))) for _ in range(4)]
        assert len(set(outputs)) == 1
        return [
            f"{name}, first run",
            duration(times[0]),
            "second run",
            duration(statistics.median(times[1:])),
        ]

    small = work / "small"
    shutil.copytree(DATA / "corel5k/images", small)
    photo = min(small.iterdir())
    imports = partial(
        subprocess.run, [sys.executable, "-c", "import numpy, scipy.fft, PIL.Image"], check=True
    )

    def one_new_photo() -> None:
        command("annotate", model, photo, "--no-cache")

    one, baseline = map(duration, interleaved(one_new_photo, imports, seconds=6))
    rows = [
        ["One small photo", one, "importing NumPy, SciPy's FFT and Pillow", baseline],
        first_and_second("4,999 small photos", small),
    ]
    jobs = [partial(command, "annotate", model, small, "--no-cache", "--jobs", count) for count in (2, 1)]
    two_jobs, one_job = (duration(seconds_of(call)) for call in jobs)
    rows.append(["4,999 small photos, `--jobs 2`", two_jobs, "`--jobs 1`", one_job])
    print_table(["aia annotate", "Time", "Beside", "Time"], rows)


class DrawnScores:
    """Stands in for a model, with predictions of the same size."""

    def __init__(self, model: aia.Annotator) -> None:
        self.words = len(model.vocabulary)
        self.embedding = model.embed([np.zeros((9, 9), np.uint8)])[0]
        self.rng = np.random.default_rng(0)

    def many(self, paths: Iterable[str]) -> Iterator[aia.Prediction]:
        return (aia.Prediction(self.rng.random(self.words) ** 16, self.embedding) for _ in paths)

    few = many


def fill_cache(model: aia.Annotator, library: Path, count: int) -> tuple[str, float]:
    """Tiny files with drawn scores, cached as a run would. Returns the best for the first two words."""
    for number in range(count):
        folder = library / str(number // PER_FOLDER // 50) / str(number // PER_FOLDER)
        if number % PER_FOLDER == 0:
            folder.mkdir(parents=True, exist_ok=True)
        (folder / f"IMG_{number:07}.jpg").write_text(str(number))
    time.sleep(2.1)  # younger folders are not trusted
    with ScoreCache(model.fingerprint, len(model.vocabulary), enabled=True) as cache:
        scored = score_folders(Walk([library], sys.exit, list_with_state), DrawnScores(model), cache)
        hits = ((each.path, each.result.scores[0] * each.result.scores[1]) for each in scored)
        return max(hits, key=lambda hit: hit[1])


def search(model: Path, work: Path, count: int) -> None:
    loaded, library, answer = aia.load(model), work / "library", work / "answer.json"
    if not answer.exists():
        answer.write_text(json.dumps(fill_cache(loaded, library, count)))
    words = partial(command, "search", model, library, *loaded.vocabulary[:2])
    assert words().split()[1] == json.loads(answer.read_text())[0]
    like = partial(command, "search", model, library, "--like", min((DATA / "corel5k/images").iterdir()))

    def after_a_new_photo() -> None:
        shutil.copy(min((DATA / "corel5k/images").iterdir()), library / "0/0" / f"{time.time_ns()}.jpg")
        words()

    times = [
        *interleaved(words, like, after_a_new_photo, seconds=8),
        seconds_of(partial(words, "--no-rescan")),
    ]
    names = ["Two words", "`--like`", "Two words, after a photo was added", "Two words, `--no-rescan`"]
    print_table([f"aia search, {count:,} photos", "Time"], zip(names, map(duration, times), strict=True))
    print(f"\nThe cache has {sum(path.stat().st_size for path in work.glob('cache/*/*')) / 1e6:.0f} MB.")


def main() -> None:
    parts = {"annotate": annotate, "search": search}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--photos", type=int, default=1_000_000, help="in the library that is searched")
    parser.add_argument(
        "--work", type=Path, help="a folder that keeps the model and the library between runs"
    )
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        os.environ["AIA_CACHE"], model = str(work / "cache"), work / "corel.aia"
        if not model.exists():
            labels = read_labels(DATA / "corel5k/train.csv")
            aia.Annotator().fit(labels.images, labels.keywords).save(model)
        for name in arguments.parts:
            parts[name](model, work if name == "search" else Path(scratch), arguments.photos)


if __name__ == "__main__":
    main()
