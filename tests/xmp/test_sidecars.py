"""ExifTool judges what is written, and plays the photo manager."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from systems import needs_links
from xmp.managers import carry_out, later, new_photo, reviewed, sidecar_with, tag, untag, users_keywords
from xmp.programs import Darktable

import aia
from aia.errors import ImageError
from aia.labels.sources import read_labels
from aia.xmp.changes import plan_untagging

ROOT = Path(__file__).parents[2]
SAMPLES = {
    "darktable_agx.xmp": ["Folk"],
    "darktable_haze_removal.xmp": [],
    "exiftool_video.mp4.xmp": ["rabbit", "test"],
    "fstop.jpg.xmp": ["first", "second"],
    "lightroom_classic.xmp": ["Person1", "Person2", "Thing3"],
    "photoshop_blue_square.xmp": ["XMP", "Blue Square", "test file", "Photoshop", ".jpg"],
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_real_sidecars_keep_everything_else(data, exiftool, photo, sample):
    sidecar = shutil.copyfile(data / "formats/xmp" / sample, Path(photo).with_suffix(".xmp"))
    before = exiftool.read(sidecar)
    assert users_keywords(photo) == SAMPLES[sample]
    tag(photo, "sky", "Animals|Cão")
    after = exiftool.read(sidecar)
    assert after["Subject"] == [*before["Subject"], "sky", "Cão"]
    paths = before.get("HierarchicalSubject", before["Subject"])
    assert set(after["HierarchicalSubject"]) == {"sky", "Animals|Cão", *paths}
    changed = {name for name in after if after[name] != before.get(name)}
    assert changed <= {"Subject", "HierarchicalSubject", "Added", "Created", "RecordVersion", "Seen", "State"}
    assert users_keywords(photo) == SAMPLES[sample]
    untag(photo)
    assert exiftool.read(sidecar) == before


def test_a_second_run_replaces_only_the_machines_keywords(exiftool, photo):
    exiftool.edit(f"{photo}.xmp", "-Subject=Mine")
    tag(photo, "sky", "sea")
    (change,) = tag(photo, "sky", "sand", "MINE")
    assert change.added == ["sand"]
    assert change.removed == ["sea"]
    assert exiftool.read(f"{photo}.xmp")["Subject"] == ["Mine", "sky", "sand"]
    assert tag(photo, "sand", "sky") == []
    assert users_keywords(photo) == ["Mine"]
    untag(photo)
    assert exiftool.read(f"{photo}.xmp")["Subject"] == ["Mine"]


@pytest.mark.parametrize(("word", "edit"), [("sea", "-Subject-=sea"), ("A|b", "-HierarchicalSubject-=A|b")])
def test_a_deleted_keyword_does_not_come_back(exiftool, photo, word, edit):
    tag(photo, "sky", word)
    exiftool.edit(f"{photo}.xmp", edit)
    tag(photo, "sky", word)
    untag(photo)
    tag(photo, "sky", word.upper())
    assert exiftool.read(f"{photo}.xmp")["Subject"] == ["sky"]
    exiftool.edit(f"{photo}.xmp", "-Subject+=sea")
    tag(photo, "sky")
    assert users_keywords(photo) == ["sky", "sea"]  # deleting the other confirmed the first


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.gif", "a.avif"])
def test_a_new_sidecar_carries_embedded_keywords(exiftool, tmp_path, name):
    photo = new_photo(tmp_path / name)
    exiftool.edit(photo, "-Subject=Cão", "-Subject=Rex", "-HierarchicalSubject=Pets|Rex")
    content = Path(photo).read_bytes()
    assert tag(photo, "cão") == []
    tag(photo, "sky")
    found = exiftool.read(f"{photo}.xmp")
    assert found["Subject"] == ["Cão", "Rex", "sky"]
    assert found["HierarchicalSubject"] == ["Pets|Rex", "Cão", "sky"]
    untag(photo)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize("charset", ["-codedcharacterset=utf8", "-codedcharacterset="])
@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_iptc_in_either_character_set(exiftool, tmp_path, name, charset):
    photo = new_photo(tmp_path / name)
    exiftool.edit(photo, charset, "-IPTC:Keywords=Cão", "-IPTC:Keywords=007")
    assert users_keywords(photo) == ["Cão", "007"]


def test_names_of_new_sidecars(tmp_path, photo):
    tag(new_photo(tmp_path / "a.NEF"), "raw")
    tag(photo, "jpeg")
    tag(new_photo(tmp_path / "b.nef"), "raw", naming="full")
    tag(new_photo(tmp_path / "c.jpg"), "jpeg", naming="stem")
    assert sorted(path.name for path in tmp_path.glob("*.xmp")) == [
        "a.jpg.xmp",
        "a.xmp",
        "b.nef.xmp",
        "c.xmp",
    ]


def test_raw_and_jpeg_can_share_a_sidecar(exiftool, tmp_path, photo):
    raw = new_photo(tmp_path / "a.nef")
    tag(raw, "both", "raw")
    tag(photo, "both", "jpeg", naming="stem")
    assert tag(raw, "both", "raw") == []
    assert tag(photo, "both", "jpeg", naming="stem") == []
    tag(raw, "raw")
    assert exiftool.read(tmp_path / "a.xmp")["Subject"] == ["both", "raw", "jpeg"]
    untag(photo)
    assert exiftool.read(tmp_path / "a.xmp")["Subject"] == ["raw"]
    untag(raw)
    assert not (tmp_path / "a.xmp").exists()


def test_a_shared_sidecar_hides_neither_photos_keywords(exiftool, tmp_path, photo):
    exiftool.edit(photo, "-Subject=mine")
    tag(new_photo(tmp_path / "a.nef"), "sky")
    tag(photo, "sky", naming="stem")
    assert exiftool.read(tmp_path / "a.xmp")["Subject"] == ["sky", "mine"]


def test_untagging_a_jpeg_leaves_the_raw_files_keywords(exiftool, tmp_path, photo):
    tag(new_photo(tmp_path / "a.nef"), "raw")
    untag(photo)
    assert exiftool.read(tmp_path / "a.xmp")["Subject"] == ["raw"]


def test_digikams_list_is_read_and_extended(exiftool, photo):
    sidecar = f"{photo}.xmp"
    exiftool.edit(sidecar, "-TagsList=Pets/Rex", "-TagsList=AC/DC", "-Subject=Rex", "-Subject=AC/DC")
    assert users_keywords(photo) == ["Pets|Rex", "AC/DC"]
    before = exiftool.read(sidecar)
    tag(photo, "Places|Beach", "rex")
    assert exiftool.read(sidecar)["TagsList"] == ["Pets/Rex", "AC/DC", "Places/Beach"]
    assert users_keywords(photo) == ["Pets|Rex", "AC/DC"]
    untag(photo)
    assert exiftool.read(sidecar) == before


def test_levels_go_with_their_path_unless_they_are_the_users(exiftool, photo):
    sidecar_with(photo, "<d:subject><rdf:Seq><rdf:li>Birds</rdf:li></rdf:Seq></d:subject>")
    tag(photo, "Animals|Birds|Owl")
    Darktable(photo).save()
    assert "Animals" in exiftool.read(f"{photo}.xmp")["Subject"]
    assert users_keywords(photo) == ["Birds"]
    untag(photo)
    assert exiftool.read(f"{photo}.xmp")["Subject"] == ["Birds"]


def test_odd_keywords_stay_text(exiftool, photo):
    sidecar_with(photo, "<!-- mine --><d:subject>plain</d:subject>")
    words = ["<b>", "=1+1", "two\nlines", "a&b]]>", "x:y", "bell\a"]
    tag(photo, *words)
    assert exiftool.read(f"{photo}.xmp")["Subject"] == ["plain", *words[:-1], "bell\ufffd"]
    assert tag(photo, *words) == []
    assert "<!-- mine -->" in Path(f"{photo}.xmp").read_text("utf-8")


@pytest.mark.parametrize(
    "content",
    [
        "",
        "<x:xmpmeta",
        "<html/>",
        '<!DOCTYPE x [<!ENTITY e "text">]><RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#">&e;</RDF>',
        '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<r:Description xmlns:aia="urn:aia:xmp/" aia:RecordVersion="4"/></r:RDF>',
    ],
)
def test_a_sidecar_that_cannot_be_parsed_is_reported_and_left(photo, content):
    Path(f"{photo}.xmp").write_text(content)
    with pytest.raises(ImageError, match=r"a\.jpg\.xmp: .*left as it is"):
        tag(photo, "sky")
    assert Path(f"{photo}.xmp").read_text("utf-8") == content


def test_training_takes_only_photos_that_people_tagged(tmp_path, photo):
    sidecar_with(photo, "<d:subject><rdf:Bag><rdf:li>mine</rdf:li></rdf:Bag></d:subject>")
    tag(photo, "sky")
    tag(new_photo(tmp_path / "b.jpg"), "sky")
    (tmp_path / "c.jpg").touch()
    labels = read_labels(tmp_path)
    assert labels.images == [Path(photo)]
    assert labels.keywords == [aia.PartlyTagged(["mine"], [], ["sky"], "absent")]
    assert [error.cause for error in labels.errors] == ["the file is empty"]


def test_copies_inside_the_photo_never_pass_for_the_users(exiftool, photo):
    exiftool.edit(photo, "-Subject=mine")
    tag(photo, "sky", "sea")
    exiftool.edit(photo, "-Subject+=sky", "-Subject+=sea")
    assert tag(photo, "sky")[0].removed == ["sea"]
    assert users_keywords(photo) == ["mine"]
    untag(photo)
    assert users_keywords(photo) == ["mine"]


def run_the_guides_command(folder):
    guide = (ROOT / "docs/photo-library.md").read_text("utf-8")
    command = re.search(r"^exiftool .*?[^\\]$", guide, re.M | re.S)[0]
    arguments = shlex.split(command.replace("\\\n", " ").replace("~/Pictures", str(folder)))
    subprocess.run(arguments, cwd=ROOT, check=True, capture_output=True)


def test_the_guides_command_embeds_keywords_for_lightroom(exiftool, tmp_path, photo):
    exiftool.edit(photo, "-Subject=Cão", "-Rating=4")
    new_photo(tmp_path / "no sidecar.jpg")
    tag(photo, "sky", "Places|Beach")
    exiftool.edit(photo, "-Subject+=later")
    for _ in range(2):
        run_the_guides_command(tmp_path)
    found = exiftool.read(photo)
    assert sorted(found["Subject"]) == ["Beach", "Cão", "later", "sky"]
    assert found["Rating"] == 4
    assert "Places|Beach" in found["HierarchicalSubject"]
    exiftool.edit(photo, "-Subject-=sky", "-HierarchicalSubject-=sky")
    tag(photo, "sky")
    assert sorted(exiftool.read(f"{photo}.xmp")["Subject"]) == ["Beach", "Cão", "later"]
    assert sorted(users_keywords(photo)) == ["Cão", "later"]


@pytest.mark.parametrize("name", ["a.dng", "a.tif"])
def test_the_guides_command_also_embeds_them_in_dng_and_tiff(exiftool, tmp_path, name):
    tifffile.imwrite(
        tmp_path / name,
        np.zeros((8, 8), "u1"),
        extratags=[(50706, "B", 4, (1, 4, 0, 0))] if name == "a.dng" else [],
    )
    tag(str(tmp_path / name), "sky", naming="full")
    run_the_guides_command(tmp_path)
    assert exiftool.read(tmp_path / name)["Subject"] == ["sky"]


@pytest.mark.parametrize("content", [b"<x:xmpmeta xmlns:x='adobe:ns:meta/' x:xmptk='A'>\n</x:xmpmeta>", None])
def test_padded_and_empty_sidecars_are_read(exiftool, photo, content):
    sidecar_with(photo, "<d:subject>mine</d:subject>")
    sidecar = Path(f"{photo}.xmp")
    sidecar.write_bytes(content or sidecar.read_bytes() + b"\n" + bytes(300))
    tag(photo, "sky")
    assert exiftool.read(sidecar)["Subject"] == (["sky"] if content else ["mine", "sky"])


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can give a file away")
def test_owner_mode_and_extended_attributes_stay(photo, tmp_path):
    sidecar_with(photo, "")
    sidecar = Path(f"{photo}.xmp")
    private = Path(new_photo(tmp_path / "b.jpg"))
    for path in sidecar, private:
        os.chown(path, 1234, 5678)
        path.chmod(0o640)
    os.setxattr(sidecar, "user.note", b"mine")
    later(sidecar, -600)
    tag(photo, "sky")
    tag(private, "sky")
    for status in sidecar.stat(), Path(f"{private}.xmp").stat():
        assert status.st_uid == 1234
        assert status.st_gid == 5678
        assert status.st_mode & 0o777 == 0o640
        assert status.st_mtime >= Path(photo).stat().st_mtime
    assert os.getxattr(sidecar, "user.note") == b"mine"


@needs_links
def test_untagging_reaches_the_target_of_a_link(exiftool, photo, tmp_path):
    tag(photo, "sky")
    target = Path(f"{photo}.xmp").rename(tmp_path / "elsewhere.xmp")
    Path(f"{photo}.xmp").symlink_to(target)
    untag(photo)
    assert "sky" not in target.read_text("utf-8")


def test_a_photo_whose_extension_changed_keeps_its_record(exiftool, tmp_path):
    tag(new_photo(tmp_path / "a.jpeg"), "old")
    for ending in "", ".xmp":
        (tmp_path / f"a.jpeg{ending}").rename(tmp_path / f"a.jpg{ending}")
    tag(str(tmp_path / "a.jpg"), "new")
    assert exiftool.read(tmp_path / "a.jpg.xmp")["Subject"] == ["new"]


def test_two_models_tag_one_photo(exiftool, photo):
    tag(photo, "sky", vocabulary=["sky", "sea"])
    tag(photo, "dog", vocabulary=["dog", "cat"])
    tag(photo, "sea", vocabulary=["sky", "sea"])
    assert exiftool.read(f"{photo}.xmp")["Subject"] == ["dog", "sea"]


def test_immich_finds_the_keywords_in_a_list_that_it_reads(exiftool, photo):
    tag(photo, "sky")
    assert exiftool.read(f"{photo}.xmp")["HierarchicalSubject"] == ["sky"]


def test_untagging_clears_digikams_other_lists(exiftool, photo):
    sidecar = f"{photo}.xmp"
    exiftool.edit(sidecar, "-Subject=R&B")
    tag(photo, "sky", "Animals|Bird")
    tree = '<Category Assigned="1">R&B</Category><Category Assigned="1">sky</Category>'
    tree += '<Category Assigned="0">Animals<Category Assigned="1">Bird</Category></Category>'
    lists = {"TagsList": "/", "LastKeywordXMP": "/", "CatalogSets": "|"}
    edits = [
        f"-XMP:{name}={word}" for name, mark in lists.items() for word in ("R&B", "sky", f"Animals{mark}Bird")
    ]
    exiftool.edit(sidecar, *edits, f"-XMP-acdsee:Categories=<Categories>{tree}</Categories>")
    untag(photo)
    found = exiftool.read(sidecar)
    assert [found[name] for name in ("Subject", *lists)] == [["R&B"]] * 4
    assert found["Categories"] == '<Categories><Category Assigned="1">R&B</Category></Categories>'


def test_what_darktables_copy_makes_of_the_machines_keywords_stays_the_machines(exiftool, tmp_path):
    raw = new_photo(tmp_path / "r.nef")
    tag(raw, "sky", "Animals|Bird", "Paris, France", "sea")
    Darktable(raw).write(["sky", "Animals", "Bird", "Paris", "France", "mine", "Animals|Bird"])
    assert users_keywords(raw) == ["mine"]
    assert list(reviewed(raw).rejected) == ["sea"]
    carry_out(raw, lambda found: plan_untagging(found, confirmed=()))  # As after an edit in bulk.
    found = exiftool.read(f"{raw}.xmp")
    assert found["Subject"] == ["mine"]
    assert found["HierarchicalSubject"] == ["mine"]
    assert users_keywords(raw) == ["mine"]
