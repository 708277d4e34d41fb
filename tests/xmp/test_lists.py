"""The list that changed decides, and in doubt a keyword is kept."""

from pathlib import Path

import pytest
from xmp.managers import (
    accept,
    later,
    new_photo,
    reviewed,
    sidecar_with,
    tag,
    trains_as_present,
    untag,
    users_keywords,
)
from xmp.programs import SUBJECT, TAGS_LIST, Darktable, Digikam, DigikamToBoth, Document, Immich, Lightroom

from aia.xmp.document import Xmp


@pytest.fixture
def raw(tmp_path):
    return new_photo(tmp_path / "r.nef")


def in_sidecar(photo, name=SUBJECT):
    return sorted(Document.of_file(f"{photo}.xmp")[name])


@pytest.mark.parametrize(
    "edit",
    [["-Subject+=Nature"], ["-Subject+=Nature", "-HierarchicalSubject+=Nature"], ["-TagsList=Nature"]],
)
@pytest.mark.parametrize("saved_by_darktable", [False, True])
def test_a_level_that_the_user_adds_stays(exiftool, photo, edit, saved_by_darktable):
    if saved_by_darktable:
        Darktable(photo).save()
    tag(photo, "Nature|night")
    exiftool.edit(f"{photo}.xmp", *edit)
    assert "Nature" in trains_as_present(photo)
    tag(photo, "sky")
    assert "Nature" in in_sidecar(photo)
    untag(photo)
    assert "Nature" in in_sidecar(photo)
    assert "Nature" in Immich(photo).shown()


def test_a_level_that_the_user_adds_along_with_another_edit_stays(exiftool, photo):
    tag(photo, "Nature|night", "dog")
    exiftool.edit(f"{photo}.xmp", "-Subject+=Nature", "-Subject-=dog", "-HierarchicalSubject-=dog")
    untag(photo)
    assert "Nature" in trains_as_present(photo)


def test_a_level_of_the_users_own_path_that_they_add_outlasts_the_path(exiftool, photo):
    Digikam(photo).save(add=["Nature|night"])
    tag(photo, "dog")
    exiftool.edit(f"{photo}.xmp", "-Subject+=Nature")
    tag(photo, "dog")
    Immich(photo).save(delete=["Nature|night"])
    tag(photo, "dog")
    assert in_sidecar(photo) == ["Nature", "dog"]


@pytest.mark.parametrize("piece", ["Paris", "France"])
def test_a_part_before_or_after_a_comma_that_the_user_adds_stays(exiftool, photo, piece):
    tag(photo, "Paris, France")
    exiftool.edit(f"{photo}.xmp", f"-Subject+={piece}")
    untag(photo)
    assert piece in in_sidecar(photo)


@pytest.mark.parametrize("kind", [Lightroom, Darktable, Digikam])
def test_what_a_program_makes_of_the_machines_keywords_is_no_edit(raw, kind):
    tag(raw, "Nature|night", "Paris, France", "AC/DC", naming="stem" if kind is Lightroom else "full")
    kind(raw).save()
    assert reviewed(raw).edits == set()
    untag(raw)
    assert kind(raw).shown() == set()
    assert Document.of_file(kind(raw).file)[SUBJECT] == []


def test_a_keyword_that_the_user_gives_the_photo_is_theirs_though_the_machine_gave_it_too(photo):
    tag(photo, "dog", "cat")
    Lightroom(photo).save(add=["dog"])
    assert trains_as_present(photo) == {"dog"}  # Lightroom never showed the cat.
    untag(photo)
    assert Immich(photo).shown() == {"dog"}


@pytest.mark.parametrize("embedded", ["-XMP:Subject", "-HierarchicalSubject", "-TagsList", "-IPTC:Keywords"])
@pytest.mark.parametrize("name", ["a.jpg.xmp", "a.xmp"])
def test_a_sidecar_without_lists_hides_nothing(exiftool, photo, tmp_path, embedded, name):
    exiftool.edit(photo, f"{embedded}=beach")
    exiftool.edit(tmp_path / name, "-Rating=3")
    later(tmp_path / name)
    before = exiftool.read(tmp_path / name)
    assert users_keywords(photo) == ["beach"]
    tag(photo, "dog")
    assert Immich(photo).shown() == {"beach", "dog"}
    untag(photo)
    assert exiftool.read(tmp_path / name) == before


def test_a_flat_list_does_not_hide_the_photos_paths(exiftool, photo):
    Lightroom(photo).save(add=["Pets|Rex"])
    exiftool.edit(f"{photo}.xmp", "-Subject=sea")
    tag(photo, "dog")
    assert Immich(photo).shown() == {"Pets|Rex", "sea", "dog"}


@pytest.mark.parametrize("empty", ["<d:subject/>", "<d:subject><rdf:Bag/></d:subject>"])
def test_an_empty_list_hides_the_photos_keywords_for_good(exiftool, photo, empty):
    exiftool.edit(photo, "-Subject=beach")
    sidecar_with(photo, empty)
    tag(photo, "dog", "beach")
    assert Immich(photo).shown() == {"dog"}
    untag(photo)
    assert Immich(photo).shown() == set()
    assert users_keywords(photo) == []


def test_exiftool_reads_a_list_that_aia_has_emptied_as_empty(exiftool, photo):
    exiftool.edit(photo, "-Subject=beach")
    tag(photo, "dog")
    Darktable(photo).save(delete=["beach", "dog"])
    untag(photo)
    assert exiftool.read(f"{photo}.xmp")["HierarchicalSubject"] in ("", [])


def test_categories_that_only_digikam_reads_are_not_hidden(exiftool, photo):
    exiftool.edit(f"{photo}.xmp", "-XMP-mediapro:CatalogSets=Pets|Rex")
    tag(photo, "dog")
    assert Digikam(photo).shown() == {"Pets|Rex", "dog"}


def test_immich_replaces_a_keyword(exiftool, photo):
    tag(photo, "dog")
    exiftool.edit(f"{photo}.xmp", "-TagsList=cat")
    assert trains_as_present(photo) == {"cat"}
    assert list(reviewed(photo).rejected) == ["dog"]
    untag(photo)
    assert in_sidecar(photo) == ["cat"]


@pytest.mark.parametrize("giver", [Lightroom, Darktable, Digikam, Immich])
@pytest.mark.parametrize("deleter", [Darktable, Digikam, DigikamToBoth, Immich])
@pytest.mark.parametrize("deleted", [["beach"], ["beach", "sea"]])
def test_the_users_own_deletion_reaches_every_program_and_lasts(photo, giver, deleter, deleted):
    giver(photo).save(add=["beach", "sea"])
    tag(photo, "dog")
    deleter(photo).save(delete=deleted)
    remaining = {"beach", "sea", "dog"}.difference(deleted)
    assert trains_as_present(photo) == remaining
    untag(photo)
    tag(photo, "beach")
    for kind in (Darktable, Digikam, Immich):
        assert kind(photo).shown() == remaining


def test_a_deleted_keyword_that_is_still_a_level_of_a_path_is_deleted(photo):
    Digikam(photo).save(add=["Nature"])
    tag(photo, "cat")
    Darktable(photo).save(add=["Nature|night"], delete=["Nature", "cat"])
    assert trains_as_present(photo) == {"Nature|night"}


def test_immich_deletes_the_last_keyword(exiftool, photo):
    exiftool.edit(photo, "-Subject=beach")
    tag(photo, "dog")
    exiftool.edit(f"{photo}.xmp", "-TagsList^=")
    assert trains_as_present(photo) == set()
    tag(photo, "dog", "sky")
    assert Immich(photo).shown() == {"sky"}


def test_a_program_that_never_read_what_aia_wrote_deletes_nothing_from_other_lists(photo):
    Digikam(photo).save(add=["sea"])
    tag(photo, "dog")
    Immich(photo).save(add=["cat"])
    tag(photo, "dog")
    Darktable(photo).write(["sea"])
    tag(photo, "dog")
    assert "cat" in Immich(photo).shown()
    assert "cat" not in reviewed(photo).rejected


def test_a_keyword_in_doubt_that_the_user_types_into_the_flat_list_is_theirs(exiftool, photo):
    Digikam(photo).save(add=["sea"])
    tag(photo, "dog")
    Immich(photo).save(add=["cat"])
    tag(photo, "dog")
    Darktable(photo).write(["sea"])
    tag(photo, "dog")
    assert "cat" not in trains_as_present(photo)
    exiftool.edit(f"{photo}.xmp", "-Subject+=cat")
    assert "cat" in trains_as_present(photo)


def test_lists_that_disagreed_before_aia_came_are_left_to_disagree(photo):
    Digikam(photo).save(add=["sea", "beach"])
    Immich(photo).save(delete=["beach"])
    tag(photo, "dog")
    assert Immich(photo).shown() == {"sea", "dog"}
    assert Darktable(photo).shown() == {"sea", "beach", "dog"}


def test_a_program_that_drops_the_hierarchy_deletes_nothing(exiftool, photo):
    Darktable(photo).save(add=["Pets|Rex", "sea"])
    tag(photo, "dog")
    exiftool.edit(f"{photo}.xmp", "-HierarchicalSubject=")
    tag(photo, "dog")
    assert Immich(photo).shown() == {"Pets|Rex", "sea", "dog"}


def test_an_editor_that_drops_all_xmp_deletes_nothing(exiftool, photo):
    exiftool.edit(photo, "-XMP:Subject=mine", "-XMP:Rating=2", "-EXIF:Model=X1")
    tag(photo, "dog")
    exiftool.edit(photo, "-XMP:all=")
    tag(photo, "dog")
    assert in_sidecar(photo) == ["dog", "mine"]


def test_a_duplicate_keeps_keywords_of_its_own(photo, tmp_path):
    Darktable(photo).save(add=["print", "sea"])
    duplicate = Darktable(photo)
    duplicate.full_sidecar = tmp_path / "a_01.jpg.xmp"
    duplicate.write(["print", "sea"])
    tag(photo, "dog", "cat")
    duplicate.save(add=["grey"], delete=["print", "cat"])
    tag(photo, "dog", "cat")
    assert Darktable(photo).shown() == {"print", "sea", "dog"}
    assert duplicate.shown() == {"grey", "sea", "dog"}


def test_a_jpegs_new_sidecar_follows_the_keywords_of_its_raw_file(photo, tmp_path):
    raw = new_photo(tmp_path / "a.nef")
    Lightroom(raw).save(add=["beach", "wrong"])
    tag(photo, "dog")
    assert Immich(photo).shown() == {"beach", "wrong", "dog"}
    Lightroom(raw).save(add=["right"], delete=["wrong"])
    assert trains_as_present(photo) == {"beach", "right"}
    tag(photo, "dog")
    assert Immich(photo).shown() == {"beach", "right", "dog"}
    untag(photo)
    assert not Path(f"{photo}.xmp").exists()


def test_deleting_an_inherited_keyword_leaves_the_raw_file_alone(photo, tmp_path):
    raw = new_photo(tmp_path / "a.nef")
    Lightroom(raw).save(add=["beach"])
    tag(photo, "dog")
    Immich(photo).save(delete=["beach"])
    accept(photo)
    assert trains_as_present(photo) == {"dog"}
    assert trains_as_present(raw) == {"beach"}
    assert in_sidecar(photo, TAGS_LIST) == ["dog"]


RECORD_2 = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:aia="urn:aia:xmp/"
  xmlns:lr="http://ns.adobe.com/lightroom/1.0/" aia:RecordVersion="2">{}</rdf:Description>
</rdf:RDF></x:xmpmeta>"""


def write_record_2(photo, **lists):
    body = ""
    for name, items in lists.items():
        element = name.replace("_", ":")
        content = "".join(f"<rdf:li>{item}</rdf:li>" for item in items)
        body += f"<{element}><rdf:Bag>{content}</rdf:Bag></{element}>"
    Path(f"{photo}.xmp").write_text(RECORD_2.format(body))


def test_immichs_edit_of_a_sidecar_with_record_2(exiftool, photo):
    exiftool.edit(photo, "-Subject=beach")
    write_record_2(
        photo,
        dc_subject=["beach", "dog"],
        lr_hierarchicalSubject=["beach", "dog"],
        aia_Added=["jpg:dog"],
        aia_Created=["file", "lr:hierarchicalSubject"],
        aia_Seen=["beach"],
        aia_Embedded=["jpg:beach"],
    )
    Immich(photo).save(add=["cat"], delete=["dog", "beach"])
    assert trains_as_present(photo) == {"cat"}


def test_keywords_that_a_sidecar_with_record_2_has_hidden_come_back(exiftool, photo):
    exiftool.edit(photo, "-Subject=beach")
    write_record_2(
        photo,
        dc_subject=["dog"],
        lr_hierarchicalSubject=["dog"],
        aia_Added=["jpg:dog"],
        aia_Created=["lr:hierarchicalSubject"],
        aia_Embedded=["jpg:beach"],
    )
    tag(photo, "dog")
    assert Immich(photo).shown() == {"beach", "dog"}
    assert trains_as_present(photo) == {"beach"}


def write_record_2_of_the_machines(photo, *paths):
    write_record_2(
        photo,
        dc_subject=[path.rpartition("|")[2] for path in paths],
        lr_hierarchicalSubject=paths,
        aia_Added=[f"jpg:{path}" for path in paths],
        aia_Created=["file", "lr:hierarchicalSubject"],
        aia_Embedded=["jpg:"],
    )


def test_immich_deletes_the_last_keyword_of_a_sidecar_with_record_2(exiftool, photo):
    write_record_2_of_the_machines(photo, "dog")
    exiftool.edit(f"{photo}.xmp", "-TagsList^=")
    assert list(reviewed(photo).rejected) == ["dog"]


def test_a_list_that_was_empty_when_record_2_was_written_has_lost_nothing(exiftool, photo):
    write_record_2_of_the_machines(photo, "dog")
    exiftool.edit(f"{photo}.xmp", "-TagsList^=")
    sidecar = Path(f"{photo}.xmp")
    sidecar.write_bytes(bytes(Xmp(sidecar.read_bytes())))
    assert list(reviewed(photo).machines) == ["dog"]


def test_a_level_that_darktable_listed_before_record_2_was_written_is_not_the_users(photo):
    write_record_2_of_the_machines(photo, "Pets|Rex", "Nature|night")
    Darktable(photo).save()
    document = Document.of_file(f"{photo}.xmp")
    document[SUBJECT] = ["Pets", "Rex", "night"]  # The second keyword came after darktable's save.
    Path(f"{photo}.xmp").write_bytes(bytes(document))
    assert users_keywords(photo) == []


def test_a_level_that_the_user_adds_to_a_sidecar_with_record_2_stays(exiftool, photo):
    write_record_2_of_the_machines(photo, "Nature|night")
    exiftool.edit(f"{photo}.xmp", "-Subject+=Nature")
    untag(photo)
    assert "Nature" in in_sidecar(photo)
