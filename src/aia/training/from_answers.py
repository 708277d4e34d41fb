"""Training from answers to questions about single keywords, on top of whatever tags and words have taught."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.tagging import present_words
from aia._base.words import fold, vocabulary_of
from aia.training.corpus import Corpus
from aia.training.fit import Fit
from aia.training.held_back import FEW_ANSWERS
from aia.training.labels import LibraryLabels
from aia.training.lessons import UNKNOWN_CHANCE, Answers, learn_lesson
from aia.training.scorers import AnswerScorer, LearnedScorer


class Answered(NamedTuple):
    scorer: LearnedScorer | AnswerScorer
    vocabulary: list[str]  # the corpus's, and then the keywords that only answers have
    held_back: dict[str, str]
    counts: dict[str, dict[str, int]]  # of each keyword's yeses and noes


def with_answers(fit: Fit, corpus: Corpus) -> Answered:
    labels = corpus.selection.labels
    said = _by_keyword(corpus)
    affirmed = vocabulary_of([word for word, yes in each.items() if yes] for each in labels.answers.values())
    new_keys = said.keys() - set(map(fold, corpus.vocabulary))
    vocabulary = corpus.vocabulary + [word for word in affirmed if fold(word) in new_keys]
    columns = [column for column, word in enumerate(vocabulary) if fold(word) in said]
    if not columns or not isinstance(labels, LibraryLabels):
        return Answered(fit.scorer, corpus.vocabulary, fit.held_back, counts={})

    embeddings = corpus.extractor.embedding(corpus.features)
    usual = embeddings[corpus.sample_start :]
    trusted = [
        column < len(corpus.vocabulary) and vocabulary[column] not in fit.held_back for column in columns
    ]
    held_back = fit.held_back.copy()
    lessons = []
    counts = {}
    for column, is_trusted in zip(columns, trusted, strict=True):
        word = vocabulary[column]
        verdicts = said[fold(word)]
        yeses = sum(verdicts.values())
        counts[word] = {"yes": yeses, "no": len(verdicts) - yeses}
        if not is_trusted:
            verdicts = _tagged_with(word, corpus) | verdicts
        rows = np.array(list(verdicts))
        chances = (
            fit.scorer(corpus.features[rows])[:, column] if is_trusted else np.full(len(rows), UNKNOWN_CHANCE)
        )
        answers = Answers(embeddings[rows], chances, np.array(list(verdicts.values())), corpus.groups[rows])
        if fold(word) in labels.forced or (answers.are_varied(True) and answers.are_varied(False)):
            held_back.pop(word, None)
        elif not is_trusted:
            held_back[word] = FEW_ANSWERS
        elif not answers.are_varied(True):  # what few occasions have in common must not spread
            answers = answers.where(~answers.applies)
        lessons.append(learn_lesson(answers, usual))
    scorer = AnswerScorer(
        scorer=fit.scorer,
        words=len(vocabulary),
        columns=np.array(columns),
        trusted=np.array(trusted),
        directions=aia_core.Gallery([lesson.direction for lesson in lessons], "dot"),
        offsets=np.array([lesson.offset for lesson in lessons]),
    )
    return Answered(scorer, vocabulary, held_back, counts)


def _by_keyword(corpus: Corpus) -> dict[str, dict[int, bool]]:
    """Return the answers about each folded keyword, by row."""
    said: defaultdict[str, dict[int, bool]] = defaultdict(dict)
    for row, place in enumerate(corpus.places.tolist()):
        for word, yes in corpus.selection.labels.answers.get(place, {}).items():
            said[fold(word)][row] = bool(yes)
    return dict(said)


def _tagged_with(word: str, corpus: Corpus) -> dict[int, bool]:
    tags = corpus.tags[: corpus.tagged]
    return {row: True for row, each in enumerate(tags) if fold(word) in map(fold, present_words(each))}
