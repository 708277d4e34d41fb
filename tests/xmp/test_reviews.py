"""Correcting the machine's keywords helps, and loses none that were approved."""

import shutil
from pathlib import Path

import pytest
from xmp.managers import accept, new_photo, tag, untag, users_keywords

import aia
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure, output_figures
from aia.labels.sources import read_labels
from aia.xmp.document import Xmp


def shown(photo):
    sidecar = Path(f"{photo}.xmp")
    return Xmp(sidecar.read_bytes()).get("dc:subject") if sidecar.exists() else []


def save(photo, words):
    """Save as a photo manager does that knows only the flat list."""
    sidecar = Path(f"{photo}.xmp")
    xmp = Xmp(sidecar.read_bytes()) if sidecar.exists() else Xmp()
    xmp.set("dc:subject", words)
    sidecar.write_bytes(bytes(xmp))


def learned(folder):
    labels = read_labels(folder, by_folder=False)
    return dict(zip(map(str, labels.images), labels.keywords, strict=True))


def test_what_an_edit_leaves_is_kept_and_confirmed(photo, tmp_path):
    tag(photo, "dog")
    save(photo, ["dog", "grass"])
    assert learned(tmp_path) == {photo: ["grass", "dog"]}
    tag(photo, "cat")
    assert learned(tmp_path) == {photo: aia.PartlyTagged(["grass", "dog"], [], ["cat"], "absent")}
    tag(photo, "cow")
    assert shown(photo) == ["dog", "grass", "cow"]
    untag(photo)
    assert sorted(shown(photo)) == ["dog", "grass"]
    assert sorted(users_keywords(photo)) == ["dog", "grass"]


def test_a_rejected_keyword_alone_is_a_negative_example(photo, tmp_path):
    save(new_photo(tmp_path / "b.jpg"), ["dog"])
    tag(photo, "dog")
    save(photo, [])
    assert learned(tmp_path)[photo] == aia.PartlyTagged(absent=["dog"])
    tag(photo, "dog", "cat")
    assert learned(tmp_path)[photo] == aia.PartlyTagged(absent=["dog"])
    assert shown(photo) == ["cat"]


@pytest.mark.parametrize("folders", [1, 10])
def test_one_word_added_to_many_photos_confirms_nothing(tmp_path, run, folders):
    for number in range(folders):
        (tmp_path / str(number)).mkdir()
    photos = [new_photo(tmp_path / str(number % folders) / f"{number}.jpg") for number in range(30)]
    for photo in photos:
        tag(photo, "dog", "cat")
        save(photo, ["dog", "holiday"] if photo == photos[0] else ["dog", "cat", "holiday"])
    found = learned(tmp_path)
    assert found[photos[0]] == aia.PartlyTagged(["holiday", "dog"], ["cat"])
    assert found[photos[1]] == aia.PartlyTagged(["holiday"])
    tag(photos[1])
    assert shown(photos[1]) == ["dog", "cat", "holiday"]
    assert run("untag", photos[2] if folders == 1 else tmp_path).exit_code == 0
    assert shown(photos[2]) == ["holiday"]
    run("untag", tmp_path)
    assert shown(photos[0]) == ["dog", "holiday"]
    assert shown(photos[1]) == ["holiday"]


def test_accepting_makes_them_the_users(photo, tmp_path, run):
    tag(photo, "dog")
    assert "dog becomes yours" in run("accept", tmp_path, "--dry-run").stdout
    assert users_keywords(photo) == []
    assert "1 now yours" in run("accept", tmp_path).stderr
    assert accept(photo) == []
    assert untag(photo) == []
    assert tag(photo) == []
    assert learned(tmp_path) == {photo: ["dog"]}


def test_correcting_everyday_photos_improves_the_model(data, tmp_path, run):
    train = read_labels(data / "voc/train.csv")
    test = read_labels(data / "voc/test.csv")
    library = tmp_path / "library"
    library.mkdir()
    truth = {
        shutil.copyfile(path, library / path.name): words
        for path, words in zip(train.images[:600], train.keywords, strict=False)
    }

    def train_and_write():
        assert run("train", library, "-o", tmp_path / "m.aia").exit_code == 0
        assert run("annotate", tmp_path / "m.aia", library, "--write-xmp").exit_code == 0
        model = aia.load(tmp_path / "m.aia")
        scores = model.scores(test.images)
        present = word_matrix(test.keywords, model.vocabulary).toarray() > 0
        return measure(scores, present) | output_figures(scores, present)

    for photo in list(truth)[:200]:
        save(photo, truth[photo])
    before = train_and_write()
    corrected = [photo for photo in list(truth)[200:] if sorted(shown(photo)) != sorted(truth[photo])]
    for photo in corrected:
        save(photo, truth[photo])
    after = train_and_write()
    assert after["map"] > before["map"] + 2
    assert after["default_recall"] > before["default_recall"] + 2
    assert [photo for photo in corrected if not set(truth[photo]) <= set(shown(photo))] == []
    run("untag", library)
    assert [photo for photo in corrected if sorted(shown(photo)) != sorted(truth[photo])] == []


def test_two_names_that_were_given_in_bulk_are_each_others_counter_examples(
    run, model_file, scenes, tmp_path
):
    library = tmp_path / "library"
    library.mkdir()
    photos = [str(library / f"{number}.jpg") for number in range(40)]
    for photo, image in zip(photos, scenes[0], strict=False):
        image.save(photo)
    run("annotate", model_file, library, "--top", 2, "--write-xmp")
    for number, photo in enumerate(photos[:20]):
        save(photo, [*shown(photo), "rex" if number < 10 else "tom"])
    found = learned(library)
    assert found[photos[0]] == aia.PartlyTagged(["rex"], ["tom"])
    assert found[photos[10]] == aia.PartlyTagged(["tom"], ["rex"])
    assert run("train", library, "-o", tmp_path / "m.aia").exit_code == 0
    assert aia.load(tmp_path / "m.aia").vocabulary == ["rex", "tom"]


def test_training_says_so_if_no_image_is_known_to_lack_a_keyword(scenes):
    keywords = [aia.PartlyTagged([word]) for word in ["rex", "tom"] * 10]
    with pytest.raises(aia.InputError, match="no image is known to lack any of 'rex', 'tom'"):
        aia.Annotator().fit(scenes[0][:20], keywords)
