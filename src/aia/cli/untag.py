"""``aia untag``."""

import click

from aia.cli._common import Failures, printable, say
from aia.cli._library import Tally, dry_run_option
from aia.errors import InputError


@click.command()
@click.argument("paths", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(exists=True))
@dry_run_option
def untag(paths: tuple[str, ...], dry_run: bool) -> None:
    """Remove from sidecars the keywords that annotate --write-xmp added.

    Your own keywords stay. A sidecar that aia made goes, unless it has since gained something else.
    """
    from aia.library.folders import Walk
    from aia.xmp.sidecars import plan_untagging

    tally = Tally((lambda line: click.echo(printable(line))) if dry_run else None)
    with Failures() as failures:
        for photo in Walk(paths, failures).images():
            try:
                tally(plan_untagging(photo))
            except InputError as error:
                failures(error)
        say(tally)
