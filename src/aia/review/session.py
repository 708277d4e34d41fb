"""All that the page can do. Each public method gives plain values, and must not run beside another."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.words import fold, tidy
from aia._numerics.logistic import sigmoid
from aia.annotator import Annotator, load
from aia.errors import ImageError, InputError
from aia.labels.word_lists import split_words
from aia.library.query import Factor, likeness_to, relevance, term_of
from aia.report.training import report_lines
from aia.review.marks import Marks
from aia.review.overview import keyword_rows
from aia.review.photos import Photos
from aia.review.retraining import retrained
from aia.review.sidecars import Step, Tagging, change_verdict
from aia.review.teaching import QUESTIONS, Teaching
from aia.xmp.changes import Verdict
from aia.xmp.document import storable
from aia.xmp.names import SidecarFinder
from aia.xmp.words import without

HITS = 60
LONGEST_KEYWORD = 500

type Json = dict[str, Any]


class Round(NamedTuple):
    """The answers that one undo takes back."""

    keyword: str
    steps: list[Step]


class Session:
    def __init__(
        self,
        model: Annotator,
        model_file: Path,
        folder: Path,
        photos: Photos,
        on_error: Callable[[ImageError], None],
    ) -> None:
        self.photos = photos
        self.marks = Marks(photos.paths)
        self._model = model
        self._stored = model  # the one in the file
        self._model_file = model_file
        self._folder = folder
        self._on_error = on_error
        self._loss = ""
        self._rounds: list[Round] = []
        self._untrained = 0  # answers and undos since the last training
        self._previewed: Annotator | None = None

    def overview(self) -> Json:
        return {
            "folder": str(self._folder),
            "model": self._model_file.name,
            "photos": len(self.photos),
            "scanned": self.marks.scanned,
            "keywords": keyword_rows(self._model, self.photos, self.marks),
            "reads_text": self._model.reads_text,
            "untrained": self._untrained,
            "unsaved": self._model is not self._stored,
            "loss": self._loss,
        }

    def questions(self, keyword: str, phrase: str, skipped: Collection[int]) -> Json:
        keyword = self._spelling(keyword)
        hint = relevance(self._query(phrase), self.photos) if phrase else None
        teaching = Teaching(keyword, self._model, self.photos, self.marks, hint)
        cards: list[Json] = []
        passed = set(skipped)
        # Showing a photo reads it, which may bring out that it needs no question.
        for _ in range(QUESTIONS):
            for photo in teaching.questions(passed)[: QUESTIONS - len(cards)]:
                passed.add(photo)
                card = self.card(photo) | {"chance": float(sigmoid(teaching.log_odds[photo]))}
                if photo not in self.marks.verdicts(fold(keyword)):
                    cards.append(card)
            if len(cards) == QUESTIONS:
                break
        return {
            "keyword": keyword,
            "cards": cards,
            "settled": teaching.is_settled(),
            "can_undo": bool(self._rounds),
            **teaching.figures(),
        }

    def answer(self, keyword: str, answers: Mapping[int, bool]) -> Json:
        """Write the answers. One that cannot be written costs no other."""
        keyword = self._spelling(keyword)
        finder = self._new_finder()
        steps = []
        errors = {}
        for photo, yes in answers.items():
            try:
                steps.append(self._write_answer(photo, keyword, Verdict.YES if yes else Verdict.NO, finder))
                self.marks.read(photo)
            except InputError as error:
                errors[photo] = str(error)
        if steps:
            self._rounds.append(Round(keyword, steps))
            self._untrained += len(steps)
        return {"errors": errors, "can_undo": bool(self._rounds)}

    def undo(self) -> Json:
        """Take back the latest answers, except where another program has changed that keyword since."""
        if not self._rounds:
            raise InputError("there is no answer to take back")
        keyword, steps = self._rounds[-1]
        finder = self._new_finder()
        for step in steps:
            change_verdict(self.photos.paths[step.photo], keyword, step.undone, finder)
        self._rounds.pop()
        self._untrained += len(steps)
        cards = [self.card(step.photo) for step in steps]
        return {"keyword": keyword, "cards": cards, "can_undo": bool(self._rounds)}

    def search(self, text: str) -> Json:
        return self._best(relevance(self._query(text), self.photos))

    def similar(self, photo: int) -> Json:
        like = likeness_to(self._model, self.photos.scores_of(photo), self.photos.embeddings[photo])
        return self._best(like(self.photos))

    def card(self, photo: int) -> Json:
        path = Path(self.photos.paths[photo])
        folder = os.path.relpath(path.parent, self._folder)
        card = {"photo": photo, "name": path.name, "folder": "" if folder == "." else folder}
        try:
            found, day = self.marks.read(photo)
        except InputError as error:
            return card | {"day": "", "keywords": [], "error": str(error)}
        confidences = dict(self._model.keywords(self.photos.scores_of(photo)))
        likely = {fold(word): word for word in confidences}
        by_owner = {
            "yours": found.users,
            "machine": found.machines,
            "suggested": without(likely, found.users, found.machines, found.rejected),
            "rejected": found.rejected,
        }
        keywords = [
            {
                "keyword": word,
                "owner": owner,
                "confidence": confidences.get(word) if owner != "yours" else None,
            }
            for owner, words in by_owner.items()
            for word in words.values()
        ]
        return card | {"day": day, "keywords": keywords}

    def train(self) -> Json:
        """From now on the page uses the new model. Its file stays as it is."""
        model, loss = retrained(self._stored, self._folder, self._on_error)
        self.photos = self.photos.rescored(model)
        self._model = model
        self._loss = loss
        self._untrained = 0
        return {"report": list(report_lines(model.quality)), "loss": loss}

    def replace(self) -> Json:
        if self._model is self._stored:
            raise InputError("there is no new model; train first")
        if self._loss:
            raise InputError(f"{self._model_file} stays as it is: {self._loss}")
        if load(self._model_file, lazy=True).fingerprint != self._stored.fingerprint:
            raise InputError(f"{self._model_file} stays as it is: it has changed since the page was opened")
        self._model.save(self._model_file)
        self._stored = self._model
        return {}

    def preview(self) -> Json:
        self._previewed = self._model
        return self._tagging().preview() | {"untrained": self._untrained}

    def write(self) -> Json:
        if self._previewed is not self._model:
            raise InputError("the model has changed; look again at what would be written")
        return self._tagging().write()

    def _write_answer(self, photo: int, keyword: str, verdict: Verdict, finder: SidecarFinder) -> Step:
        before = change_verdict(self.photos.paths[photo], keyword, lambda _: verdict, finder)
        return Step(photo, before, verdict)

    def _tagging(self) -> Tagging:
        return Tagging(self.photos, self._model.choice(), self._new_finder())

    def _new_finder(self) -> SidecarFinder:
        """A finder lists each folder once, and other programs add files while the page is open."""
        return SidecarFinder(library=_folders_of(self.photos.paths))

    def _spelling(self, keyword: str) -> str:
        """Return a typed keyword as the model or the library spells it."""
        levels = [tidy(level) for level in keyword.split("|")]
        plain = "|".join(levels)
        known = self.marks.spellings_with(self._model.vocabulary)
        if spelling := known.get(fold(keyword)) or known.get(fold(plain)):
            return spelling
        if not all(levels) or len(plain) > LONGEST_KEYWORD or storable(plain) != plain:
            raise InputError(
                f"a keyword needs 1 to {LONGEST_KEYWORD} ordinary characters, and no empty level"
            )
        return plain

    def _query(self, text: str) -> list[Factor]:
        """Commas part the terms. Spaces do too, for a model that reads no phrases."""
        terms = split_words(text)
        known = set(map(fold, self._model.vocabulary))
        if fold(text) in known:
            terms = [text]
        elif not self._model.reads_text:
            terms = [word for term in terms for word in ([term] if fold(term) in known else term.split())]
        if not terms:
            raise InputError("type a word or a phrase")
        return [term_of(self._model, term) for term in terms]

    def _best(self, scores: Array) -> Json:
        best = np.argsort(-scores, kind="stable")[:HITS].tolist()
        return {"cards": [self.card(photo) | {"chance": float(scores[photo])} for photo in best]}


def _folders_of(paths: list[str]) -> Iterator[str]:
    """It is lazy, since a finder seldom needs them."""
    yield from dict.fromkeys(map(os.path.dirname, paths))
