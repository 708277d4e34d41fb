"""``aia annotate``."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aia.cli._cluster import scheduler_option
from aia.cli._common import PATH, Failures, counted, jobs_option, min_confidence_option, precision_option, say
from aia.cli._library import Source, html_option, library_of, no_cache_option, tracked
from aia.cli._output import format_option, output_in
from aia.cli._page import PhotoPage
from aia.cli._sidecars import Tally, dry_run_option, swept
from aia.errors import ImageError, InputError

if TYPE_CHECKING:
    from aia.library.scoring import Scored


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
    help="A new sidecar is photo.xmp (stem) or photo.jpg.xmp (full).  [default: stem for RAW, else full]",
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

    if write_xmp or dry_run or only_untagged:
        from aia.xmp.changes import plan_tagging
        from aia.xmp.photo_keywords import PhotoKeywords

    source = Source(**scoring)
    writes = write_xmp and not dry_run
    output = output_in(style, may_close=writes or bool(html))
    page = PhotoPage(html) if html else None
    with (
        Failures() as failures,
        library_of(source) as library,
        Tally(output.remark if dry_run else None, failures) as tally,
    ):
        choice = library.model.choice(top, min_confidence, precision, only=only, exclude=exclude)
        scope = set(map(fold, choice.sought()))
        walk = Walk(paths, failures, list_with_state)
        results: Iterable[Scored] = library.score(swept(walk) if writes else walk)
        if not output.to_terminal:  # there the results are their own progress
            results = tracked(results, partial(_count_images, paths))
        done = 0
        tagged = 0
        for path, result, _, fresh in results:
            if isinstance(result, ImageError):
                output.failure(result)
                failures(result)
                continue
            keywords = choice(result.scores)
            passed_over = False
            tally.wait_for(path)
            try:
                passed_over = only_untagged and bool(PhotoKeywords(path, shared=True).users)
                if not passed_over:
                    output.result(path, keywords)
                if write_xmp or dry_run:
                    found = PhotoKeywords(path, shared=sidecar_name == "stem", naming=sidecar_name)
                    # A photo that is passed over still has its sidecar kept up to date.
                    words = [] if passed_over else [word for word, _ in keywords]
                    tally(plan_tagging(found, words, () if passed_over else scope))
            except InputError as error:
                failures(error)
            if passed_over:
                tagged += 1
                continue
            done += 1
            if page:
                page.add(path, result.scores)
            if fresh:
                output.flush()
        output.flush()
        tally.settle()
        for note in walk.notes():
            say(note)
        if not (done or tagged or failures.count):
            raise InputError(f"{', '.join(paths)}: holds no images")
        if only_untagged:
            say(f"Passed over {counted(tagged, 'tagged photo')}.")
        if write_xmp or dry_run:
            say(tally)
        if page:
            page.write(f"Keywords by {source.model_file.name}", choice, source.workers())


def _count_images(paths: Iterable[str]) -> int:
    from aia.library.folders import Walk

    return sum(len(folder.images) for folder in Walk(paths, lambda _: None))
