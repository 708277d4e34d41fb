"""From a fitted scorer to a whole model, with its cut-offs and its report."""

from typing import Any

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia.presets import Settings
from aia.training.corpus import Corpus
from aia.training.cut_offs import fit_cut_offs
from aia.training.fit import Fit, Validation
from aia.training.from_answers import with_answers
from aia.training.held_back import LEAST_OCCASIONS
from aia.training.labels import LibraryLabels
from aia.training.quality import held_out_quality
from aia.training.run import Run
from aia.training.scorers import AnyScorer, HoldingBack
from aia.training.trained import Trained


def finished(settings: Settings, corpus: Corpus, fit: Fit, names: list[bytes], run: Run) -> Trained:
    answered = with_answers(fit, corpus)
    vocabulary = answered.vocabulary
    scorer: AnyScorer = answered.scorer
    if answered.held_back:
        held_columns = [column for column, word in enumerate(vocabulary) if word in answered.held_back]
        scorer = HoldingBack(answered.scorer, np.array(held_columns), len(vocabulary))
    columns, held_out, evidence = _trusted(fit.validation, corpus, corpus.mask_of(fit.held_back))
    quality = {
        **corpus.counts(),
        "choices": corpus.selection.labels.choices,
        "by_text": fit.by_text,
        "held_back": answered.held_back,
        "answers": answered.counts,
        **held_out_quality(held_out, evidence, corpus.words_at(columns)),
        **_reach(scorer, vocabulary, corpus, run),
        **fit.remarks,
    }
    return Trained(
        settings=settings,
        extractor=corpus.extractor,
        scorer=scorer,
        cut_offs=fit_cut_offs(held_out, columns, len(vocabulary)),
        vocabulary=vocabulary,
        quality=quality,
        shapes={name: list(array.shape[1:]) for name, array in corpus.features.arrays.items()},
        image_names=np.frombuffer(b"\0".join(names), np.uint8),
    )


def _trusted(validation: Validation, corpus: Corpus, held_back: Array) -> Validation:
    """In a library, no figure or cut-off rests on a keyword that is held back, or on few occasions."""
    if not isinstance(corpus.selection.labels, LibraryLabels):
        return validation
    occasions = np.minimum(validation.evidence.independent, validation.evidence.independent_without)
    return validation.of_words(~held_back[validation.columns] & (occasions >= LEAST_OCCASIONS))


def _reach(scorer: AnyScorer, vocabulary: list[str], corpus: Corpus, run: Run) -> dict[str, Any]:
    """Estimate from their sample to how many of the untagged images each keyword would go."""
    sample = corpus.untagged_features
    if not len(sample):
        return {}

    def counts_in(rows: slice) -> Array:
        return (scorer(sample[rows]) >= DEFAULT_CONFIDENCE).sum(0)

    untagged = sum(tags is None for tags in corpus.selection.labels.tags)
    if len(corpus.selection.untagged) == untagged:  # then copies and unreadable files are known
        untagged = len(sample)
    else:
        untagged -= corpus.asked
    counts = np.sum(list(run.workers.map(counts_in, row_blocks(len(sample), 64))), axis=0)
    estimates = np.rint(counts * untagged / len(sample)).astype(int).tolist()
    return {"reach": dict(zip(vocabulary, estimates, strict=True)), "reach_among": untagged}
