"""Fits a method, and on its left-out scores the steps from scores to confidences."""

import copy

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.stages import LeftOut, Method, TrainingSet
from aia._base.workers import Workers, batches
from aia.evaluation.metrics import output_figures
from aia.training.calibration import PerWordCalibration, RankKeepingCalibration
from aia.training.ceilings import Ceilings
from aia.training.evidence import Evidence
from aia.training.scorer import Scorer
from aia.training.trial import Trial

LEFT_OUT_ROWS = 1000  # enough to calibrate a method that must be fitted again without them


def fit_stages(
    method: Method,
    calibration: PerWordCalibration | RankKeepingCalibration,
    ceilings: Ceilings,
    data: TrainingSet,
    bursts: Array,
    gains: Array,
    workers: Workers,
    seed: int,
    text: Array | None = None,
) -> tuple[Trial, Evidence]:
    """Returns left-out confidences, and the evidence. `bursts` and `gains` are those of `Described`."""
    evidence = Evidence.of(data)
    rows, scores, closeness = fit_method(method, data, workers, seed)
    # One frame of a burst says all that the burst does, and five would pass for five times the evidence.
    once = np.unique(bursts[rows], return_index=True)[1]
    part, scores, gains = data[rows[once]], scores[once], gains[rows[once]]
    trial = _trial(part, _as_unseen(scores, gains) if method.calibrate_per_word else scores)
    trial = trial._replace(text=None if text is None else text[rows[once]])
    ceilings.fit_words(evidence, keep_ranking=not method.calibrate_per_word)
    if closeness is not None:
        ceilings.fit_images(closeness[once] * gains**2, part.features.traits, part.groups, text is not None)
    return trial._replace(scores=ceilings(calibration.fit(trial, evidence, seed), None, None)), evidence


def fit_pupil(
    scorer: Scorer, data: TrainingSet, targets: Array, gains: Array, workers: Workers, seed: int
) -> tuple[Trial, dict[str, float]]:
    """Learn a teacher's confidences. Returns left-out ones, and how well their keywords agree with its."""
    from scipy.sparse import csr_array

    method, calibration, ceilings = scorer.learner, scorer.become_pupil(), scorer.ceilings
    assert method and ceilings
    lessons = TrainingSet(data.features, csr_array(targets), data.groups)
    rows, scores, closeness = fit_method(method, lessons, workers, seed)
    part, scores = data[rows], _as_unseen(scores, gains[rows])
    calibration.fit_map(scores.ravel(), targets[rows].ravel())
    scorer.learned_, ceilings.words_ = np.arange(targets.shape[1]), np.ones(targets.shape[1])
    if closeness is not None:
        ceilings.fit_images(closeness * gains[rows] ** 2, part.features.traits, part.groups)
    trial = _trial(part, calibration(scores))
    return trial, output_figures(trial.scores, targets[rows] >= DEFAULT_CONFIDENCE)


def _as_unseen(scores: Array, gains: Array) -> Array:
    usual = scores.mean(0)
    return usual + (scores - usual) * gains[:, None].astype(np.float32)


def _trial(part: TrainingSet, scores: Array) -> Trial:
    present = part.labels.toarray() > 0
    return Trial(
        scores,
        present,
        np.ones(present.shape, bool) if part.known is None else part.known.dense(),
        part.groups,
    )


def fit_method(method: Method, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
    unfitted = copy.deepcopy(method)
    left_out = method.fit(data, workers, seed)
    if left_out is not None:
        return left_out
    rows = data.some_groups(min(len(data) // 5, LEFT_OUT_ROWS), np.random.default_rng(seed))
    if len(rows) == len(data):  # one group: nothing can be said about unseen images
        return LeftOut(rows, np.zeros(data.labels.shape))
    unfitted.fit(data[np.setdiff1d(np.arange(len(data)), rows)], workers, seed)
    parts = workers.map(lambda part: unfitted.scores(data.features[np.array(part)]), batches(rows, 64))
    return LeftOut(rows, np.vstack(list(parts)))
