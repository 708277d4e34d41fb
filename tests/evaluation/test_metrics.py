from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from aia import InputError
from aia._base.words import vocabulary_of, word_matrix
from aia.evaluation.metrics import keyword_figures, measure, ranking_figures, top_shares
from aia.evaluation.queries import queries_of, query_figures, query_results
from aia.evaluation.significance import comparison, sign_test
from aia.labels.sources import read_labels


def drawn(levels, seed=0):
    rng = np.random.default_rng(seed)
    present = rng.random((70, 14)) < 0.25
    present[np.arange(70), np.arange(70) % 14] = True
    return np.round((rng.random(present.shape) + 0.3 * present) * levels) / (2 * levels), present


@pytest.mark.parametrize("levels", [1, 5, 1e9])
def test_rankings_agree_with_scikit_learn(levels):
    scores, present = drawn(levels)
    figures = measure(scores, present)
    assert figures["map"] == pytest.approx(100 * reference.average_precision_score(present, scores))
    assert figures["imap"] == pytest.approx(
        100 * reference.label_ranking_average_precision_score(present, scores)
    )


def test_five_words_agree_with_scikit_learn():
    scores, present = drawn(1e9)
    scores[:, 0] = -1  # never picked
    picked = scores >= np.sort(scores)[:, [-5]]
    precision, recall, *_ = reference.precision_recall_fscore_support(
        present, picked, average=None, zero_division=0
    )
    figures = measure(scores, present)
    rows = keyword_figures(scores, present, "abcdefghijklmn")
    assert [row["precision"] for row in rows] == pytest.approx(100 * precision)
    assert [row["recall"] for row in rows] == pytest.approx(100 * recall)
    assert figures["f1"] == pytest.approx(200 / (1 / precision.mean() + 1 / recall.mean()))
    assert figures["e"] == pytest.approx(100 - figures["f1"])
    assert figures["n_plus"] == 13


def test_ranking_by_hand():
    average, break_even = ranking_figures(np.array([[5, 4, 3, 2, 1]]), np.array([[1, 0, 1, 0, 1]], bool))
    assert average[0] == pytest.approx((1 + 2 / 3 + 3 / 5) / 3)
    assert break_even[0] == pytest.approx(2 / 3)


def test_retrieval_precision_by_hand():
    scores = np.tile(np.arange(20.0, 0, -1)[:, None], 6)
    present = np.zeros((20, 6), bool)
    scores[:, 5] -= 100  # the last word is never among the five
    present[[0, 1, 15], :5] = True
    present[:7, 5] = True
    figures = measure(scores, present)
    assert figures["rp"] == pytest.approx((5 * 20 + 70) / 6)
    assert figures["rp_plus"] == pytest.approx(20)


def test_ties_count_as_the_mean_over_all_orders():
    scores = np.array([3, 2, 2, 2, 1])
    relevant = np.array([0, 1, 0, 0, 1], bool)
    orders = [np.lexsort((order, -scores)) for order in permutations(range(5))]
    expected = np.mean([relevant[order[:2]].mean() for order in orders])
    assert ranking_figures(scores[None], relevant[None])[1][0] == pytest.approx(expected)
    assert top_shares(scores[None], 2)[0] == pytest.approx([1, 1 / 3, 1 / 3, 1 / 3, 0])


@pytest.mark.parametrize("levels", [1, 7])
def test_no_order_is_favoured(levels):
    scores, present = drawn(levels)
    rng = np.random.default_rng(1)
    shuffle = np.ix_(rng.permutation(70), rng.permutation(14))
    for figures in measure, lambda *both: query_figures(query_results(*both)):
        assert figures(scores[shuffle], present[shuffle]) == pytest.approx(figures(scores, present))


def test_words_without_images_are_neither_counted_nor_picked():
    scores, present = drawn(1e9)
    padded = np.hstack([np.ones((70, 5)), scores]), np.hstack([np.zeros((70, 5), bool), present])
    assert measure(*padded) == pytest.approx(measure(scores, present))


@pytest.mark.parametrize(
    ("scores", "present", "cause"),
    [([[1.0]], [[0]], "none of these"), ([[np.nan]], [[1]], "finite"), ([[1.0]], [[1, 1]], "must both be")],
)
def test_bad_input(scores, present, cause):
    with pytest.raises(InputError, match=cause):
        measure(scores, present)


def test_queries_by_hand():
    present = np.array([[1, 1, 1], [1, 0, 0], [1, 0, 0], [0, 1, 0]], bool)
    scores = np.array([[0.5, 0.5, 1], [0.9, 0.3, 1], [0.8, 0.1, 1], [0.1, 0.9, 1]])
    assert queries_of(present) == [(0,), (0, 1), (1,)]
    # Both single words are ranked perfectly; for the pair, 0.9 × 0.3 comes before the right 0.5 × 0.5.
    assert query_figures(query_results(scores, present)) == pytest.approx(
        {"map_single": 100, "map_multiple": 50, "map_easy": 100, "map_hard": 75, "map_all": 250 / 3}
        | {"bep_all": 200 / 3, "queries": 3, "query_words": 2}
    )


def test_no_queries_and_too_many():
    assert query_figures(query_results(np.eye(2), np.eye(2)))["map_all"] is None
    with pytest.raises(InputError, match="more than 1,000 multi-word queries"):
        queries_of(np.ones((2, 300), bool), 1000)


def test_the_queries_of_corel(data):
    train, test = (read_labels(data / "corel5k" / name).keywords for name in ("train.csv", "test.csv"))
    present = word_matrix(test, vocabulary_of(train)).toarray()
    figures = query_figures(query_results(present, present))
    assert figures["query_words"] == 179
    assert figures["queries"] == 2241
    assert figures["map_all"] == 100


@pytest.mark.parametrize(("worse", "better"), [(0, 1), (3, 3), (2, 9), (140, 84)])
def test_sign_test_agrees_with_scipy(worse, better):
    a = np.repeat([0.4, 0.5, 0.6], [worse, 4, better])
    test = sign_test(a, np.full(len(a), 0.5))
    assert test["worse"] == worse
    assert test["draw"] == 4
    assert test["better"] == better
    assert test["p_value"] == pytest.approx(binomtest(better, worse + better).pvalue)


def test_twofold_counts():
    test = sign_test(np.array([0.1, 0.2, 0.9, 0.0, 0.3]), np.array([0.3, 0.4, 0.4, 0.0, 0.0]))
    assert test["twice_worse"] == 1
    assert test["twice_better"] == 2


def test_a_system_draws_with_itself():
    scores, present = drawn(5)
    tests = comparison(scores, scores, present)["sign_tests"]
    assert tests["map"]["draw"] == 14
    assert tests["imap"]["draw"] == 70
    assert {test["p_value"] for test in tests.values()} == {1}
