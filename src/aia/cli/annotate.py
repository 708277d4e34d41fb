"""``aia annotate``."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aia.cli._cluster import scheduler_option
from aia.cli._common import PATH, Failures, jobs_option, min_confidence_option, precision_option, say
from aia.cli._library import Source, html_option, library_of, no_cache_option, tracked
from aia.cli._output import Output, format_option, output_in
from aia.cli._page import PhotoPage
from aia.cli._sidecars import DryRun, Writing, dry_run_option, swept
from aia.cli._stages import Annotated, OnlyUntagged, Report, Sidecars, Stage
from aia.errors import ImageError, InputError

if TYPE_CHECKING:
    from aia._base.keywords import KeywordChoice
    from aia.library.scoring import Scored
    from aia.xmp.names import SidecarFinder


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument(
    "paths", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option("--top", type=click.IntRange(1), help="Give exactly this many keywords.")
@min_confidence_option
@precision_option
@click.option("--only", metavar="WORD", multiple=True, help="Give only this keyword. May be repeated.")
@click.option("--exclude", metavar="WORD", multiple=True, help="Never give this keyword. May be repeated.")
@format_option
@html_option
@click.option("--write-xmp", is_flag=True, help="Add the keywords to XMP sidecars. Images are never changed.")
@dry_run_option
@click.option("--only-untagged", is_flag=True, help="Pass over photos that have keywords of your own.")
@click.option(
    "--sidecar-name",
    type=click.Choice(["auto", "stem", "full"], case_sensitive=False),
    default="auto",
    help="A new sidecar is photo.xmp (stem) or photo.jpg.xmp (full).  "
    "[default: full; for RAW, as the library's others, or else stem]",
)
@no_cache_option
@jobs_option
@scheduler_option
def annotate(
    paths: tuple[str, ...],
    top: int | None,
    min_confidence: float | None,
    precision: float | None,
    only: tuple[str, ...],
    exclude: tuple[str, ...],
    style: str,
    html: Path | None,
    write_xmp: bool,
    dry_run: bool,
    only_untagged: bool,
    sidecar_name: str,
    **scoring: Any,
) -> None:
    """Suggest keywords for images, and for all images under folders.

    Scores are cached, so a run that was stopped resumes, and a second one does only what has changed.
    """
    from aia._base.words import fold
    from aia.library.folders import Walk, list_with_state

    source = Source(**scoring)
    writes = write_xmp and not dry_run
    output = output_in(style, may_close=writes or bool(html))
    page = PhotoPage(html) if html else None
    with Failures() as failures, library_of(source) as library, ExitStack() as stack:
        choice = library.model.choice(top, min_confidence, precision, only=only, exclude=exclude)
        stages: list[Stage] = [Report(output, page)]
        if write_xmp or dry_run or only_untagged:
            finder = _finder(paths, sidecar_name)
        if write_xmp or dry_run:
            changes = DryRun(output.remark, failures) if dry_run else Writing(finder, failures)
            stack.enter_context(closing(changes))
            stages.append(Sidecars(finder, changes, scope=set(map(fold, choice.sought()))))
        if only_untagged:
            stages = [OnlyUntagged(finder, stages)]

        walk = Walk(paths, failures, list_with_state)
        results: Iterable[Scored] = library.score(swept(walk) if writes else walk)
        if not output.to_terminal:  # There the results are their own progress.
            results = tracked(results, partial(_count_images, paths))
        image_count = _pass_through(stages, results, choice, output, failures)
        summaries = [line for stage in stages for line in stage.finish()]

        for note in walk.notes():
            say(note)
        if not (image_count or failures.count):
            raise InputError(f"{', '.join(paths)}: holds no images")
        for line in summaries:
            say(line)
        if page:
            page.write(f"Keywords by {source.model_file.name}", choice, source.workers())


def _pass_through(
    stages: list[Stage],
    results: Iterable[Scored],
    choice: KeywordChoice,
    output: Output,
    failures: Failures,
) -> int:
    """Hand each image that was scored to every stage, and return how many there were."""
    count = 0
    for scored in results:
        if isinstance(scored.result, ImageError):
            output.failure(scored.result)
            failures(scored.result)
            continue
        count += 1
        scores = scored.result.scores
        image = Annotated(scored.path, scores, choice(scores))
        try:
            for stage in stages:
                stage.take(image)
        except InputError as error:
            failures(error)
        if scored.fresh:
            output.flush()
    output.flush()
    return count


def _finder(paths: Iterable[str], naming: str) -> SidecarFinder:
    from aia.library.folders import Walk
    from aia.xmp.names import SidecarFinder

    return SidecarFinder(naming, library=(folder.real for folder in Walk(paths, lambda _: None)))


def _count_images(paths: Iterable[str]) -> int:
    from aia.library.folders import Walk

    return sum(len(folder.images) for folder in Walk(paths, lambda _: None))
