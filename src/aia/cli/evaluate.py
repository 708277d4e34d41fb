"""``aia evaluate``."""

import json
from pathlib import Path
from typing import Any

import click

from aia.cli._common import PATH, Failures, jobs_option, min_confidence_option, precision_option, say
from aia.cli._figures import json_option, print_figures, print_table, queries_option, wants_queries
from aia.cli._labelled import labels_argument, read_labelled, score_labelled
from aia.cli._library import html_option
from aia.errors import InputError


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@labels_argument
@min_confidence_option
@precision_option
@json_option
@click.option("--per-keyword", is_flag=True, help="Add each keyword's figures.")
@html_option
@queries_option
@jobs_option
def evaluate(
    model_file: Path,
    labels: Path,
    reading: dict[str, Any],
    min_confidence: float | None,
    precision: float | None,
    as_json: bool,
    per_keyword: bool,
    html: Path | None,
    queries: bool | None,
    jobs: int | None,
) -> None:
    """Measure a model on tagged images that it has not seen.

    LABELS is as for train. Figures are in per cent, over the keywords that both the model and LABELS have.
    """
    from aia._base.keywords import cut_off
    from aia.annotator import load
    from aia.evaluation.metrics import keyword_figures, measure, output_figures
    from aia.evaluation.queries import query_figures, query_results

    model = load(model_file, jobs=jobs, progress=True)
    least: Any = cut_off(None, min_confidence, precision)
    in_use = {"min_confidence": least, "wanted_precision": precision}
    if precision is not None:
        least = model.cut_offs(precision).clip(least)
    with Failures() as failures:
        labelled = read_labelled(labels, failures, **reading)
        if html and not isinstance(labelled.inputs, list):
            raise InputError(f"{labels}: --html needs images to show, but this holds features")
        names, scores, present, _ = score_labelled(model, labelled, failures)
        figures = measure(scores, present) | output_figures(scores, present, least) | in_use
        if wants_queries(queries, present):
            figures |= query_figures(query_results(scores, present))
        keywords = keyword_figures(scores, present, model.vocabulary) if per_keyword or html else []
        if html:
            from aia.report import write_evaluation_page

            write_evaluation_page(
                html,
                title=f"{model_file.name} on {labels.name}",
                images=names,
                vocabulary=model.vocabulary,
                scores=scores,
                present=present,
                figures=figures,
                per_keyword=keywords,
                workers=model.workers,
            )
            say(f"Wrote {html}.")
        if as_json:
            click.echo(json.dumps(figures | ({"per_keyword": keywords} if per_keyword else {})))
            return
        print_figures(figures)
        if per_keyword:
            click.echo()
            print_table(
                ["keyword", "images", "P", "R", "AP", "BEP", "rP"], (row.values() for row in keywords)
            )
