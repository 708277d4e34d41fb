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

    models = [load(path, jobs=jobs, progress=True) for path in (first, second)]
    columns = [{fold(word): column for column, word in enumerate(model.vocabulary)} for model in models]
    words = sorted(columns[0].keys() & columns[1].keys())
    if not words:
        raise InputError(f"{first} and {second} have no keyword in common")
    with Failures() as failures:
        labelled = read_labelled(labels, failures, **reading)
        a = score_labelled(models[0], labelled, failures)
        b = score_labelled(models[1], labelled.only(a.rows), failures)
        in_a, in_b = ([column[word] for word in words] for column in columns)
        present = b.present[:, in_b]
        result = comparison(
            a.scores[np.ix_(b.rows, in_a)], b.scores[:, in_b], present, wants_queries(queries, present)
        )
        if as_json:
            click.echo(json.dumps(result))
            return
        click.echo(printable(f"A: {first}   B: {second}"))
        click.echo("{images} images, {words} keywords\n".format(**result["a"]))
        rows = []
        for name in filter(result["a"].__contains__, NAMES):
            test = result["sign_tests"].get(name)
            tested = [*(test[count] for count in COUNTS), f"{test['p_value']:.2g}"] if test else [""] * 6
            rows.append([NAMES[name], result["a"][name], result["b"][name], *tested])
        print_table(["", "A", "B", "A<B/2", "A worse", "draw", "A better", "A>2B", "p"], rows)
