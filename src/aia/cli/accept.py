"""``aia accept``."""

import click

from aia.cli._common import Failures
from aia.cli._sidecars import change_tagged_photos, dry_run_option, photos_argument


@click.command()
@photos_argument
@dry_run_option
def accept(paths: tuple[str, ...], dry_run: bool) -> None:
    """Make the machine's keywords on these photos your own.

    Training then learns from them, and neither annotate nor untag removes them.
    """
    from aia.library.folders import Walk
    from aia.xmp.changes import plan_accepting

    with Failures() as failures:
        change_tagged_photos(Walk(paths, failures), plan_accepting, failures, dry_run)
