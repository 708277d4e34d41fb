"""What every method must do."""

import inspect
from pkgutil import resolve_name

import numpy as np
import pytest

import aia
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure
from aia.presets import METHODS
from aia.scenes import draw_scenes

CONSTANT = [np.full((50, 70, 3), level, np.uint8) for level in (0, 128, 255)]


def untrained(method, **options):
    if METHODS[method].extractor is None:  # few features, to be quick
        options = {"preset": "paper", "features": ["rgb", "lab", "haar"], **options}
    return aia.Annotator(method=method, **options)


def assert_scores(scores, images, words):
    assert scores.shape == (images, words)
    assert ((scores >= 0) & (scores <= 1)).all()


@pytest.fixture(scope="module", params=METHODS)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def model(method, scenes):
    return untrained(method, jobs=2).fit(*scenes)


@pytest.fixture(scope="module")
def unseen():
    return draw_scenes(30, seed=1)


def test_beats_the_most_frequent_words(model, scenes, unseen):
    present = word_matrix(unseen[1], model.vocabulary).toarray() > 0
    frequent = np.tile(word_matrix(scenes[1], model.vocabulary).sum(0), (len(present), 1))
    ours, baseline = measure(model.scores(unseen[0]), present), measure(frequent, present)
    assert ours["f1"] > baseline["f1"] + 10
    assert ours["map"] > baseline["map"] + 10


def test_saved_and_loaded(model, unseen, tmp_path):
    model.save(tmp_path / "model.aia")
    for mmap in False, True:
        loaded = aia.load(tmp_path / "model.aia", mmap=mmap)
        assert loaded.vocabulary == model.vocabulary
        np.testing.assert_allclose(loaded.scores(unseen[0][:4]), model.scores(unseen[0][:4]), atol=1e-6)


def test_same_scores_alone_and_in_a_batch(model, unseen):
    images = unseen[0][:8]
    alone = np.vstack([model.scores([image]) for image in images])
    np.testing.assert_allclose(alone, model.scores(images), atol=1e-5)
    assert model.annotate(images[0], top=1)[0].confidence == pytest.approx(alone[0].max(), abs=1e-5)


def test_same_scores_whatever_the_jobs(method, model, scenes, unseen):
    single = untrained(method, jobs=1).fit(*scenes)
    np.testing.assert_allclose(single.scores(unseen[0][:4]), model.scores(unseen[0][:4]), atol=1e-5)


def test_constant_and_odd_images(model):
    noise = np.random.default_rng(0).integers(256, size=(333, 777, 3), dtype=np.uint8)
    odd = [*CONSTANT, noise, noise[:1, :1], noise[:1], noise[:, :3]]
    assert_scores(model.scores(odd), len(odd), len(model.vocabulary))


@pytest.mark.parametrize("keywords", [[["a"], []], [["a"], ["a", "b"]], [["a"], ["b"]], [[], ["a", "b"], []]])
def test_tiny_training_set(method, scenes, keywords):
    model = untrained(method).fit(scenes[0][: len(keywords)], keywords)
    assert_scores(model.scores(scenes[0][:3]), 3, len(model.vocabulary))


@pytest.mark.parametrize("count", [1, 40])
def test_a_keyword_needs_an_image_without_it(method, scenes, count):
    with pytest.raises(aia.InputError, match="every image has 'tiger'"):
        untrained(method).fit(np.random.default_rng(0).random((count, 3)), [["tiger"]] * count)


def test_untagged_and_unknown_are_never_taken_for_absent(method):
    rng = np.random.default_rng(0)
    kinds = np.arange(240) % 4
    rows = rng.poisson(0.2 + 6 * np.repeat(np.eye(4), 3, 1)[kinds])
    keywords = [["abcd"[kind]] for kind in kinds[:80]]
    silent = [None, aia.PartlyTagged(absent=["z"])] * 60
    plain = aia.Annotator(method=method).fit(rows[:80], keywords).scores(rows[200:])
    more = aia.Annotator(method=method).fit(rows[:200], keywords + silent).scores(rows[200:])
    assert more[np.arange(40), kinds[200:]].mean() > plain[np.arange(40), kinds[200:]].mean() - 0.05


def test_constant_training_images(method, scenes):
    model = untrained(method).fit([CONSTANT[0]] * 3, [["a"], ["b"], ["a"]])
    assert_scores(model.scores([CONSTANT[0], scenes[0][0]]), 2, 2)


@pytest.mark.parametrize("rows", [np.zeros((6, 3)), np.eye(6) * 1e15, np.eye(6, dtype=bool)])
def test_awkward_own_features(method, rows):
    model = aia.Annotator(method=method).fit(rows, [["a"], ["b"], []] * 2)
    assert_scores(model.scores(rows), 6, 2)


def test_learns_from_own_features(method, tmp_path):
    rng = np.random.default_rng(0)
    kinds = np.arange(160) % 4
    rows = rng.poisson(0.2 + 6 * np.repeat(np.eye(4), 3, 1)[kinds])
    aia.Annotator(method=method).fit(rows[:120], [["abcd"[k]] for k in kinds[:120]]).save(tmp_path / "m.aia")
    assert (aia.load(tmp_path / "m.aia").scores(rows[120:]).argmax(1) == kinds[120:]).mean() > 0.9


def test_wrong_option_is_refused_with_the_valid_ones(method):
    with pytest.raises(aia.InputError, match="option colour does not fit") as error:
        aia.Annotator(method=method, colour=1)
    assert all(
        name in str(error.value)
        for name in inspect.signature(resolve_name(METHODS[method].method)).parameters
    )


def test_negative_options_are_refused(method):
    for name, parameter in inspect.signature(resolve_name(METHODS[method].method)).parameters.items():
        if type(parameter.default) in (int, float):
            with pytest.raises(aia.InputError, match=name):
                aia.Annotator(method=method, **{name: -1})


def test_unknown_method_is_refused_with_the_valid_ones():
    with pytest.raises(aia.InputError, match=", ".join(METHODS)):
        aia.Annotator(method="svm")
