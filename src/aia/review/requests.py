"""What the page may ask of a session, and the checks on its arguments."""

import json
from collections.abc import Callable
from typing import Any

from aia.errors import InputError
from aia.review.session import Json, Session

LONGEST_TEXT = 1000


class Fields:
    """The members of a request's JSON object."""

    def __init__(self, body: bytes, photos: int) -> None:
        try:
            self._fields = json.loads(body or b"{}")
        except ValueError, RecursionError:
            raise InputError("the request is no JSON") from None
        if not isinstance(self._fields, dict):
            raise InputError("the request must be a JSON object")
        self._photos = photos

    def text(self, name: str) -> str:
        value = self._fields.get(name, "")
        if not isinstance(value, str) or len(value) > LONGEST_TEXT:
            raise InputError(f"{name} must be a text of at most {LONGEST_TEXT} characters")
        return value

    def photo(self, name: str) -> int:
        return self._checked_photo(name, self._fields.get(name))

    def photos(self, name: str) -> list[int]:
        values = self._fields.get(name, [])
        if not isinstance(values, list):
            raise InputError(f"{name} must be a list of photos' numbers")
        return [self._checked_photo(name, value) for value in values]

    def _checked_photo(self, name: str, value: Any) -> int:
        if type(value) is not int or not 0 <= value < self._photos:
            raise InputError(f"{name}: no photo has that number")
        return value


def _questions(session: Session, fields: Fields) -> Json:
    return session.questions(fields.text("keyword"), fields.text("phrase"), fields.photos("skipped"))


def _answer(session: Session, fields: Fields) -> Json:
    answers = dict.fromkeys(fields.photos("yes"), True) | dict.fromkeys(fields.photos("no"), False)
    return session.answer(fields.text("keyword"), answers)


ACTIONS: dict[str, Callable[[Session, Fields], Json]] = {
    "overview": lambda session, _: session.overview(),
    "questions": _questions,
    "answer": _answer,
    "undo": lambda session, _: session.undo(),
    "search": lambda session, fields: session.search(fields.text("text")),
    "similar": lambda session, fields: session.similar(fields.photo("photo")),
    "train": lambda session, _: session.train(),
    "replace": lambda session, _: session.replace(),
    "preview": lambda session, _: session.preview(),
    "write": lambda session, _: session.write(),
}
