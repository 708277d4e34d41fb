"""``aia compare``."""

import json
from pathlib import Path
from typing import Any

import click

from aia.cli._common import PATH, Failures, jobs_option, printable
from aia.cli._figures import NAMES, json_option, print_table, queries_option, wants_queries
from aia.cli._labelled import labels_argument, read_labelled, score_labelled
from aia.errors import InputError

COUNTS = ("twice_worse", "worse", "draw", "better", "twice_better")


@click.command()
@click.argument("first", metavar="A", type=PATH)
@click.argument("second", metavar="B", type=PATH)
@labels_argument
@json_option
@queries_option
@jobs_option
def compare(
    first: Path,
    second: Path,
    labels: Path,
    reading: dict[str, Any],
    as_json: bool,
    queries: bool | None,
    jobs: int | None,
) -> None:
    """Measure two models on the same tagged images, and test whether they differ.

    Only the keywords that A, B and LABELS all have are counted. The counts say for how many keywords, images
    or queries A is worse or better than B; p is the two-sided sign test, with draws dropped.
    """
    import numpy as np

    from aia._base.words import fold
    from aia.annotator import load
    from aia.evaluation.significance import comparison

    model_a = load(first, jobs=jobs, progress=True)
    model_b = load(second, jobs=jobs, progress=True)
    columns_a = {fold(word): column for column, word in enumerate(model_a.vocabulary)}
    columns_b = {fold(word): column for column, word in enumerate(model_b.vocabulary)}
    words = sorted(columns_a.keys() & columns_b.keys())
    if not words:
        raise InputError(f"{first} and {second} have no keyword in common")
    in_a = [columns_a[word] for word in words]
    in_b = [columns_b[word] for word in words]
    with Failures() as failures:
        labelled = read_labelled(labels, failures, **reading)
        a = score_labelled(model_a, labelled, failures)
        b = score_labelled(model_b, labelled.only(a.rows), failures)
        present = b.present[:, in_b]
        scores_a = a.scores[np.ix_(b.rows, in_a)]
        result = comparison(scores_a, b.scores[:, in_b], present, wants_queries(queries, present))
        if as_json:
            click.echo(json.dumps(result))
            return
        click.echo(printable(f"A: {first}   B: {second}"))
        click.echo("{images} images, {words} keywords\n".format(**result["a"]))
        rows = [_row(name, result) for name in NAMES if name in result["a"]]
        print_table(["", "A", "B", "A<B/2", "A worse", "draw", "A better", "A>2B", "p"], rows)


def _row(measure: str, result: dict[str, Any]) -> list[object]:
    figures = [NAMES[measure], result["a"][measure], result["b"][measure]]
    test = result["sign_tests"].get(measure)
    if not test:
        return figures + [""] * (len(COUNTS) + 1)
    return [*figures, *(test[count] for count in COUNTS), f"{test['p_value']:.2g}"]
