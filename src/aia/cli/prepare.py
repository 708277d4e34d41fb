"""``aia prepare``."""

from pathlib import Path

import click

from aia.cli._common import PATH, printable, say


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.option("--to", "folder", type=PATH, metavar="FOLDER", help="Also put the files in this folder.")
@click.option("--text", is_flag=True, help="Add what search --text, and training with SigLIP, need.")
def prepare(model_file: Path, folder: Path | None, text: bool) -> None:
    """Download and build now what MODEL needs, so that it later runs without a network.

    For another machine, give --to, copy that folder there, and set AIA_BACKBONE to it.
    """
    from aia.annotator import load
    from aia.io.atomic import write_in_folder
    from aia.pretrained.networks import TEXT_TOWER, TOKENIZER

    model = load(model_file, lazy=True)
    backbone = model.extractor.backbone if model.reads_images else None
    files = [backbone.graph()] if backbone else []
    if text:
        files += [built.file(backbone.folder if backbone else None) for built in (TEXT_TOWER, TOKENIZER)]
    for name, content in files if folder else ():
        click.echo(printable(write_in_folder(Path(folder or "", name), content)))
    say(f"{model_file} can now run without a network." if files else f"{model_file} needs no other file.")
