"""A program makes a sidecar of its own beside the one that has aia's record."""

import pytest
from xmp.managers import accept, new_photo, reviewed, tag, trains_as_present, untag
from xmp.person import places_in
from xmp.programs import TAGS_LIST, Darktable, Digikam, Document, FlatEditor, Immich, Lightroom, embed


@pytest.fixture
def raw(tmp_path):
    return new_photo(tmp_path / "r.nef")


@pytest.mark.parametrize("darktable_saves", [False, True])
def test_typing_one_of_the_machines_keywords_deletes_no_other(raw, darktable_saves):
    tag(raw, "dog", "beach")
    Lightroom(raw).save(add=["mine"])
    tag(raw, "sky")
    Digikam(raw).save()
    Immich(raw).save(add=["beach"])
    if darktable_saves:
        Darktable(raw).save()
    assert reviewed(raw).rejected == {}
    assert trains_as_present(raw) == {"mine", "dog", "beach"}
    untag(raw)
    assert Lightroom(raw).shown() == {"mine", "dog", "beach"}


def test_what_darktables_copy_lacks_was_deleted(raw):
    tag(raw, "dog", "beach")
    Darktable(raw).save(delete=["dog"])
    assert list(reviewed(raw).rejected) == ["dog"]
    assert trains_as_present(raw) == {"beach"}


@pytest.mark.parametrize("kind", [Digikam, Immich])
def test_a_level_that_the_user_types_is_theirs(raw, kind):
    tag(raw, "dog")
    Digikam(raw).save()
    kind(raw).save(add=["Nature|night"])
    FlatEditor(raw).save(add=["Nature"])
    assert trains_as_present(raw) == {"Nature", "Nature|night"}
    untag(raw)
    assert Lightroom(raw).shown() == {"Nature", "Nature|night"}


@pytest.mark.parametrize(("kind", "naming"), [(Lightroom, "full"), (Darktable, "stem")])
def test_a_level_that_a_program_lists_is_not_the_users(raw, kind, naming):
    tag(raw, "dog", naming=naming)
    kind(raw).save(add=["Nature|night"])
    Immich(raw).save()
    assert "Nature" not in trains_as_present(raw)


def test_the_photos_own_tags_do_not_hide_a_new_keyword_from_immich(photo):
    document = Document()
    document[TAGS_LIST] = ["mine"]
    embed(photo, document)
    tag(photo, "dog", naming="stem")
    accept(photo)
    Darktable(photo).save(add=["sea"])
    tag(photo)
    assert Immich(photo).shown() == {"mine", "dog", "sea"}


def test_a_keyword_that_darktable_copied_or_someone_typed_in_digikam_is_kept(tmp_path_factory):
    copied, typed = (tmp_path_factory.mktemp(name) / "r.nef" for name in ("copied", "typed"))
    for raw in (copied, typed):
        tag(new_photo(raw), "dog")

    Darktable(copied).save()
    Digikam(copied).save()
    Darktable(copied).save()
    Lightroom(copied).save(delete=["dog"])

    Lightroom(typed).save(delete=["dog"])
    Digikam(typed).save(add=["dog"])
    Darktable(typed).save()
    Lightroom(typed).save()

    assert places_in(copied.parent) == places_in(typed.parent)
    assert trains_as_present(copied) == {"dog"}
    assert trains_as_present(typed) == {"dog"}


def test_a_deletion_in_lightroom_reaches_darktables_copy(raw):
    tag(raw, "dog", "Paris, France")
    Darktable(raw).save(add=["sky"])
    Darktable(raw).save()
    Lightroom(raw).save(delete=["Paris, France"])
    assert trains_as_present(raw) == {"dog", "sky"}
    untag(raw)
    assert Darktable(raw).shown() == {"dog", "sky"}
