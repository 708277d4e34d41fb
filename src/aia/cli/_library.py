"""What the commands that go through folders of photos share."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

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

Item = TypeVar("Item")


def _checked_page(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        from aia.report import check_page_path

        check_page_path(path)
    return path


html_option = click.option(
    "--html", type=PATH, metavar="FILE", callback=_checked_page, help="Also write a page with thumbnails."
)
no_cache_option = click.option("--no-cache", is_flag=True, help="Neither use nor keep earlier results.")


class Library(NamedTuple):
    model: "Annotator"
    cache: "ScoreCache"
    score: Callable[[Iterable["Folder"]], Iterator["Scored"]]


@contextmanager
def streaming(
    model_file: Path, jobs: int | None, scheduler: str | None, no_cache: bool
) -> Iterator[tuple["Annotator", Callable[..., Iterator["Array | ImageError"]]]]:
    """The model, and its `stream` on whichever workers suit the photos."""
    from aia.annotator import load

    # LibRaw's own threads would exceed --jobs, and once it has started them a forked worker hangs.
    os.environ["OMP_NUM_THREADS"] = "1"
    model = load(model_file, jobs=jobs, cache=not no_cache, lazy=True)
    if not model.reads_images:
        raise InputError(f"{model_file}: the model was trained on features, not images")

    def stream(paths: Iterable[str], with_embedding: bool) -> Iterator["Array | ImageError"]:
        """A few photos come as a list, and are not worth starting processes for. Nor is a backbone's work."""
        alone = model.workers.count == 1 or sys.platform != "linux"
        if executor or isinstance(paths, list) or alone or model.extractor.backbone:
            yield from model.stream(paths, executor=executor, with_embedding=with_embedding)
            return
        from concurrent.futures import BrokenExecutor

        from aia.cli._forks import Forks

        try:
            with Forks(model.workers.count) as forks:
                yield from model.stream(paths, executor=forks, with_embedding=with_embedding)
        except BrokenExecutor:
            raise InputError("a worker process was killed, perhaps for memory; run again to go on") from None

    with cluster(scheduler) as executor:
        yield model, stream


@contextmanager
def library(by_likeness: bool = False, **source: Any) -> Iterator[Library]:
    """With `by_likeness`, each row of scores ends in the photo's pretrained embedding, if there is one."""
    from aia.library.score_cache import ScoreCache
    from aia.library.scoring import score_folders

    with streaming(**source) as (model, stream):
        embedded = by_likeness and model.extractor.backbone is not None
        key = None if source["no_cache"] else f"{model.fingerprint}{'-embedded' * embedded}"
        with closing(ScoreCache(key, say)) as cache:
            rows = partial(stream, with_embedding=embedded)
            yield Library(model, cache, partial(score_folders, stream=rows, cache=cache))


def tracked(photos: Iterable[Item], count: Callable[[], int]) -> Iterable[Item]:
    """With a progress bar, if anyone can see it. Only then are the photos counted first."""
    if not sys.stderr.isatty():
        return photos
    from aia._base.workers import Workers

    return Workers(progress=True).track(photos, "Scoring images", count())
