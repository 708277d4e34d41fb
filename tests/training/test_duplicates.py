import numpy as np
import pytest
from sklearn.datasets import load_iris

import aia
from aia._base.stages import Features
from aia._base.workers import Workers
from aia.training import duplicates


def bursts(count, frames, rng):
    """Rows whose squared distances within a burst are a sixth of the mean, shuffled; and each one's burst."""
    truth = rng.permutation(np.repeat(np.arange(count), frames))
    return (rng.normal(size=(count, 200))[truth] + rng.normal(0, 0.45, (len(truth), 200))).astype("f4"), truth


def groups_of(rows):
    return duplicates.near_duplicates(Features({"x": rows}), Workers()).scenes


def pairs(groups, truth):
    return len(set(zip(groups.tolist(), truth.tolist(), strict=True)))


@pytest.mark.parametrize("whole_search", [6000, 5999])
def test_bursts_are_found_on_both_sides_of_the_whole_search(monkeypatch, whole_search):
    monkeypatch.setattr(duplicates, "WHOLE_SEARCH", whole_search)
    rows, truth = bursts(1200, 5, np.random.default_rng(0))
    groups = groups_of(rows)
    assert groups.max() + 1 == pairs(groups, truth) <= 1200 * 1.02


def test_the_order_of_the_rows_plays_no_part():
    rows, truth = bursts(100, 3, np.random.default_rng(0))
    rows = np.vstack([rows, np.random.default_rng(1).normal(size=(100, 200))])
    order = np.argsort(np.r_[truth, np.arange(100)], kind="stable")
    assert groups_of(rows).max() + 1 == pairs(groups_of(rows)[order], groups_of(rows[order])) == 200


def test_a_long_burst_of_pictures_stays_whole():
    rows, truth = bursts(6, 150, np.random.default_rng(0))
    assert pairs(groups_of(rows), truth) == 6


def test_a_chain_of_alike_pictures_is_no_burst():
    assert np.bincount(groups_of(np.linspace(0, 1, 500)[:, None])).max() <= duplicates.LARGEST_SCENE


@pytest.mark.parametrize("method", ["ridge", "tagprop"])
def test_only_equal_rows_of_own_features_are_one_group(method):
    rows, classes = load_iris(return_X_y=True)
    quality = aia.Annotator(method=method).fit(rows, [[str(number)] for number in classes]).quality
    assert quality["groups"] == len(np.unique(rows, axis=0)) == 149
    assert quality["map"] > 95


def test_the_callers_groups_join_those_that_are_found(scenes):
    images, keywords = scenes
    alone = aia.Annotator().fit(images, keywords).quality["groups"]
    groups = ["holiday"] * 10 + [None] * 50
    assert aia.Annotator().fit(images, keywords, groups=groups).quality["groups"] == pytest.approx(
        alone - 9, abs=1
    )
    assert duplicates.joined_groups(np.array([0, 0, 1, 2, 3]), np.array([7, 5, 5, 9, 9])).tolist() == [
        0,
        0,
        0,
        1,
        1,
    ]
