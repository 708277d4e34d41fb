"""What the commands that go through folders of photos share."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from aia.cli._cluster import cluster
from aia.cli._common import PATH
from aia.errors import ImageError, InputError

if TYPE_CHECKING:
    from aia._base.prediction import Prediction
    from aia._base.workers import Workers
    from aia.annotator import Annotator
    from aia.library.folders import Folder
    from aia.library.score_cache import ScoreCache
    from aia.library.scoring import Scored


def _checked_page(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        from aia.report import check_page_path

        check_page_path(path)
    return path


html_option = click.option(
    "--html", type=PATH, metavar="FILE", callback=_checked_page, help="Also write a page with thumbnails."
)
no_cache_option = click.option("--no-cache", is_flag=True, help="Neither use nor keep earlier results.")


class Source(NamedTuple):
    """The model, and the options that say how photos are scored."""

    model_file: Path
    jobs: int | None
    scheduler: str | None
    no_cache: bool

    def workers(self) -> Workers:
        """Return threads for the command's other work."""
        from aia._base.workers import Workers

        return Workers(self.jobs, progress=True)


@dataclass(frozen=True)
class Predictor:
    """Runs a model on whichever workers suit it and the number of photos."""

    source: Source
    model: Annotator
    cluster: Executor | None

    def few(self, paths: list[str]) -> Iterator[Prediction | ImageError]:
        return self.model.predict_each(paths, executor=self.cluster)

    def many(self, paths: Iterator[str]) -> Iterator[Prediction | ImageError]:
        jobs = self.source.workers().count
        if self.cluster or self.model.releases_gil or jobs == 1:
            return self.model.predict_each(paths, executor=self.cluster)
        from aia.cli._processes import predict_on_processes

        return predict_on_processes(self.source.model_file, self.model.fingerprint, jobs, paths)


@contextmanager
def predictor_of(source: Source) -> Iterator[Predictor]:
    from aia.annotator import load

    model = load(source.model_file, jobs=source.jobs, cache=not source.no_cache, lazy=True)
    if not model.reads_images:
        raise InputError(f"{source.model_file}: the model was trained on features, not images")
    with cluster(source.scheduler) as executor:
        yield Predictor(source, model, executor)


class Library(NamedTuple):
    predictor: Predictor
    cache: ScoreCache

    @property
    def model(self) -> Annotator:
        return self.predictor.model

    def score(self, folders: Iterable[Folder]) -> Iterator[Scored]:
        from aia.library.scoring import score_folders

        return score_folders(folders, self.predictor, self.cache)


@contextmanager
def library_of(source: Source) -> Iterator[Library]:
    from aia.library.score_cache import ScoreCache

    with predictor_of(source) as predictor:
        model = predictor.model
        with ScoreCache(model.fingerprint, len(model.vocabulary), enabled=not source.no_cache) as cache:
            yield Library(predictor, cache)


def tracked[Item](photos: Iterable[Item], count: Callable[[], int]) -> Iterable[Item]:
    """Add a progress bar, if anyone can see it. Only then are the photos counted first."""
    if not sys.stderr.isatty():
        return photos
    from aia._base.workers import Workers

    return Workers(progress=True).track(photos, "Scoring images", count())
