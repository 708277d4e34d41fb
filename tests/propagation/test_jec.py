import numpy as np
from scipy.sparse import csr_array

from aia._base.stages import Features, TrainingSet
from aia._base.workers import Workers
from aia.propagation.jec import Jec

WORDS = "abcdef"
# By distance from the query. The last three only make b frequent and tie d to it.
TRAINING = ["ab", "c", "d", "e", "f", "bd", "bd", "b"]


def ranking(neighbours):
    labels = csr_array(np.array([[word in words for word in WORDS] for words in TRAINING], np.float32))
    places = np.float32([[1], [2], [3], [4], [5], [50], [60], [70]])
    method = Jec(neighbours=neighbours)
    method.fit(TrainingSet(Features({"x": places}), labels, np.arange(8)), Workers(1), 0)
    scores = method.scores(Features({"x": np.float32([[0]])}))[0]
    order = "".join(WORDS[column] for column in np.argsort(-scores))
    tiers = np.floor(3 * scores).tolist()
    return order, tiers


def test_the_nearest_images_words_by_frequency_then_those_that_go_with_them_then_the_rest():
    order, tiers = ranking(neighbours=3)
    assert order == "badcef"
    assert tiers == [2, 2, 1, 1, 0, 0]


def test_one_neighbour_leaves_the_second_tier_empty():
    order, tiers = ranking(neighbours=1)
    assert order == "bacdef"
    assert tiers == [2, 2, 0, 0, 0, 0]
