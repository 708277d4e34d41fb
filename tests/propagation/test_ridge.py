"""Ridge regression against its formulas, and the left-out scores that rest on it."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import aia
from aia._base.stages import Features, TrainingSet
from aia._base.tagging import Known
from aia._base.workers import Workers
from aia.propagation import neighbours, ridge, search


def noisy_task(images, seed=0, size=40):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(images, size)).astype(np.float32)
    return x, x[:, :6] + rng.normal(size=(images, 6)) > 1


def as_keywords(present):
    return [[str(word) for word in np.flatnonzero(row)] for row in present]


def partly_known(kind, shape):
    """Which labels are known, as a matrix and as `Known`."""
    rng = np.random.default_rng(1)
    usually = rng.random(shape[0]) > 0.3
    exceptions = rng.random(shape) < {"few": 0.1, "many": 0.6}[kind]
    exceptions[:, :2] = False
    known = Known(usually, csr_array(exceptions.astype("f4")))
    return known.dense(), known


@pytest.mark.parametrize("unknown", [None, "few", "many"])
@pytest.mark.parametrize("landmarks", [None, 60])
def test_scores_and_left_out_scores_equal_a_plain_solution(monkeypatch, landmarks, unknown):
    x, y = noisy_task(150)
    monkeypatch.setattr(ridge, "EXACT_UP_TO", 0 if landmarks else 5000)
    method, features = ridge.Ridge(landmarks=landmarks or 5000), Features({"x": x})
    groups = np.minimum(np.arange(150) // 3, 40) + np.maximum(np.arange(150) - 120, 0)
    seen, known = partly_known(unknown, y.shape) if unknown else (np.ones(y.shape, bool), None)
    y &= seen
    rows, left_out, _ = method.fit(
        TrainingSet(features, csr_array(y.astype("f4")), groups, known), Workers(), 0
    )
    embedded = method.embed(features)
    kernel = np.exp(-cdist(embedded, embedded, "sqeuclidean"))

    def predict(kept, word):
        chosen, target = method.landmark_rows_[kept[method.landmark_rows_]], y[:, word]
        kept = kept & seen[:, word]
        if not (landmarks or unknown):
            inverse = np.linalg.inv(kernel[kept][:, kept] + method.penalty * np.eye(kept.sum()))
            return kernel[:, kept] @ inverse @ (target - target.mean())[kept] + target.mean()
        design, penalty = np.c_[kernel[:, chosen], np.ones(150)], np.pad(kernel[chosen][:, chosen], (0, 1))
        normal = design[kept].T @ design[kept] + method.penalty * penalty
        return design @ np.linalg.solve(normal, design[kept].T @ target[kept])

    for word in range(6):
        np.testing.assert_allclose(method.scores(features)[:, word], predict(groups >= 0, word), atol=5e-3)
        for group in 4, 17, 45, 60:
            expected = predict(groups != group, word)[groups == group]
            np.testing.assert_allclose(left_out[groups[rows] == group, word], expected, atol=5e-3)


def test_landmarks_cover_every_group_before_they_repeat_one():
    groups = np.r_[np.zeros(900, int), np.arange(1, 101)]
    assert len(set(groups[ridge._spread_over(groups, 101, np.random.default_rng(0))])) == 101


@pytest.mark.parametrize("images", [1000, 1001, 1300])
def test_no_cliff_where_landmarks_begin(monkeypatch, images):
    (x, y), (unseen, truth) = noisy_task(1300, size=100), noisy_task(3000, seed=1, size=100)
    exact = aia.Annotator().fit(x[:1000], as_keywords(y[:1000])).scores(unseen)
    monkeypatch.setattr(ridge, "EXACT_UP_TO", 1000)
    scores = aia.Annotator(landmarks=1000).fit(x[:images], as_keywords(y[:images])).scores(unseen)
    assert (scores[truth] >= 0.35).mean() > (exact[truth] >= 0.35).mean() - 0.015
    assert truth[scores >= 0.3].mean() == pytest.approx(scores[scores >= 0.3].mean(), abs=0.04)


@pytest.mark.parametrize("method", ["ridge", "tagprop", "jec"])
def test_grouped_rows_do_not_flatter_the_confidences_or_the_report(method):
    x, y = noisy_task(600)
    order = np.random.default_rng(0).permutation(np.repeat(np.arange(600), 3))
    copies = x[order] + np.random.default_rng(1).normal(0, 0.05, (1800, 40))
    model = aia.Annotator(method=method).fit(copies, as_keywords(y[order]), groups=order)
    unseen, truth = noisy_task(3000, seed=1)
    scores = model.scores(unseen)
    assert model.quality["groups"] <= 600
    assert model.quality["map"] < 70
    assert truth[scores >= 0.3].mean() == pytest.approx(scores[scores >= 0.3].mean(), abs=0.06)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("images", [900, 5200])
def test_features_of_few_dimensions(images, size):
    x = np.random.default_rng(0).normal(size=(images, size))
    model = aia.Annotator(landmarks=300).fit(x, [["up"] if row[0] > 0 else ["down"] for row in x])
    assert model.scores(np.array([[1.0] * size, [-1.0] * size])).round().tolist() == [[0, 1], [1, 0]]


def test_an_index_finds_nearly_the_same_neighbours(monkeypatch):
    x, y = noisy_task(9000, size=8)
    exact = aia.Annotator(method="tagprop", neighbours=20).fit(x, as_keywords(y))
    monkeypatch.setattr(search, "EXACT_TERMS", 0)
    indexed = aia.Annotator(method="tagprop", neighbours=20).fit(x, as_keywords(y))
    assert "neighbour_recall" not in exact.quality
    assert indexed.quality["neighbour_recall"] > 90
    assert indexed.quality["map"] == pytest.approx(exact.quality["map"], abs=2)
    unseen, truth = noisy_task(2000, seed=1, size=8)
    recalls = [(model.scores(unseen)[truth] >= 0.35).mean() for model in (exact, indexed)]
    assert recalls[1] == pytest.approx(recalls[0], abs=0.03)


def test_no_cliff_where_calibration_takes_a_sample(monkeypatch):
    (x, y), (unseen, truth) = noisy_task(2000), noisy_task(3000, seed=1)
    recalls = []
    for most in 2000, 1500:
        monkeypatch.setattr(neighbours, "LEFT_OUT_MOST", most)
        model = aia.Annotator(method="tagprop", neighbours=50).fit(x, as_keywords(y))
        recalls.append((model.scores(unseen)[truth] >= 0.35).mean())
    assert recalls[1] == pytest.approx(recalls[0], abs=0.03)
