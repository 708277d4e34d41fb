"""What ``aia annotate`` does with each image once it has its keywords."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from aia._base.texts import counted
from aia.cli._output import Output
from aia.cli._page import PhotoPage
from aia.cli._sidecars import DryRun, Writing

if TYPE_CHECKING:
    from aia._base.arrays import Array
    from aia._base.keywords import Keyword
    from aia.xmp.names import SidecarFinder
    from aia.xmp.plans import Plan


class Annotated(NamedTuple):
    path: str
    scores: Array
    keywords: list[Keyword]


class Stage(Protocol):
    def take(self, image: Annotated) -> None: ...

    def pass_over(self, image: Annotated) -> None:
        """Deal with an image that is to get no keywords."""

    def finish(self) -> list[str]:
        """End the work, and return what the user should be told."""


class Report:
    """Prints each image's keywords, and collects it for the page."""

    def __init__(self, output: Output, page: PhotoPage | None) -> None:
        self._output = output
        self._page = page

    def take(self, image: Annotated) -> None:
        self._output.result(image.path, image.keywords)
        if self._page:
            self._page.add(image.path, image.scores)

    def pass_over(self, image: Annotated) -> None:
        pass

    def finish(self) -> list[str]:
        return []


class Sidecars:
    """Gives each photo its keywords, in place of the machine's earlier ones whose keys are in `scope`."""

    def __init__(self, finder: SidecarFinder, changes: DryRun | Writing, scope: set[str]) -> None:
        self._finder = finder
        self._changes = changes
        self._scope = scope

    def take(self, image: Annotated) -> None:
        words = [each.keyword for each in image.keywords]
        self._changes.submit(partial(self._plan, image.path, words, self._scope))

    def pass_over(self, image: Annotated) -> None:
        """The photo's sidecars are still kept up to date."""
        self._changes.submit(partial(self._plan, image.path, words=[], scope=set()))

    def finish(self) -> list[str]:
        return [self._changes.finish()]

    def _plan(self, photo: str, words: list[str], scope: set[str]) -> Plan:
        from aia.xmp.changes import plan_tagging
        from aia.xmp.photo_keywords import read_keywords

        return plan_tagging(read_keywords(photo, self._finder), words, scope)


class OnlyUntagged:
    """Has the other stages pass over the photos that have keywords of the user's."""

    def __init__(self, finder: SidecarFinder, stages: list[Stage]) -> None:
        self._finder = finder
        self._stages = stages
        self._passed_over = 0

    def take(self, image: Annotated) -> None:
        from aia.xmp.photo_keywords import read_keywords
        from aia.xmp.reviews import Reviewed

        if Reviewed.of(read_keywords(image.path, self._finder)).without_answers().users:
            self.pass_over(image)
            return
        for stage in self._stages:
            stage.take(image)

    def pass_over(self, image: Annotated) -> None:
        self._passed_over += 1
        for stage in self._stages:
            stage.pass_over(image)

    def finish(self) -> list[str]:
        summaries = [line for stage in self._stages for line in stage.finish()]
        return [f"Passed over {counted(self._passed_over, 'tagged photo')}.", *summaries]
