"""Training from tagged images: a method, and on its held-out scores the steps from scores to confidences."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import Features, LeftOut, Method, TrainingSet
from aia._base.workers import batches
from aia.errors import InputError
from aia.training.calibration import Calibrated, Calibration, RankKeeping, calibrate_per_word
from aia.training.ceilings import (
    Ceilings,
    fit_image_ceilings,
    fit_library_ceilings,
    own_word_ceilings,
    shared_word_ceilings,
)
from aia.training.corpus import Corpus
from aia.training.curve import IsotonicCurve
from aia.training.duplicates import Groups
from aia.training.evidence import Evidence
from aia.training.fit import Fit, Validation
from aia.training.held_out import HeldOut
from aia.training.labels import LibraryLabels
from aia.training.run import Run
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
    closeness: Array | None  # of the held-out images, if the method can tell

    def with_chances(self, chances: Array) -> CalibratedMethod:
        return replace(self, held_out=self.held_out.with_scores(chances))


def train_from_examples(corpus: Corpus, method: Method, run: Run) -> Fit:
    columns = np.arange(len(corpus.vocabulary))
    calibrated = calibrate_on_corpus(method, corpus, columns, run)
    scorer = example_scorer(calibrated)
    return Fit(scorer, validation_of(scorer, calibrated, columns), remarks=method.report())


def calibrate_on_corpus(
    method: Method, corpus: Corpus, columns: Array, run: Run, leeway: float = 0
) -> CalibratedMethod:
    """Fit a method to those columns of the tagged rows, and in a library compare them with the untagged."""
    calibrated = calibrate_method(
        method, examples_of(corpus, columns), corpus.alike, corpus.gains, run, leeway
    )
    is_library = isinstance(corpus.selection.labels, LibraryLabels)
    if not is_library or calibrated.closeness is None or corpus.sample_start == len(corpus):
        return calibrated
    closeness = method.estimate(corpus.untagged_features).closeness * corpus.gains[corpus.sample_start :] ** 2
    images = calibrated.ceilings.images + fit_library_ceilings(calibrated.closeness, closeness)
    return replace(calibrated, ceilings=replace(calibrated.ceilings, images=images))


def has_counterexamples(data: TrainingSet) -> Array:
    return data.labels.sum(0) < data.known_counts()


def examples_of(corpus: Corpus, columns: Array) -> TrainingSet:
    """Return the training set of the tagged rows, with those columns of the vocabulary."""
    words = corpus.words_at(columns)
    data = corpus.tagged_set(words)
    if not has_counterexamples(data).any():
        named = ", ".join(map(repr, words[:5]))
        has_all = (data.labels.sum(0) == data.labels.shape[0]).all()
        finding = f"every image has {named}" if has_all else f"no image is known to lack any of {named}"
        raise InputError(
            f"{finding}, so nothing shows where a keyword does not apply; "
            "add images with other keywords, or with none"
        )
    return data


def calibrate_method(
    method: Method, data: TrainingSet, alike: Groups, gains: Array, run: Run, leeway: float = 0
) -> CalibratedMethod:
    """Fit a method. `alike` and `gains` are those of a `Corpus`; see `ByFeatures.fit` for `leeway`."""
    evidence = Evidence.of(data)
    left_out = _one_of_each_burst(fit_method(method, data, run), alike.bursts)
    if method.takes_gains:
        left_out = as_if_unseen(left_out, gains)
    part = data[left_out.rows]
    held_out = HeldOut.of(part, left_out.scores, alike.scenes[left_out.rows])

    of_words = own_word_ceilings(evidence) if method.ceiling_per_word else shared_word_ceilings(evidence)
    ceilings = fit_ceilings(of_words, left_out, part.features, held_out.scenes, leeway)
    calibration, chances = _calibrated(method, held_out, evidence, run.seed)
    held_out = held_out.with_scores(chances)
    return CalibratedMethod(
        method, calibration, ceilings, evidence, left_out.rows, held_out, left_out.closeness
    )


def _calibrated(method: Method, held_out: HeldOut, evidence: Evidence, seed: int) -> Calibrated:
    if method.calibrate_per_word:
        return calibrate_per_word(held_out, evidence, seed)
    return Calibrated(RankKeeping(), held_out.scores)


def fit_ceilings(
    of_words: Array, left_out: LeftOut, features: Features, scenes: Array, leeway: float = 0
) -> Ceilings:
    """The features and scenes are those of the rows that were left out."""
    if left_out.closeness is None:
        return Ceilings(of_words, ())
    return Ceilings(of_words, fit_image_ceilings(left_out.closeness, features.traits, scenes, leeway))


def example_scorer(calibrated: CalibratedMethod) -> ExampleScorer:
    """Fit the curve on the keywords that can be learned, which completes the scorer."""
    held_out = calibrated.held_out
    counted = held_out.known & calibrated.evidence.learnable
    agreeing = calibrated.calibration.agreeing
    curve = IsotonicCurve.fit(held_out.scores[counted], held_out.present[counted], agreeing)
    return ExampleScorer(calibrated.method, calibrated.calibration, curve, calibrated.ceilings)


def validation_of(scorer: ExampleScorer, calibrated: CalibratedMethod, columns: Array) -> Validation:
    confidences = scorer.ceilings.of_words_alone(scorer.curve(calibrated.held_out.scores))
    return Validation(columns, calibrated.held_out.with_scores(confidences), calibrated.evidence)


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
