"""What a model can be expected to do, judged from training images that were left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aia._base.arrays import Array
from aia.evaluation.metrics import measure, output_figures, ranking_figures

ENOUGH_EXAMPLES = 5


def left_out_quality(
    scores: Array, present: Array, vocabulary: Sequence[str], counts: Array, groups: Array
) -> dict[str, Any]:
    """Overall figures, and each keyword's average precision, over the keywords with enough examples."""
    judged = (counts >= ENOUGH_EXAMPLES) & present.any(0)
    quality = {
        "training_images": len(groups),
        "groups": len(np.unique(groups)),
        "too_few": [word for word, count in zip(vocabulary, counts, strict=True) if count < ENOUGH_EXAMPLES],
        "average_precision": {},
        **output_figures(scores, present),
    }
    if judged.any():
        precision = 100 * ranking_figures(scores.T[judged], present.T[judged])[0]
        words = [vocabulary[column] for column in np.flatnonzero(judged).tolist()]
        quality |= measure(scores[:, judged], present[:, judged])
        quality["average_precision"] = dict(zip(words, precision.tolist(), strict=True))
    return quality
