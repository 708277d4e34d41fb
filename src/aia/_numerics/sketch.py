"""Short vectors that stand in for any features, where a rough distance is enough."""

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia._base.stages import ROOTED, Features

SKETCH = 256


class Sketch:
    """Short vectors whose squared distances have mean 1 and follow those of the features."""

    def __init__(self, features: Features) -> None:
        self.features = features
        sample = self.parts(np.unique(np.linspace(0, len(features) - 1, 500).astype(int)))
        self.centres = [part.mean(0) for part in sample]
        spreads = np.array([part.var(0, dtype=float).sum() for part in sample])
        self.scales = 1 / np.sqrt(
            2 * max((spreads > 1e-30).sum(), 1) * np.where(spreads > 1e-30, spreads, np.inf)
        )
        self.signs = np.random.default_rng(0).choice(
            np.array([-1, 1], np.float32), sum(map(len, self.centres))
        )
        self.size = min(SKETCH, len(self.signs))

    def parts(self, rows: Array) -> list[Array]:
        parts = []
        for name, array in self.features.arrays.items():
            part = array[rows].reshape(len(rows), -1).astype(np.float32)
            parts.append(np.sqrt(abs(part)) if self.features.metrics.get(name) in ROOTED else part)
        return parts

    def __call__(self, rows: Array) -> Array:
        folded = np.zeros((len(rows), self.size), np.float32)
        for block in row_blocks(len(rows), 512):
            parts = zip(self.parts(rows[block]), self.centres, self.scales.tolist(), strict=True)
            signed = np.hstack([(part - centre) * scale for part, centre, scale in parts]) * self.signs
            for columns in row_blocks(signed.shape[1], SKETCH):
                folded[block, : columns.stop - columns.start] += signed[:, columns]
        return folded
