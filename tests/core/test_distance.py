import pickle

import numpy as np
import pytest
import reference
from arrays import generators, histograms, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from aia_core import Gallery, nearest, pairwise

DISTANCES = ["chi2", "kl", "l1", "l2", "cosine", "hellinger", "js", "intersection"]
RELATIVE = ["chi2", "l1", "l2"]


def assert_close(found, expected, metric):
    assert found.dtype == np.float32
    if metric in [*RELATIVE, "dot"]:
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=0)
    else:
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
    assert found.min(initial=0) >= 0


def every_path(x, y, metric):
    """Give the distances by plain rows, by packing on the fly for many queries, and by a gallery."""
    yield pairwise(x, y, metric)
    yield pairwise(np.tile(x, (30, 1)), y, metric)[-len(x) :]
    yield Gallery(y, metric).pairwise(x)


@pytest.mark.parametrize("metric", [*DISTANCES, "dot"])
@given(generators, sizes(50), sizes(130), sizes(260), st.sampled_from([0, 0.5, 0.95]), layouts)
def test_matches_float64(metric, rng, n, m, bins, zeros, layout):
    x = histograms(rng, n, bins, zeros)
    y = histograms(rng, m, bins, zeros)
    expected = reference.distances(x, y, metric)
    assert_close(pairwise(layout(x), layout(y), metric), expected, metric)
    assert_close(Gallery(layout(y), metric).pairwise(layout(x)), expected, metric)
    stored = y if metric in ("kl", "hellinger") else y.astype(np.float16)
    narrow = reference.distances(x, stored, metric)
    assert_close(Gallery(y, metric, dtype=np.float16).pairwise(x), narrow, metric)


@pytest.mark.parametrize("metric", DISTANCES)
@given(generators, sizes(2100, 1), st.integers(0, 8), st.sampled_from([0, 0.6]))
def test_nearly_equal_rows_keep_their_digits(metric, rng, bins, digits, zeros):
    x = histograms(rng, 1, bins, zeros)
    y = (x * (1 + rng.uniform(-1, 1, (20, bins)) * 10.0**-digits)).astype(np.float32)
    if metric == "kl":
        y /= y.sum(1, keepdims=True)
    y[3] = x[0]
    for found in every_path(x, y, metric):
        assert_close(found, reference.distances(x, y, metric), metric)
        if metric != "kl":
            assert found[0, 3] == 0


@pytest.mark.parametrize("metric", [*DISTANCES, "dot"])
@given(generators, sizes(200), sizes(40), layouts)
def test_rows_among_themselves(metric, rng, n, bins, layout):
    x = histograms(rng, n, bins)
    found = pairwise(layout(x), metric=metric, out=np.full((n, n), np.nan, np.float32))
    assert_close(found, reference.distances(x, x, metric), metric)
    if metric != "kl":
        np.testing.assert_array_equal(found, found.T)


def test_rows_among_themselves_in_several_chunks():
    x = histograms(np.random.default_rng(0), 300, 20_000)
    assert_close(pairwise(x), pairwise(x, x), "chi2")


@pytest.mark.parametrize("metric", ["cosine", "hellinger", "js", "intersection"])
@given(generators, sizes(70, 1), st.integers(-30, 17))
def test_a_common_scale_only_scales_the_result(metric, rng, bins, power):
    x = histograms(rng, 2, bins)
    y = histograms(rng, 20, bins).astype(float)
    if metric == "cosine":
        y *= rng.choice([-1, 1], bins)
    scaled_x = (x * 10.0**power).astype(np.float32)
    scaled_y = (y * 10.0**power).astype(np.float32)
    unit = np.float32(10.0 ** (power / 2) if metric in ("hellinger", "js") else 1)
    for found in every_path(scaled_x, scaled_y, metric):
        np.testing.assert_allclose(found / unit, reference.distances(x, y, metric), atol=3e-4)


@pytest.mark.parametrize("metric", RELATIVE)
@given(generators, sizes(70, 1), st.integers(-30, 17), st.integers(0, 25))
def test_any_scale_keeps_its_digits(metric, rng, bins, power, spread):
    def scaled_rows(count):
        rows = histograms(rng, count, bins)
        powers = np.maximum(power - rng.random(bins) * spread, -30)
        return (rows * 10.0**powers).astype(np.float32)

    x = scaled_rows(2)
    y = scaled_rows(20)
    for found in every_path(x, y, metric):
        assert_close(found, reference.distances(x, y, metric), metric)


@pytest.mark.parametrize("metric", RELATIVE)
def test_float64_rows_closer_than_float32_can_tell(metric):
    rng = np.random.default_rng(0)
    x = rng.random((1, 50))
    y = x * (1 + rng.uniform(-1, 1, (12, 50)) * 10.0 ** -np.arange(12)[:, None])
    expected = reference.distances(x, y, metric)
    assert_close(pairwise(x, y, metric), expected, metric)
    index, found = nearest(x, y, 12, metric)
    assert index.tolist() == [list(range(11, -1, -1))]
    assert_close(found, expected[:, ::-1], metric)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i8", "f8", ">f4"])
@pytest.mark.parametrize("metric", RELATIVE)
def test_other_dtypes_are_converted_in_chunks(dtype, metric):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 200, (2, 2200)).astype(dtype)
    y = rng.integers(0, 200, (1100, 2200)).astype(dtype)
    expected = reference.distances(x, y, metric)
    assert_close(pairwise(x, y, metric), expected, metric)
    assert_close(pairwise(y, x, metric), expected.T, metric)
    _, least = nearest(x, y, 700, metric)
    assert_close(least, np.sort(expected)[:, :700], metric)
    _, least = nearest(y, x, 1, metric)
    assert_close(least[:, 0], expected.min(0), metric)


@pytest.mark.parametrize("metric", DISTANCES)
@given(generators, sizes(50), sizes(1100), sizes(20, 1), sizes(300, 1))
def test_nearest_is_a_stable_sort_of_pairwise(metric, rng, n, m, bins, k):
    x = histograms(rng, n, bins)
    y = histograms(rng, m, bins)
    y[m // 2 :] = y[: m - m // 2]
    gallery = Gallery(y, metric)
    for (index, found), everything in [
        (nearest(x, y, k, metric), pairwise(x, y, metric)),
        (gallery.nearest(x, k), gallery.pairwise(x)),
    ]:
        np.testing.assert_array_equal(index, np.argsort(everything, kind="stable")[:, :k])
        np.testing.assert_array_equal(found, np.sort(everything)[:, :k])


@pytest.mark.parametrize("metric", [*DISTANCES, "dot"])
def test_a_gallery_answers_alike_alone_in_a_batch_and_restored(metric):
    rng = np.random.default_rng(0)
    x = histograms(rng, 53, 150)
    gallery = Gallery(histograms(rng, 70, 150), metric, dtype=np.float16)
    restored = pickle.loads(pickle.dumps(gallery))
    np.testing.assert_array_equal(gallery.pairwise(x), [restored.pairwise(row[None])[0] for row in x])


@pytest.mark.parametrize("metric", DISTANCES)
def test_zero_rows_and_negative_zeros_are_finite(metric):
    x = np.array([[0, -0.0, 0], [0.5, -0.0, 0.5]], np.float32)
    y = np.tile(x, (10, 1))
    for found in every_path(x, y, metric):
        assert_close(found, reference.distances(x, y, metric), metric)


def test_memory_mapped_rows(tmp_path):
    y = histograms(np.random.default_rng(0), 9, 5)
    np.save(tmp_path / "y.npy", y)
    np.testing.assert_array_equal(pairwise(y, np.load(tmp_path / "y.npy", "r")), pairwise(y, y))


@pytest.mark.parametrize(
    ("metric", "value", "cause"),
    [
        *[(metric, np.nan, "contains NaN") for metric in [*DISTANCES, "dot"]],
        *[(metric, np.inf, "must lie") for metric in [*DISTANCES, "dot"]],
        *[
            (metric, -1e-3, "contains a negative")
            for metric in ("chi2", "kl", "hellinger", "js", "intersection")
        ],
    ],
)
@pytest.mark.parametrize("queries", [1, 30])
@pytest.mark.parametrize("name", ["x", "y"])
@pytest.mark.parametrize("column", [0, 36])
def test_bad_values_are_named(metric, value, cause, queries, name, column):
    arrays = {"x": np.full((queries, 37), 1 / 37, "f4"), "y": np.full((21, 37), 1 / 37, "f4")}
    arrays[name][-1, column] = value
    with pytest.raises(ValueError, match=f"^{name} {cause}"):
        pairwise(**arrays, metric=metric)
    with pytest.raises(ValueError, match=f"^{name} {cause}"):
        Gallery(arrays["y"], metric).pairwise(arrays["x"])


@pytest.mark.parametrize(
    "options",
    [
        {"x": np.ones((2, 4))},
        {"x": np.ones(3)},
        {"y": [["a"] * 3]},
        {"y": [[1, 2, 3], [1]]},
        {"k": 0},
        {"metric": "sine"},
        {"metric": "dot"},
        {"eps": 0},
        {"out": np.empty((2, 2))},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        nearest(**{"x": np.ones((2, 3)), "y": np.ones((2, 3)), **options})


def test_out_is_filled_unless_it_is_an_input():
    x = np.eye(3, dtype=np.float32)
    out = np.empty((3, 3), np.float32)
    assert pairwise(x, x, "l1", out=out) is out
    np.testing.assert_array_equal(out, 2 - 2 * x)
    with pytest.raises(ValueError, match="overlap"):
        pairwise(x, x, out=x)


def test_overflow_is_refused():
    with pytest.raises(ValueError, match="too large"):
        pairwise([[3e38]], [[-3e38]], "l1")


def test_a_state_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="do not hold 65 rows"):
        Gallery.from_state({**Gallery(np.ones((3, 2))).state(), "rows": 65})


def test_take_gives_the_rows_back():
    y = histograms(np.random.default_rng(0), 70, 9)
    np.testing.assert_array_equal(Gallery(y).take([69, 0, 64]), y[[69, 0, 64]])


@pytest.mark.parametrize(
    "call",
    [
        lambda: nearest([[1, 3]], [[30, 2], [1, 3]], 2, "kl"),
        lambda: pairwise([[0.5, 0.5]], [[1, 0], [30, 2]], "kl"),
        lambda: Gallery([[0.1, 0.1]], "kl"),
        lambda: Gallery([[0, 0]], "kl").pairwise([[1, 1]]),
    ],
    ids=["nearest", "pairwise", "gallery", "query"],
)
def test_kl_refuses_rows_that_are_not_shares(call):
    with pytest.raises(ValueError, match="rows must sum to 1 or be all zero"):
        call()


@pytest.mark.parametrize("metric", ["cityblock", "euclidean", "cosine", "jensenshannon"])
def test_scipys_names_give_its_results(metric):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 50, (4, 20))
    y = rng.integers(0, 900, (9, 20))
    expected = cdist(x, y, metric)
    for found in every_path(x, y, metric):
        np.testing.assert_allclose(found, expected, rtol=1e-4)
    np.testing.assert_allclose(pairwise(y, metric=metric), cdist(y, y, metric), rtol=1e-4, atol=1e-7)
    np.testing.assert_array_equal(nearest(x, y, 9, metric)[0], expected.argsort(1))


@pytest.mark.parametrize("metric", ["chi2", "kl", "hellinger", "js", "jensenshannon", "intersection"])
def test_signed_rows_are_told_a_metric_that_fits(metric):
    signed = [[-0.5, 1.5]]
    calls = [
        lambda: pairwise(signed, metric=metric),
        lambda: nearest([[0.5, 0.5]], signed, 1, metric),
        lambda: Gallery(signed, metric),
        lambda: Gallery(signed, metric, dtype=np.float16),
        lambda: Gallery([[0.5, 0.5]], metric).pairwise(signed),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"negative value, -0\.5, .* use metric='cosine' or 'l2'"):
            call()
