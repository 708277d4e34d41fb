"""``aia search``."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aia.cli._cluster import scheduler_option
from aia.cli._common import PATH, Failures, jobs_option, say
from aia.cli._library import Library, Source, html_option, library_of, no_cache_option, tracked
from aia.cli._output import format_option, output_in
from aia.errors import InputError

if TYPE_CHECKING:
    from aia._base.arrays import Array
    from aia._base.keywords import Keyword
    from aia.annotator import Annotator
    from aia.library.folders import Folder
    from aia.library.query import Factor, Word
    from aia.library.scoring import Scored


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("--like", type=PATH, metavar="IMAGE", help="Find photos that resemble this one.")
@click.option(
    "--text",
    metavar="PHRASE",
    help='Find photos that fit any phrase. It cannot negate: "no dog" finds dogs. Needs the preset accurate.',
)
@click.option("--without", metavar="WORD", multiple=True, help="Leave out photos that show this.")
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
    without: tuple[str, ...],
    top: int,
    style: str,
    html: Path | None,
    rescan: bool,
    **scoring: Any,
) -> None:
    """Rank the photos under FOLDER by the chance that they show every WORD, or by --text or --like.

    The first search scores each photo; later ones use the cache.
    """
    from aia.library.query import Without, Word
    from aia.library.search import Search

    text = (text or "").strip()
    if not (words or like or text or without):
        raise click.UsageError("give a WORD to search for, --text PHRASE or --like IMAGE")
    source = Source(**scoring)
    with Failures() as failures, library_of(source) as library:
        model = library.model
        query = [_term(model, word) for word in words]
        terms = [factor for factor in query if isinstance(factor, Word)]
        query += [Without(_term(model, word)) for word in without]
        if text:
            query.append(_phrase(model, text, source.model_file))
        if like:
            query.append(_likeness(model, like))

        photos = Search(folder, library.cache, partial(_score_tracked, library), failures, source.workers())
        if rescan:
            photos.check_every_file()
        hits = photos.best(query, top)
        if not hits and not failures.count:
            raise InputError(f"{folder}: holds no images")
        if without:
            hits = [hit for hit in hits if hit.relevance > 0]
        output = output_in(style)
        for hit in hits:
            output.result(hit.path, _shown_keywords(model, terms, hit.scores), hit.relevance)
        output.flush()
        if html:
            from aia.report import write_page

            asked_for = [
                *words,
                *(f"without {word}" for word in without),
                text,
                f"like {like.name}" if like else "",
            ]
            write_page(
                html,
                title=f"Search: {', '.join(filter(None, asked_for))}",
                images=[hit.path for hit in hits],
                vocabulary=model.vocabulary,
                scores=[hit.scores for hit in hits],
                relevance=[hit.relevance for hit in hits],
                workers=source.workers(),
            )
            say(f"Wrote {html}.")


def _term(model: Annotator, word: str) -> Factor:
    from aia.library.query import Phrase, term_of

    term = term_of(model, word)
    if isinstance(term, Phrase):
        say(f"The model has no keyword {word!r}, so it is searched as a phrase.")
    return term


def _phrase(model: Annotator, text: str, model_file: Path) -> Factor:
    from aia.library.query import Phrase

    if not model.reads_text:
        raise InputError(f"{model_file}: --text needs a model of the preset accurate, on SigLIP or SigLIP 2")
    return Phrase(model.match_phrase(text))


def _likeness(model: Annotator, image: Path) -> Factor:
    from aia.library.query import likeness_to

    (scores,), (embedding,) = model.predict([image])
    return likeness_to(model, scores, embedding)


def _score_tracked(library: Library, folders: list[Folder]) -> Iterable[Scored]:
    return tracked(library.score(folders), lambda: sum(len(folder.images) for folder in folders))


def _shown_keywords(model: Annotator, terms: list[Word], scores: Array) -> list[Keyword]:
    """Return the best keyword of each term, or without terms those that the photo would be given."""
    from aia._base.keywords import Keyword

    if not terms:
        return model.keywords(scores)
    columns = [max(term.columns, key=scores.__getitem__) for term in terms]
    return [Keyword(model.vocabulary[column], float(scores[column])) for column in columns]
