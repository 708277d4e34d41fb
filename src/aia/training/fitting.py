"""Fits a method, and on its left-out scores the steps from scores to confidences."""

import copy

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import LeftOut, Method, TrainingSet
from aia._base.workers import Workers, batches
from aia.training.calibration import PerWordCalibration, RankKeepingCalibration, Trial
from aia.training.ceilings import Ceilings
from aia.training.evidence import Evidence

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
) -> tuple[Trial, Evidence]:
    """Returns left-out confidences, and the evidence. `bursts` and `gains` are those of `Described`."""
    evidence = Evidence.of(data)
    rows, scores, closeness = fit_method(method, data, workers, seed)
    # One frame of a burst says all that the burst does, and five would pass for five times the evidence.
    once = np.unique(bursts[rows], return_index=True)[1]
    part, scores, gains = data[rows[once]], scores[once], gains[rows[once]]
    present = part.labels.toarray() > 0
    known = np.ones(present.shape, bool) if part.known is None else part.known.dense()
    if method.calibrate_per_word:
        usual = scores.mean(0)
        scores = usual + (scores - usual) * gains[:, None].astype(np.float32)
    trial = Trial(scores, present, known, part.groups)
    ceilings.fit_words(evidence, keep_ranking=not method.calibrate_per_word)
    if closeness is not None:
        ceilings.fit_images(closeness[once] * gains**2, part.features.traits, part.groups)
    return trial._replace(scores=ceilings(calibration.fit(trial, evidence, seed), None, None)), evidence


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
