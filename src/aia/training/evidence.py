"""How much the training set can say about each keyword."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import TrainingSet

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix = TypeVar("Matrix", Array, "csr_array")

ENOUGH = 5  # independent photos with a keyword, and without it, to give a figure
FRAMES_FOR_ONE = 16  # a long run of alike photos shows more than one of them does


def per_group(groups: Array, matrix: Matrix) -> Matrix:
    """(groups, words): the sums of each group's rows."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups))))) @ matrix


@dataclass
class Evidence:
    """Counts for each keyword. Near-duplicates count as one independent photo."""

    examples: Array
    counterexamples: Array
    independent: Array  # groups that have it
    independent_without: Array  # groups with an image that is known to lack it
    weight: Array  # `independent`, with large groups counted several times

    @classmethod
    def of(cls, data: TrainingSet) -> "Evidence":
        having = per_group(data.groups, data.labels)
        usually = np.ones(len(data)) if data.known is None else data.known.usually
        # A group's images without the word are those usually known, less this sparse remainder.
        usual, fewer = np.bincount(data.groups, usually), having
        if data.known is not None:
            fewer = having + per_group(
                data.groups, data.known.exceptions.multiply(np.where(usually, 1, -1)[:, None]).tocsr()
            )
        groups, words, amounts = (entries := fewer.tocoo()).row, entries.col, entries.data
        changes = 1 * (usual[groups] > amounts) - (usual[groups] > 0)
        without = (usual > 0).sum() + np.bincount(words, changes, having.shape[1])
        examples = data.labels.sum(0)
        weight = (having / FRAMES_FOR_ONE).ceil().sum(0)
        return cls(examples, data.known_counts() - examples, (having > 0).sum(0), without, weight)

    @property
    def everywhere(self) -> Array:
        """Nothing shows where these do not apply."""
        return self.counterexamples == 0

    @property
    def learnable(self) -> Array:
        """Whichever group is left out, these keep an example and a counterexample."""
        return (self.independent >= 2) & (self.independent_without >= 2)

    @property
    def measurable(self) -> Array:
        return (self.independent >= ENOUGH) & (self.independent_without >= ENOUGH)
