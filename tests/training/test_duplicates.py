import numpy as np
import pytest

from aia._base.stages import Features
from aia._base.workers import Workers
from aia.training import duplicates


def bursts(count, frames, rng):
    """Rows whose squared distances within a burst are a sixth of the mean, shuffled; and each one's burst."""
    truth = rng.permutation(np.repeat(np.arange(count), frames))
    return (rng.normal(size=(count, 200))[truth] + rng.normal(0, 0.45, (len(truth), 200))).astype("f4"), truth


def groups_of(rows, of_pictures=True):
    return duplicates.duplicate_groups(Features({"x": rows}), Workers(), of_pictures=of_pictures).scenes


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


def test_a_long_burst_of_pictures_stays_whole_and_a_tight_class_of_features_does_not():
    rows, truth = bursts(6, 150, np.random.default_rng(0))
    assert pairs(groups_of(rows), truth) == 6
    assert np.bincount(groups_of(rows, of_pictures=False)).max() <= duplicates.LARGEST_SCENE


def test_a_chain_of_alike_pictures_is_no_burst():
    assert np.bincount(groups_of(np.linspace(0, 1, 500)[:, None])).max() <= duplicates.LARGEST_SCENE
