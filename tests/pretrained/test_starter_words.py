"""The everyday words, whose calibration ships with aia."""

import numpy as np
import pytest
from PIL import Image

import aia
from aia._base.words import fold
from aia.pretrained.panoramas import parts_along
from aia.pretrained.starter import LANGUAGES, starter_table
from aia.pretrained.starter_calibration import starter_calibration
from aia.training.senses import senses_of

slow = pytest.mark.slow


def having(voc, word):
    return [photo for photo, words in zip(voc[2], voc[3], strict=True) if word in words]


def confidences(model, photos, word):
    return model.scores(photos)[:, model.vocabulary.index(word)]


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_has_a_distinct_word_for_each(language):
    words = aia.starter_words(language)
    assert len(set(map(fold, words)) - {""}) == len(starter_calibration().directions)


def test_a_homograph_needs_its_language():
    boat = aia.starter_words().index("boat")
    assert senses_of(["Boot"], "en", {}) == [([], ["boot"])]
    assert senses_of(["Boot"], "de", {})[0].starters[0] == boat


@slow
def test_an_old_keyword_is_a_starter_word_only_if_its_photos_show_that(pretrained, voc):
    photos = [*having(voc, "dog")[:2], *having(voc, "cat")[:2], *voc[2][-20:]]
    model = aia.Annotator(words=["car"]).fit(photos, [["Tiger"]] * 2 + [["cat"]] * 2 + [None] * 20)
    assert model.quality["held_back"] == {"Tiger": "few occasions"}
    assert model.quality["by_text"] == ["car", "cat"]


def test_kinds_are_of_starter_words_that_are_no_kinds_themselves():
    general = {word.names["en"] for word in starter_table() if not word.kind_of}
    assert {word.kind_of for word in starter_table()} - general == {""}


@slow
def test_the_shipped_directions_are_those_of_the_words(pretrained):
    words = aia.starter_words()[::40]
    found = aia.Annotator(words=["dog"]).fit([]).embed_text(words)
    assert (found * starter_calibration().directions[::40]).sum(1).min() > 0.9


@slow
def test_people_are_found_and_rivals_do_not_pile_up(pretrained, voc):
    model = aia.Annotator(words=aia.starter_words()).fit([])
    given = confidences(model, voc[2], "person") >= 0.35
    present = np.array(["person" in words for words in voc[3]])
    assert present[given].mean() > 0.88
    assert given[present].mean() > 0.8
    for rival in "goat", "cow", "wolf":
        assert confidences(model, having(voc, "dog"), rival).max() < 0.35
    assert (confidences(model, voc[2], "bird") >= confidences(model, voc[2], "owl")).all()


@slow
def test_a_word_scores_alike_in_any_library_vocabulary_and_language(pretrained, voc):
    dogs = having(voc, "dog")
    expected = confidences(aia.Annotator(words=aia.starter_words()).fit([]), dogs, "dog")
    assert (expected >= 0.35).mean() > 0.8
    for word, language in ("dog", "en"), ("Animals|Dogs", "en"), ("Hund", "en"), ("cane", "it-IT"):
        model = aia.Annotator(words=[word, "terrier"], language=language).fit(dogs)
        np.testing.assert_allclose(confidences(model, dogs, word), expected, atol=1e-4)


@slow
@pytest.mark.parametrize("word", ["kitten", "kot", "кошка", "고양이"])
def test_words_of_any_language(pretrained, voc, word):
    best = np.argsort(-confidences(aia.Annotator(words=[word]).fit([]), voc[2], word))[:4]
    assert {voc[2][row] for row in best} <= set(having(voc, "cat"))


@slow
def test_a_synonym_helps_and_the_level_above_tells_words_apart(pretrained, voc):
    words = {"xq17": ["cat"], "Horses|Mustang": [], "Cars|Mustang": []}
    model = aia.Annotator(words=words).fit([])
    assert model.vocabulary == sorted(words)
    assert np.median(confidences(model, having(voc, "cat"), "xq17")) > 0.8
    assert confidences(model, having(voc, "horse"), "Cars|Mustang").max() < 0.2
    assert confidences(model, having(voc, "horse"), "Horses|Mustang").max() > 0.35


@slow
@pytest.mark.parametrize("ape", ["monkey", "gorilla", "Affe", "małpa", "猩猩", "Zoo|Chimps"])
def test_no_ape_on_people(pretrained, voc, data, ape):
    people = [data / "corel5k/images/189024.jpeg", *having(voc, "person")]
    model = aia.Annotator(words=["person", ape, "camel"]).fit([])
    given = {word for row in model.scores(people) for word, _ in model.keywords(row, top=3)}
    assert given == {"person", "camel"}
    real = sorted(data.glob("ecssd/primates/*"))
    assert confidences(model, real, ape).min() > confidences(model, people, ape).max()
    chances = model.match_phrase(ape)(model.embed([*people, *real]))
    assert chances[len(people) :].min() > chances[: len(people)].max()


@slow
def test_real_apes_are_found(pretrained, data):
    model = aia.Annotator(words=["monkey", "gorilla"]).fit([])
    assert model.scores(sorted(data.glob("ecssd/primates/*"))).max(1).min() > 0.35


@slow
@pytest.mark.parametrize("aspect", [8 / 3, 6])
def test_a_subject_at_the_end_of_a_panorama(pretrained, voc, data, aspect):
    panorama = Image.open(data / "corel5k/images/1000.jpeg").resize((round(300 * aspect), 300))
    panorama.paste(Image.open(having(voc, "cat")[0]).resize((300, 300)))
    model = aia.Annotator(words=["cat"]).fit([])
    assert [word for word, _ in model.annotate(panorama)] == ["cat"]


@pytest.mark.parametrize(("shape", "count"), [((120, 320), 3), ((320, 53), 5), ((1, 3), 3), ((1, 320), 5)])
def test_the_parts_cover_a_panorama(shape, count):
    pixels = np.arange(np.prod(shape)).reshape(*shape, 1)
    parts = parts_along(pixels, 5)
    assert len(parts) == count
    assert np.unique(parts).size == pixels.size
