"""Prints a model's figures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from aia.cli._common import printable, say
from aia.errors import InputError

if TYPE_CHECKING:
    from aia._base.arrays import Array

QUICK_RANKS = 20_000_000  # queries × images that take about a second
NAMES = {
    "precision": "P", "recall": "R", "f1": "F1", "n_plus": "N+", "e": "E", "map": "MAP", "bep": "BEP",
    "rp": "rP", "rp_plus": "rP+", "imap": "iMAP", "ibep": "iBEP", "map_single": "MAP(S)",
    "map_multiple": "MAP(M)", "map_easy": "MAP(E)", "map_hard": "MAP(H)", "map_all": "MAP(A)",
    "bep_all": "BEP(A)",
}  # fmt: skip
LINES = {
    "Five words per image": ("precision", "recall", "f1", "n_plus", "e"),
    "Images for a keyword": ("map", "bep", "rp", "rp_plus"),
    "Keywords for an image": ("imap", "ibep"),
    "Multi-word queries": ("map_single", "map_multiple", "map_easy", "map_hard", "map_all", "bep_all"),
}
OUTPUT_LINE = (
    "P {default_precision:.1f}  R {default_recall:.1f}  ({default_keywords_per_image:.1f} keywords per image)"
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
queries_option = click.option(
    "--queries/--no-queries", default=None, help="Measure multi-word queries.  [default: if that is quick]"
)


def wants_queries(choice: bool | None, present: Array) -> bool:
    from aia.evaluation.queries import queries_of

    if choice is not None:
        return choice
    try:
        queries_of(present, min(QUICK_RANKS // len(present), 100_000))
    except InputError:
        say("Left out the multi-word queries, which are many; --queries measures them.")
        return False
    return True


def shown(figure: object) -> str:
    if figure is None:
        return "-"
    if isinstance(figure, float):
        return f"{figure:.1f}"
    return printable(figure)


def print_figures(figures: Mapping[str, Any]) -> None:
    lines = {
        title: "  ".join(f"{NAMES[name]} {shown(figures[name])}" for name in names)
        for title, names in LINES.items()
        if names[0] in figures
    }
    if "queries" in figures:
        lines["Multi-word queries"] += "  ({queries} queries of {query_words} words)".format(**figures)
    titled = list(lines.items())
    titled.insert(1, (_output_title(figures), OUTPUT_LINE.format(**figures)))
    click.echo("{images} images, {words} keywords".format(**figures))
    for title, line in titled:
        click.echo(f"{title:23}{line}")


def _output_title(figures: Mapping[str, Any]) -> str:
    from aia._base.keywords import DEFAULT_CONFIDENCE

    precision = figures.get("wanted_precision")
    if precision is not None:
        return f"At precision {precision:g}"
    least = figures.get("min_confidence", DEFAULT_CONFIDENCE)
    if least != DEFAULT_CONFIDENCE:
        return f"At confidence {least:g}"
    return "Default output"


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print the first column to the left, and the others to the right."""
    cells = [list(header), *([shown(cell) for cell in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *rest in cells:
        click.echo("  ".join([name.ljust(first), *map(str.rjust, rest, widths, strict=True)]).rstrip())
