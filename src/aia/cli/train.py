"""``aia train``."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aia.cli._cluster import cluster, scheduler_option
from aia.cli._common import PATH, Failures, jobs_option, printable, say
from aia.cli._labelled import Labelled, optional_labels_argument, read_labelled
from aia.cli._library import no_cache_option
from aia.errors import InputError
from aia.presets import DEFAULT_PRESET, METHODS, PRESETS

if TYPE_CHECKING:
    from aia.annotator import Annotator

_NO_OPTIONS = "preset", "method", "regions", "jobs", "seed", "progress", "words", "language", "cache", "self"


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    if text is None:
        return None
    return [name.strip() for name in text.lower().replace("+", ",").split(",")]


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    if text is None:
        return None
    return [click.FLOAT(part, option, context) for part in text.split(",")]


def _named_words(
    lists: Sequence[str], file: Path | None, starter: bool, language: str | None
) -> dict[str, list[str]]:
    """Return each keyword with its synonyms. A language alone asks for its starter words."""
    from aia.labels.word_lists import read_words, split_words
    from aia.pretrained.starter import ENGLISH, starter_words

    words = [word for text in lists for word in split_words(text)]
    if lists and not words:
        raise InputError("--words names no keyword")
    if starter or (language and not (lists or file)):
        words += starter_words(language or ENGLISH)
    return {word: [] for word in words} | (read_words(file) if file else {})


def _parsed(settings: Sequence[str]) -> dict[str, Any]:
    options = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set needs NAME=VALUE, got {setting!r}")
        if name in _NO_OPTIONS:
            raise InputError(f"{name} is not an option of the method; see aia train --help")
        try:
            options[name.replace("-", "_")] = json.loads(value)
        except ValueError:
            options[name.replace("-", "_")] = value
    return options


def _check_meant(labelled: Labelled) -> None:
    """Stop, before any image is read, at keywords that nobody can have meant."""
    from aia._base.tagging import present_words

    labels = labelled.source
    lists = [frozenset(present_words(tags)) for tags in labelled.keywords]
    counts = Counter(word for words in lists for word in words)
    if not counts and not (labelled.library and labelled.library.circumstances.answers):
        raise InputError(f"{labels}: no image has a keyword; give --words or --starter-words")
    if labelled.library:  # its doubtful keywords are held back
        return
    example = ", ".join(repr(word[:60]) for word in list(counts)[:3])
    if len(set(lists)) == 1:
        raise InputError(
            f"{labels}: every image has {example}, so nothing shows where a keyword does not apply"
        )
    if len(lists) >= 30 and max(counts.values()) == 1:
        raise InputError(
            f"{labels}: no two images share a keyword ({example}); see --keyword-column and --separator"
        )


def _without_tags(labels: Path | None, failures: Failures, reading: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `Annotator.fit` for words alone."""
    from aia.library.folders import Walk

    if labels is None:
        return {"images": []}
    if labels.is_dir():
        return {"images": list(Walk([labels], failures).images())}
    return {"images": read_labelled(labels, failures, with_untagged=True, **reading).inputs}


def _with_tags(labelled: Labelled, learn: list[str]) -> dict[str, Any]:
    """Return the arguments of `Annotator.fit`. Every keyword of a table or of class folders is meant."""
    from aia._base.tagging import present_words

    if labelled.library is None:
        every = {word for tags in labelled.keywords for word in present_words(tags)}
        return {"images": labelled.inputs, "keywords": labelled.keywords, "learn": [*learn, *every]}
    return labelled.library.training_arguments(labelled.inputs, labelled.keywords) | {"learn": learn}


@click.command()
@optional_labels_argument
@click.option("--output", "-o", type=PATH, required=True, metavar="MODEL", help="The model file to write.")
@click.option(
    "--preset", help=f"One of {', '.join(PRESETS)}.  [default: {DEFAULT_PRESET}; with words, accurate]"
)
@click.option(
    "--words", metavar="LIST", multiple=True, help='Keywords that need no example: "dog,sandy beach".'
)
@click.option(
    "--words-file", type=PATH, metavar="FILE", help="Such keywords, one on each line, or Lightroom's list."
)
@click.option("--starter-words", is_flag=True, help="A few hundred everyday ones.")
@click.option("--language", metavar="CODE", help="Of the starter words: en, de, fr, es, it, pt, ja or zh.")
@click.option("--learn", metavar="WORD", multiple=True, help="Never hold this keyword or branch back.")
@click.option("--ignore", metavar="WORD", multiple=True, help="Leave this keyword or branch out.")
@click.option("--ignore-tags", is_flag=True, help="Use the words alone, and none of the photos' keywords.")
@click.option("--method", help=f"Instead of the preset's: {', '.join(METHODS)}.")
@click.option(
    "--regions", callback=_names, metavar="LIST", help="Some of whole,roi,bg.  [default: all three]"
)
@click.option("--roi", metavar="KIND", help="salient, or grid for the centred square.  [default: salient]")
@click.option(
    "--features", callback=_names, metavar="LIST", help="A subset of the paper's, such as rgb,haar,sift."
)
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="An option of the method.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds every random choice."
)
@click.option("--backbone", metavar="NAME|FOLDER|FILE", help="Instead of the preset's pretrained network.")
@click.option(
    "--mean", callback=_numbers, metavar="R,G,B", help="Of an ONNX file's input.  [default: ImageNet's]"
)
@click.option("--deviation", callback=_numbers, metavar="R,G,B", help="Likewise; pixels run from 0 to 1.")
@no_cache_option
@jobs_option
@scheduler_option
def train(
    labels: Path | None,
    output: Path,
    settings: Sequence[str],
    reading: dict[str, Any],
    scheduler: str | None,
    words: Sequence[str],
    words_file: Path | None,
    starter_words: bool,
    learn: Sequence[str],
    ignore: Sequence[str],
    ignore_tags: bool,
    no_cache: bool,
    **chosen: Any,
) -> None:
    """Learn keywords from tagged images, or from their words alone.

    LABELS is a table with the columns image (relative to the table) and keywords (joined by ;), a folder of
    photos that carry keywords or lie in a folder per class, or a file of features. With words, no photo needs
    a tag, and LABELS can be left out.

    A keyword that the photos in a folder carry is held back unless it holds on other days or in other folders
    too. So are dates, names and places.
    """
    from aia.annotator import Annotator
    from aia.io.atomic import check_writable
    from aia.io.model_file import is_model

    start = time.perf_counter()
    options = {name: value for name, value in chosen.items() if value is not None}
    named = _named_words(words, words_file, starter_words, chosen["language"])
    if not named and labels is None:
        raise click.UsageError("give LABELS to learn from, or --words or --starter-words")
    if not named and ignore_tags:
        raise click.UsageError("--ignore-tags needs --words, --words-file or --starter-words")
    model = Annotator(**{**_parsed(settings), **options}, words=named, progress=True, cache=not no_cache)
    check_writable(output, is_model, "an aia model")
    with Failures() as failures, cluster(scheduler) as executor:
        if labels is None or ignore_tags:
            arguments = _without_tags(labels, failures, reading)
        else:
            labelled = read_labelled(labels, failures, with_untagged=bool(named), **reading)
            if not named:
                _check_meant(labelled)
            arguments = _with_tags(labelled, list(learn))
        model.fit(**arguments, ignore=ignore, on_error=failures, executor=executor)
        model.save(output)
        _report(model, output, time.perf_counter() - start)


def _report(model: Annotator, output: Path, seconds: float) -> None:
    from aia.report.training import report_lines

    quality = model.quality
    learned = len(model.vocabulary) - len(quality["held_back"])
    source = f"{quality['training_images']} images" if quality["training_images"] else "their text"
    say(
        f"Learned {learned} keywords from {source} in "
        f"{seconds:.1f} s, and wrote {output} ({output.stat().st_size / 1e6:.1f} MB)."
    )
    if "neighbour_recall" in quality:
        say(f"The index found {quality['neighbour_recall']:.1f}% of a sample's nearest neighbours.")
    preset = model.preset if model.reads_images else None
    for line in report_lines(quality, preset):
        click.echo(printable(line))
