"""Changes to sidecars that the page asks for. They are written as those of ``--write-xmp`` are."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from aia._base.keywords import KeywordChoice
from aia._base.words import fold
from aia.errors import InputError
from aia.review.photos import Photos
from aia.xmp.changes import Verdict, plan_tagging, plan_verdict, verdict_on
from aia.xmp.names import SidecarFinder
from aia.xmp.photo_keywords import read_keywords
from aia.xmp.plans import Change, Plan
from aia.xmp.writer import Planner, SidecarWriter

MOST_ERRORS = 20  # that the page is told


class Step(NamedTuple):
    """One answer, with all that is needed to take it back."""

    photo: int
    before: Verdict
    after: Verdict

    def undone(self, now: Verdict) -> Verdict:
        return self.before if now is self.after else now


def _write(
    planners: Iterable[Planner], finder: SidecarFinder, on_change: Callable[[Change], None]
) -> list[InputError]:
    errors: list[InputError] = []
    with closing(SidecarWriter(finder, on_change, errors.append)) as writer:
        for planner in planners:
            writer.submit(planner)
        writer.finish()
    return errors


def change_verdict(
    path: str, keyword: str, new: Callable[[Verdict], Verdict], finder: SidecarFinder
) -> Verdict:
    """Give a keyword the verdict that `new` makes of its present one. Return the one that it had."""
    seen = []

    def planner() -> Plan:
        found = read_keywords(path, finder)
        seen.append(verdict_on(found, keyword))
        return plan_verdict(found, keyword, new(seen[-1]))

    for error in _write([planner], finder, lambda _: None):
        raise error
    return seen[-1]


class Tagging:
    """Gives all photos the model's keywords, or says what that would change."""

    def __init__(self, photos: Photos, choice: KeywordChoice, finder: SidecarFinder) -> None:
        self._photos = photos
        self._choice = choice
        self._finder = finder
        self._scope = set(map(fold, choice.sought()))
        self._sidecars = 0
        self._added: Counter[str] = Counter()
        self._removed: Counter[str] = Counter()

    def preview(self) -> dict[str, Any]:
        errors = []
        for photo in range(len(self._photos)):
            try:
                for change in self._plan(photo).changes:
                    self._count(change)
            except InputError as error:
                errors.append(error)
        return self._summary(errors)

    def write(self) -> dict[str, Any]:
        planners = (partial(self._plan, photo) for photo in range(len(self._photos)))
        return self._summary(_write(planners, self._finder, self._count))

    def _plan(self, photo: int) -> Plan:
        words = [each.keyword for each in self._choice(self._photos.scores_of(photo))]
        return plan_tagging(read_keywords(self._photos.paths[photo], self._finder), words, self._scope)

    def _count(self, change: Change) -> None:
        self._sidecars += 1
        self._added.update(change.added)
        self._removed.update(change.removed)

    def _summary(self, errors: list[InputError]) -> dict[str, Any]:
        changed = (self._added + self._removed).most_common()
        return {
            "sidecars": self._sidecars,
            "keywords": [
                {"keyword": word, "added": self._added[word], "removed": self._removed[word]}
                for word, _ in changed
            ],
            "failed": len(errors),
            "errors": [str(error) for error in errors[:MOST_ERRORS]],
        }
