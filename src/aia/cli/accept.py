"""``aia accept``."""

import click

from aia.cli._sidecars import change_all, dry_run_option, photos_argument


@click.command()
@photos_argument
@dry_run_option
def accept(paths: tuple[str, ...], dry_run: bool) -> None:
    """Make the machine's keywords on these photos your own.

    Training then learns from them, and neither annotate nor untag removes them.
    """
    from aia.xmp.changes import plan_accepting

    change_all(paths, plan_accepting, dry_run)
