"""Neighbours under many subsets of the features, from one pass over the distances."""

from collections.abc import Iterator, Sequence

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import Features, TrainingSet
from aia._base.workers import Workers, one_blas_thread
from aia.features.extractor import Reading
from aia.propagation.neighbours import NeighbourMethod
from aia.propagation.search import Neighbours, NeighbourSearch
from aia.training.duplicates import Groups
from aia.training.from_examples import calibrate_method, example_scorer
from aia.training.run import Run

KEPT = 200


class SubsetSearch(NeighbourSearch):
    """Some features of a fitted search. `share_distances` finds its neighbours ahead of any method."""

    def __init__(self, every: NeighbourSearch, names: Sequence[str]) -> None:
        self.galleries_ = {name: every.galleries_[name] for name in names}
        chosen = [list(every.galleries_).index(name) for name in names]
        self.scales_, self.weights_ = (
            every.scales_[chosen],
            every.weights_[chosen] / every.weights_[chosen].sum(),
        )
        self.found: dict[str, Neighbours] = {}

    def fit(self, features: Features, workers: Workers, seed: int) -> None:
        """It is fitted already."""

    def unscaled(self, features: Features) -> Array:
        """Here `features` holds each feature's distances to the training images."""
        return np.array([features.arrays[name] for name in self.galleries_])

    def first(self, split: str, k: int) -> Neighbours:
        assert k <= KEPT
        kept = self.found[split]
        return Neighbours(
            index=kept.index[:, :k].copy(),
            combined=kept.combined[:, :k].copy(),
            distances=kept.distances[:, :, :k].copy(),
        )

    def of_training_images(self, features: Features, k: int, workers: Workers) -> Neighbours:
        return self.first("train", k)


def share_distances(
    every: NeighbourSearch, subsets: Sequence[SubsetSearch], split: str, features: Features, workers: Workers
) -> None:
    def search(rows: slice) -> list[Neighbours]:
        distances = Features(dict(zip(every.galleries_, every.unscaled(features[rows]), strict=True)))
        return [each.nearest(distances, KEPT, rows.start if split == "train" else None) for each in subsets]

    parts: Iterator[list[Neighbours]] = workers.map(search, every.blocks(len(features)))
    for subset, found in zip(subsets, zip(*parts, strict=True), strict=True):
        subset.found[split] = Neighbours.joined(found)


def confidences(method: NeighbourMethod, subset: SubsetSearch, data: TrainingSet, bursts: Array) -> Array:
    """What `Annotator` gives for the test images, after training on the subset's features."""
    method.search = subset
    run = Run(Workers(1), seed=0, reading=Reading(), on_error=print)
    with one_blas_thread():
        alike = Groups(bursts, data.groups)
        scorer = example_scorer(calibrate_method(method, data, alike, np.ones(len(data)), run))
    scores = method.transfer(subset.first("test", method.neighbours))
    return scorer.ceilings.of_words_alone(scorer.curve(scores))
