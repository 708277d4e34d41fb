"""Which source wins, and what a new sidecar takes over."""

from pathlib import Path

import pytest
from xmp.managers import later, new_photo, sidecar_with, tag, untag, users_keywords

DESCRIPTIVE = {
    "Rating": 5,
    "Label": "Red",
    "Title": "A walk",
    "Description": "By the Łyna",
    "Creator": ["Studio"],
    "Rights": "CC BY",
}


def assignments(values, group):
    return [
        f"-{group}:{name}={value[0] if isinstance(value, list) else value}" for name, value in values.items()
    ]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_a_new_sidecar_starts_from_the_photos_xmp_and_goes_again(exiftool, tmp_path, name):
    photo = new_photo(tmp_path / name)
    more = "-XMP:RegionName=Rex", "-XMP-dc:Title-de=Ein Gang"
    of_the_file = (
        "-XMP-GCamera:MicroVideo=1",
        "-XMP-crs:Exposure2012=1",
        "-XMP-tiff:Orientation#=6",
        "-XMP-xmpMM:InstanceID=x",
    )
    exiftool.edit(photo, *assignments(DESCRIPTIVE, "XMP"), *more, *of_the_file)
    tag(photo, "sky")
    found = exiftool.read(f"{photo}.xmp")
    assert DESCRIPTIVE.items() <= found.items()
    assert found["RegionInfo"] == {"RegionList": [{"Name": "Rex"}]}
    assert found["Title-de"] == "Ein Gang"
    assert found.keys().isdisjoint({"MicroVideo", "Exposure2012", "Orientation", "InstanceID", "Warning"})
    untag(photo)
    assert not Path(f"{photo}.xmp").exists()


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_iptc_and_exif_are_mirrored(exiftool, tmp_path, name):
    photo = new_photo(tmp_path / name)
    iptc = {
        "ObjectName": "A walk",
        "City": "São Paulo",
        "CopyrightNotice": "CC BY",
        "DateCreated": "2020:02:03",
    }
    exif = {
        "Artist": "Studio", "ImageDescription": "By the Łyna", "Copyright": "older", "Rating": 5,
        "DateTimeOriginal": "2020:02:03 04:05:06", "OffsetTimeOriginal": "+01:00",
        "Model": "X1", "UserComment": "Füße",
        "GPSLatitude": 48.5, "GPSLatitudeRef": "S", "GPSLongitude": 2.25, "GPSLongitudeRef": "E",
    }  # fmt: skip
    exiftool.edit(photo, *assignments(iptc, "IPTC"), *assignments(exif, "EXIF"))
    tag(photo, "sky")
    expected = {name: value for name, value in DESCRIPTIVE.items() if name != "Label"} | {
        "City": "São Paulo", "DateCreated": "2020:02:03 04:05:06+01:00", "Model": "X1", "UserComment": "Füße",
        "DateTimeOriginal": "2020:02:03 04:05:06+01:00", "GPSLatitude": "48 deg 30' 0.00\" S",
        "GPSLongitude": "2 deg 15' 0.00\" E",
    }  # fmt: skip
    found = exiftool.read(f"{photo}.xmp")
    assert {name: found.get(name) for name in expected} == expected


def test_later_edits_to_the_photo_reach_the_sidecar_unless_it_has_its_own(exiftool, photo):
    exiftool.edit(photo, "-XMP:Rating=2", "-XMP:Title=First", "-XMP:Label=Red", "-XMP:Subject=wrong")
    tag(photo, "sky")
    exiftool.edit(f"{photo}.xmp", "-Title=In the sidecar")
    exiftool.edit(
        photo, "-XMP:Rating=4", "-XMP:Title=Second", "-XMP:Label=", "-XMP:Rights=Mine", "-XMP:Subject=right"
    )
    assert users_keywords(photo) == ["right"]
    tag(photo, "sky")
    found = exiftool.read(f"{photo}.xmp")
    assert found["Rating"] == 4
    assert found["Title"] == "In the sidecar"
    assert "Label" not in found
    assert found["Rights"] == "Mine"
    assert found["Subject"] == ["sky", "right"]
    assert found["HierarchicalSubject"] == ["sky", "right"]


def test_stripping_a_photo_takes_nothing_from_its_sidecar(exiftool, photo):
    exiftool.edit(photo, "-XMP:Rating=2", "-XMP:Subject=mine")
    tag(photo, "sky")
    exiftool.edit(photo, "-all=")
    tag(photo, "sky")
    untag(photo)
    assert exiftool.read(f"{photo}.xmp")["Rating"] == 2
    assert users_keywords(photo) == ["mine"]


@pytest.mark.parametrize("made_by_aia", [False, True])
@pytest.mark.parametrize("left", [["sea"], []])
def test_keywords_deleted_in_the_sidecar_stay_deleted(exiftool, photo, left, made_by_aia):
    exiftool.edit(photo, "-XMP:Subject=secret", "-XMP:Subject=sea")
    if made_by_aia:
        tag(photo, "sky")
        exiftool.edit(f"{photo}.xmp", "-Subject=sky", *(f"-Subject={word}" for word in left))
    else:
        items = "".join(f"<rdf:li>{word}</rdf:li>" for word in left)
        sidecar_with(photo, f"<d:subject><rdf:Bag>{items}</rdf:Bag></d:subject>")
    assert users_keywords(photo) == left
    tag(photo, "sky")
    later(photo)
    tag(photo, "sky")
    found = exiftool.read(f"{photo}.xmp")
    assert sorted(found["Subject"]) == [*left, "sky"]
    assert sorted(found["HierarchicalSubject"]) == [*left, "sky"]
    assert users_keywords(photo) == left


def test_a_photo_that_is_newer_than_a_foreign_sidecar_adds_its_keywords(exiftool, photo):
    sidecar_with(photo, "<d:subject>old</d:subject>")
    exiftool.edit(photo, "-XMP:Subject=new")
    later(photo)
    assert users_keywords(photo) == ["old", "new"]


def test_xmp_wins_over_iptc_unless_that_was_edited_since(exiftool, photo):
    exiftool.edit(
        photo, "-XMP:Subject=Łódź", "-XMP:Subject=old", "-IPTC:Keywords=Łódź", "-IPTC:Keywords=stale", "-m"
    )
    assert users_keywords(photo) == ["Łódź", "old"]
    exiftool.edit(photo, "-IPTCDigest=new")
    exiftool.edit(photo, "-IPTC:Keywords-=stale", "-IPTC:Keywords+=fresh")
    assert users_keywords(photo) == ["Łódź", "fresh"]


def test_keywords_of_windows_and_of_imagemagick(exiftool, photo, data):
    exiftool.edit(photo, "-XPKeywords=Łódź; sea")
    assert users_keywords(photo) == ["Łódź", "sea"]
    assert users_keywords(data / "formats/keywords/iptc_raw_profile.png") == ["Autumn, tree, le"]
