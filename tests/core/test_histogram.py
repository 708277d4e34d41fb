import numpy as np
import pytest
import reference
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aia_core import histogram, joint_histogram

bin_counts = st.sampled_from([1, 2, 8, 9, 16, 17, 32, 33, 34, 64, 256]) | st.integers(1, 256)


@given(generators, sizes(70), sizes(300), st.integers(1, 6), bin_counts, layouts, st.booleans())
def test_counts_are_exact(rng, height, width, channels, bins, layout, wide):
    image = rng.integers(0, 256, (height, width, channels), np.uint8)
    stored = layout((image.astype(np.uint16) << 8 | 99) if wide else image)
    labels = rng.integers(0, 3, (height, width))
    parts = np.array([reference.histogram(image, bins, labels == region) for region in range(3)])
    np.testing.assert_array_equal(histogram(stored, bins), parts.sum(0))
    np.testing.assert_array_equal(histogram(stored, bins, layout(labels == 1)), parts[1])
    np.testing.assert_array_equal(histogram(stored, bins, labels=layout(labels), regions=3), parts)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("bins", [2, 7, 16, 33])
def test_every_value_falls_in_its_bin(channels, bins):
    image = np.random.default_rng(0).integers(0, 256, (150, 171, channels), np.uint8)
    everywhere = np.ones((150, 171), bool)
    np.testing.assert_array_equal(histogram(image, bins), reference.histogram(image, bins, everywhere))


@given(generators, sizes(40), sizes(130), st.lists(st.integers(1, 17), min_size=1, max_size=4), layouts)
def test_joint_counts_are_exact(rng, height, width, bins, layout):
    image = rng.integers(0, 256, (height, width, len(bins)), np.uint8)
    mask = rng.random((height, width)) < 0.3
    parts = np.array([reference.joint_histogram(image, bins, region) for region in (~mask, mask)])
    np.testing.assert_array_equal(joint_histogram(layout(image), bins), parts.sum(0))
    np.testing.assert_array_equal(joint_histogram(layout(image), bins, mask), parts[1])
    np.testing.assert_array_equal(joint_histogram(image, bins, labels=mask, regions=2), parts)


@pytest.mark.parametrize("channels", [1, 3])
def test_narrow_counters_do_not_overflow(channels):
    counts = histogram(np.full((2100, 2100, channels), 255, np.uint8))
    assert counts.tolist() == [[0] * 15 + [2100**2]] * channels


def test_a_mask_from_pillow_works():
    mask = np.asarray(Image.new("1", (5, 4), 1))
    assert histogram(np.zeros((4, 5), np.uint8), 1, mask).tolist() == [[20]]
    assert histogram(np.zeros((4, 5), np.uint8), 1, labels=mask, regions=2).ravel().tolist() == [0, 20]


@pytest.mark.parametrize(
    "options",
    [
        {"image": np.zeros((2, 2, 3), int)},
        {"image": np.zeros(4, np.uint8)},
        {"bins": 0},
        {"bins": 257},
        {"mask": np.ones((3, 2), bool)},
        {"labels": np.full((2, 2), 2), "regions": 2},
        {"labels": np.full((2, 2), -1), "regions": 2},
        {"regions": None, "labels": np.zeros((2, 2), int)},
        {"out": np.zeros((3, 16), np.int32)},
    ],
)
@pytest.mark.parametrize("count", [histogram, joint_histogram])
def test_bad_arguments_are_named(count, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        count(**{"image": np.zeros((2, 2, 3), np.uint8), **options})
