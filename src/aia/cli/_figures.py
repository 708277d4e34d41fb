"""Prints a model's figures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from aia._base.keywords import DEFAULT_CONFIDENCE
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

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
queries_option = click.option(
    "--queries/--no-queries", default=None, help="Measure multi-word queries.  [default: if that is quick]"
)


def wants_queries(choice: bool | None, present: "Array") -> bool:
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
    return "-" if figure is None else f"{figure:.1f}" if isinstance(figure, float) else printable(figure)


def print_figures(figures: Mapping[str, Any]) -> None:
    lines = [
        f"{title:23}" + "  ".join(f"{NAMES[name]} {shown(figures[name])}" for name in names)
        for title, names in LINES.items()
        if names[0] in figures
    ]
    if "queries" in figures:
        lines[-1] += "  ({queries} queries of {query_words} words)".format(**figures)
    wanted, least = figures.get("wanted_precision"), figures.get("min_confidence", DEFAULT_CONFIDENCE)
    title = (
        f"At precision {wanted:g}"
        if wanted is not None
        else "Default output"
        if least == DEFAULT_CONFIDENCE
        else f"At confidence {least:g}"
    )
    default = title.ljust(23) + (
        "P {default_precision:.1f}  R {default_recall:.1f}  "
        "({default_keywords_per_image:.1f} keywords per image)"
    )
    heading = "{images} images, {words} keywords"
    click.echo("\n".join([heading.format(**figures), lines[0], default.format(**figures), *lines[1:]]))


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """The first column to the left, the others to the right."""
    cells = [list(header), *([shown(cell) for cell in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *rest in cells:
        click.echo("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip())
