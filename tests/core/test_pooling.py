import numpy as np
import pytest
import reference
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st

from aia_core import Quantizer, quantize, root_sift, spatial_pyramid, vlad


@given(
    generators,
    sizes(70),
    sizes(20, 1),
    sizes(40, 1),
    st.booleans(),
    st.booleans(),
    layouts,
    st.sampled_from("Bfd"),
)
def test_vlad_matches_the_reference(rng, n, size, length, root, intra, layout, dtype):
    rows = (rng.random((n, length), "f4") * 255).astype(dtype)
    centroids = rng.random((size, length), "f4") * 255
    expected = reference.vlad(rows, quantize(rows, centroids), centroids, root, intra)
    for given_centroids in layout(centroids), Quantizer(centroids):
        np.testing.assert_allclose(
            vlad(layout(rows), given_centroids, root=root, intra=intra), expected, atol=1e-6
        )


@given(
    generators,
    sizes(300),
    sizes(20, 1),
    st.lists(st.tuples(sizes(5, 1), sizes(5, 1)), min_size=1, max_size=3),
    layouts,
)
def test_a_pyramid_counts_each_cell(rng, n, size, grids, layout):
    points = rng.integers(0, [122, 178], (n, 2)) / 2
    words = rng.integers(0, size, n)
    levels = [
        np.histogramdd((*points.T, words), (*grid, size), [(0, 61), (0, 89), (0, size)])[0] for grid in grids
    ]
    expected = np.concatenate([level.ravel() for level in levels]) / max(n * len(grids), 1)
    np.testing.assert_allclose(
        spatial_pyramid(layout(points), words, size, (61, 89, 3), grids), expected, rtol=1e-6
    )


@given(generators, sizes(20), sizes(140), layouts, st.sampled_from("fdH"))
def test_root_sift_of_any_numbers(rng, n, length, layout, dtype):
    rows = (rng.random((n, length)) * rng.integers(0, 3, (n, 1)) * 900).astype(dtype)
    expected = np.sqrt(rows / np.maximum(rows.sum(1, keepdims=True), 1e-30))
    np.testing.assert_allclose(root_sift(layout(rows)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"points": [[1, 11]]},
        {"points": [[np.nan, 1]]},
        {"points": [[1]]},
        {"words": [2]},
        {"shape": [9]},
        {"grids": []},
        {"grids": 2},
        {"grids": [0]},
    ],
)
def test_bad_arguments_of_a_pyramid_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        spatial_pyramid(**{"points": [[1, 1]], "words": [1], "size": 2, "shape": (20, 10), **options})


@pytest.mark.parametrize(
    "call", [lambda: vlad([[np.nan]], [[1]]), lambda: vlad([[1, 2]], [[1]]), lambda: root_sift([[-1.0]])]
)
def test_bad_descriptors_are_named(call):
    with pytest.raises(ValueError, match=r"^descriptors"):
        call()
