"""Real darktable imports, aia writes, darktable imports again, and aia untags."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from xmp.managers import reviewed, tag, untag, users_keywords

OWN = {
    "Rating": 5,
    "Label": "Red",
    "Title": "A walk",
    "Description": "By the river",
    "Creator": "Studio",
    "Rights": "CC BY",
}


@pytest.fixture
def darktable(program, tmp_path_factory):
    def imported(photo, write_sidecar):
        """The rating, colour labels, texts and tags that a new library gets."""
        home = tmp_path_factory.mktemp("darktable")
        command = [
            program("darktable-cli"),
            photo,
            home / "out.jpg",
            "--core",
            "--configdir",
            home,
            "--cachedir",
            home,
        ]
        options = [
            "--library",
            home / "library.db",
            "--conf",
            f"write_sidecar_files={'on import' if write_sidecar else 'never'}",
        ]
        subprocess.run([*command, *options], check=True, capture_output=True)
        with closing(sqlite3.connect(home / "library.db")) as db:
            db.execute("ATTACH ? AS data", (str(home / "data.db"),))
            queries = (
                "SELECT flags & 7 FROM images",
                "SELECT color FROM color_labels",
                "SELECT value FROM meta_data",
                "SELECT name FROM tagged_images JOIN data.tags ON id = tagid "
                "WHERE name NOT LIKE 'darktable%'",
            )
            return [{value for (value,) in db.execute(query)} for query in queries]

    return imported


@pytest.mark.parametrize("darktable_first", [False, True])
def test_ratings_captions_and_keywords_survive_each_step(
    darktable, exiftool, scenes, tmp_path, darktable_first
):
    photo = str(tmp_path / "a.jpg")
    scenes[0][0].save(photo)
    exiftool.edit(photo, *(f"-XMP:{name}={value}" for name, value in OWN.items()), "-XMP:Subject=mine")
    *own, keywords = darktable(photo, write_sidecar=darktable_first)
    assert (tmp_path / "a.jpg.xmp").exists() == darktable_first
    rating, colour_labels, texts = own
    assert rating == {5}
    assert colour_labels == {0}
    assert keywords == {"mine"}
    assert texts >= {"A walk", "By the river", "Studio", "CC BY"}

    tag(photo, "sky", "Animals|Bird", "Paris, France")
    *again, keywords = darktable(photo, write_sidecar=True)
    assert "darktable" in (tmp_path / "a.jpg.xmp").read_text("utf-8")
    assert again == own
    assert keywords >= {"mine", "sky", "Animals|Bird"}
    assert users_keywords(photo) == ["mine"]
    assert reviewed(photo).rejected == {}
    assert reviewed(photo).kept == {}

    untag(photo)
    assert darktable(photo, write_sidecar=True) == [*own, {"mine"}]
