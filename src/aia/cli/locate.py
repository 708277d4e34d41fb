"""``aia locate``."""

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from aia.cli._common import PATH, printable
from aia.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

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
    from aia.io.atomic import check_writable
    from aia.regions import locating

    if drawing:
        if drawing.suffix.lower() != ".png":
            raise InputError(f"{drawing}: the drawing's name must end in .png")
        check_writable(drawing, _is_drawing, "an earlier drawing")
    located = locating.locate(load(model_file), image, top)
    if drawing:
        _write_drawing(drawing, locating.draw(image, located, font))
    if as_json:
        segments = [segment._asdict() for segment in located.segments]
        click.echo(json.dumps({"image": str(image), "segments": segments}))
        return
    click.echo("area   top  left bottom right  keyword")
    for keyword, confidence, area, box in located.segments:
        edges = "".join(f"{edge:6.2f}" for edge in box)
        click.echo(printable(f"{area:4.0%}{edges}   {keyword} {confidence:.2f}"))


def _write_drawing(path: Path, drawing: Image) -> None:
    from PIL.PngImagePlugin import PngInfo

    from aia.io.atomic import write_atomically

    mark = PngInfo()
    mark.add_text(*MARK)
    content = io.BytesIO()
    drawing.save(content, "PNG", pnginfo=mark, compress_level=3)
    write_atomically(path, content.getvalue())


def _is_drawing(file: BinaryIO) -> bool:
    return "\0".join(MARK).encode() in file.read(256)
