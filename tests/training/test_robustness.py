"""Confidences and the report, on collections as people have them. `bench/run robustness` has figures."""

import numpy as np
import pytest

import aia
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure, output_figures
from aia.labels.sources import read_labels
from aia.report.training import report_lines
from aia.scenes import draw_scenes
from bench.robustness import non_photos


@pytest.fixture(scope="module")
def drawn():
    return draw_scenes(150, seed=3)


@pytest.fixture(scope="module")
def unseen():
    return draw_scenes(200, seed=4)


@pytest.fixture(scope="module")
def plain(drawn):
    return aia.Annotator().fit(*drawn)


def frames(image, count, seed=0):
    pixels = np.asarray(image)
    return [
        pixels[y : y + 122, x : x + 186] for y, x in np.random.default_rng(seed).integers(0, 7, (count, 2))
    ]


def columns(model, words, images):
    return model.scores(images)[:, [model.vocabulary.index(word) for word in words]]


def figures(model, words, unseen):
    scores, present = columns(model, words, unseen[0]), word_matrix(unseen[1], words).toarray() > 0
    given = scores >= 0.35
    return (
        measure(scores, present)
        | output_figures(scores, present)
        | {"gap": scores[given].mean() - present[given].mean()}
    )


def test_copies_count_once(plain, drawn, unseen):
    model = aia.Annotator().fit(drawn[0] * 4, drawn[1] * 4)
    assert model.quality["copies"] == 450
    assert model.quality["training_images"] == 600
    once, repeated = (figures(each, plain.vocabulary, unseen) for each in (plain, model))
    assert repeated["map"] == pytest.approx(once["map"], abs=2)
    assert repeated["default_recall"] == pytest.approx(once["default_recall"], abs=3)


def test_a_sample_that_is_mostly_copies_is_drawn_again(plain, drawn, unseen, monkeypatch):
    monkeypatch.setattr("aia.features.fast.SAMPLE", 400)
    model = aia.Annotator().fit(drawn[0] * 8, drawn[1] * 8)
    assert (
        figures(model, plain.vocabulary, unseen)["map"] > figures(plain, plain.vocabulary, unseen)["map"] - 3
    )


def test_bursts_flatter_neither_the_confidences_nor_the_report(drawn, unseen):
    images = [frame for seed, image in enumerate(drawn[0][:80]) for frame in frames(image, 5, seed)]
    order = np.random.default_rng(0).permutation(400)
    model = aia.Annotator().fit([images[row] for row in order], [drawn[1][row // 5] for row in order])
    found = figures(model, model.vocabulary, unseen)
    assert model.quality["groups"] <= 84
    assert abs(found["gap"]) < 0.08
    assert model.quality["map"] == pytest.approx(found["map"], abs=10)


@pytest.mark.parametrize("method", ["ridge", "tagprop"])
def test_keywords_that_cannot_be_learned_change_no_other_and_are_named(drawn, unseen, method):
    keywords = [[*words, "Holiday", f"a{row}", f"b{row}"] for row, words in enumerate(drawn[1])]
    clean, cluttered = (aia.Annotator(method=method).fit(drawn[0], each) for each in (drawn[1], keywords))
    np.testing.assert_allclose(
        columns(cluttered, clean.vocabulary, unseen[0]), clean.scores(unseen[0]), atol=0.01
    )
    assert cluttered.quality["on_every_image"] == ["Holiday"]
    assert len(cluttered.quality["one_example"]) == 300
    assert cluttered.quality["map"] == pytest.approx(clean.quality["map"], abs=0.1)
    assert not any("Holiday" in dict(cluttered.annotate(image)) for image in unseen[0][:20])
    assert "on every image, so never given; add photos without them: Holiday" in "".join(
        report_lines(cluttered.quality)
    )


def test_a_keyword_of_one_occasion_is_not_measurable_and_stays_modest(drawn, unseen):
    party = frames(unseen[0][0], 6)
    model = aia.Annotator().fit([*drawn[0], *party[:5]], [*drawn[1], *[["party", *unseen[1][0]]] * 5])
    assert model.quality["too_alike"] == ["party"]
    assert "party" not in model.quality["average_precision"]
    assert 0.35 < dict(model.annotate(party[5]))["party"] <= 0.5


@pytest.mark.parametrize("method", ["ridge", "tagprop"])
def test_where_nothing_remains_to_measure_the_report_says_so(drawn, method):
    images = [frame for image in drawn[0][:3] for frame in frames(image, 8)]
    model = aia.Annotator(method=method).fit(images, [[word] for word in "abc" for _ in range(8)])
    assert "map" not in model.quality
    assert model.quality["default_precision"] is None
    assert "Nothing can be measured" in "".join(report_lines(model.quality))
    scores = model.scores(drawn[0][:3])
    assert scores.argmax(1).tolist() == [0, 1, 2]
    assert scores.max() <= 0.5 + 1e-9


def test_a_keyword_that_says_nothing_of_the_picture_is_named(drawn):
    keywords = [[*words, "2024"] if row % 15 == 0 else words for row, words in enumerate(drawn[1])]
    assert aia.Annotator().fit(drawn[0], keywords).quality["never_given"] == ["2024"]


def test_what_is_no_photo_gets_no_keyword_unless_it_was_taught(plain, drawn):
    odd = non_photos()
    assert plain.scores(list(odd.values())).max() < 0.35
    pages = [np.roll(odd["text"], 37 * number, 0)[::4, ::4] for number in range(1, 9)]
    taught = aia.Annotator().fit([*drawn[0], *pages], [*drawn[1], *[["page"]] * 8])
    assert [word for word, _ in taught.annotate(odd["text"][::4, ::4])] == ["page"]


def test_confidence_falls_with_the_distance_from_users_own_features():
    rows = np.random.default_rng(0).normal(size=(400, 5))
    model = aia.Annotator().fit(rows, [["common"] if row[0] > -1 else ["rare"] for row in rows])
    near, far = model.scores(np.array([[1.0, 0, 0, 0, 0], [1.0, 30, 0, 0, 0]]))[:, 0]
    assert near > 0.9
    assert far < 0.35


def test_unknown_labels_do_not_pull_a_keyword_down(plain, drawn, unseen):
    def without_sea(state):
        kept = [
            [word for word in words if word != "sea" or row % 3 == 0] for row, words in enumerate(drawn[1])
        ]
        tags = [state(words) if row % 3 else words for row, words in enumerate(kept)]
        return columns(aia.Annotator().fit(drawn[0], tags), ["sea"], unseen[0])[:, 0]

    sea = np.array(["sea" in words for words in unseen[1]])
    unknown = without_sea(lambda words: aia.PartlyTagged(words, unknown=["SEA"], others="absent"))
    assert unknown[sea].mean() > 0.7
    assert without_sea(list)[sea].mean() < 0.45
    assert unknown[~sea].mean() < 0.15


def test_an_absent_keyword_alone_is_a_negative_example(plain, drawn, unseen):
    image, words = unseen[0][0], unseen[1][0]
    model = aia.Annotator().fit([*drawn[0], image], [*drawn[1], aia.PartlyTagged(absent=words[:1])])
    before, after = (columns(each, words[:2], [image])[0] for each in (plain, model))
    assert after[0] < 0.2 < 0.6 < before[0]
    assert after[1] == pytest.approx(before[1], abs=0.15)


def test_photos_of_another_kind_get_few_sure_keywords(data):
    aerial, corel = (read_labels(data / name) for name in ("ucmerced/train.csv", "corel5k/test.csv"))
    model = aia.Annotator().fit(aerial.images, aerial.keywords)
    assert (model.scores(corel.images).max(1) >= 0.7).mean() < 0.25
