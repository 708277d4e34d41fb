"""Training from tagged images: a method, and on its held-out scores the steps from scores to confidences."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import LeftOut, Method, TrainingSet
from aia._base.workers import batches
from aia.errors import InputError
from aia.training.calibration import Calibrated, Calibration, RankKeeping, calibrate_per_word
from aia.training.ceilings import Ceilings, fit_image_ceilings, own_word_ceilings, shared_word_ceilings
from aia.training.corpus import Corpus
from aia.training.curve import IsotonicCurve
from aia.training.cut_offs import CutOffs, fit_cut_offs
from aia.training.evidence import Evidence
from aia.training.held_out import HeldOut
from aia.training.quality import held_out_quality
from aia.training.run import Fit, Run
from aia.training.scorers import ExampleScorer

LEFT_OUT_ROWS = 1000  # enough to calibrate a method that must be fitted again without them


@dataclass(frozen=True)
class CalibratedMethod:
    """All of an `ExampleScorer` but its curve, with the held-out chances that the curve is fitted on."""

    method: Method
    calibration: Calibration
    ceilings: Ceilings
    evidence: Evidence
    rows: Array  # of the held-out images
    held_out: HeldOut

    def with_chances(self, chances: Array) -> CalibratedMethod:
        return replace(self, held_out=self.held_out.with_scores(chances))


def train_from_examples(corpus: Corpus, method: Method, run: Run) -> Fit:
    columns = np.arange(len(corpus.vocabulary))
    calibrated = calibrate_method(method, examples_of(corpus, columns), corpus.bursts, corpus.gains, run)
    scorer = example_scorer(calibrated)
    return Fit(scorer, *measure_held_out(scorer, calibrated, corpus, columns))


def examples_of(corpus: Corpus, columns: Array) -> TrainingSet:
    """Return the training set of the tagged rows, with those columns of the vocabulary."""
    words = corpus.words_at(columns)
    data = corpus.tagged_set(words)
    if (data.labels.sum(0) == data.known_counts()).all():
        named = ", ".join(map(repr, words[:5]))
        has_all = (data.labels.sum(0) == data.labels.shape[0]).all()
        finding = f"every image has {named}" if has_all else f"no image is known to lack any of {named}"
        raise InputError(
            f"{finding}, so nothing shows where a keyword does not apply; "
            "add images with other keywords, or with none"
        )
    return data


def calibrate_method(
    method: Method, data: TrainingSet, bursts: Array, gains: Array, run: Run, leeway: float = 0
) -> CalibratedMethod:
    """Fit a method. `bursts` and `gains` are those of a `Corpus`; see `ByFeatures.fit` for `leeway`."""
    evidence = Evidence.of(data)
    left_out = _one_of_each_burst(fit_method(method, data, run), bursts)
    if method.takes_gains:
        left_out = as_if_unseen(left_out, gains)
    part = data[left_out.rows]
    held_out = HeldOut.of(part, left_out.scores)

    of_words = own_word_ceilings(evidence) if method.ceiling_per_word else shared_word_ceilings(evidence)
    ceilings = fit_ceilings(of_words, left_out, part, leeway)
    calibration, chances = _calibrated(method, held_out, evidence, run.seed)
    held_out = held_out.with_scores(chances)
    return CalibratedMethod(method, calibration, ceilings, evidence, left_out.rows, held_out)


def _calibrated(method: Method, held_out: HeldOut, evidence: Evidence, seed: int) -> Calibrated:
    if method.calibrate_per_word:
        return calibrate_per_word(held_out, evidence, seed)
    return Calibrated(RankKeeping(), held_out.scores)


def fit_ceilings(of_words: Array, left_out: LeftOut, part: TrainingSet, leeway: float = 0) -> Ceilings:
    """`part` holds the rows that were left out."""
    if left_out.closeness is None:
        return Ceilings(of_words, ())
    return Ceilings(
        of_words, fit_image_ceilings(left_out.closeness, part.features.traits, part.groups, leeway)
    )


def example_scorer(calibrated: CalibratedMethod) -> ExampleScorer:
    """Fit the curve on the keywords that can be learned, which completes the scorer."""
    held_out = calibrated.held_out
    counted = held_out.known & calibrated.evidence.learnable
    agreeing = calibrated.calibration.agreeing
    curve = IsotonicCurve.fit(held_out.scores[counted], held_out.present[counted], agreeing)
    return ExampleScorer(calibrated.method, calibrated.calibration, curve, calibrated.ceilings)


def measure_held_out(
    scorer: ExampleScorer, calibrated: CalibratedMethod, corpus: Corpus, columns: Array
) -> tuple[CutOffs, dict[str, Any]]:
    """Return the cut-offs and the `quality` of a scorer for those columns of the vocabulary."""
    confidences = scorer.ceilings.of_words_alone(scorer.curve(calibrated.held_out.scores))
    held_out = calibrated.held_out.with_scores(confidences)
    cut_offs = fit_cut_offs(held_out, columns, len(corpus.vocabulary))
    quality = held_out_quality(held_out, calibrated.evidence, corpus.words_at(columns))
    return cut_offs, quality | scorer.method.report()


def fit_method(method: Method, data: TrainingSet, run: Run) -> LeftOut:
    """Fit a method. If it cannot leave images out by itself, a copy is fitted without some."""
    spare = copy.deepcopy(method)
    left_out = method.fit(data, run.workers, run.seed)
    if left_out is not None:
        return left_out
    rows = data.some_groups(min(len(data) // 5, LEFT_OUT_ROWS), np.random.default_rng(run.seed))
    if len(rows) == len(data):  # there is one group, so nothing can be said about unseen images
        return LeftOut(rows, np.zeros(data.labels.shape))
    others = np.setdiff1d(np.arange(len(data)), rows)
    spare.fit(data[others], run.workers, run.seed)

    def score(part: list[int]) -> Array:
        return spare.scores(data.features[np.array(part)])

    return LeftOut(rows, np.vstack(list(run.workers.map(score, batches(rows, 64)))))


def _one_of_each_burst(left_out: LeftOut, bursts: Array) -> LeftOut:
    """One frame of a burst says all that the burst does, and five would pass for five times the evidence."""
    _, first = np.unique(bursts[left_out.rows], return_index=True)
    closeness = None if left_out.closeness is None else left_out.closeness[first]
    return LeftOut(left_out.rows[first], left_out.scores[first], closeness)


def as_if_unseen(left_out: LeftOut, gains: Array) -> LeftOut:
    """Stretch the scores of the images that the extractor was fitted on; see `Extractor.left_out_gain`."""
    gains = gains[left_out.rows]
    usual = left_out.scores.mean(0)
    scores = usual + (left_out.scores - usual) * gains[:, None].astype(np.float32)
    closeness = None if left_out.closeness is None else left_out.closeness * gains**2
    return LeftOut(left_out.rows, scores, closeness)
