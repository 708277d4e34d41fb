"""Writes sidecars, and loses nothing that another program or another run of aia saves meanwhile.

The new content first goes to the disk under a hidden name. Then, under a lock on the folder, the photo's
sidecars are compared with what was read. If one has changed, appeared or gone, the photo is planned again.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from aia.errors import ImageError, InputError
from aia.io import guarded
from aia.io.atomic import PartialFile, writing
from aia.io.busy_files import when_free
from aia.io.folder_lock import folder_lock
from aia.io.guarded import ChangedError
from aia.xmp.names import SidecarFinder
from aia.xmp.photo_files import PhotoFiles
from aia.xmp.plans import Change, Plan

MAX_ATTEMPTS = 20
LOCK_SECONDS = 5
# Files reach the disk much sooner together than one by one, so photos are written in batches.
_BATCH_CHANGES = 32
_BATCH_BYTES = 16 << 20
_THREADS = 8

Planner = Callable[[], Plan]  # It reads a photo's files afresh each time that it is called.
Partials = dict[str, PartialFile]  # By the path of the sidecar.


class _Job(NamedTuple):
    planner: Planner
    plan: Plan
    attempt: int


class _Staged(NamedTuple):
    job: _Job
    partials: Partials


class SidecarWriter:
    """Carries out plans. It calls `on_change` for each change that it has made."""

    def __init__(
        self,
        finder: SidecarFinder,
        on_change: Callable[[Change], None],
        on_error: Callable[[InputError], None],
    ) -> None:
        self._finder = finder
        self._on_change = on_change
        self._on_error = on_error
        self._threads = ThreadPoolExecutor(_THREADS)
        self._batch: list[_Job] = []
        self._batch_changes = 0
        self._batch_bytes = 0
        self._stuck_folders: set[str] = set()

    def submit(self, planner: Planner) -> None:
        """Plan a photo now, and write its sidecars soon."""
        self._plan(planner, attempt=1)
        if self._batch_changes >= _BATCH_CHANGES or self._batch_bytes >= _BATCH_BYTES:
            self.finish()

    def finish(self) -> None:
        """Write all that was submitted."""
        while self._batch:
            jobs = self._batch
            self._batch = []
            self._batch_changes = 0
            self._batch_bytes = 0
            self._write(jobs)

    def close(self) -> None:
        self._threads.shutdown()

    def _plan(self, planner: Planner, attempt: int) -> None:
        try:
            plan = _with_second_try(planner)
        except InputError as error:
            self._on_error(error)
            return
        if plan.changes:
            self._batch.append(_Job(planner, plan, attempt))
            self._batch_changes += len(plan.changes)
            self._batch_bytes += sum(len(change.content) for change in plan.changes)

    def _write(self, jobs: list[_Job]) -> None:
        with ExitStack() as open_files:
            staged = []
            for job in jobs:
                with self._handling_failure(job):
                    staged.append(_Staged(job, _write_partials(job.plan, open_files)))
            on_disk = [self._start_sync(each.partials) for each in staged]
            wait(filter(None, on_disk))
            for each, synced in zip(staged, on_disk, strict=True):
                with self._handling_failure(each.job):
                    if synced:
                        synced.result()
                    self._commit(each.job.plan, each.partials)

    def _start_sync(self, partials: Partials) -> Future[None] | None:
        return self._threads.submit(_sync, partials) if partials else None

    def _commit(self, plan: Plan, partials: Partials) -> None:
        with self._lock(plan.changes[0].sidecar.path):
            if not self._is_unchanged(plan.files):
                raise ChangedError
            for change in plan.changes:
                _apply(change, partials)
                self._on_change(change)

    @contextmanager
    def _handling_failure(self, job: _Job) -> Iterator[None]:
        """Plan the photo again if its files have changed. Report any other failure."""
        try:
            yield
        except (ChangedError, InputError) as error:
            if isinstance(error, InputError) and self._is_unchanged(job.plan.files):
                self._on_error(error)
            elif job.attempt < MAX_ATTEMPTS:
                self._plan(job.planner, job.attempt + 1)
            else:
                sidecar = job.plan.changes[0].sidecar.path
                self._on_error(ImageError(sidecar, "another program keeps changing it; left as it is"))

    def _is_unchanged(self, files: PhotoFiles) -> bool:
        if self._finder.existing(files.photo.path) != files.paths:
            return False
        existing = [sidecar for sidecar in files.sidecars if sidecar.exists]
        return all(guarded.has_content(sidecar.path, sidecar.content) for sidecar in existing)

    @contextmanager
    def _lock(self, sidecar: str) -> Iterator[None]:
        """A run that is suspended may hold the lock for ever, so it is waited for only once."""
        folder = os.path.dirname(sidecar) or "."
        seconds = 0 if folder in self._stuck_folders else LOCK_SECONDS
        with ExitStack() as stack:
            try:
                stack.enter_context(folder_lock(folder, seconds))
                self._stuck_folders.discard(folder)
            except TimeoutError:
                self._stuck_folders.add(folder)
                _check_safe_without_lock(sidecar)
            except OSError:
                pass  # A folder that cannot be opened may still be written.
            yield


def _check_safe_without_lock(sidecar: str) -> None:
    """With an exchange, the run that holds the lock will notice a change even after its last look."""
    with writing(sidecar):
        is_safe = guarded.can_exchange(sidecar)
    if not is_safe:
        raise ImageError(sidecar, "another run of aia holds its folder; left as it is") from None


def _with_second_try(planner: Planner) -> Plan:
    """A sidecar that cannot be read may just have gone, or have been half written."""
    with suppress(InputError, FileNotFoundError):
        return planner()
    return planner()


def _write_partials(plan: Plan, open_files: ExitStack) -> Partials:
    partials = {}
    for change in plan.changes:
        path = change.sidecar.path
        if change.sidecar.exists and not os.access(path, os.W_OK):
            raise ImageError(path, "is read-only; left as it is")
        if change.content:
            with writing(path):
                partial = PartialFile(path, [change.content], readers_of=plan.files.photo.path)
            partials[path] = open_files.enter_context(partial)
    return partials


def _sync(partials: Partials) -> None:
    for path, partial in partials.items():
        with writing(path):
            partial.sync()


def _apply(change: Change, partials: Partials) -> None:
    sidecar = change.sidecar
    with writing(sidecar.path):
        if not sidecar.exists:
            when_free(guarded.create, partials[sidecar.path])
        elif change.content:
            when_free(guarded.replace, partials[sidecar.path], sidecar.content)
        else:
            when_free(guarded.delete, sidecar.path, sidecar.content)
