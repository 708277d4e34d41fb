"""Short vectors that stand in for any features, where a rough distance is enough."""

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia._base.stages import ROOTED, Features

MOST_VALUES = 256  # in a sketch
SAMPLE_ROWS = 500  # from which the features' centres and variances are taken


class Sketch:
    """Makes short vectors whose squared distances have mean 1 and follow those of the features.

    Each feature is centred and scaled to the same variance. Its values then get random signs, and are summed
    into `size` places, as in a count sketch.
    """

    def __init__(self, features: Features) -> None:
        self.features = features
        sample_rows = np.unique(np.linspace(0, len(features) - 1, SAMPLE_ROWS).astype(int))
        sample = self._matrices(sample_rows)
        self.centres = [matrix.mean(0) for matrix in sample]

        # Two rows lie twice the variance apart on average. A feature that never varies gets the scale 0.
        variances = np.array([matrix.var(0, dtype=float).sum() for matrix in sample])
        varies = variances > 1e-30
        varying_features = max(varies.sum(), 1)
        self.scales = 1 / np.sqrt(2 * varying_features * np.where(varies, variances, np.inf))

        values = sum(len(centre) for centre in self.centres)
        self.signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), values)
        self.size = min(MOST_VALUES, values)

    def _matrices(self, rows: Array) -> list[Array]:
        """Return each feature of these rows as a matrix that Euclidean distance suits."""
        matrices = []
        for name, array in self.features.arrays.items():
            matrix = array[rows].reshape(len(rows), -1).astype(np.float32)
            if self.features.metrics.get(name) in ROOTED:
                matrix = np.sqrt(abs(matrix))
            matrices.append(matrix)
        return matrices

    def __call__(self, rows: Array) -> Array:
        """Return the sketches of the features' `rows`, as (rows, size)."""
        sketches = np.zeros((len(rows), self.size), np.float32)
        for block in row_blocks(len(rows), 512):
            features = zip(self._matrices(rows[block]), self.centres, self.scales.tolist(), strict=True)
            scaled = np.hstack([(matrix - centre) * scale for matrix, centre, scale in features])
            signed = scaled * self.signs
            for columns in row_blocks(signed.shape[1], MOST_VALUES):
                part = signed[:, columns]
                sketches[block, : part.shape[1]] += part
        return sketches
