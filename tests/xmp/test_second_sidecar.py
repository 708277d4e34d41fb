"""A program makes a sidecar of its own beside the one that has aia's record."""

import pytest
from xmp.managers import new_photo, reviewed, tag, trains_as_present, untag
from xmp.programs import Darktable, Digikam, Immich, Lightroom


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
