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
    from aia._base.workers import Workers
    from aia.annotator import load
    from aia.evaluation.metrics import keyword_figures, measure, output_figures
    from aia.evaluation.queries import query_figures, query_results

    model = load(model_file, jobs=jobs, progress=True)
    choice = model.choice(min_confidence=min_confidence, precision=precision)
    in_use = {"min_confidence": choice.min_confidence, "wanted_precision": precision}
    with Failures() as failures:
        labelled = read_labelled(labels, failures, **reading)
        if html and labelled.holds_features:
            raise InputError(f"{labels}: --html needs images to show, but this holds features")
        names, scores, present, _ = score_labelled(model, labelled, failures)
        figures = measure(scores, present) | output_figures(scores, present, choice.cut_offs) | in_use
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
                workers=Workers(jobs, progress=True),
            )
            say(f"Wrote {html}.")
        if as_json:
            listed = {"per_keyword": keywords} if per_keyword else {}
            click.echo(json.dumps(figures | listed))
            return
        print_figures(figures)
        if per_keyword:
            click.echo()
            header = ["keyword", "images", "P", "R", "AP", "BEP", "rP"]
            print_table(header, [row.values() for row in keywords])
