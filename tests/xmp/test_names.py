"""Which files are a photo's sidecars, and how a new one is named."""

import pytest
from xmp.managers import new_photo, tag, untag, users_keywords
from xmp.programs import SUBJECT, Darktable, Document, Lightroom


def sidecars_in(folder):
    return sorted(path.name for path in folder.rglob("*.xmp"))


@pytest.mark.parametrize(
    "names",
    [["a.jpg.xmp", "a_02.jpg.xmp"], ["a_01.jpg.xmp", "a_07.jpg.xmp"], ["a.jpg.xmp", "a_100.jpg.xmp"]],
)
def test_all_duplicates_are_found(exiftool, photo, tmp_path, names):
    for name in names:
        exiftool.edit(tmp_path / name, f"-Subject={name}")
    assert users_keywords(photo) == names
    tag(photo, "sky")
    assert sidecars_in(tmp_path) == names
    for name in names:
        assert exiftool.read(tmp_path / name)["Subject"] == [name, "sky"]


@pytest.mark.parametrize("name", ["a_02.jpg", "a_2.jpg", "a_02.png", "a_02b.jpg"])
def test_another_photos_sidecar_is_no_duplicate(exiftool, photo, tmp_path, name):
    if name == "a_02.jpg":
        new_photo(tmp_path / name)
    exiftool.edit(tmp_path / f"{name}.xmp", "-Subject=other")
    assert users_keywords(photo) == []


@pytest.mark.parametrize(
    "sign", ["-SidecarForExtension=MOV", "-SidecarForExtension=CR2", "-Format=video/mp4"]
)
@pytest.mark.parametrize(("name", "naming"), [("a.jpg", "auto"), ("a.jpg", "stem"), ("a.nef", "auto")])
def test_the_sidecar_of_another_file_is_left_alone(exiftool, tmp_path, sign, name, naming):
    photo = new_photo(tmp_path / name)
    exiftool.edit(tmp_path / "a.xmp", sign, "-Subject=film")
    before = (tmp_path / "a.xmp").read_bytes()
    assert users_keywords(photo) == []
    tag(photo, "sky", naming=naming)
    assert exiftool.read(f"{photo}.xmp")["Subject"] == ["sky"]
    untag(photo)
    assert (tmp_path / "a.xmp").read_bytes() == before


@pytest.mark.parametrize("named", ["JPG", "jpeg"])
def test_a_sidecar_that_names_the_jpeg_is_its_own_beside_a_raw_file(exiftool, photo, tmp_path, named):
    raw = new_photo(tmp_path / "a.nef")
    exiftool.edit(tmp_path / "a.xmp", f"-SidecarForExtension={named}", "-Subject=mine")
    tag(photo, "sky")
    tag(raw, "sea")
    assert exiftool.read(tmp_path / "a.xmp")["Subject"] == ["mine", "sky"]
    assert exiftool.read(tmp_path / "a.nef.xmp")["Subject"] == ["sea"]


def test_a_name_with_two_extensions_does_not_claim_the_other_photos_sidecar(photo, tmp_path):
    Darktable(photo).save(add=["mine"])
    converted = new_photo(tmp_path / "a.jpg.png")
    tag(converted, "sky")
    assert Document.of_file(f"{photo}.xmp")[SUBJECT] == ["mine"]


@pytest.fixture
def library(scenes, tmp_path):
    """Makes RAW files that any model can read: they are TIFF files under another name."""

    def add(name):
        path = tmp_path / "library" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        scenes[0][0].save(path, "JPEG" if path.suffix == ".jpg" else "TIFF")
        return path

    return add


@pytest.mark.parametrize("folder", ["new", "old", "older/deep"])
@pytest.mark.parametrize(
    ("kind", "other", "expected"),
    [(Darktable, "b.cr2", "a.nef.xmp"), (Darktable, "b.jpg", "a.nef.xmp"), (Lightroom, "b.cr2", "a.xmp")],
)
def test_a_raw_files_sidecar_is_named_as_the_librarys(
    run, model_file, library, folder, kind, other, expected
):
    kind(library(f"{folder}/{other}")).save()
    raw = library("new/a.nef")
    assert run("annotate", model_file, raw.parents[1], "--top", 1, "--write-xmp").exit_code == 0
    assert [path.name for path in raw.parent.glob("a.*xmp")] == [expected]


def test_the_names_that_aia_chose_are_no_custom(run, model_file, library):
    for name in ("b.nef", "c.nef"):
        tag(library(name), "sky")
    Darktable(library("d.nef")).save()
    raw = library("a.nef")
    run("annotate", model_file, raw, "--top", 1, "--write-xmp")
    assert raw.with_name("a.nef.xmp").exists()


def test_untag_enters_a_folder_that_has_opted_out(run, tmp_path):
    (tmp_path / "private").mkdir()
    tag(new_photo(tmp_path / "private/a.jpg"), "sky")
    (tmp_path / "private/.nomedia").touch()
    assert run("untag", tmp_path).exit_code == 0
    assert sidecars_in(tmp_path) == []
