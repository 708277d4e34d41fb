"""Collects a run's photos for the page that --html writes."""

from pathlib import Path
from typing import TYPE_CHECKING

from aia.cli._common import say

if TYPE_CHECKING:
    from aia._base.arrays import Array
    from aia._base.keywords import KeywordChoice
    from aia._base.workers import Workers


class PhotoPage:
    """It keeps no more photos than a page holds."""

    def __init__(self, path: Path) -> None:
        from aia.report import MAX_PHOTOS

        self.path = path
        self.room = MAX_PHOTOS
        self.offered = 0
        self.images: list[str] = []
        self.scores: list[Array] = []

    def add(self, image: str, scores: Array) -> None:
        self.offered += 1
        if self.offered <= self.room:
            self.images.append(image)
            self.scores.append(scores)

    def write(self, title: str, choice: KeywordChoice, workers: Workers) -> None:
        from aia.report import write_page

        write_page(
            self.path,
            title=title,
            images=self.images,
            vocabulary=choice.vocabulary,
            scores=[choice.eligible(row) for row in self.scores],
            top=choice.top,
            min_confidence=choice.min_confidence,
            workers=workers,
        )
        if self.offered > self.room:
            say(f"Wrote {self.path}, with the first {self.room} photos.")
        else:
            say(f"Wrote {self.path}.")
