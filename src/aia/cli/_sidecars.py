"""What the commands that change sidecars share."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Self

import click

from aia.cli._common import Failures, printable, say
from aia.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from aia.library.folders import Folder
    from aia.xmp.sidecars import Change

_WRITERS = 4

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes to sidecars, and make none.")
photos_argument = click.argument(
    "paths", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(exists=True)
)


class Tally:
    """Makes changes to sidecars, or in a dry run shows them, and sums them up."""

    def __init__(self, show: Callable[[str], None] | None, on_error: Callable[[InputError], None]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self.show, self.on_error = show, on_error
        self.sidecars = self.added = self.removed = self.accepted = 0
        # A new sidecar takes longer to reach the disk than to make, so several are on their way at once.
        self.writers = ThreadPoolExecutor(_WRITERS)
        self.pending: deque[tuple[str, Change, Future[None]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.writers.shutdown()

    def wait_for(self, photo: str) -> None:
        """Until the sidecars that the photo may share are written."""
        own = _stem(photo)
        if any(stem.startswith(own) or own.startswith(stem) for stem, _, _ in self.pending):
            self.settle()

    def settle(self, leave: int = 0) -> None:
        while len(self.pending) > leave:
            _, change, written = self.pending.popleft()
            try:
                written.result()
                self.count(change)
            except InputError as error:
                self.on_error(error)

    def __call__(self, changes: Iterable["Change"]) -> None:
        for change in changes:
            if self.show:
                steps = [f"+{word}" for word in change.added] + [f"-{word}" for word in change.removed]
                steps += [f"{word} becomes yours" for word in change.accepted]
                if change.content is None:
                    steps.append("the file goes")
                self.show(f"{change.sidecar}: {', '.join(steps) or 'no keyword changes'}")
            elif change.is_new:
                self.pending.append((_stem(change.photo), change, self.writers.submit(change.apply)))
                self.settle(leave=2 * _WRITERS)
                continue
            else:
                change.apply()
            self.count(change)

    def count(self, change: "Change") -> None:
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


def _stem(photo: str) -> str:
    return os.path.basename(photo).partition(".")[0].casefold()  # noqa: PTH119


def swept(folders: Iterable["Folder"]) -> Iterator["Folder"]:
    """Each folder, once what a killed run left in it is gone."""
    from aia.io.atomic import remove_abandoned

    for folder in folders:
        remove_abandoned(folder.real)
        yield folder


def change_all(paths: Sequence[str], plan: Callable[[str], Iterable["Change"]], dry_run: bool) -> None:
    from aia.library.folders import Walk

    show = (lambda line: click.echo(printable(line))) if dry_run else None
    with Failures() as failures, Tally(show, failures) as tally:
        walk = Walk(paths, failures)
        for folder in walk if dry_run else swept(walk):
            for photo in folder.paths():
                try:
                    tally(plan(photo))
                except InputError as error:
                    failures(error)
        say(tally)
