"""``aia embed``."""

import io
from pathlib import Path
from typing import Any

import click

from aia.cli._cluster import scheduler_option
from aia.cli._common import PATH, Failures, jobs_option, printable, say
from aia.cli._library import no_cache_option, streaming, tracked
from aia.errors import ImageError, InputError


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument(
    "paths", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option("--output", "-o", type=PATH, required=True, metavar="FILE", help="The .npy file to write.")
@no_cache_option
@jobs_option
@scheduler_option
def embed(paths: tuple[str, ...], output: Path, **source: Any) -> None:
    """Write a vector of length 1 for each image, as a row of float32, for an index of your own.

    Standard output lists the images, a line for each row. aia info says which vectors can be compared.
    """
    import numpy as np

    from aia.io.atomic import check_writable, write_atomically
    from aia.library.folders import Walk

    check_writable(output, lambda file: file.read(6) == np.lib.format.MAGIC_PREFIX, "a .npy file")
    with Failures() as failures, streaming(**source) as (model, stream):
        walk, names, rows = Walk(paths, failures), [], []
        images = list(walk.images())
        results = stream(images if len(images) < 256 else iter(images), True)
        for image, row in tracked(zip(images, results, strict=True), lambda: len(images)):
            if isinstance(row, ImageError):
                failures(row)
            else:
                names.append(image)
                rows.append(row[len(model.vocabulary) :].astype("<f4").data)
        for note in walk.notes():
            say(note)
        if not rows:
            raise InputError(f"{', '.join(paths)}: holds no images that can be read")
        header, shape = io.BytesIO(), (len(rows), len(rows[0]))
        np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
        write_atomically(output, header.getvalue(), *rows)
        click.echo("\n".join(map(printable, names)))
        say(f"Wrote {output}: {shape[0]} rows of {shape[1]} values.")
