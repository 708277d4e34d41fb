"""How much the training set can say about each keyword."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import TrainingSet

if TYPE_CHECKING:
    from scipy.sparse import csr_array


ENOUGH = 5  # independent photos with a keyword, and without it, to give a figure
FRAMES_FOR_ONE = 16  # a long run of alike photos shows more than one of them does


def per_group[Matrix: (Array, "csr_array")](groups: Array, matrix: Matrix) -> Matrix:
    """Sum the rows of each group, into (groups, words)."""
    from scipy.sparse import csr_array

    membership = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    return membership @ matrix


@dataclass
class Evidence:
    """Counts for each keyword. Near-duplicates count as one independent photo."""

    examples: Array
    counterexamples: Array
    independent: Array  # groups that have it
    independent_without: Array  # groups with an image that is known to lack it
    weight: Array  # `independent`, with large groups counted several times

    @classmethod
    def of(cls, data: TrainingSet) -> Evidence:
        having = per_group(data.groups, data.labels)
        examples = data.labels.sum(0)
        return cls(
            examples=examples,
            counterexamples=data.known_counts() - examples,
            independent=(having > 0).sum(0),
            independent_without=_groups_without(data, having),
            weight=(having / FRAMES_FOR_ONE).ceil().sum(0),
        )

    def __getitem__(self, words: Array) -> Evidence:
        return Evidence(*(getattr(self, field.name)[words] for field in fields(self)))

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


def _groups_without(data: TrainingSet, having: csr_array) -> Array:
    """Count, for each word, the groups with an image that is known to lack it."""
    complete = data.complete_rows()
    # A group's images without a word are its complete ones, less this sparse remainder.
    remainder = having
    if data.known is not None:
        signs = np.where(complete, 1, -1)[:, None]
        remainder = having + per_group(data.groups, data.known.exceptions.multiply(signs).tocsr())
    complete_counts = np.bincount(data.groups, complete)
    entries = remainder.tocoo()
    counts = complete_counts[entries.row]
    changes = (counts > entries.data).astype(int) - (counts > 0)
    return (complete_counts > 0).sum() + np.bincount(entries.col, changes, having.shape[1])
