"""Training with a network that reads the keywords' text, beside whatever examples there are."""

from collections.abc import Callable

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import Method
from aia._numerics.logistic import sigmoid
from aia.training.blend import fit_blend
from aia.training.corpus import Corpus, decided_entries, stated_entries
from aia.training.evidence import Evidence
from aia.training.fit import Fit, Validation
from aia.training.from_examples import (
    calibrate_on_corpus,
    example_scorer,
    validation_of,
)
from aia.training.labels import LibraryLabels
from aia.training.meanings import Corrections, NoCorrections
from aia.training.run import Run
from aia.training.scorers import AnyMeanings, JoinedScorer, TextScorer, views_of
from aia.training.spreading import unproven

COMPLETE_ENOUGH = 20  # completely tagged photos, before a named keyword is learned from its examples
LEAST_MEAN_CHANCE = 0.2  # on its examples, for an old keyword to mean what its text says
LEEWAY = 1  # deviations: what a keyword's text says holds for unusual photos too


def train_with_text(
    corpus: Corpus, meanings: AnyMeanings, trusted: Array, new_method: Callable[[], Method], run: Run
) -> Fit:
    """`trusted` marks the keywords whose text can stand in for examples, as long as those are few."""
    by_text = _left_to_text(corpus, trusted)
    while True:
        text = TextScorer(meanings, _corrections(meanings, corpus, by_text))
        words = corpus.words_at(np.flatnonzero(by_text))
        if by_text.all():
            return Fit(text, by_text=words)
        scorer, validation = _joined_by_examples(text, corpus, np.flatnonzero(~by_text), new_method(), run)
        better_by_text = trusted & _doubtful(corpus, scorer, validation)
        if not better_by_text.any():
            return Fit(scorer, validation, by_text=words)
        by_text = by_text | better_by_text


def fits_its_examples(meanings: AnyMeanings, corpus: Corpus) -> Array:
    """Mark the keywords that their text finds on the photos that have them. A dog called Tiger is none."""
    if not corpus.tagged:
        return np.zeros(len(corpus.vocabulary), bool)
    tagged = corpus.tagged_set(corpus.vocabulary)
    chances = sigmoid(meanings.log_odds(views_of(tagged.features)))
    return tagged.labels.multiply(chances).sum(0) > LEAST_MEAN_CHANCE * tagged.labels.sum(0)


def _left_to_text(corpus: Corpus, trusted: Array) -> Array:
    """Mark the keywords whose text is trusted and whose examples are few, and any that no photo lacks."""
    if not corpus.tagged:
        return np.ones(len(corpus.vocabulary), bool)
    tagged = corpus.tagged_set(corpus.vocabulary)
    evidence = Evidence.of(tagged)
    enough = evidence.measurable & (tagged.complete_rows().sum() >= COMPLETE_ENOUGH)
    never_absent = evidence.everywhere
    if not isinstance(corpus.selection.labels, LibraryLabels):  # there a keyword on every image is an error
        never_absent = never_absent & (evidence.examples < len(tagged))
    return (trusted & ~enough) | never_absent


def _doubtful(corpus: Corpus, scorer: JoinedScorer, validation: Validation) -> Array:
    """Mark the keywords whose examples say nothing sure of a library's other photos."""
    doubtful = np.zeros(len(corpus.vocabulary), bool)
    if isinstance(corpus.selection.labels, LibraryLabels):
        for column, doubt in unproven(validation).items():
            doubtful[column] = doubt is not None or scorer.examples.ceilings.doubts_library
    return doubtful


def _corrections(meanings: AnyMeanings, corpus: Corpus, by_text: Array) -> NoCorrections | Corrections:
    """A photo that was tagged before a word was in use does not say that the word is absent."""
    tagged = corpus.tagged_set(corpus.vocabulary)
    if isinstance(corpus.selection.labels, LibraryLabels):
        decided = stated_entries(corpus.tags[: corpus.tagged], corpus.vocabulary) & by_text
    else:
        decided = decided_entries(tagged) & by_text
    rows = decided.any(1)
    if not rows.any():
        return NoCorrections()
    views = views_of(tagged.features)[rows]
    present = tagged.labels[rows].toarray()
    return Corrections.fit(meanings.log_odds(views), views[:, 0], present, decided[rows])


def _joined_by_examples(
    text: TextScorer, corpus: Corpus, columns: Array, method: Method, run: Run
) -> tuple[JoinedScorer, Validation]:
    calibrated = calibrate_on_corpus(method, corpus, columns, run, LEEWAY)
    log_odds = text.log_odds(corpus.features[: corpus.tagged])[np.ix_(calibrated.rows, columns)]
    blend, chances = fit_blend(calibrated.held_out, log_odds, calibrated.evidence, run.seed)
    blended = calibrated.with_chances(chances)
    examples = example_scorer(blended)
    return JoinedScorer(text, examples, blend, columns), validation_of(examples, blended, columns)
