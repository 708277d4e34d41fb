"""``aia search``."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from aia.cli._cluster import scheduler_option
from aia.cli._common import PATH, Failures, jobs_option, say
from aia.cli._library import html_option, library, no_cache_option, tracked
from aia.cli._output import Output, format_option
from aia.errors import ImageError, InputError


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("--like", type=PATH, metavar="IMAGE", help="Find photos that resemble this one.")
@click.option("--text", metavar="PHRASE", help="Find photos that fit any phrase. Needs the preset accurate.")
@click.option("--top", type=click.IntRange(1), default=20, show_default=True, help="How many photos to give.")
@format_option
@html_option
@click.option(
    "--rescan/--no-rescan",
    default=True,
    help="Check every file for changes, or only folders and hits.  [default: rescan]",
)
@no_cache_option
@jobs_option
@scheduler_option
def search(
    folder: str,
    words: tuple[str, ...],
    like: Path | None,
    text: str | None,
    top: int,
    style: str,
    html: Path | None,
    rescan: bool,
    **source: Any,
) -> None:
    """Rank the photos under FOLDER by the chance that they show every WORD, or by --text or --like.

    The first search scores each photo; later ones use the cache.
    """
    from aia._base.keywords import Keyword
    from aia.library.folders import Folder
    from aia.library.scoring import Scored
    from aia.library.search import Query, Search

    if not words and like is None and not (text and text.strip()):
        raise click.UsageError("give a WORD to search for, --text PHRASE or --like IMAGE")
    with Failures() as failures, library(**source, by_likeness=bool(like or text)) as (model, cache, score):
        backbone, phrase = model.extractor.backbone, None
        if text:
            if not (backbone and backbone.reads_text):
                raise InputError(
                    f"{source['model_file']}: --text needs a model of the preset accurate, on SigLIP"
                )
            from aia.pretrained.phrases import directions

            phrase = directions(
                [text.replace("|", " ")], model.workers, backbone.folder, model.extractor.cached
            )[0]
        example = None if like is None else model.score_batch([like], backbone is not None)[0]
        if isinstance(example, ImageError):
            raise example
        query = Query(model.vocabulary, words, example, phrase)

        def score_tracked(folders: list[Folder]) -> Iterable[Scored]:
            return tracked(score(folders), lambda: sum(len(folder.images) for folder in folders))

        photos = Search(folder, cache, score_tracked, failures, model.workers, rescan)
        hits = [hit._replace(scores=hit.scores[: len(model.vocabulary)]) for hit in photos.best(query, top)]
        output = Output(style, ranked=True)
        if not hits and not failures.count:
            raise InputError(f"{folder}: holds no images")
        for path, relevance, scores in hits:
            asked = [max(term, key=scores.__getitem__) for term in query.terms]
            keywords = [Keyword(model.vocabulary[column], float(scores[column])) for column in asked]
            output.result(path, keywords or model.keywords(scores), relevance)
        output.flush()
        if html:
            from aia.report import write_page

            model.workers.progress = True
            asked_for = [*words, text, f"like {like.name}" if like else None]
            write_page(
                html,
                title=f"Search: {', '.join(filter(None, asked_for))}",
                images=[hit.path for hit in hits],
                vocabulary=model.vocabulary,
                scores=[hit.scores for hit in hits],
                relevance=[hit.relevance for hit in hits],
                workers=model.workers,
            )
            say(f"Wrote {html}.")
