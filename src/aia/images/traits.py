"""A picture's overall light, contrast and colour.

Features are normalised, so to them a blank frame is a clear sky, and sensor noise is grass. These are not.
"""

import numpy as np

from aia._base.arrays import Array

LEAST_SPREAD = 0.05  # of a trait over a collection, so that on a uniform one a trifle does not count


def traits_of(cells: Array) -> Array:
    """From `aia_core.cell_moments` of L*a*b*. Lightness is scaled to vary about as much as the logarithms."""
    light, a, b, detail, a_detail, b_detail = cells.reshape(6, -1)
    light, detail, half = light / 20, np.log(detail + 0.3), len(light) // 2
    return np.array(
        [
            light.mean(), light.min(), light.max(), np.log(light.std() + 0.025),
            light[:half].mean() - light[half:].mean(),
            detail.mean(), detail.std(), detail[:half].mean() - detail[half:].mean(),
            np.log(np.sqrt(a * a + b * b).mean() + 1), np.log(a.std() + b.std() + 0.5),
            np.log(a_detail + b_detail + 0.3).mean(),
        ],
        np.float32,
    )  # fmt: skip
