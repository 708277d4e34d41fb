"""Training a network that reads no text: one that does labels the images, and it learns from that."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aia._base import words
from aia._base.arrays import Array, row_blocks
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.stages import Method, TrainingSet
from aia.evaluation.metrics import output_figures
from aia.training.calibration import Imitation
from aia.training.corpus import Corpus, decided_entries
from aia.training.curve import IsotonicCurve
from aia.training.evidence import Evidence
from aia.training.fit import Fit, Validation
from aia.training.from_examples import as_if_unseen, fit_ceilings, fit_method
from aia.training.held_out import HeldOut
from aia.training.run import Run
from aia.training.scorers import ExampleScorer


class Teacher(NamedTuple):
    corpus: Corpus  # of the pupil's rows, as it describes them
    fit: Fit


def train_from_teacher(corpus: Corpus, teacher: Teacher, method: Method, run: Run) -> Fit:
    """The teacher's confidences stand in for the labels that the user has not given."""
    from scipy.sparse import csr_array

    data = corpus.whole_set()
    teacher_scores = _teacher_scores(teacher, corpus, run)
    targets = np.where(decided_entries(data), data.labels.toarray(), teacher_scores).astype(np.float32)
    lessons = TrainingSet(data.features, csr_array(targets), data.groups)
    left_out = as_if_unseen(fit_method(method, lessons, run), corpus.gains)
    part = data[left_out.rows]
    left_out_targets = targets[left_out.rows]

    scenes = corpus.alike.scenes[left_out.rows]
    imitation = Imitation()
    chances = imitation(left_out.scores)
    curve = IsotonicCurve.fit(chances.ravel(), left_out_targets.ravel(), imitation.agreeing)
    ceilings = fit_ceilings(np.ones(len(corpus.vocabulary)), left_out, part.features, scenes)
    scorer = ExampleScorer(method, imitation, curve, ceilings)

    held_out = HeldOut.of(part, curve(chances), scenes)
    agreement = output_figures(held_out.scores, left_out_targets >= DEFAULT_CONFIDENCE)
    by_text = corpus.mask_of(teacher.fit.by_text)
    fit = Fit(scorer, by_text=corpus.words_at(np.flatnonzero(by_text)), remarks={"teacher": agreement})
    columns = np.flatnonzero(~by_text)
    if not len(columns):
        return fit
    evidence = Evidence.of(corpus.tagged_set(corpus.words_at(columns)))
    return replace(fit, validation=Validation(columns, held_out.of_words(columns), evidence))


def _teacher_scores(teacher: Teacher, corpus: Corpus, run: Run) -> Array:
    """Return the teacher's confidences in the pupil's rows and columns."""

    def score(rows: slice) -> Array:
        return teacher.fit.scorer(teacher.corpus.features[rows])

    scores = np.vstack(list(run.workers.map(score, row_blocks(len(teacher.corpus), 256))))
    scores = scores[:, [words.column_of(word, teacher.corpus.vocabulary) for word in corpus.vocabulary]]
    by_row = np.tile(scores.mean(0), (len(corpus), 1))  # for a file that has gone meanwhile
    by_row[teacher.corpus.places] = scores
    return by_row
