"""Stands in for people and their programs. ExifTool judges what is written, and plays the photo manager."""

import json
import os
import subprocess
from pathlib import Path

from PIL import Image

from aia._base.words import fold
from aia.xmp.changes import plan_accepting, plan_tagging, plan_untagging
from aia.xmp.photo_keywords import PhotoKeywords
from aia.xmp.reviews import Reviews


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
    Image.new("RGB", (8, 8)).save(path, None if path.suffix.lower() != ".nef" else "TIFF")
    return str(path)


class Everything:
    def __contains__(self, key):
        return True


def applied(changes):
    for change in changes:
        change.apply()
    return changes


def tag(photo, *words, naming="auto", vocabulary=None):
    scope = Everything() if vocabulary is None else set(map(fold, vocabulary))
    return applied(plan_tagging(PhotoKeywords(photo, shared=naming == "stem", naming=naming), words, scope))


def untag(photo):
    return applied(plan_untagging(photo, Reviews([])))


def accept(photo):
    return applied(plan_accepting(photo))


def users_keywords(photo):
    return list(PhotoKeywords(str(photo), shared=True).users.values())


def later(path, seconds=60):
    """As if it had been saved that much later."""
    status = Path(path).stat()
    os.utime(path, (status.st_atime, status.st_mtime + seconds))


def sidecar_with(photo, body):
    Path(f"{photo}.xmp").write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="" '
        f'xmlns:d="http://purl.org/dc/elements/1.1/">{body}</rdf:Description></rdf:RDF>'
    )
