"""One run of training: which images take part, and which way they are learned from."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aia._base import tagging
from aia._base.stages import Features, Method
from aia.errors import InputError
from aia.presets import DEFAULT_FOR_WORDS, Settings, default_method
from aia.training import held_back, spreading
from aia.training.corpus import Corpus, Selection, vocabulary_of
from aia.training.finishing import finished
from aia.training.fit import Fit
from aia.training.from_examples import has_counterexamples, train_from_examples
from aia.training.from_teacher import Teacher, train_from_teacher
from aia.training.from_text import fits_its_examples, train_with_text
from aia.training.labels import Labels, LibraryLabels
from aia.training.readers import reader_of
from aia.training.run import Run
from aia.training.scorers import NoScorer, views_of
from aia.training.trained import Trained

# At most that many untagged images take part.
UNTAGGED_SAMPLE = 1000
UNTAGGED_FOR_PUPIL = 5000


def train_on_features(settings: Settings, features: Features, labels: Labels, run: Run) -> Trained:
    if labels.words or labels.answers:
        raise InputError(
            f"{'words without examples' if labels.words else 'answers'} need images, not features"
        )
    method = settings.new_method()
    selection = _select(settings, method, labels, most_untagged=0)
    _check_distances(features, len(selection.tagged), method, settings.method)
    corpus = Corpus.of_features(features, selection, run)
    return finished(settings, corpus, _from_examples(settings, corpus, method, run), names=[], run=run)


def train_on_images(settings: Settings, images: Sequence[Any], labels: Labels, run: Run) -> Trained:
    method = settings.new_method()
    unfitted = settings.new_extractor()
    reads_text = method.takes_text and unfitted.text_tower() is not None
    if labels.answers and not unfitted.embeds:
        warnings.warn("only the presets fast, balanced and accurate learn from answers", stacklevel=3)
        labels = replace(labels, answers={})
    is_pupil = bool(labels.words) and not reads_text
    selection = _select(settings, method, labels, UNTAGGED_FOR_PUPIL if is_pupil else UNTAGGED_SAMPLE)
    if not len(selection.places) and (is_pupil or unfitted.sample_size):
        raise InputError("there are no images, and with these settings words are learned from some")
    corpus = Corpus.of_images(images, selection, settings.new_extractor, run)
    if not corpus.vocabulary:
        fit = Fit(NoScorer(0))
    elif reads_text:
        fit = _with_text(settings, corpus, run)
    elif is_pupil:
        fit = _from_teacher(settings, images, corpus, method, run)
    else:
        fit = _from_examples(settings, corpus, method, run)
    return finished(settings, corpus, fit, [_name(images[place], place) for place in corpus.places], run)


def _from_examples(settings: Settings, corpus: Corpus, method: Method, run: Run) -> Fit:
    is_library = isinstance(corpus.selection.labels, LibraryLabels)
    if is_library and not has_counterexamples(corpus.tagged_set(corpus.vocabulary)).any():
        fit = Fit(NoScorer(len(corpus.vocabulary)))
    else:
        fit = train_from_examples(corpus, method, run)
    return spreading.with_doubts_held_back(
        fit, corpus, settings.language, read_well=np.zeros(len(corpus.vocabulary), bool)
    )


def _with_text(settings: Settings, corpus: Corpus, run: Run) -> Fit:
    reader = reader_of(settings.new_extractor().text_tower(), run.workers, run.reading.use_cache)
    meanings = reader.meanings(corpus.vocabulary, settings, views_of(corpus.features))
    labels = corpus.selection.labels
    trusted = corpus.mask_of(labels.words)
    if isinstance(labels, LibraryLabels):  # an old keyword may be an everyday one
        trusted |= reader.is_calibrated(corpus.vocabulary, settings) & fits_its_examples(meanings, corpus)
    fit = train_with_text(corpus, meanings, trusted, settings.new_method, run)
    return spreading.with_doubts_held_back(fit, corpus, settings.language, trusted)


def _from_teacher(own: Settings, images: Sequence[Any], pupil: Corpus, method: Method, run: Run) -> Fit:
    """The preset that reads text is trained on the pupil's rows. What it holds back, the pupil does too."""
    settings = replace(own, preset=DEFAULT_FOR_WORDS, method=default_method(DEFAULT_FOR_WORDS), options={})
    given = pupil.selection.labels
    groups = given.groups[pupil.places]
    labels = replace(given, groups=groups, occasions=given.occasions[pupil.places], answers={})
    tagged = dict(enumerate(pupil.tags[: pupil.tagged]))
    selection = Selection(tagged, range(pupil.tagged, len(pupil)), labels)
    corpus = Corpus.of_images(
        [images[place] for place in pupil.places], selection, settings.new_extractor, run
    )
    teacher = _with_text(settings, corpus, run)
    fit = train_from_teacher(pupil, Teacher(corpus, teacher), method, run)
    # The pupil has nothing that keeps such words off people.
    guarded = corpus.words_at(np.flatnonzero(teacher.scorer.floors()))
    risky = dict.fromkeys(set(guarded).intersection(teacher.by_text), held_back.HARMFUL)
    return spreading.holding_back(fit, teacher.held_back | risky)


def _select(settings: Settings, method: Method, labels: Labels, most_untagged: int) -> Selection:
    tagged = {place: tags for place, tags in enumerate(labels.tags) if tags is not None}
    vocabulary_of(tagged.values(), labels)  # it is checked before any image is read
    with_any_tags = len(tagged)
    if not method.takes_unknown:
        tagged = {place: tags for place, tags in tagged.items() if tagging.is_complete(tags)}
        if not any(map(tagging.present_words, tagged.values())):
            raise InputError(
                f"method {settings.method} needs completely tagged images; ridge takes partly tagged ones"
            )
    untagged = []
    if labels.words or isinstance(labels, LibraryLabels):
        asked = [place for place in labels.answers if place not in tagged]
        untagged = asked + _some_untagged(labels, most_untagged, settings.seed)
    return Selection(tagged, untagged, labels, left_out=with_any_tags - len(tagged))


def _some_untagged(labels: Labels, most: int, seed: int) -> list[int]:
    """The choice hardly changes as photos are tagged, so the next run finds them in the cache."""
    order = np.argsort(np.random.default_rng(seed).random(len(labels.tags)))
    untagged = [
        place for place in order.tolist() if labels.tags[place] is None and place not in labels.answers
    ]
    return sorted(untagged[:most])


def _check_distances(features: Features, usable: int, method: Method, method_name: str) -> None:
    for name, array in features.arrays.items():
        if features.metrics.get(name) != "precomputed":
            continue
        if not method.takes_distances:
            raise InputError(
                f"method {method_name} needs vectors; tagprop and jec take precomputed distances"
            )
        if array.shape != (usable, usable):
            raise InputError(
                f"the precomputed distances {name} must be square, of completely tagged images; "
                f"got {array.shape} for {usable} such images"
            )


def _name(image: Any, place: int) -> bytes:
    return os.fsencode(image) if isinstance(image, str | os.PathLike) else b"%d" % place
