"""Sidecars and caches that a release wrote open whole, and mean the same."""

import shutil

import pytest
from released.write import subjects, taggings
from xmp.managers import users_keywords

from aia.xmp.document import Form, Xmp

with_record_2 = pytest.mark.parametrize("release", ["0.2.0"])


def test_sidecars_and_the_cache(stored, expected, run, tmp_path, monkeypatch):
    library = shutil.copytree(stored / "library", tmp_path / "library")
    monkeypatch.setenv("AIA_CACHE", str(shutil.copytree(stored / "cache", tmp_path / "cache")))
    photos = sorted(library.glob("*.jpg"))
    then = expected["sidecars"]
    result = run("annotate", stored / "models/fast.aia", library, "--top", 3, "--write-xmp")
    assert result.exit_code == 0
    assert "0 added, 0 removed" in result.stderr
    assert "the cache" not in result.stderr
    assert [line.split()[1::2] for line in result.stdout.splitlines()] == then["given"]
    assert [users_keywords(str(photo)) for photo in photos] == then["users"]
    repaired = Xmp((library / "3.jpg.xmp").read_bytes())
    assert repaired.get("xmp:Rating") == ["5"]
    assert repaired.get("dc:title") == ["A walk"]
    # The user edited two of the photos, and so confirmed what they left there.
    assert "6 removed, 5 now yours" in run("untag", library).stderr
    assert sorted(path.name for path in library.glob("*.xmp")) == ["1.jpg.xmp", "2.jpg.xmp"]
    assert (
        f"+{then['rejected']}"
        not in run("annotate", stored / "models/fast.aia", photos[2], "--top", 3, "--dry-run").stdout
    )


def test_repairing_a_sidecar_overrides_no_later_edit(stored, run, tmp_path):
    library = shutil.copytree(stored / "library", tmp_path / "library")
    edited = Xmp((library / "3.jpg.xmp").read_bytes())
    edited.set("xmp:Rating", ["2"], Form.SIMPLE)
    (library / "3.jpg.xmp").write_bytes(bytes(edited))
    run("annotate", stored / "models/fast.aia", library, "--write-xmp", "--only-untagged")
    repaired = Xmp((library / "3.jpg.xmp").read_bytes())
    assert repaired.get("xmp:Rating") == ["2"]
    assert repaired.get("dc:title") == ["A walk"]


@with_record_2
def test_each_state_of_a_keyword_trains_as_it_did(stored, expected, run, tmp_path):
    library = shutil.copytree(stored / "states", tmp_path / "states")
    assert taggings(library) == expected["states"]["taggings"]
    assert run("annotate", stored / "models/fast.aia", library, "--top", 3, "--write-xmp").exit_code == 0
    assert taggings(library) == expected["states"]["taggings"]


@with_record_2
def test_each_state_of_a_keyword_is_written_and_removed_as_it_was(stored, expected, run, program, tmp_path):
    program("exiftool")
    library = shutil.copytree(stored / "states", tmp_path / "states")
    assert run("annotate", stored / "models/fast.aia", library, "--top", 3, "--write-xmp").exit_code == 0
    assert subjects(library) == expected["states"]["tagged"]
    assert run("untag", library).exit_code == 0
    assert subjects(library) == expected["states"]["untagged"]
