"""``aia explain``."""

from pathlib import Path

import click

from aia.cli._common import PATH, printable


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("image", type=PATH)
@click.argument("keywords", metavar="[KEYWORD]...", nargs=-1)
@click.option(
    "--top", type=click.IntRange(1), default=5, show_default=True, help="Training images per keyword."
)
def explain(model_file: Path, image: Path, keywords: tuple[str, ...], top: int) -> None:
    """List the training images that did most for an image's keywords, with their shares.

    Without KEYWORD, the three likeliest are explained.
    """
    from aia._base.words import column_of
    from aia.annotator import load

    model = load(model_file)
    columns = [column_of(word, model.vocabulary) for word in keywords]
    (scores,) = model.scores([image])
    if not columns:
        columns = [model.vocabulary.index(word) for word, _ in model.keywords(scores, top=3)]
    for column in columns:
        keyword = model.vocabulary[column]
        examples = model.explain(image, keyword, top)
        click.echo(printable(f"{keyword} {scores[column]:.2f}"))
        for name, weight in examples:
            click.echo(printable(f"  {weight:4.0%}  {name}"))
