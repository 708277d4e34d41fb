"""Training a network that reads no text: one that does labels the images, and it learns from that."""

from typing import Any, NamedTuple

import numpy as np

from aia._base import words
from aia._base.arrays import Array, row_blocks
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.stages import Method, TrainingSet
from aia.evaluation.metrics import output_figures
from aia.training.calibration import Imitation
from aia.training.corpus import Corpus, decided_entries
from aia.training.curve import IsotonicCurve
from aia.training.cut_offs import NOTHING_TAGGED, fit_cut_offs
from aia.training.evidence import Evidence
from aia.training.from_examples import as_if_unseen, fit_ceilings, fit_method
from aia.training.held_out import HeldOut
from aia.training.quality import held_out_quality, unmeasured_quality
from aia.training.run import Fit, Run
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

    imitation = Imitation()
    chances = imitation(left_out.scores)
    curve = IsotonicCurve.fit(chances.ravel(), left_out_targets.ravel(), imitation.agreeing)
    ceilings = fit_ceilings(np.ones(len(corpus.vocabulary)), left_out, part)
    scorer = ExampleScorer(method, imitation, curve, ceilings)

    held_out = HeldOut.of(part, curve(chances))
    agreement = output_figures(held_out.scores, left_out_targets >= DEFAULT_CONFIDENCE)
    by_text = corpus.mask_of(teacher.fit.quality["by_text"])
    remarks: dict[str, Any] = {"by_text": corpus.words_at(np.flatnonzero(by_text)), "teacher": agreement}
    if by_text.all():
        return Fit(scorer, NOTHING_TAGGED, unmeasured_quality() | remarks)
    columns = np.flatnonzero(~by_text)
    learned = corpus.words_at(columns)
    held_out = held_out.of_words(columns)
    quality = held_out_quality(held_out, Evidence.of(corpus.tagged_set(learned)), learned)
    return Fit(scorer, fit_cut_offs(held_out, columns, len(corpus.vocabulary)), quality | remarks)


def _teacher_scores(teacher: Teacher, corpus: Corpus, run: Run) -> Array:
    """Return the teacher's confidences in the pupil's rows and columns."""

    def score(rows: slice) -> Array:
        return teacher.fit.scorer(teacher.corpus.features[rows])

    scores = np.vstack(list(run.workers.map(score, row_blocks(len(teacher.corpus), 256))))
    scores = scores[:, [words.column_of(word, teacher.corpus.vocabulary) for word in corpus.vocabulary]]
    by_row = np.tile(scores.mean(0), (len(corpus), 1))  # for a file that has gone meanwhile
    by_row[teacher.corpus.places] = scores
    return by_row
