"""Prints images' keywords as a table, CSV or JSON Lines."""

import csv
import errno
import io
import json
import sys
from collections.abc import Sequence

import click

from aia.cli._common import discard, printable, say
from aia.errors import ImageError

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "jsonl"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the results.",
)


class Output:
    def __init__(self, style: str, ranked: bool = False, may_close: bool = False) -> None:
        """`ranked` results have a relevance as well. With `may_close`, a closed pipe does not end the run."""
        self.may_close = may_close
        self.style, self.ranked, self.out = style, ranked, sys.stdout
        self.to_terminal, self.rows = self.out.isatty(), csv.writer(self)
        self.header = (
            ["image", "score", "keyword", "confidence"] if ranked else ["image", "keyword", "confidence"]
        )
        if isinstance(self.out, io.TextIOWrapper):
            if style == "csv":  # a file name keeps its bytes
                self.out.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
            else:
                self.out.reconfigure(errors="backslashreplace")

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

    def result(self, image: str, keywords: Sequence[tuple[str, float]], relevance: float = 0) -> None:
        if self.style == "jsonl":
            from aia._base.keywords import keywords_as_json

            found = keywords_as_json(keywords)
            score = {"score": round(relevance, 6)} if self.ranked else {}
            self.write(json.dumps({"image": image, **score, "keywords": found}) + "\n")
        elif self.style == "csv":
            start = [self._cell(image), f"{relevance:.6f}"] if self.ranked else [self._cell(image)]
            rows = [[*start, self._cell(word), f"{p:.6f}"] for word, p in keywords] or [[*start, "", ""]]
            self.rows.writerows([self.header, *rows] if self.header else rows)
            self.header = []
        else:
            words = ", ".join([f"{word} {p:.2f}" for word, p in keywords]) or "(no keywords)"
            prefix = f"{relevance:.3f}  " if self.ranked else ""
            self.write(printable(f"{prefix}{image}  {words}") + "\n")

    def failure(self, error: ImageError) -> None:
        """JSON Lines has a line for every image; the message itself goes to standard error."""
        if self.style == "jsonl":
            self.write(json.dumps({"image": error.image, "error": error.cause}) + "\n")

    def remark(self, text: str) -> None:
        """A line that belongs to the last result, where the format has room for one."""
        if self.style == "table":
            self.write(f"  {printable(text)}\n")
        else:
            say(text)

    def _cell(self, text: str) -> str:
        """Text that neither a spreadsheet nor a terminal obeys."""
        text = printable(text) if self.to_terminal else text
        return "'" + text if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text
