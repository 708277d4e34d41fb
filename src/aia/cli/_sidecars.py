"""What the commands that change sidecars share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from aia.cli._common import Failures, printable, say
from aia.errors import InputError

if TYPE_CHECKING:
    from aia.library.folders import Folder
    from aia.xmp.sidecars import Change

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes to sidecars, and make none.")
photos_argument = click.argument(
    "paths", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(exists=True)
)


class Tally:
    """Makes changes to sidecars, or in a dry run shows them, and sums them up."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self.show = show
        self.sidecars = self.added = self.removed = self.accepted = 0

    def __call__(self, changes: Iterable["Change"]) -> None:
        for change in changes:
            if self.show:
                steps = [f"+{word}" for word in change.added] + [f"-{word}" for word in change.removed]
                steps += [f"{word} becomes yours" for word in change.accepted]
                if change.content is None:
                    steps.append("the file goes")
                self.show(f"{change.sidecar}: {', '.join(steps) or 'no keyword changes'}")
            else:
                change.apply()
            self.sidecars += 1
            self.added += len(change.added)
            self.removed += len(change.removed)
            self.accepted += len(change.accepted)

    def __str__(self) -> str:
        return (
            f"{'Would change' if self.show else 'Changed'} {self.sidecars} "
            f"{'sidecar' if self.sidecars == 1 else 'sidecars'}; "
            f"keywords: {self.added} added, {self.removed} removed"
            f"{f', {self.accepted} now yours' if self.accepted else ''}."
        )


def swept(folders: Iterable["Folder"]) -> Iterator["Folder"]:
    """Each folder, once what a killed run left in it is gone."""
    from aia.io.atomic import remove_abandoned

    for folder in folders:
        remove_abandoned(folder.real)
        yield folder


def change_all(paths: Sequence[str], plan: Callable[[str], Iterable["Change"]], dry_run: bool) -> None:
    from aia.library.folders import Walk

    tally = Tally((lambda line: click.echo(printable(line))) if dry_run else None)
    with Failures() as failures:
        walk = Walk(paths, failures)
        for folder in walk if dry_run else swept(walk):
            for photo in folder.paths():
                try:
                    tally(plan(photo))
                except InputError as error:
                    failures(error)
        say(tally)
