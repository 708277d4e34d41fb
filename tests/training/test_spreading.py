"""A library's old keywords do no harm."""

import numpy as np
import pytest

import aia
from aia.scenes import draw_scenes
from aia.xmp.document import Form, Xmp

TAGGED = 120
DAYS = [number % 12 for number in range(160)]


@pytest.fixture(scope="module")
def library():
    return draw_scenes(160)


@pytest.fixture(scope="module")
def features(library, model_file):
    return aia.load(model_file).features(library[0])


def tags_with(library, keyword, applies):
    tags = [words + [keyword] * applies(number, words) for number, words in enumerate(library[1][:TAGGED])]
    return tags + [None] * (len(DAYS) - TAGGED)


def at_night(number, words):
    return "night" in words


@pytest.mark.parametrize(
    ("keyword", "applies", "reason"),
    [
        ("dark", at_night, None),
        ("Boeing 747", at_night, None),
        ("People|Child", at_night, None),
        ("Places|Beach", at_night, None),
        ("2020", at_night, "date"),
        ("Summer 1998", at_night, "date"),
        ("Years|2021-03-04", at_night, "date"),
        ("People|Rose", at_night, "name or place"),
        ("Orte|Italien|Rom", at_night, "name or place"),
        ("anna", at_night, "name or place"),
        ("trip", lambda number, words: DAYS[number] < 2 and "night" in words, "few occasions"),
        ("favourite", lambda number, words: number % 5 == 0, "not recognised"),
        ("mine", lambda number, words: True, "no counterexamples"),
    ],
)
def test_what_is_held_back(library, features, keyword, applies, reason):
    tags = tags_with(library, keyword, applies)
    model = aia.Annotator().fit(features, tags, occasions=DAYS, names=["Anna"])
    assert model.quality["held_back"].get(keyword) == reason
    assert keyword in model.vocabulary
    for options in {}, {"top": 100}, {"precision": 0.5}, {"min_confidence": 0}:
        given = {word for row in model.scores(features) for word, _ in model.keywords(row, **options)}
        assert (keyword in given) == (reason is None)
        assert "night" in given
    assert (keyword in model.quality["average_precision"]) == (reason is None)


def test_learn_and_ignore(library, features, tmp_path):
    tags = tags_with(library, "People|Rose", at_night)
    assert "People|Rose" not in aia.Annotator().fit(features, tags).quality["held_back"]
    forced = aia.Annotator().fit(features, tags, occasions=DAYS, learn=["people"])
    assert "People|Rose" not in forced.quality["held_back"]
    assert "People|Rose" not in aia.Annotator().fit(features, tags, ignore=["people"]).vocabulary
    with pytest.raises(aia.InputError, match="no keyword 'peple'"):
        aia.Annotator().fit(features, tags, ignore=["peple"])
    aia.Annotator().fit(features, tags, occasions=DAYS).save(tmp_path / "m.aia")
    loaded = aia.load(tmp_path / "m.aia")
    assert loaded.choice(top=1).cut_offs[loaded.vocabulary.index("People|Rose")] > 1


def write_library(folder, images, fields_of):
    for number, image in enumerate(images):
        name, fields = fields_of(number)
        (folder / name).mkdir(parents=True, exist_ok=True)
        image.save(folder / name / f"{number:03}.jpg")
        sidecar = Xmp()
        for field, values in fields.items():
            sidecar.set(field, values, Form.BAG if field == "dc:subject" else Form.SIMPLE)
        (folder / name / f"{number:03}.jpg.xmp").write_bytes(bytes(sidecar))


@pytest.mark.parametrize("tagged", [1, 40])
@pytest.mark.parametrize("kind", ["folders", "days"])
def test_two_occasions_spread_nothing(library, run, tmp_path, kind, tagged):
    def fields_of(number):
        occasion = min(number // 20, 2)
        fields = {"dc:subject": [["Anna", "holiday"][occasion]]} if number < tagged else {}
        if kind == "folders":
            return f"event {occasion}", fields
        return "", fields | {"exif:DateTimeOriginal": [f"2020-05-0{occasion + 1}T10:00:{number % 60:02}"]}

    write_library(tmp_path / "photos", library[0][:70], fields_of)
    result = run("train", tmp_path / "photos", "-o", tmp_path / "m.aia", "--no-by-folder")
    assert result.exit_code == 0, result.stderr
    assert "Held back, and never given" in result.stdout
    assert "% are right" not in result.stdout
    assert f"The {70 - tagged} untagged photos would get 0.0 keywords each" in result.stdout
    model = aia.load(tmp_path / "m.aia")
    assert not any(model.annotate(image, top=2) for image in library[0][40:70])


def test_a_keyword_that_repeats_a_location_is_a_place(library, run, tmp_path):
    def fields_of(number):
        words = library[1][number]
        if number >= TAGGED:
            return "", {}
        if "night" in words:
            return "", {"dc:subject": [*words, "Tromsø"], "photoshop:City": ["TROMSØ"]}
        return "", {"dc:subject": words}

    write_library(tmp_path / "photos", library[0], fields_of)
    result = run("train", tmp_path / "photos", "-o", tmp_path / "m.aia")
    assert "names or places: Tromsø" in result.stdout
    model = aia.load(tmp_path / "m.aia")
    given = (model.scores(sorted(tmp_path.glob("photos/*.jpg"))[TAGGED:]) >= 0.35).sum(0)
    np.testing.assert_array_equal([model.quality["reach"][word] for word in model.vocabulary], given)
    assert model.quality["reach"]["night"] > 5
    run("train", tmp_path / "photos", "-o", tmp_path / "m.aia", "--learn", "tromsø", "--ignore", "sand")
    model = aia.load(tmp_path / "m.aia")
    assert model.quality["reach"]["Tromsø"] > 5
    assert "sand" not in model.vocabulary
