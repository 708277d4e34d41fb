"""``aia demo``."""

import time
from pathlib import Path

import click

from aia.cli._common import jobs_option, say
from aia.cli._figures import print_figures
from aia.cli._library import html_option

SHOWN = 6


@click.command()
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Draw other scenes.")
@click.option(
    "--scenes",
    "training",
    type=click.IntRange(20, 20_000),
    default=400,
    show_default=True,
    help="Learn from this many scenes, and tag a quarter as many.",
)
@html_option
@jobs_option
def demo(seed: int, training: int, html: Path | None, jobs: int | None) -> None:
    """Draw scenes, learn their keywords, and tag unseen ones. Needs no download."""
    from aia._base.words import word_matrix
    from aia.annotator import Annotator
    from aia.evaluation.metrics import measure, output_figures
    from aia.report import write_page
    from aia.scenes import draw_scenes

    unseen = training // 4
    say(f"Drawing {training} scenes to learn from, and {unseen} to tag.")
    images, keywords = draw_scenes(training + unseen, seed)
    start = time.perf_counter()
    model = Annotator(jobs=jobs, progress=True).fit(images[unseen:], keywords[unseen:])
    trained = time.perf_counter()
    scores = model.scores(images[:unseen])
    each = (time.perf_counter() - trained) / unseen
    say(f"Trained in {trained - start:.1f} s; tagged in {each * 1e3:.1f} ms an image.")
    for truth, row in zip(keywords[:SHOWN], scores, strict=False):
        click.echo(f"drawn:  {', '.join(truth)}")
        given = [f"{word} {confidence:.2f}" for word, confidence in model.keywords(row)]
        click.echo(f"tagged: {', '.join(given)}\n")
    present = word_matrix(keywords[:unseen], model.vocabulary).toarray() > 0
    print_figures(measure(scores, present) | output_figures(scores, present))
    if html:
        names = [f"scene {number + 1}" for number in range(unseen)]
        write_page(
            html,
            title="aia demo",
            images=images[:unseen],
            names=names,
            vocabulary=model.vocabulary,
            scores=scores,
        )
