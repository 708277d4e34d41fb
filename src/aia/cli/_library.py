"""What the commands that go through folders of photos share."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import click

from aia.cli._cluster import cluster
from aia.cli._common import PATH, say
from aia.errors import ImageError, InputError

if TYPE_CHECKING:
    from aia._base.arrays import Array
    from aia.annotator import Annotator
    from aia.library.folders import Folder
    from aia.library.score_cache import ScoreCache
    from aia.library.scoring import Scored
    from aia.xmp.sidecars import Change

Item = TypeVar("Item")


def _checked_page(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        from aia.report import check_page_path

        check_page_path(path)
    return path


html_option = click.option(
    "--html", type=PATH, metavar="FILE", callback=_checked_page, help="Also write a page with thumbnails."
)
no_cache_option = click.option("--no-cache", is_flag=True, help="Neither use nor keep earlier scores.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes to sidecars, and make none.")


class Library(NamedTuple):
    model: "Annotator"
    cache: "ScoreCache"
    score: Callable[[Iterable["Folder"]], Iterator["Scored"]]


@contextmanager
def library(model_file: Path, jobs: int | None, scheduler: str | None, no_cache: bool) -> Iterator[Library]:
    from aia.annotator import load
    from aia.library.score_cache import ScoreCache
    from aia.library.scoring import score_folders

    model = load(model_file, jobs=jobs)
    if not model.reads_images:
        raise InputError(f"{model_file}: the model was trained on features, not images")

    def stream(paths: Iterable[str]) -> Iterator["Array | ImageError"]:
        """A few photos come as a list, and are not worth starting processes for."""
        if executor or isinstance(paths, list) or model.workers.count == 1 or sys.platform != "linux":
            yield from model.stream(paths, executor=executor)
            return
        from concurrent.futures import BrokenExecutor

        from aia.cli._forks import Forks

        try:
            with Forks(model.workers.count) as forks:
                yield from model.stream(paths, executor=forks)
        except BrokenExecutor:
            raise InputError("a worker process was killed, perhaps for memory; run again to go on") from None

    with (
        cluster(scheduler) as executor,
        closing(ScoreCache(None if no_cache else model.fingerprint, say)) as cache,
    ):
        yield Library(model, cache, partial(score_folders, stream=stream, cache=cache))


def tracked(photos: Iterable[Item], count: Callable[[], int]) -> Iterable[Item]:
    """With a progress bar, if anyone can see it. Only then are the photos counted first."""
    if not sys.stderr.isatty():
        return photos
    from aia._base.workers import Workers

    return Workers(progress=True).track(photos, "Scoring images", count())


class Tally:
    """Makes changes to sidecars, or in a dry run shows them, and sums them up."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self.show = show
        self.sidecars = self.added = self.removed = 0

    def __call__(self, changes: Iterable["Change"]) -> None:
        for change in changes:
            if self.show:
                steps = [f"+{word}" for word in change.added] + [f"-{word}" for word in change.removed]
                if change.content is None:
                    steps.append("the file goes")
                self.show(f"{change.sidecar}: {', '.join(steps) or 'only the record changes'}")
            else:
                change.apply()
            self.sidecars += 1
            self.added += len(change.added)
            self.removed += len(change.removed)

    def __str__(self) -> str:
        return (
            f"{'Would change' if self.show else 'Changed'} {self.sidecars} "
            f"{'sidecar' if self.sidecars == 1 else 'sidecars'}; "
            f"keywords: {self.added} added, {self.removed} removed."
        )
