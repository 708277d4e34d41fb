"""Accuracy, calibration and speed of the presets, and the README's chart."""

from pathlib import Path

import click
import matplotlib.pyplot as plt
from threadpoolctl import threadpool_limits

import aia
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure, output_figures
from aia.labels.sources import read_labels
from bench.common import DATA, DOCS, interleaved, machine, print_row, print_table

# F1 on Corel5K, from the precision and recall that Sarin et al. (2012) list. They give no times.
PUBLISHED = {"MBRM": 24.5, "JEC": 29.3, "Sarin et al.": 37.5}
FIGURES = "precision", "recall", "f1", "n_plus", "map", "imap", "default_precision", "default_recall"


def evaluate(preset: str, collection: str, folder: Path | None) -> tuple[float, float]:
    """Print a row; return milliseconds per image and F1."""
    train, test = (read_labels(DATA / collection / f"{name}.csv") for name in ("train", "test"))
    kept = folder and folder / f"{collection}-{preset}.aia"
    if kept and kept.exists():
        model = aia.load(kept)
    else:
        model = aia.Annotator(preset).fit(train.images, train.keywords)
        if kept:
            model.save(kept)
    scores, present = model.scores(test.images), word_matrix(test.keywords, model.vocabulary).toarray() > 0
    figures = measure(scores, present) | output_figures(scores, present)
    given = [scores >= level for level in (0.3, 0.5, 0.7)]
    gaps = " / ".join(f"{100 * (scores[each].mean() - present[each].mean()):+.1f}" for each in given)
    print_row(collection, preset, *(f"{round(figures[name], 1)}" for name in FIGURES), gaps)
    images = [path.read_bytes() for path in test.images[::20]]
    with threadpool_limits(1):
        return 1e3 * interleaved(lambda: list(map(model.annotate, images)))[0] / len(images), figures["f1"]


def draw(points: dict[str, tuple[float, float]]) -> None:
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    for name, f1 in PUBLISHED.items():
        axes.axhline(f1, color="grey", linestyle=":")
        axes.text(0.01, f1 + 0.4, f"{name}, as published", color="grey", transform=axes.get_yaxis_transform())
    for name, point in points.items():
        axes.plot(*point, "o", color="tab:blue", markersize=8)
        axes.annotate(name, point, (8, -3), textcoords="offset points")
    axes.set(
        xscale="log",
        xlim=(0.5, 1000),
        ylim=(20, 60),
        xlabel="ms per image, on one core",
        ylabel="F1 on Corel5K",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    figure.savefig(DOCS / "accuracy.png", dpi=110)


@click.command(help=__doc__)
@click.argument("presets", nargs=-1)
@click.option("--models", type=Path, help="A folder to keep the models in, or to take them from.")
@click.option("--corel-only", is_flag=True, help="Leave out VOC and UC Merced.")
@click.option("--chart", is_flag=True, help="Redraw docs/accuracy.png.")
def main(presets: tuple[str, ...], models: Path | None, corel_only: bool, chart: bool) -> None:
    print(machine())
    header = ["P", "R", "F1", "N+", "MAP", "iMAP", "Default P", "Default R", "Confidence − precision"]
    print_table(["Collection", "Preset", *header], [])
    presets = presets or ("fast", "balanced", "accurate", "paper")
    points = {preset: evaluate(preset, "corel5k", models) for preset in presets}
    for preset in [] if corel_only else presets:
        evaluate(preset, "voc", models)
        evaluate(preset, "ucmerced", models)
    if chart:
        draw(points)


if __name__ == "__main__":
    main()
