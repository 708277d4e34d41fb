"""``aia untag``."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

import click

from aia.cli._common import Failures
from aia.cli._sidecars import change_tagged_photos, dry_run_option, photos_argument
from aia.errors import InputError

if TYPE_CHECKING:
    from aia.xmp.photo_keywords import PhotoKeywords
    from aia.xmp.plans import Plan
    from aia.xmp.reviews import Reviewed


@click.command()
@photos_argument
@dry_run_option
def untag(paths: tuple[str, ...], dry_run: bool) -> None:
    """Remove from sidecars the keywords that annotate --write-xmp added.

    Your own keywords stay, and so do those that you have confirmed. A sidecar that aia made goes, unless it
    has since gained something else.
    """
    from aia.library.folders import Walk
    from aia.xmp.changes import plan_untagging
    from aia.xmp.reviews import Reviewed, Reviews

    @cache
    def reviews() -> Reviews:
        return Reviews(_with_neighbours(paths))

    def plan(found: PhotoKeywords) -> Plan:
        photo = Reviewed.of(found)
        # All photos are read for their edits only once one has any, and before its edits are cleared.
        confirmed = reviews().confirmed(photo) if photo.edits else {}
        return plan_untagging(found, confirmed)

    with Failures() as failures:
        change_tagged_photos(Walk(paths, failures, everywhere=True), plan, failures, dry_run)


def _with_neighbours(paths: tuple[str, ...]) -> Iterator[Reviewed]:
    """Yield all photos of the folders concerned, since only they show that an edit was made in bulk."""
    from aia.library.folders import Walk, list_folder
    from aia.xmp.names import SidecarFinder
    from aia.xmp.photo_keywords import read_keywords
    from aia.xmp.reviews import Reviewed

    finder = SidecarFinder()
    folders = {folder.real: folder.path for folder in Walk(paths, lambda _: None, everywhere=True)}
    photos: list[str] = []
    for real, path in folders.items():
        with suppress(OSError):
            photos += list_folder(path, real).paths()
    for photo in photos:
        with suppress(InputError):  # It is reported when its turn comes.
            if finder.existing(photo).all():
                yield Reviewed.of(read_keywords(photo, finder))
