"""Draws the local descriptors that a codebook or mixture learns from."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from aia._base.arrays import Array
from aia._base.workers import Workers
from aia.images.picture import Picture


def sample_descriptors(
    pictures: Sequence[Picture],
    describe: Callable[[Picture], Mapping[str, Array]],
    each: int,
    workers: Workers,
    seed: int,
) -> dict[str, Array]:
    """For every kind that `describe` gives, draw up to `each` rows of every picture."""

    def draw(number: int) -> dict[str, Array]:
        rng = np.random.default_rng([seed, number])
        kinds = describe(pictures[number].fresh())
        return {kind: rows[rng.permutation(len(rows))[:each]] for kind, rows in kinds.items()}

    drawn = list(workers.map(draw, range(len(pictures)), "Sampling descriptors"))
    return {kind: np.vstack([rows.pop(kind) for rows in drawn]) for kind in list(drawn[0])}
