"""Ridge regression against its formulas, and the left-out scores that rest on it."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import aia
from aia._base.stages import Features, TrainingSet
from aia._base.workers import Workers
from aia.propagation import neighbours, ridge
from aia.training.duplicates import duplicate_groups


def noisy_task(images, seed=0, size=40):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(images, size)).astype(np.float32)
    return x, x[:, :6] + rng.normal(size=(images, 6)) > 1


def as_keywords(present):
    return [[str(word) for word in np.flatnonzero(row)] for row in present]


@pytest.mark.parametrize("landmarks", [None, 60])
def test_scores_and_left_out_scores_equal_a_plain_solution(monkeypatch, landmarks):
    x, y = noisy_task(150)
    monkeypatch.setattr(ridge, "EXACT_UP_TO", 0 if landmarks else 5000)
    method, groups = ridge.Ridge(landmarks=landmarks or 4096), np.arange(150) // 3
    features = Features({"x": x})
    rows, left_out = method.fit(TrainingSet(features, csr_array(y.astype("f4")), groups), Workers(), 0)
    embedded, chosen = method.embed(features), method.landmark_rows_
    kernel = np.exp(-cdist(embedded, embedded, "sqeuclidean"))

    def predict(kept):
        if not landmarks:
            return kernel[:, kept] @ np.linalg.solve(
                kernel[kept][:, kept] + 0.03 * np.eye(kept.sum()), (y - y.mean(0))[kept]
            ) + y.mean(0)
        design, penalty = np.c_[kernel[:, chosen], np.ones(150)], np.pad(kernel[chosen][:, chosen], (0, 1))
        return design @ np.linalg.solve(
            design[kept].T @ design[kept] + 0.03 * penalty, design[kept].T @ y[kept]
        )

    np.testing.assert_allclose(method.scores(features), predict(groups >= 0), atol=5e-3)
    np.testing.assert_allclose(left_out[rows // 3 == 4], predict(groups != 4)[12:15], atol=5e-3)


@pytest.mark.parametrize("method", ["ridge", "tagprop", "jec"])
def test_copies_do_not_flatter_the_confidences_or_the_report(method):
    x, y = noisy_task(600)
    order = np.random.default_rng(0).permutation(np.repeat(np.arange(600), 3))
    copies = x[order] + np.random.default_rng(1).normal(0, 0.05, (1800, 40))
    model = aia.Annotator(method=method).fit(copies, as_keywords(y[order]))
    unseen, truth = noisy_task(3000, seed=1)
    scores = model.scores(unseen)
    assert model.quality["groups"] == pytest.approx(600, abs=20)
    assert model.quality["map"] < 70
    assert truth[scores >= 0.3].mean() == pytest.approx(scores[scores >= 0.3].mean(), abs=0.06)


def test_copies_far_apart_in_a_long_list_are_found():
    x, y = noisy_task(7000)
    x[-50:] = x[:50]
    groups = duplicate_groups(Features({"x": x}), csr_array(y.astype("f4")), Workers())
    np.testing.assert_array_equal(groups[:50], groups[-50:])
    assert len(np.unique(groups)) > 6800


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("images", [900, 5200])
def test_features_of_few_dimensions(images, size):
    x = np.random.default_rng(0).normal(size=(images, size))
    model = aia.Annotator(landmarks=300).fit(x, [["up"] if row[0] > 0 else ["down"] for row in x])
    assert model.scores(np.array([[1.0] * size, [-1.0] * size])).round().tolist() == [[0, 1], [1, 0]]


def test_an_index_finds_nearly_the_same_neighbours(monkeypatch):
    x, y = noisy_task(9000, size=8)
    exact = aia.Annotator(method="tagprop", neighbours=20).fit(x, as_keywords(y))
    monkeypatch.setattr(neighbours, "EXACT_TERMS", 0)
    indexed = aia.Annotator(method="tagprop", neighbours=20).fit(x, as_keywords(y))
    assert "neighbour_recall" not in exact.quality
    assert indexed.quality["neighbour_recall"] > 90
    assert indexed.quality["map"] == pytest.approx(exact.quality["map"], abs=2)
