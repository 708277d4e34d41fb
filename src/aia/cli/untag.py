"""``aia untag``."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from aia.cli._sidecars import change_all, dry_run_option, photos_argument
from aia.errors import InputError

if TYPE_CHECKING:
    from aia.xmp.reviews import Reviewed


@click.command()
@photos_argument
@dry_run_option
def untag(paths: tuple[str, ...], dry_run: bool) -> None:
    """Remove from sidecars the keywords that annotate --write-xmp added.

    Your own keywords stay, and so do those that you have confirmed. A sidecar that aia made goes, unless it
    has since gained something else.
    """
    from aia.xmp.changes import plan_untagging
    from aia.xmp.reviews import Reviews

    change_all(paths, partial(plan_untagging, reviews=Reviews(_with_neighbours(paths))), dry_run)


def _with_neighbours(paths: tuple[str, ...]) -> Iterator["Reviewed"]:
    """Only the other photos of a folder show that an edit was made to many at once."""
    from aia.library.folders import Walk, list_folder
    from aia.xmp.reviews import Reviewed
    from aia.xmp.sidecars import sidecar_paths

    for real, path in {folder.real: folder.path for folder in Walk(paths, lambda _: None)}.items():
        with suppress(OSError):
            for photo in list_folder(path, real).paths():
                with suppress(InputError):  # the second pass names it
                    if sidecar_paths(photo, shared=True):
                        yield Reviewed.of(photo)
