"""Teaching keywords by answers, with a simulated user. Each row ends in met or MISSED."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import click
import numpy as np
from PIL import Image

import aia
from aia._base.prediction import Prediction
from aia._base.words import word_matrix
from aia.cli._library import Source
from aia.cli.review import open_session
from aia.evaluation.metrics import measure, output_figures
from aia.library.folders import Walk, list_with_state
from aia.library.score_cache import ScoreCache
from aia.library.scoring import score_folders
from aia.review.session import Session
from aia.review.teaching import QUESTIONS
from bench.common import duration
from bench.labelled import public_keywords
from bench.robustness import Row, report

PARTS = "teaching", "scale"
ANSWERS = 40
MANY_PHOTOS = 50_000

type Asker = Callable[[Session, str], list[int]]


def run_aia(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "aia", *map(str, arguments)], check=True, capture_output=True)


def doubtful_photos(session: Session, keyword: str) -> list[int]:
    return [card["photo"] for card in session.questions(keyword, "", [])["cards"]]


class RandomPhotos:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def __call__(self, session: Session, keyword: str) -> list[int]:
        unasked = np.setdiff1d(np.arange(len(session.photos)), list(session.marks.verdicts(keyword)))
        return self.rng.choice(unasked, QUESTIONS, replace=False).tolist()


class MadeUpPredictor:
    """Gives real predictions in a circle, so that many photos are cached without the network's hours."""

    def __init__(self, real: Prediction) -> None:
        self.real = real
        self.rng = np.random.default_rng(0)

    def few(self, paths: list[str]) -> Iterator[Prediction]:
        return self.many(iter(paths))

    def many(self, paths: Iterator[str]) -> Iterator[Prediction]:
        for _ in paths:
            row = self.rng.integers(len(self.real.scores))
            noise = self.rng.normal(0, 0.01, self.real.embedding.shape[1])
            yield Prediction(self.real.scores[row], self.real.embedding[row] + noise)


class Review:
    def __init__(self, preset: str, held_out: bool) -> None:
        self.preset = preset
        self.library = public_keywords("voc", "train")
        self.unseen = public_keywords("voc", "test")
        if held_out:
            photos = list(self.library.items())
            self.unseen = dict(photos[::4])
            self.library = {photo: words for photo, words in photos if photo not in self.unseen}
        self.words = sorted(set().union(*self.library.values()))
        self.codes = [f"xq{17 * number + 3}" for number in range(len(self.words))]

    def teaching(self) -> Iterator[Row]:
        doubtful = self._figures_after(doubtful_photos)
        text = "MAP {map:.1f}, default P {default_precision:.1f}, R {default_recall:.1f}"
        met = (
            doubtful["map"] >= 82 and doubtful["default_precision"] >= 80 and doubtful["default_recall"] >= 55
        )
        yield f"one example and {ANSWERS} answers for each keyword", text.format(**doubtful), met
        random = self._figures_after(RandomPhotos())
        yield "the same with random questions", text.format(**random), doubtful["map"] >= random["map"] + 8

    def _figures_after(self, ask: Asker) -> dict[str, float]:
        """Teach each of VOC's keywords under a code, in a folder without any tag. Then train on it."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "photos")
            folder.mkdir()
            truth = {shutil.copy(photo, folder): words for photo, words in self.library.items()}
            model_file = Path(scratch, "model.aia")
            photos = list(self.library)[:200]
            aia.Annotator(self.preset).fit(photos, [[str(row % 2)] for row in range(len(photos))]).save(
                model_file
            )
            session = open_session(Source(model_file, None, None, no_cache=False), folder)
            for word, code in zip(self.words, self.codes, strict=True):
                applies = [word in truth[path] for path in session.photos.paths]
                session.answer(code, {applies.index(True): True})
                for _ in range(ANSWERS // QUESTIONS):
                    session.answer(code, {photo: applies[photo] for photo in ask(session, code)})
            run_aia("train", folder, "-o", model_file, "--preset", self.preset)
            model = aia.load(model_file)
        scores = model.scores(list(self.unseen))[:, [model.vocabulary.index(code) for code in self.codes]]
        present = word_matrix(list(self.unseen.values()), self.words).toarray() > 0
        return measure(scores, present) | output_figures(scores, present)

    def scale(self) -> Iterator[Row]:
        """The model has the starter words. The photos are tiny files with made-up predictions."""
        model = aia.Annotator(words=aia.starter_words()).fit([])
        real = model.predict(list(self.library)[:500])
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["AIA_CACHE"] = scratch
            model.save(Path(scratch, "model.aia"))
            _fill_library(Path(scratch, "photos"), model, real, next(iter(self.library)))
            yield from _timings(Path(scratch, "model.aia"), Path(scratch, "photos"))


def _fill_library(folder: Path, model: aia.Annotator, real: Prediction, photo: Path) -> None:
    folder.mkdir()
    Image.open(photo).resize((32, 24)).save(folder / "tiny.jpg")
    content = (folder / "tiny.jpg").read_bytes()
    for number in range(MANY_PHOTOS):
        (folder / str(number // 250)).mkdir(exist_ok=True)
        (folder / f"{number // 250}/{number}.jpg").write_bytes(content + b"%d" % number)
    time.sleep(2.1)  # younger files are not trusted by the cache
    with ScoreCache(model.fingerprint, len(model.vocabulary), enabled=True) as cache:
        for _ in score_folders(Walk([folder], print, list_with_state), MadeUpPredictor(real), cache):
            pass


def _timings(model_file: Path, folder: Path) -> Iterator[Row]:
    command = [sys.executable, "-m", "aia", "review", model_file, folder, "--no-browser"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        address = urlsplit(process.stdout.readline().strip())
        connection = HTTPConnection(address.netloc)

        def post(action: str, **fields: object) -> dict:
            connection.request("POST", address.path + action, json.dumps(fields))
            return json.load(connection.getresponse())

        cards = post("questions", keyword="dog")["cards"]
        for card in cards:
            connection.request("GET", f"{address.path}thumbnail/{card['photo']}")
            connection.getresponse().read()
        first = time.perf_counter() - start
        rounds = []
        for _ in range(10):
            numbers = [card["photo"] for card in cards]
            post("answer", keyword="dog", yes=numbers[::2], no=numbers[1::2])
            start = time.perf_counter()
            cards = post("questions", keyword="dog")["cards"]
            rounds.append(time.perf_counter() - start)
        while post("overview")["scanned"] < MANY_PHOTOS:
            time.sleep(1)
        process.terminate()
        _, _, usage = os.wait4(process.pid, 0)
    yield f"{MANY_PHOTOS:,} cached photos: from the command to the first grid", duration(first), first <= 3
    yield "a new order, the slowest of ten", duration(max(rounds)), max(rounds) <= 0.3
    yield "peak memory", f"{usage.ru_maxrss / 1e6:.2f} GB", usage.ru_maxrss < 1e6


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--preset", default="accurate")
@click.option(
    "--held-out", is_flag=True, help="Judge on a quarter of the training images, to choose settings."
)
def main(parts: tuple[str, ...], preset: str, held_out: bool) -> None:
    report(Review(preset, held_out), parts or PARTS)


if __name__ == "__main__":
    main()
