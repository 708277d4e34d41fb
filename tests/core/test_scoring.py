"""The compiled ridge, calibration and ceilings, against their plain forms."""

import numpy as np
import pytest
from arrays import generators, sizes
from hypothesis import given

from aia_core import Gallery, pairwise
from aia_core._pipeline import confidence, ridge


@given(generators, sizes(7, 1), sizes(130, 1), sizes(40, 2), sizes(70, 1))
def test_ridge(rng, images, count, length, words):
    rows, landmarks = (rng.normal(size=(n, length)) / length**0.5 / 2 for n in (images, count))
    weights, rates, squares = rng.normal(size=(words, count)), rng.random(words), (landmarks**2).sum(1)
    kernel = np.exp(-((rows[:, None] - landmarks) ** 2).sum(2))
    start, stop = np.sort(rng.integers(0, length + 1, 2))
    shortness = np.maximum(0.3 - (np.delete(rows, slice(start, stop), axis=1) ** 2).sum(1), 0)
    close = np.log((np.maximum(kernel, 1e-4) ** 8).mean(1)) + 8 * (2 * squares.mean() - shortness)
    compiled = ridge.Landmarks(
        positions=Gallery(landmarks, "dot"),
        squares=squares,
        trait_start=start,
        trait_stop=stop,
        usual_square=0.3,
    )
    scores, closeness = compiled.regress(
        rows, weights=Gallery(weights, "dot"), weight_scale=2, base_rates=rates
    )
    np.testing.assert_allclose(scores, 2 * kernel @ weights.T + rates, atol=1e-4)
    np.testing.assert_allclose(closeness, close, atol=1e-4)
    np.testing.assert_allclose(compiled.closeness(rows, similarities=kernel), close, atol=1e-4)
    np.testing.assert_allclose(
        compiled.kernel(rows, products=np.float32(rows @ landmarks.T)), kernel, atol=1e-5
    )


@given(generators, sizes(40, 1), sizes(70, 1))
def test_chances(rng, images, words):
    scores, own = rng.normal(size=(images, words)) / 3, rng.random((images, words)) < 0.2
    learnable, spread, log_frequency = rng.random(words) < 0.8, rng.random(words) + 0.1, -rng.random(words)
    groups, common = rng.integers(9, 20, words), np.unique(rng.integers(0, words, words))
    together = rng.integers(1, 9, (words, words)) * (1 - np.eye(words))
    statistics = confidence.WordStatistics(
        learnable=learnable,
        spread=spread,
        log_frequency=log_frequency,
        groups=groups,
        common=common,
        together=Gallery(together[:, common], "dot"),
    )
    weights, offsets = rng.normal(size=8), rng.normal(size=words)
    root = np.copysign(np.sqrt(abs(scores) + 1e-4) - 1e-2, scores)
    for given_own, left_out in ((None, np.zeros_like(own)), (own, own)):
        votes = np.maximum(root, 0) ** 3 / (groups + 2 - left_out)
        pairs = together - left_out[:, :, None] * left_out[:, None] * (1 - np.eye(words))
        company = np.einsum("iwc,ic->iw", pairs[..., common], votes[:, common])
        inputs = np.array(
            np.broadcast_arrays(
                scores, root, scores / spread, root / spread**0.5, log_frequency,
                (scores**2 @ learnable)[:, None] ** 0.25, np.maximum(root, 0) * np.log(company + 1e-3),
            )
        )  # fmt: skip
        expected = 1 / (1 + np.exp(-np.tensordot(weights[:7], inputs, 1) - weights[7] - offsets))
        found = statistics.chances(scores, coefficients=weights, offsets=offsets, own=given_own)
        np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_allclose(statistics.inputs(scores[0], own=own[0]), inputs[:, 0], atol=1e-4)


@given(generators, sizes(70, 2))
def test_the_curve(rng, count):
    knots, heights = np.sort(rng.random((2, count)))
    scores = np.vstack([rng.normal(size=(50, count)), knots])
    expected = 0.9 * np.interp(scores, knots, heights) + 0.1 * scores.clip(0, 1)
    np.testing.assert_allclose(
        confidence.mapped(scores, knots=knots, heights=heights, raw_share=0.1), expected, atol=1e-12
    )


@given(generators, sizes(130, 6))
def test_remoteness(rng, count):
    traits = rng.normal(size=(count, 11))
    distances = np.sort(pairwise(traits, traits, "l2"))
    for skipped in (0, 1):
        nearest = distances[:, skipped : skipped + 5]
        expected = np.log(np.minimum(nearest.mean(1), 2 * nearest[:, 0]) + 1e-3)
        np.testing.assert_allclose(
            confidence.remoteness(traits, gallery=Gallery(traits, "l2"), skip_nearest=skipped),
            expected,
            atol=1e-4,
        )


@given(generators, sizes(40, 1), sizes(70, 1))
def test_ceilings(rng, images, words):
    values, of_words, measure = (
        rng.random((images, words)),
        rng.choice([0.3, 1], words),
        rng.normal(size=images),
    )
    knots, heights = np.array([[1, 2, 4], [1, 0.5, 0.1]])
    ceilings = np.minimum(of_words, np.interp(np.maximum(measure - 0.2, 0) * 3, knots, heights)[:, None])
    expected = values * (1 + values**12 * (ceilings**-12 - 1)) ** (-1 / 12)
    of_images = confidence.image_ceilings(measure, median=0.2, scale=3, knots=knots, heights=heights)
    found = confidence.under_ceilings(values, of_words=of_words, of_images=[of_images, np.ones(images)])
    np.testing.assert_allclose(found, expected)


def test_a_common_word_outside_the_vocabulary_is_refused():
    statistics = dict.fromkeys(["learnable", "spread", "log_frequency", "groups"], np.ones(2))
    with pytest.raises(ValueError, match="do not fit"):
        confidence.WordStatistics(**statistics, common=np.array([0, 2]), together=Gallery(np.eye(2), "dot"))
