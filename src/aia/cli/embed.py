"""``aia embed``."""

import io
from pathlib import Path
from typing import Any

import click

from aia.cli._cluster import scheduler_option
from aia.cli._common import PATH, Failures, jobs_option, printable, say
from aia.cli._library import Source, no_cache_option, predictor_of, tracked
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
def embed(paths: tuple[str, ...], output: Path, **scoring: Any) -> None:
    """Write a vector of length 1 for each image, as a row of float32, for an index of your own.

    Standard output lists the images, a line for each row. aia info says which vectors can be compared.
    """
    import numpy as np

    from aia.io.atomic import check_writable
    from aia.library.folders import Walk
    from aia.library.scoring import predictions

    check_writable(output, lambda file: file.read(6) == np.lib.format.MAGIC_PREFIX, "a .npy file")
    with Failures() as failures, predictor_of(Source(**scoring)) as predictor:
        predictor.model.check_embeds()
        walk = Walk(paths, failures)
        images = list(walk.images())
        results = zip(images, predictions(predictor, iter(images)), strict=True)
        names = []
        rows = []
        for image, result in tracked(results, lambda: len(images)):
            if isinstance(result, ImageError):
                failures(result)
            else:
                names.append(image)
                rows.append(result.embedding.astype("<f4").data)
        for note in walk.notes():
            say(note)
        if not rows:
            raise InputError(f"{', '.join(paths)}: holds no images that can be read")
        _write_rows(output, rows)
        click.echo("\n".join(map(printable, names)))
        say(f"Wrote {output}: {len(rows)} rows of {len(rows[0])} values.")


def _write_rows(path: Path, rows: list[memoryview]) -> None:
    """Write a .npy file without joining the rows first, which would double their memory."""
    import numpy as np

    from aia.io.atomic import write_atomically

    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), len(rows[0]))}
    np.lib.format.write_array_header_1_0(header, fields)
    write_atomically(path, header.getvalue(), *rows)
