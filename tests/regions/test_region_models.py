"""The region models against their formulas, written the slow way."""

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.sparse import csr_array

import aia
from aia._base.stages import Features, TrainingSet
from aia._base.workers import Workers
from aia.features.normalised_cuts import second_eigenvector
from aia.features.segments import Segments, Tiles
from aia.images.picture import Picture
from aia.regions.mlboost import MlBoost
from aia.regions.relevance import Cmrm, Crm, Mbrm
from aia.regions.tables import Blobs, Translation
from aia.regions.tokens import BARS, BlobTokens, density_weights

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(0.8, (15, 7)) + np.eye(15, 7, dtype=int)
COUNTS[:, 0] += 1
WORDS = np.maximum(RNG.random((15, 4)) < 0.3, np.eye(4)[np.arange(15) % 4])
BAGS = RNG.normal(size=(15, 3, 2))
BAGS[::4, 2] = 0  # padding


def fitted(method, rows, words=WORDS):
    data = TrainingSet(Features({"x": rows}), csr_array(words, dtype=np.float32), np.arange(len(rows)))
    method.fit(data, Workers(1), 0)
    return method


def unit(rows):
    return rows / rows.sum(-1, keepdims=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rank", [0, 3])
@pytest.mark.parametrize("table", ["correlation", "cosine"])
def test_tables(weighted, rank, table):
    joined = np.hstack([COUNTS, WORDS])
    if weighted:
        joined = joined * np.log(16 / (joined > 0).sum(0))
    if rank:
        left, values, right = np.linalg.svd(joined)
        joined = left[:, :rank] * values[:rank] @ right[:rank]
    if table == "cosine":
        joined = joined / np.linalg.norm(joined, axis=0)
    expected = unit(np.maximum(joined[:, :7].T @ joined[:, 7:], 0))
    assert fitted(Blobs(weighted=weighted, rank=rank, table=table), COUNTS).table_ == pytest.approx(
        expected, abs=1e-5
    )


def test_translation_is_ibm_model_1():
    table = np.ones((7, 4))
    for _ in range(3):
        counts = np.zeros_like(table)
        for image, word in np.argwhere(WORDS):
            counts[:, word] += unit(COUNTS[image] * table[:, word])
        table = unit(counts)
    assert fitted(Translation(iterations=3), COUNTS).table_ == pytest.approx(table, abs=1e-6)


def test_best_votes_put_the_largest_segment_first():
    bags = np.repeat([[[1.0], [0], [0]], [[9.0], [0], [0]]], 10, 0)
    words = np.repeat(np.eye(2), 10, 0)
    query = Features({"x": np.array([[[9.0], [1], [1]]])})
    assert fitted(Blobs(votes="best"), bags, words).scores(query).argmax() == 1
    assert fitted(Blobs(votes="sum"), bags, words).scores(query).argmax() == 0


def test_cmrm():
    lengths = (COUNTS.sum(1) + WORDS.sum(1))[:, None]
    words = 0.9 * WORDS / lengths + 0.1 * WORDS.sum(0) / lengths.sum()
    blobs = 0.1 * COUNTS / lengths + 0.9 * COUNTS.sum(0) / lengths.sum()
    expected = unit((blobs ** COUNTS[:, None]).prod(2)) @ words
    assert fitted(Cmrm(), COUNTS).scores(Features({"x": COUNTS})) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Crm, 0.9 * unit(WORDS) + 0.1 * unit(WORDS.sum(0))),
        (Mbrm, (135 * WORDS + WORDS.sum(0)) / (135 + 15)),
    ],
)
def test_kernel_models(model, words):
    real = BAGS[BAGS.any(2)]
    bags = [(bag[bag.any(1)] - real.mean(0)) / real.std(0) for bag in BAGS]
    likelihoods = [[np.exp(-((x[:, None] - y) ** 2).mean(2) / 2).mean(1).prod() for y in bags] for x in bags]
    scores = fitted(model(bandwidth=2.0), BAGS).scores(Features({"x": BAGS}))
    assert scores == pytest.approx(unit(np.array(likelihoods)) @ words, abs=1e-5)


def test_boosting_rounds_rank_the_training_words_better():
    from aia.evaluation.metrics import measure

    one, many = (fitted(MlBoost(rounds=rounds), BAGS).scores(Features({"x": BAGS})) for rounds in (1, 20))
    assert measure(many, WORDS)["imap"] > measure(one, WORDS)["imap"]


def test_density_weights_by_hand():
    # In the first cluster, one value fills a single bar and the other fills every bar alike.
    segments = np.vstack([np.column_stack([np.zeros(BARS), np.arange(BARS)]), [[1, 0]]])
    weights = density_weights(segments, np.append(np.zeros(BARS, int), 1), 2)
    assert weights == pytest.approx(np.array([[1, 0], [0.5, 0.5]]), abs=1e-6)


def test_subspace_tokens_differ_from_those_of_k_means():
    bags = Features({"x": np.random.default_rng(1).random((300, 4, 5)) ** [1, 1, 1, 9, 9]})
    plain, weighted = (BlobTokens(8, kind).fit(bags, 0).toarray() for kind in ("kmeans", "subspace"))
    assert (plain.sum(1) == 4).all()
    assert (weighted.sum(1) == 4).all()
    assert (plain != weighted).any()


def test_second_eigenvector_agrees_with_scipy():
    points = np.random.default_rng(1).random((40, 2)) * [3, 1]
    weights = np.exp(-8 * ((points[:, None] - points) ** 2).sum(2))
    degrees = np.diag(weights.sum(1))
    expected = eigh(degrees - weights, degrees)[1][:, 1]
    assert abs(np.corrcoef(second_eigenvector(weights, weights.sum(1)), expected)[0, 1]) > 0.9999


def test_cuts_follow_colours_and_put_the_largest_first():
    image = np.zeros((128, 192, 3), np.uint8)
    image[:, :100] = (200, 30, 30)
    image[:, 100:] = (30, 30, 200)
    image[40:80, 20:70] = (30, 200, 30)
    labels = Segments(3).divide(Picture(image))
    expected = np.array([1, 2, 0])[image[::2, ::2].argmax(2)]
    assert (labels == expected).mean() > 0.99


def test_tiles_turn_with_the_picture():
    for shape, first_row in ((128, 192), 6), ((192, 128), 4):
        labels = Tiles().divide(Picture(np.zeros((*shape, 3), np.uint8)))
        assert len(set(labels[0])) == first_row
        assert set(np.bincount(labels.ravel())) == {256}


@pytest.mark.parametrize(
    ("method", "features", "cause"),
    [
        ("cmrm", -COUNTS, "negative values"),
        ("blobs", {"a": BAGS, "b": COUNTS}, "same number of segments"),
        ("crm", {"a": BAGS[..., None]}, "same number of segments"),
    ],
)
def test_features_that_do_not_fit(method, features, cause):
    with pytest.raises(aia.InputError, match=cause):
        aia.Annotator(method=method).fit(features, [["a"], ["b"], ["c"]] * 5)


def test_a_wrong_choice_lists_the_right_ones():
    with pytest.raises(aia.InputError, match="clustering must be one of kmeans, subspace"):
        aia.Annotator(method="blobs", clustering="ptk")
