"""What the commands that change sidecars share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import click

from aia._base.texts import counted
from aia.cli._common import Failures, printable, say
from aia.errors import InputError

if TYPE_CHECKING:
    from aia.library.folders import Folder, Walk
    from aia.xmp.names import SidecarFinder
    from aia.xmp.photo_keywords import PhotoKeywords
    from aia.xmp.plans import Change, Plan
    from aia.xmp.writer import Planner

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes to sidecars, and make none.")
photos_argument = click.argument(
    "paths", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(exists=True)
)


class Tally:
    """Sums up changes to sidecars."""

    def __init__(self) -> None:
        self.sidecars = 0
        self.added = 0
        self.removed = 0
        self.accepted = 0

    def count(self, change: Change) -> None:
        self.sidecars += 1
        self.added += len(change.added)
        self.removed += len(change.removed)
        self.accepted += len(change.accepted)

    def __str__(self) -> str:
        text = f"{counted(self.sidecars, 'sidecar')}; keywords: {self.added} added, {self.removed} removed"
        if self.accepted:
            text += f", {self.accepted} now yours"
        return text


class Writing:
    """Makes the changes that are planned for each photo."""

    def __init__(self, finder: SidecarFinder, on_error: Callable[[InputError], None]) -> None:
        from aia.xmp.writer import SidecarWriter

        self._tally = Tally()
        self._writer = SidecarWriter(finder, self._tally.count, on_error)

    def submit(self, planner: Planner) -> None:
        self._writer.submit(planner)

    def finish(self) -> str:
        """Write what is left, and return a summary."""
        self._writer.finish()
        return f"Changed {self._tally}."

    def close(self) -> None:
        self._writer.close()


class DryRun:
    """Shows the changes that are planned for each photo, and makes none."""

    def __init__(self, show: Callable[[str], None], on_error: Callable[[InputError], None]) -> None:
        self._tally = Tally()
        self._show = show
        self._on_error = on_error

    def submit(self, planner: Planner) -> None:
        try:
            plan = planner()
        except InputError as error:
            self._on_error(error)
            return
        for change in plan.changes:
            self._show(_describe(change))
            self._tally.count(change)

    def finish(self) -> str:
        return f"Would change {self._tally}."

    def close(self) -> None:
        pass


def _describe(change: Change) -> str:
    steps = [f"+{word}" for word in change.added]
    steps += [f"-{word}" for word in change.removed]
    steps += [f"{word} becomes yours" for word in change.accepted]
    if not change.content:
        steps.append("the file goes")
    return f"{change.sidecar.path}: {', '.join(steps) or 'no keyword changes'}"


def swept(folders: Iterable[Folder]) -> Iterator[Folder]:
    """Yield each folder, once what a killed run left in it is gone."""
    from aia.io.atomic import remove_abandoned

    for folder in folders:
        remove_abandoned(folder.real)
        yield folder


def change_tagged_photos(
    walk: Walk, plan: Callable[[PhotoKeywords], Plan], failures: Failures, dry_run: bool
) -> None:
    """Plan and change each photo that has a sidecar, even if the photo itself is damaged."""
    from aia.xmp.embedded import read_embedded_if_possible
    from aia.xmp.names import SidecarFinder
    from aia.xmp.photo_files import read_files
    from aia.xmp.photo_keywords import keywords_of

    finder = SidecarFinder()

    def plan_photo(photo: str) -> Plan:
        return plan(keywords_of(read_files(photo, finder, read_embedded_if_possible)))

    changes = DryRun(_show, failures) if dry_run else Writing(finder, failures)
    with closing(changes):
        for folder in walk if dry_run else swept(walk):
            for photo in folder.paths():
                if finder.existing(photo).all():
                    changes.submit(partial(plan_photo, photo))
        say(changes.finish())


def _show(line: str) -> None:
    click.echo(printable(line))
