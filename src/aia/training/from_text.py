"""Training with a network that reads the keywords' text, beside whatever examples there are."""

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import Method, TrainingSet
from aia.pretrained.phrases import TextTower
from aia.training.blend import fit_blend
from aia.training.corpus import Corpus, decided_entries
from aia.training.cut_offs import NOTHING_TAGGED
from aia.training.evidence import Evidence
from aia.training.from_examples import calibrate_method, example_scorer, examples_of, measure_held_out
from aia.training.meanings import Corrections, Meanings, NoCorrections
from aia.training.quality import unmeasured_quality
from aia.training.run import Fit, Run
from aia.training.scorers import JoinedScorer, TextScorer, views_of

COMPLETE_ENOUGH = 20  # completely tagged photos, before a named keyword is learned from its examples
LEEWAY = 1  # deviations: what a keyword's text says holds for unusual photos too


def train_with_text(corpus: Corpus, tower: TextTower, method: Method, run: Run) -> Fit:
    """Keywords with enough examples are learned by `method` too. If there are none, it goes unused."""
    directions = tower.directions(corpus.vocabulary, run.workers, run.reading.use_cache)
    meanings = Meanings.fit(directions, views_of(corpus.features))
    tagged = corpus.tagged_set(corpus.vocabulary)
    by_text = _left_to_text(tagged, corpus)
    text = TextScorer(meanings, _corrections(meanings, tagged, by_text))
    if by_text.all():
        fit = Fit(text, NOTHING_TAGGED, unmeasured_quality())
    else:
        fit = _joined_by_examples(text, corpus, np.flatnonzero(~by_text), method, run)
    return fit._replace(quality=fit.quality | {"by_text": corpus.words_at(np.flatnonzero(by_text))})


def _left_to_text(tagged: TrainingSet, corpus: Corpus) -> Array:
    """Mark named keywords with few examples, and others that no photo is known to be without."""
    if not len(tagged):
        return np.ones(len(corpus.vocabulary), bool)
    evidence = Evidence.of(tagged)
    named = corpus.mask_of(corpus.selection.named)
    enough = evidence.measurable & (tagged.complete_rows().sum() >= COMPLETE_ENOUGH)
    never_absent = evidence.everywhere & (evidence.examples < len(tagged))
    return (named & ~enough) | never_absent


def _corrections(meanings: Meanings, tagged: TrainingSet, by_text: Array) -> NoCorrections | Corrections:
    decided = decided_entries(tagged) & by_text
    rows = decided.any(1)
    if not rows.any():
        return NoCorrections()
    views = views_of(tagged.features)[rows]
    present = tagged.labels[rows].toarray()
    return Corrections.fit(meanings.log_odds(views), views[:, 0], present, decided[rows])


def _joined_by_examples(text: TextScorer, corpus: Corpus, columns: Array, method: Method, run: Run) -> Fit:
    calibrated = calibrate_method(
        method, examples_of(corpus, columns), corpus.bursts, corpus.gains, run, LEEWAY
    )
    log_odds = text.log_odds(corpus.features[: corpus.tagged])[np.ix_(calibrated.rows, columns)]
    blend, chances = fit_blend(calibrated.held_out, log_odds, calibrated.evidence, run.seed)
    blended = calibrated.with_chances(chances)
    examples = example_scorer(blended)
    scorer = JoinedScorer(text, examples, blend, columns)
    return Fit(scorer, *measure_held_out(examples, blended, corpus, columns))
