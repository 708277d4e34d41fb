"""Options and messages that the commands share."""

import os
import re
import sys
from pathlib import Path
from typing import IO, Any

import click

from aia._base.texts import counted
from aia.errors import InputError

PATH = click.Path(path_type=Path, readable=False)  # readers say better than click what is wrong with a file
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"

jobs_option = click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1),
    help="Threads to use.  [default: the cores that the process may use]",
)
min_confidence_option = click.option(
    "--min-confidence", type=click.FloatRange(0, 1), help="Give keywords at or above this confidence."
)
precision_option = click.option(
    "--precision", type=click.FloatRange(0, 1), help="Give only keywords of which this share is right."
)


def printable(text: object) -> str:
    """Make one line that a terminal shows and does not obey. Controls and stray bytes are escaped."""
    line = str(text)
    if line.isprintable():
        return line
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0]).strip("'"), line)


def say(message: object) -> None:
    """Write a line to standard error."""
    try:
        click.echo(printable(message), err=True)
    except BrokenPipeError:  # nobody is listening, which must not end the work
        discard(sys.stderr)


def discard(stream: IO[Any]) -> None:
    """Send what is written to the stream from now on nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Failures:
    """Names each file that fails; leaving the block then sets the exit status."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, error: InputError) -> None:
        self.count += 1
        say(f"aia: {error}")

    def __enter__(self) -> Failures:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if self.count and kind is None:
            say(f"aia: {counted(self.count, 'file')} failed")
            raise click.exceptions.Exit(1)
