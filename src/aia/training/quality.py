"""What a model can be expected to do, judged from training images that were left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia.evaluation.metrics import measure, output_figures, ranking_figures
from aia.training.evidence import ENOUGH, Evidence
from aia.training.held_out import HeldOut

# A mean over the few commonest keywords would flatter the model. It needs this share of them, or this many.
LEAST_MEASURED_SHARE = 0.4
MANY_MEASURED = 50


def unmeasured_quality() -> dict[str, Any]:
    """Return the `quality` of a model in which no keyword is learned from examples."""
    kinds = "one_example", "on_every_image", "too_few", "too_alike", "never_given"
    figures = "default_precision", "default_recall", "default_keywords_per_image"
    return {kind: [] for kind in kinds} | {"average_precision": {}} | dict.fromkeys(figures)


def held_out_quality(held_out: HeldOut, evidence: Evidence, vocabulary: Sequence[str]) -> dict[str, Any]:
    """Judge held-out confidences. docs/python.md lists the keys. Figures that would mislead are left out."""

    def words(chosen: Array) -> list[str]:
        return [vocabulary[column] for column in np.flatnonzero(chosen).tolist()]

    if not vocabulary:
        return unmeasured_quality()
    # What is unknown ranks last and is never given, so it counts neither way.
    scores = np.where(held_out.known, held_out.scores, -1)
    present = held_out.present
    sometimes_absent = ~evidence.everywhere
    few = sometimes_absent & (np.minimum(evidence.examples, evidence.counterexamples) < ENOUGH)
    never_sure = present.any(0) & ((scores * present).max(0) < DEFAULT_CONFIDENCE)
    quality = unmeasured_quality() | {
        "one_example": words((evidence.examples == 1) & sometimes_absent),
        "on_every_image": words(evidence.everywhere),
        "too_few": words(few),
        "too_alike": words(~evidence.measurable & sometimes_absent & ~few),
        "never_given": words(evidence.learnable & never_sure),
    }
    judged = evidence.measurable & present.any(0)
    if not judged.any():
        return quality
    precision = 100 * ranking_figures(scores.T[judged], present.T[judged]).average_precision
    quality["average_precision"] = dict(zip(words(judged), precision.tolist(), strict=True))
    counted = (evidence.examples > 1) & sometimes_absent
    quality |= output_figures(scores[:, counted], present[:, counted])
    if judged.sum() >= min(LEAST_MEASURED_SHARE * counted.sum(), MANY_MEASURED):
        quality |= measure(scores[:, judged], present[:, judged])
    return quality
