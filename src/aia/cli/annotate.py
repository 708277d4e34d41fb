"""``aia annotate``."""

from pathlib import Path

import click

from aia.cli._common import PATH, Failures, jobs_option, printable
from aia.errors import ImageError


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH)
@click.option("--top", type=click.IntRange(1), help="Give exactly this many keywords.")
@click.option(
    "--min-confidence", type=click.FloatRange(0, 1), help="Give keywords at or above this confidence."
)
@jobs_option
def annotate(
    model_file: Path,
    images: tuple[Path, ...],
    top: int | None,
    min_confidence: float | None,
    jobs: int | None,
) -> None:
    """Suggest keywords for images."""
    from aia.annotator import load

    model = load(model_file, jobs=jobs, progress=True)
    with Failures() as failures:
        for image, scores in zip(images, model.stream(images), strict=True):
            if isinstance(scores, ImageError):
                failures(scores)
            else:
                found = ", ".join(
                    f"{word} {p:.2f}" for word, p in model.keywords(scores, top, min_confidence)
                )
                click.echo(printable(f"{image}  {found}"))
