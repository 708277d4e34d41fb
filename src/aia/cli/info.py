"""``aia info``."""

import json
from pathlib import Path

import click

from aia.cli._common import PATH, printable
from aia.cli._figures import json_option


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@json_option
def info(model_file: Path, as_json: bool) -> None:
    """Say what a model is, what it needs, and how well its training went."""
    from aia.annotator import load
    from aia.report.training import report_lines

    model = load(model_file, lazy=True)
    about = model.info()
    paths = sum(not name.isdecimal() for name in model.training_names())
    if as_json:
        click.echo(json.dumps(about | {"training_paths": paths}))
        return
    weights = about["weights"]
    inputs = "" if model.reads_images else ", on own features"
    needed = "{name}, SHA-256 {sha256}".format(**weights) if weights else "none needed"
    facts = {
        "Preset": f"{model.preset}, with the method {model.method}{inputs}",
        "Written": f"by aia {about['aia_version']}, in format {about['format_version']}",
        "Date": about["date"] or "not recorded",
        "Fingerprint": model.fingerprint,
        "Weights": needed,
        "Vectors": f"compare within {about['embedding_space']}" if about["embedding_space"] else "none",
        "Trained on": f"{model.quality['training_images']} images",
        "Privacy": f"the file holds the paths of {paths} training images, and vectors, but no pixels",
        "Keywords": f"{len(model.vocabulary)}: {', '.join(model.vocabulary)}",
    }
    lines = [f"{name:13}{fact}" for name, fact in facts.items()]
    click.echo("\n".join(map(printable, [*lines, "", *report_lines(model.quality)])))
