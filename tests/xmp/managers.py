"""Stands in for people and their programs. ExifTool judges what is written, and plays the photo manager."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

from PIL import Image

from aia._base.tagging import present_words
from aia._base.words import fold
from aia.xmp.changes import Verdict, plan_accepting, plan_tagging, plan_untagging, plan_verdict
from aia.xmp.names import SidecarFinder
from aia.xmp.photo_keywords import read_keywords
from aia.xmp.reviews import Reviewed, Reviews
from aia.xmp.writer import SidecarWriter


class ExifTool:
    def __init__(self, program):
        self.program = program

    def edit(self, path, *arguments):
        subprocess.run([self.program, "-q", "-overwrite_original", *arguments, path], check=True)

    def read(self, path):
        output = subprocess.check_output(
            [self.program, "-j", "-struct", "-XMP:all", "-Warning", "-Error", path]
        )
        return json.loads(output)[0]


def new_photo(path):
    is_raw = path.suffix.lower() in (".nef", ".cr2")
    Image.new("RGB", (8, 8)).save(path, "TIFF" if is_raw else None)
    return str(path)


class Everything:
    def __contains__(self, key):
        return True


def fail(error):
    raise error


def carry_out(photo, plan, naming="auto"):
    """Plan and write one photo's sidecars as the commands do, and return the changes."""
    finder = SidecarFinder(naming)
    changes = []
    with closing(SidecarWriter(finder, changes.append, fail)) as writer:
        writer.submit(lambda: plan(read_keywords(str(photo), finder)))
        writer.finish()
    return changes


def tag(photo, *words, naming="auto", vocabulary=None):
    scope = Everything() if vocabulary is None else set(map(fold, vocabulary))
    return carry_out(photo, lambda found: plan_tagging(found, words, scope), naming)


def untag(photo):
    return carry_out(photo, lambda found: plan_untagging(found, Reviews([]).confirmed(Reviewed.of(found))))


def accept(photo):
    return carry_out(photo, plan_accepting)


def answer(photo, word, yes, naming):
    return carry_out(
        photo, lambda found: plan_verdict(found, word, Verdict.YES if yes else Verdict.NO), naming
    )


def reviewed(photo):
    return Reviewed.of(read_keywords(str(photo), SidecarFinder()))


def users_keywords(photo):
    return list(reviewed(photo).users.values())


def trains_as_present(photo):
    return set(present_words(Reviews([]).tagging(reviewed(photo))))


def later(path, seconds=60):
    """Make it look as if the file had been saved that much later."""
    status = Path(path).stat()
    os.utime(path, (status.st_atime, status.st_mtime + seconds))


def sidecar_with(photo, body):
    Path(f"{photo}.xmp").write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="" '
        f'xmlns:d="http://purl.org/dc/elements/1.1/">{body}</rdf:Description></rdf:RDF>'
    )
