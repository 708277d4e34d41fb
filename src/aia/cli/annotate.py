"""``aia annotate``."""

from pathlib import Path
from typing import Any

import click

from aia.cli._cluster import scheduler_option
from aia.cli._common import PATH, Failures, jobs_option, min_confidence_option, precision_option, say
from aia.cli._library import html_option, library, no_cache_option, tracked
from aia.cli._output import Output, format_option
from aia.cli._sidecars import Tally, dry_run_option, swept
from aia.errors import ImageError, InputError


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
    **source: Any,
) -> None:
    """Suggest keywords for images, and for all images under folders.

    Scores are cached, so a run that was stopped resumes, and a second one does only what has changed.
    """
    from aia._base.keywords import best_keywords, cut_off
    from aia._base.words import chosen_columns, fold
    from aia.library.folders import Walk, list_with_state

    if write_xmp or dry_run or only_untagged:
        from aia.xmp.changes import plan_tagging
        from aia.xmp.photo_keywords import PhotoKeywords
    if html:
        from aia.report import MAX_PHOTOS, write_page

    writes = write_xmp and not dry_run
    output = Output(style, may_close=writes or bool(html))
    with (
        Failures() as failures,
        library(**source) as (model, _, score),
        Tally(output.remark if dry_run else None, failures) as tally,
    ):
        columns = chosen_columns(model.vocabulary, only, exclude)
        vocabulary, least = (
            [model.vocabulary[column] for column in columns],
            cut_off(top, min_confidence, precision),
        )
        own_least = None if precision is None else model.cut_offs(precision)[columns]
        scope, walk = set(map(fold, vocabulary)), Walk(paths, failures, list_with_state)
        done = tagged = 0
        page_images, page_scores = [], []
        results: Any = score(swept(walk) if writes else walk)
        if not output.to_terminal:  # there the results are their own progress
            results = tracked(
                results, lambda: sum(len(folder.images) for folder in Walk(paths, lambda _: None))
            )
        for path, scores, fresh in results:
            if isinstance(scores, ImageError):
                output.failure(scores)
                failures(scores)
                continue
            scores = scores[columns]
            if own_least is not None:
                scores[scores < own_least] = -1  # below every cut-off, on the page too
            keywords, passed_over = best_keywords(scores, vocabulary, top, least), False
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
            if html and done <= MAX_PHOTOS:
                page_images.append(path)
                page_scores.append(scores)
            if fresh:
                output.flush()
        output.flush()
        tally.settle()
        for note in walk.notes():
            say(note)
        if not (done or tagged or failures.count):
            raise InputError(f"{', '.join(paths)}: holds no images")
        if only_untagged:
            say(f"Passed over {tagged} tagged {'photo' if tagged == 1 else 'photos'}.")
        if write_xmp or dry_run:
            say(tally)
        if html:
            model.workers.progress = True
            write_page(
                html,
                title=f"Keywords by {source['model_file'].name}",
                images=page_images,
                vocabulary=vocabulary,
                scores=page_scores,
                top=top,
                min_confidence=least,
                workers=model.workers,
            )
            say(f"Wrote {html}" + (f", with the first {MAX_PHOTOS} photos." if done > MAX_PHOTOS else "."))
