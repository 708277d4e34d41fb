"""One run of training: which images take part, and which way they are learned from."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from aia._base import tagging
from aia._base.stages import Features, Method
from aia._base.tagging import Tagging
from aia.errors import InputError
from aia.presets import DEFAULT_FOR_WORDS, Settings, default_method
from aia.training.corpus import Corpus, Selection, vocabulary_of
from aia.training.from_examples import train_from_examples
from aia.training.from_teacher import Teacher, train_from_teacher
from aia.training.from_text import train_with_text
from aia.training.labels import Labels
from aia.training.run import Fit, Run
from aia.training.trained import Trained

# At most that many untagged images take part.
UNTAGGED_FOR_TEXT = 1000
UNTAGGED_FOR_PUPIL = 5000


def train_on_features(settings: Settings, features: Features, labels: Labels, run: Run) -> Trained:
    if settings.words:
        raise InputError("words without examples need images, not features")
    method = settings.new_method()
    selection = _select(settings, method, labels, most_untagged=0)
    _check_distances(features, len(selection.tagged), method, settings.method)
    corpus = Corpus.of_features(features, selection, run)
    fit = train_from_examples(corpus, method, run)
    return _trained(settings, corpus, fit, names=[])


def train_on_images(settings: Settings, images: Sequence[Any], labels: Labels, run: Run) -> Trained:
    method = settings.new_method()
    tower = settings.new_extractor().text_tower() if method.takes_text else None
    most_untagged = UNTAGGED_FOR_TEXT if tower else UNTAGGED_FOR_PUPIL
    selection = _select(settings, method, labels, most_untagged)
    corpus = Corpus.of_images(images, selection, settings.new_extractor, run)
    if tower:
        fit = train_with_text(corpus, tower, method, run)
    elif settings.words:
        fit = train_from_teacher(corpus, _teacher(images, corpus, run), method, run)
    else:
        fit = train_from_examples(corpus, method, run)
    names = [_name(images[place], place) for place in corpus.places]
    return _trained(settings, corpus, fit, names)


def _teacher(images: Sequence[Any], pupil: Corpus, run: Run) -> Teacher:
    """Train the preset that reads text on the pupil's rows."""
    settings = Settings(DEFAULT_FOR_WORDS, default_method(DEFAULT_FOR_WORDS))
    tagged = dict(enumerate(pupil.tags[: pupil.tagged]))
    untagged = range(pupil.tagged, len(pupil))
    selection = Selection(tagged, untagged, pupil.selection.named, pupil.selection.groups[pupil.places])
    corpus = Corpus.of_images(
        [images[place] for place in pupil.places], selection, settings.new_extractor, run
    )
    tower = settings.new_extractor().text_tower()
    return Teacher(corpus, train_with_text(corpus, tower, settings.new_method(), run))


def _select(settings: Settings, method: Method, labels: Labels, most_untagged: int) -> Selection:
    tagged = {place: tags for place, tags in enumerate(labels.tags) if tags is not None}
    vocabulary_of(tagged.values(), settings.words)  # it is checked before any image is read
    with_any_tags = len(tagged)
    if not method.takes_unknown:
        tagged = {place: tags for place, tags in tagged.items() if tagging.is_complete(tags)}
        if not any(map(tagging.present_words, tagged.values())):
            raise InputError(
                f"method {settings.method} needs completely tagged images; ridge takes partly tagged ones"
            )
    untagged = _some_untagged(labels.tags, most_untagged, settings.seed) if settings.words else []
    if not tagged and not untagged:
        raise InputError("there are no images; even words without examples are adjusted to some")
    return Selection(tagged, untagged, settings.words, labels.groups, left_out=with_any_tags - len(tagged))


def _some_untagged(tags: Sequence[Tagging | None], most: int, seed: int) -> list[int]:
    """The choice hardly changes as photos are tagged, so the next run finds them in the cache."""
    order = np.argsort(np.random.default_rng(seed).random(len(tags)))
    untagged = [place for place in order.tolist() if tags[place] is None]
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


def _trained(settings: Settings, corpus: Corpus, fit: Fit, names: list[bytes]) -> Trained:
    return Trained(
        settings=settings,
        extractor=corpus.extractor,
        scorer=fit.scorer,
        cut_offs=fit.cut_offs,
        vocabulary=corpus.vocabulary,
        quality=corpus.counts() | fit.quality,
        shapes={name: list(array.shape[1:]) for name, array in corpus.features.arrays.items()},
        image_names=np.frombuffer(b"\0".join(names), np.uint8),
    )
