"""``aia prepare``."""

from pathlib import Path

import click

from aia.cli._common import PATH, printable, say


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.option("--to", "folder", type=PATH, metavar="FOLDER", help="Also put the files in this folder.")
@click.option("--text", is_flag=True, help="Add what search --text, and training with words, need.")
def prepare(model_file: Path, folder: Path | None, text: bool) -> None:
    """Download and build now what MODEL needs, so that it later runs without a network.

    For another machine, give --to, copy that folder there, and set AIA_BACKBONE to it.
    """
    from aia.annotator import load
    from aia.io.atomic import write_in_folder

    files = load(model_file, lazy=True).network_files(text=text)
    if folder:
        for name, content in files:
            click.echo(printable(write_in_folder(folder / name, content)))
    say(f"{model_file} can now run without a network." if files else f"{model_file} needs no other file.")
