import os
import re
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
from systems import needs_links, needs_posix

from aia.library.folders import Walk, list_folder


def walked(*paths, on_error=pytest.fail, **options):
    """The images, and what the user is told."""
    walk = Walk(paths, on_error, **options)
    images = [os.path.relpath(path, paths[0]).replace(os.sep, "/") for path in walk.images()]
    return images, " ".join(walk.notes())


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@needs_posix("named pipes, line breaks or stray bytes in folders")
def test_order_and_what_is_passed_over(tmp_path):
    images = ["a.Jpeg", "z.NEF", "é\n\udcff.png", "b/1.heic", "b/c/2.jpg", "d.jpg/3.tif"]
    make(tmp_path, *images, "a.mp4", "z.xmp", "jpg", "._a.jpg", ".git/x.jpg", "@eaDir/x.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    found, note = walked(tmp_path)
    assert found == images
    assert sorted(re.split(", | and ", note.removeprefix("Passed over ").rstrip("."))) == [
        "1 .jpg file",
        "1 folder of another program",
        "1 other file",
        "1 video",
        "2 hidden files or folders",
    ]


def test_other_files_are_counted_by_their_commonest_extensions(tmp_path):
    endings = ["json"] * 7 + ["MOV"] * 6 + ["pdf"] * 5 + ["aae"] * 4 + ["txt"] * 3 + ["a", "b"] + ["XMP"] * 9
    make(tmp_path, *(f"{number}.{ending}" for number, ending in enumerate(endings)))
    assert walked(tmp_path)[1] == (
        "Passed over 7 .json files, 6 videos, 5 .pdf files, 4 .aae files, 3 .txt files and 2 other files."
    )


@pytest.mark.parametrize("mark", [".nomedia", ".noimage", ".NOMEDIA"])
def test_a_folder_that_opts_out_is_entered_only_if_it_is_named(tmp_path, mark):
    make(tmp_path, "a.jpg", f"private/{mark}", "private/b.jpg", "private/below/c.jpg")
    everything = ["a.jpg", "private/b.jpg", "private/below/c.jpg"]
    images, note = walked(tmp_path)
    assert images == ["a.jpg"]
    assert note == "Passed over 1 folder marked .nomedia or .noimage."
    assert walked(tmp_path / "private")[0] == ["b.jpg", "below/c.jpg"]
    assert walked(tmp_path, tmp_path / "private")[0] == everything
    assert walked(tmp_path, everywhere=True)[0] == everything


def test_a_junction_of_windows_counts_as_a_link(tmp_path, monkeypatch):
    junction = Mock(os.DirEntry)
    junction.name = "up"
    junction.is_dir.return_value = True
    junction.is_junction.return_value = True
    monkeypatch.setattr(os, "scandir", lambda _: nullcontext([junction]))
    folder = list_folder("root", str(tmp_path))
    assert folder.links == ["up"]
    assert folder.subfolders == []


@needs_links
def test_links_are_followed_but_never_in_circles(tmp_path):
    make(tmp_path, "root/z/a.jpg", "elsewhere/b.jpg", "beside.jpg")
    for link, target in {"alias": "z", "z/up": "../..", "z/self": ".", "out": "../elsewhere"}.items():
        (tmp_path / "root" / link).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to("../root")
    (tmp_path / "root/broken.jpg").symlink_to("nowhere")
    (tmp_path / "root/circle").symlink_to("circle")
    images, note = walked(tmp_path / "root")
    assert images == ["broken.jpg", "z/a.jpg", "out/b.jpg"]
    assert note == "Passed over 4 links to folders that are reached anyway and 1 other file."


def test_named_files_keep_their_order_whatever_they_are_called(tmp_path):
    make(tmp_path, "empty/.keep", "b.txt", ".a")
    assert walked(tmp_path / "empty", tmp_path / "b.txt", tmp_path / ".a")[0] == ["../b.txt", "../.a"]


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    make(tmp_path, "locked/a.jpg", "open/b.jpg")
    scandir = os.scandir

    def refusing(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    errors = []
    images, _ = walked(tmp_path, on_error=errors.append)
    assert images == ["open/b.jpg"]
    assert list(map(str, errors)) == [f"{tmp_path / 'locked'}: Permission denied"]
