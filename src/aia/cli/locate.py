"""``aia locate``."""

import io
import json
from pathlib import Path
from typing import BinaryIO

import click

from aia.cli._common import PATH, printable
from aia.errors import InputError

MARK = "Software", "aia locate"


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("image", type=PATH)
@click.option(
    "--top", type=click.IntRange(1), default=5, show_default=True, help="Choose among this many keywords."
)
@click.option("--draw", "drawing", type=PATH, metavar="PNG", help="Draw them over the image, in a new file.")
@click.option("--font", metavar="FILE", help="A TrueType font for the drawing, for other scripts than Latin.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def locate(
    model_file: Path, image: Path, top: int, drawing: Path | None, font: str | None, as_json: bool
) -> None:
    """Give each segment of an image a keyword.

    MODEL needs a region method: blobs, translation, cmrm, crm, mbrm or mlboost. Areas and boxes (top, left,
    bottom, right) are shares of the upright image.
    """
    from aia.annotator import load
    from aia.io.atomic import check_writable, write_atomically
    from aia.regions import locating

    if drawing and drawing.suffix.lower() != ".png":
        raise InputError(f"{drawing}: the drawing's name must end in .png")
    if drawing:
        check_writable(drawing, _is_drawing, "an earlier drawing")
    located = locating.locate(load(model_file), image, top)
    if drawing:
        from PIL.PngImagePlugin import PngInfo

        content, mark = io.BytesIO(), PngInfo()
        mark.add_text(*MARK)
        locating.draw(image, located, font).save(content, "PNG", pnginfo=mark, compress_level=3)
        write_atomically(drawing, content.getvalue())
    if as_json:
        click.echo(
            json.dumps({"image": str(image), "segments": [each._asdict() for each in located.segments]})
        )
        return
    click.echo("area   top  left bottom right  keyword")
    for keyword, confidence, area, box in located.segments:
        click.echo(
            printable(f"{area:4.0%}{''.join(f'{edge:6.2f}' for edge in box)}   {keyword} {confidence:.2f}")
        )


def _is_drawing(file: BinaryIO) -> bool:
    return "\0".join(MARK).encode() in file.read(256)
