import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import generators, sizes
from hypothesis import given
from hypothesis import strategies as st

from aia_core import Gallery
from aia_core.distance import METRICS

ROWS = np.random.default_rng(0).random((3000, 70), np.float32)


@given(
    generators,
    st.lists(st.integers(0, 150), min_size=2, max_size=6),
    sizes(40),
    st.sampled_from([*METRICS, "jensenshannon"]),
    st.sampled_from(["f2", "f4"]),
)
def test_added_rows_count_as_first_ones(rng, counts, bins, metric, dtype):
    y = rng.dirichlet(np.ones(bins + 1), sum(counts))
    x = rng.dirichlet(np.ones(bins + 1), 3)
    first, *others = np.split(y, np.cumsum(counts[:-1]))
    gallery = Gallery(first, metric, dtype=dtype)
    for rows in others:
        gallery.add(rows)
    expected = Gallery(y, metric, dtype=dtype).pairwise(x)
    np.testing.assert_array_equal(gallery.pairwise(x), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(gallery)).pairwise(x), expected)


@pytest.mark.parametrize("metric", ["chi2", "cosine"])
@pytest.mark.parametrize("bad_row", [0, 199])
def test_a_refused_row_adds_nothing(metric, bad_row):
    gallery = Gallery(ROWS[:5], metric)
    gallery.add(ROWS[5:7])
    spoiled = ROWS[7:207].copy()
    spoiled[bad_row, 3] = np.nan
    with pytest.raises(ValueError, match="rows contains NaN"):
        gallery.add(spoiled)
    with pytest.raises(ValueError, match="rows has 2 columns but the gallery has 70"):
        gallery.add([[1, 2]])
    expected = Gallery(ROWS[:7], metric)
    np.testing.assert_array_equal(gallery.pairwise(ROWS[:50]), expected.pairwise(ROWS[:50]))
    np.testing.assert_array_equal(gallery.nearest(ROWS[:50]), expected.nearest(ROWS[:50]))


def test_galleries_of_one_state_grow_apart():
    first = Gallery(ROWS[:3])
    first.add(ROWS[3:5])
    state = first.state()
    state["panels"].flags.writeable = False
    second = Gallery.from_state(state)
    first.add(ROWS[5:9])
    assert second.nearest(ROWS[5:9], 9)[0].max() == 4
    second.add(ROWS[9:10])
    np.testing.assert_array_equal(first.take(range(9)), ROWS[:9])
    np.testing.assert_array_equal(second.take(range(6)), ROWS[[0, 1, 2, 3, 4, 9]])


def test_the_stored_rows_are_seldom_copied():
    gallery = Gallery(ROWS[:100])
    panels = gallery.state()["panels"]
    copied = 0
    for row in ROWS[100:]:
        gallery.add([row])
        former = panels
        panels = gallery.state()["panels"]
        if not np.may_share_memory(former, panels):
            copied += gallery.shape[0]
    assert copied < 3 * len(ROWS)


def test_threads_add_and_query_at_once():
    gallery = Gallery(ROWS[:1], "l1")

    def add_and_find(rows):
        gallery.add(rows)
        _, distances = gallery.nearest(rows, 1)
        return distances.max()

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(add_and_find, np.array_split(ROWS[1:], 100))) == 0
    assert gallery.shape == ROWS.shape
