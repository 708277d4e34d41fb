"""What a model can be expected to do, judged from training images that were left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia.evaluation.metrics import measure, output_figures, ranking_figures
from aia.training.evidence import ENOUGH, Evidence
from aia.training.trial import Trial

# A mean over the few commonest keywords would flatter the model. It needs this share of them, or this many.
LEAST_MEASURED_SHARE, MANY_MEASURED = 0.4, 50


def unmeasured_quality() -> dict[str, Any]:
    """Of a model in which no keyword is learned from examples."""
    kinds = "one_example", "on_every_image", "too_few", "too_alike", "never_given"
    figures = "default_precision", "default_recall", "default_keywords_per_image"
    return {kind: [] for kind in kinds} | {"average_precision": {}} | dict.fromkeys(figures)


def left_out_quality(trial: Trial, evidence: Evidence, vocabulary: Sequence[str]) -> dict[str, Any]:
    """From left-out confidences. docs/python.md lists the keys; figures that would mislead are left out."""

    def named(chosen: Array) -> list[str]:
        return [vocabulary[column] for column in np.flatnonzero(chosen).tolist()]

    # What is unknown ranks last and is never given, so it counts neither way.
    scores, present = np.where(trial.known, trial.scores, -1), trial.present
    judged = evidence.measurable & present.any(0)
    few = ~evidence.everywhere & (np.minimum(evidence.examples, evidence.counterexamples) < ENOUGH)
    quality = unmeasured_quality() | {
        "one_example": named((evidence.examples == 1) & ~evidence.everywhere),
        "on_every_image": named(evidence.everywhere),
        "too_few": named(few),
        "too_alike": named(~evidence.measurable & ~evidence.everywhere & ~few),
        "never_given": named(
            evidence.learnable & present.any(0) & ((scores * present).max(0) < DEFAULT_CONFIDENCE)
        ),
    }
    if not judged.any():
        return quality
    precision = 100 * ranking_figures(scores.T[judged], present.T[judged])[0]
    quality["average_precision"] = dict(zip(named(judged), precision.tolist(), strict=True))
    counted = (evidence.examples > 1) & ~evidence.everywhere
    quality |= output_figures(scores[:, counted], present[:, counted])
    if judged.sum() >= min(LEAST_MEASURED_SHARE * counted.sum(), MANY_MEASURED):
        quality |= measure(scores[:, judged], present[:, judged])
    return quality
