"""Prints images' keywords as a table, CSV or JSON Lines."""

import csv
import errno
import io
import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence

import click

from aia.cli._common import discard, printable, say
from aia.errors import ImageError

Keywords = Sequence[tuple[str, float]]

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "jsonl"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the results.",
)


class Output(ABC):
    """Writes results to standard output. A search's results have a relevance as well."""

    def __init__(self, *, may_close: bool) -> None:
        """With `may_close`, a closed pipe does not end the run."""
        self.may_close = may_close
        self.out = sys.stdout
        self.to_terminal = self.out.isatty()
        if isinstance(self.out, io.TextIOWrapper):
            self.configure(self.out)

    def configure(self, out: io.TextIOWrapper) -> None:
        out.reconfigure(errors="backslashreplace")

    @abstractmethod
    def result(self, image: str, keywords: Keywords, relevance: float | None = None) -> None: ...

    def failure(self, error: ImageError) -> None:  # noqa: B027
        """The message itself goes to standard error."""

    def remark(self, text: str) -> None:
        """Write a line that belongs to the last result, where the format has room for one."""
        say(text)

    def write(self, text: str) -> None:
        try:
            self.out.write(text)
        except BrokenPipeError:
            self._closed()

    def flush(self) -> None:
        try:
            self.out.flush()
        except BrokenPipeError:
            self._closed()

    def _closed(self) -> None:
        if not self.may_close:
            raise BrokenPipeError(errno.EPIPE, "closed")
        discard(self.out)


class Table(Output):
    def result(self, image: str, keywords: Keywords, relevance: float | None = None) -> None:
        words = ", ".join([f"{word} {confidence:.2f}" for word, confidence in keywords]) or "(no keywords)"
        prefix = "" if relevance is None else f"{relevance:.3f}  "
        self.write(printable(f"{prefix}{image}  {words}") + "\n")

    def remark(self, text: str) -> None:
        self.write(f"  {printable(text)}\n")


class JsonLines(Output):
    def result(self, image: str, keywords: Keywords, relevance: float | None = None) -> None:
        from aia._base.keywords import keywords_as_json

        score = {} if relevance is None else {"score": round(relevance, 6)}
        self.write(json.dumps({"image": image, **score, "keywords": keywords_as_json(keywords)}) + "\n")

    def failure(self, error: ImageError) -> None:
        self.write(json.dumps({"image": error.image, "error": error.cause}) + "\n")


class Csv(Output):
    def __init__(self, *, may_close: bool) -> None:
        super().__init__(may_close=may_close)
        self.rows = csv.writer(self)
        self.has_header = False

    def configure(self, out: io.TextIOWrapper) -> None:
        """A file name keeps its bytes."""
        out.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")

    def result(self, image: str, keywords: Keywords, relevance: float | None = None) -> None:
        start = {"image": self._cell(image)}
        if relevance is not None:
            start["score"] = f"{relevance:.6f}"
        if not self.has_header:
            self.rows.writerow([*start, "keyword", "confidence"])
            self.has_header = True
        for word, confidence in keywords:
            self.rows.writerow([*start.values(), self._cell(word), f"{confidence:.6f}"])
        if not keywords:
            self.rows.writerow([*start.values(), "", ""])

    def _cell(self, text: str) -> str:
        """Make text that neither a spreadsheet nor a terminal obeys."""
        if self.to_terminal:
            text = printable(text)
        looks_like_formula = text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
        return "'" + text if looks_like_formula else text


_STYLES: dict[str, type[Output]] = {"table": Table, "csv": Csv, "jsonl": JsonLines}


def output_in(style: str, *, may_close: bool = False) -> Output:
    return _STYLES[style](may_close=may_close)
