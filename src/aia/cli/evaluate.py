"""``aia evaluate``."""

import json
from pathlib import Path

import click

from aia.cli._common import PATH, Failures, jobs_option
from aia.cli._figures import json_option, print_figures, print_table, queries_option, wants_queries
from aia.cli._labelled import labels_argument, read_labelled, score_labelled


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@labels_argument
@json_option
@click.option("--per-keyword", is_flag=True, help="Add each keyword's figures.")
@queries_option
@jobs_option
def evaluate(
    model_file: Path, labels: Path, as_json: bool, per_keyword: bool, queries: bool | None, jobs: int | None
) -> None:
    """Measure a model on tagged images that it has not seen.

    LABELS is as for train. Figures are in per cent, over the keywords that both the model and LABELS have.
    """
    from aia.annotator import load
    from aia.calibration import DEFAULT_CONFIDENCE
    from aia.evaluation.metrics import keyword_figures, measure, output_figures
    from aia.evaluation.queries import query_figures, query_results

    model = load(model_file, jobs=jobs, progress=True)
    with Failures() as failures:
        _, scores, present, _ = score_labelled(model, read_labelled(labels, failures), failures)
        figures = measure(scores, present) | output_figures(scores, present, DEFAULT_CONFIDENCE)
        if wants_queries(queries, present):
            figures |= query_figures(query_results(scores, present))
        keywords = keyword_figures(scores, present, model.vocabulary) if per_keyword else []
        if as_json:
            click.echo(json.dumps(figures | ({"per_keyword": keywords} if per_keyword else {})))
            return
        print_figures(figures)
        if per_keyword:
            click.echo()
            print_table(
                ["keyword", "images", "P", "R", "AP", "BEP", "rP"], (row.values() for row in keywords)
            )
