"""Dates, captions and keywords inside photos."""

import pytest
from PIL import Image
from xmp.managers import new_photo, tag, users_keywords
from xmp.programs import (
    IPTC_SEGMENT,
    iptc_dataset,
    jpeg_segment,
    photoshop_resource,
    replace_metadata,
)

TAKEN = "2024:05:06 07:08:09"
STALE = "2000:01:01 00:00:00"
DATES = ("DateTimeOriginal", "DateCreated", "CreateDate", "DateTimeDigitized", "GPSDateTime")


def dates_in_new_sidecar(exiftool, photo):
    tag(photo, "sky")
    found = exiftool.read(f"{photo}.xmp")
    return {name: found[name] for name in DATES if name in found}


@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.png"])
def test_the_dates_of_exif_go_first(exiftool, tmp_path, name):
    photo = new_photo(tmp_path / name)
    stale = [f"-XMP:{each}={STALE}" for each in DATES[:4]]
    exiftool.edit(photo, f"-EXIF:DateTimeOriginal={TAKEN}", f"-EXIF:CreateDate={TAKEN}", *stale)
    assert dates_in_new_sidecar(exiftool, photo) == dict.fromkeys(DATES[:4], TAKEN)


@pytest.mark.parametrize(
    "source",
    [
        ["-IPTC:DateCreated=2024:05:06", "-IPTC:TimeCreated=07:08:09+02:00"],
        [f"-XMP:DateCreated={TAKEN}+02:00"],
        ["-EXIF:OffsetTimeOriginal=+02:00", "-IPTC:DateCreated=2024:05:06"],
    ],
)
def test_a_time_zone_is_taken_from_wherever_it_stands(exiftool, photo, source):
    exiftool.edit(photo, f"-EXIF:DateTimeOriginal={TAKEN}", *source)
    expected = {"DateTimeOriginal": f"{TAKEN}+02:00", "DateCreated": f"{TAKEN}+02:00"}
    assert dates_in_new_sidecar(exiftool, photo) == expected


@pytest.mark.parametrize("hint", ["maker note", "-EXIF:TimeZoneOffset=2", "-EXIF:GPSTimeStamp=05:08:09"])
def test_a_date_whose_zone_aia_cannot_read_is_left_to_the_photo(exiftool, photo, hint):
    exif = Image.Exif()
    exif[0x8769] = {0x9003: TAKEN, 0x9004: TAKEN} | ({0x927C: b"notes"} if hint == "maker note" else {})
    Image.new("RGB", (8, 8)).save(photo, exif=exif)
    exiftool.edit(photo, "-m", f"-XMP:DateCreated={STALE}", *([hint] if hint.startswith("-") else []))
    assert dates_in_new_sidecar(exiftool, photo) == {}


def write_iptc(photo, *datasets):
    resource = photoshop_resource(0x404, b"".join(iptc_dataset(*dataset) for dataset in datasets))
    replace_metadata(photo, [jpeg_segment(0xED, IPTC_SEGMENT + resource)])


def test_an_iptc_time_without_a_zone(exiftool, photo):
    write_iptc(photo, (2, 55, b"20240506"), (2, 60, b"070809"))
    assert dates_in_new_sidecar(exiftool, photo) == {"DateCreated": TAKEN}


def test_dates_that_only_xmp_has_are_copied_as_they_are(exiftool, photo):
    exiftool.edit(photo, f"-XMP:DateTimeOriginal={TAKEN}", "-XMP:DateCreated=1889")
    assert dates_in_new_sidecar(exiftool, photo) == {"DateTimeOriginal": TAKEN, "DateCreated": 1889}


@pytest.mark.parametrize(
    ("in_exif", "expected"),
    [("New", "New"), ("   ", "Żal"), ("OLYMPUS DIGITAL CAMERA", "Żal"), ("?al", "Żal")],
)
def test_the_caption_of_exif_goes_first_if_someone_wrote_it(exiftool, photo, in_exif, expected):
    exiftool.edit(
        photo, f"-EXIF:ImageDescription={in_exif}", "-XMP:Description=Żal", "-XMP:Description-de=Leid"
    )
    tag(photo, "sky")
    found = exiftool.read(f"{photo}.xmp")
    assert found["Description"] == expected
    assert found["Description-de"] == "Leid"


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
@pytest.mark.parametrize("word", ["new", "newer", "newest", "no more"])  # TIFF pads to four bytes.
def test_an_edit_of_the_iptc_alone_wins(exiftool, tmp_path, name, word):
    photo = new_photo(tmp_path / name)
    exiftool.edit(photo, "-XMP:Subject=old", "-XMP:TagsList=old", f"-IPTC:Keywords={word}", "-IPTCDigest=new")
    assert users_keywords(photo) == ["old"]
    exiftool.edit(photo, "-IPTC:Keywords+=edited")
    assert users_keywords(photo) == [word, "edited"]


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_the_record_shows_an_edit_of_iptc_that_has_no_digest(exiftool, tmp_path, name):
    photo = new_photo(tmp_path / name)
    exiftool.edit(photo, "-XMP:Subject=old", "-IPTC:Keywords=old")
    tag(photo, "sky")
    exiftool.edit(photo, "-IPTC:Keywords=new")
    tag(photo, "sky")
    assert exiftool.read(f"{photo}.xmp")["Subject"] == ["sky", "new"]


@pytest.mark.parametrize("group", ["XMP:Subject", "IPTC:Keywords"])
def test_keywords_that_do_not_fit_one_segment_of_a_jpeg(exiftool, photo, tmp_path, group):
    words = [f"keyword number {number}" for number in range(4000)]
    (tmp_path / "arguments").write_text("\n".join(f"-{group}={word}" for word in words))
    exiftool.edit(photo, "-m", "-@", tmp_path / "arguments")
    assert users_keywords(photo) == words


@pytest.mark.parametrize(
    ("escapes", "encoding", "word"),
    [
        (b"\x1b-B", "iso8859-2", "Łódź"),
        (b"\x1b.B", "iso8859-2", "PÓŁ"),  # These bytes would be valid in UTF-8 too.
        (b"\x1b(B\x1b-L", "iso8859-5", "Москва"),
        (b"\x1b-F", "iso8859-7", "Αθήνα"),
        (b"\x1b.A", "cp1252", "Cœur"),
        (b"\x1b%G", "utf-8", "東京"),
    ],
)
def test_iptc_in_the_character_set_that_it_declares(photo, escapes, encoding, word):
    write_iptc(photo, (1, 90, escapes), (2, 25, word.encode(encoding)))
    assert users_keywords(photo) == [word]
