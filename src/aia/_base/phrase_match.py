"""From an image's embedding to the chance that it fits a phrase."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array

type Products = Callable[[Array], Array]  # gives each embedding's product with a direction


class Linear(NamedTuple):
    """Log odds that are linear in an embedding."""

    direction: Array
    offset: float

    def __call__(self, products: Products) -> Array:
        return products(self.direction) + self.offset


class PhraseMatch(NamedTuple):
    """Gives embeddings their chances to fit a phrase."""

    wanted: Linear
    barred: tuple[Linear, ...] = ()  # where any of these is positive, the chance is 0

    def __call__(self, embeddings: Array) -> Array:
        """Return a chance from 0 to 1 for each row of `embeddings`."""
        return self.by_products(np.asarray(embeddings).dot)

    def by_products(self, products: Products) -> Array:
        chances = 1 / (1 + np.exp(-self.wanted(products)))
        for barred in self.barred:
            chances[barred(products) > 0] = 0
        return chances
