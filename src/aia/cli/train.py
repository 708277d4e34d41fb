"""``aia train``."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from aia.cli._cluster import cluster, scheduler_option
from aia.cli._common import PATH, Failures, jobs_option, printable, say
from aia.cli._labelled import by_folder_option, labels_argument, read_labelled
from aia.errors import InputError
from aia.presets import DEFAULT_PRESET, METHODS, PRESETS

SHOWN = 5


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.lower().replace("+", ",").split(",")]


def _parsed(settings: Sequence[str]) -> dict[str, Any]:
    options = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set needs NAME=VALUE, got {setting!r}")
        if name in ("preset", "method", "regions", "jobs", "seed", "progress", "self"):
            raise InputError(f"{name} is not an option of the method; see aia train --help")
        try:
            options[name.replace("-", "_")] = json.loads(value)
        except ValueError:
            options[name.replace("-", "_")] = value
    return options


def _print_quality(quality: Mapping[str, Any]) -> None:
    precision, few = quality["average_precision"], quality["too_few"]
    ranked = [f"{word} {precision[word]:.0f}" for word in sorted(precision, key=precision.get, reverse=True)]
    lines = ["On training images that were left out, together with their near-duplicates:"]
    if quality["default_keywords_per_image"]:
        lines.append(
            "  annotate gives {default_keywords_per_image:.1f} keywords per image; "
            "{default_precision:.0f}% are right, and cover {default_recall:.0f}% of the true ones".format(
                **quality
            )
        )
    else:
        lines.append("  annotate is never sure enough to give a keyword; tag more images, or use --top")
    if ranked:
        best = min(SHOWN, (len(ranked) + 1) // 2)
        lines.append(f"  mean average precision {quality['map']:.0f}% over {len(ranked)} keywords")
        lines.append(f"  best: {', '.join(ranked[:best])}")
        if ranked[best:]:
            lines.append(f"  worst: {', '.join(ranked[best:][::-1][:SHOWN])}")
    if few:
        more = f" and {len(few) - 2 * SHOWN} more" if len(few) > 2 * SHOWN else ""
        lines.append(f"  too few examples to judge: {', '.join(few[: 2 * SHOWN])}{more}")
    click.echo("\n".join(map(printable, lines)))


@click.command()
@labels_argument
@click.option("--output", "-o", type=PATH, required=True, metavar="MODEL", help="The model file to write.")
@click.option("--preset", default=DEFAULT_PRESET, show_default=True, help=f"One of {', '.join(PRESETS)}.")
@click.option("--method", help=f"Instead of the preset's: {', '.join(METHODS)}.")
@click.option(
    "--regions", callback=_names, metavar="LIST", help="Some of whole,roi,bg.  [default: all three]"
)
@click.option("--roi", metavar="KIND", help="salient, or grid for the centred square.  [default: salient]")
@click.option(
    "--features", callback=_names, metavar="LIST", help="A subset of the paper's, such as rgb,haar,sift."
)
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="An option of the method.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds every random choice."
)
@click.option(
    "--backbone", metavar="FILE|FOLDER|NAME", help="For accurate.  [default: facebook/dinov2-small]"
)
@by_folder_option
@jobs_option
@scheduler_option
def train(
    labels: Path, output: Path, settings: Sequence[str], by_folder: bool, scheduler: str | None, **chosen: Any
) -> None:
    """Learn keywords from tagged images.

    LABELS is a table with the columns image (relative to the table) and keywords (joined by ;), a folder of
    photos that carry keywords or lie in a folder per class, or a file of features.
    """
    from aia.annotator import Annotator
    from aia.io.atomic import check_writable
    from aia.io.model_file import is_model

    start = time.perf_counter()
    options = {name: value for name, value in chosen.items() if value is not None}
    model = Annotator(**{**_parsed(settings), **options, "progress": True})
    check_writable(output, is_model, "an aia model")
    with Failures() as failures, cluster(scheduler) as executor:
        labelled = read_labelled(labels, failures, by_folder)
        if not any(labelled.keywords):
            raise InputError(f"{labels}: no image has a keyword")
        model.fit(labelled.inputs, labelled.keywords, on_error=failures, executor=executor).save(output)
        say(
            f"Learned {len(model.vocabulary)} keywords from {model.quality['training_images']} images in "
            f"{time.perf_counter() - start:.1f} s, and wrote {output} ({output.stat().st_size / 1e6:.1f} MB)."
        )
        if "neighbour_recall" in model.quality:
            say(f"The index found {model.quality['neighbour_recall']:.1f}% of a sample's nearest neighbours.")
        _print_quality(model.quality)
