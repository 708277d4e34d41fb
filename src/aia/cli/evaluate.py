"""``aia evaluate``."""

import json
from pathlib import Path

import click

from aia.cli._common import PATH, Failures, jobs_option
from aia.cli._figures import print_figures
from aia.cli._labelled import labels_argument, read_labelled, score_labelled


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@labels_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@jobs_option
def evaluate(model_file: Path, labels: Path, as_json: bool, jobs: int | None) -> None:
    """Measure a model on tagged images that it has not seen.

    Figures are in per cent, over the keywords that both the model and LABELS have.
    """
    from aia.annotator import load
    from aia.calibration import DEFAULT_CONFIDENCE
    from aia.evaluation.metrics import measure, output_figures

    model = load(model_file, jobs=jobs, progress=True)
    with Failures() as failures:
        _, scores, present = score_labelled(model, read_labelled(labels, failures), failures)
        figures = measure(scores, present) | output_figures(scores, present, DEFAULT_CONFIDENCE)
        if as_json:
            click.echo(json.dumps(figures))
        else:
            print_figures(figures)
