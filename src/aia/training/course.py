"""One run of training: which images take part, and how each keyword is learned."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aia import presets
from aia._base import tagging, words
from aia._base.arrays import Array, row_blocks
from aia._base.stages import Features, Method, TrainingSet
from aia._base.tagging import PartlyTagged, Tagging
from aia._base.workers import Workers
from aia.errors import ImageError, InputError
from aia.features.extractor import Extractor
from aia.pretrained.phrases import directions
from aia.training.describing import Described, describe_training_images
from aia.training.duplicates import duplicate_groups
from aia.training.evidence import Evidence
from aia.training.fitting import fit_pupil, fit_stages
from aia.training.quality import left_out_quality, unmeasured_quality
from aia.training.scorer import Scorer

MOST_WORDS = 20_000
UNTAGGED_FOR_TEXT, UNTAGGED_FOR_PUPIL = 1000, 5000  # at most that many take part
COMPLETE_ENOUGH = 20  # completely tagged photos, before a named keyword is learned from its examples


class Trained(NamedTuple):
    vocabulary: list[str]
    quality: dict[str, Any]
    features: Features
    places: Array  # of those, among the images given


@dataclass
class Course:
    """Fits `extractor` and `scorer` in place."""

    extractor: Extractor
    scorer: Scorer
    named: Sequence[str]  # keywords that need no example
    workers: Workers
    seed: int
    on_error: Callable[[ImageError], None]
    most_untagged: int = UNTAGGED_FOR_TEXT

    def run(self, images: Sequence[Any] | Features, given: Sequence[Tagging | None], method: str) -> Trained:
        assert self.scorer.learner
        tagged = _usable(given, self.scorer.learner, method, self.named)
        reads_text = False
        if not isinstance(images, Features):
            self.extractor.prepare()
            backbone = self.extractor.backbone
            reads_text = bool(backbone and backbone.reads_text) and self.scorer.learner.calibrate_per_word
        elif self.named:
            raise InputError("words without examples need images, not features")
        else:
            _check_distances(images, len(tagged), self.scorer.learner, method)
        is_pupil = bool(self.named) and not reads_text
        untagged = self.some_untagged(given, UNTAGGED_FOR_PUPIL if is_pupil else self.most_untagged)
        places, tags = np.array([*tagged, *untagged]), [*tagged.values(), *[PartlyTagged()] * len(untagged)]
        if not tags:
            raise InputError("there are no images; even words without examples are adjusted to some")
        found = self.describe(images, places, tags)
        places, tags = places[found.rows], [tags[row] for row in found.rows]
        vocabulary, with_tags = _vocabulary(tags, self.named), int((found.rows < len(tagged)).sum())
        data = _training_set(found, tags, vocabulary)
        self.scorer.cut_offs.fit(None, np.zeros(0, int), len(vocabulary))
        if is_pupil:
            quality = self.learn_from_teacher(
                data, found, [images[p] for p in places], tags, vocabulary, with_tags
            )
        elif reads_text:
            quality = self.learn_with_text(data, found, tags[:with_tags], vocabulary)
        else:
            quality = self.learn_from_examples(data, found, vocabulary, np.arange(len(vocabulary)), None)
        counts = {
            "training_images": len(data) + found.copies,
            "untagged_images": len(data) - with_tags,
            "copies": found.copies,
            "groups": len(np.unique(data.groups[: with_tags or None])),
            "partly_tagged_left_out": len(given) - given.count(None) - len(tagged),
        }
        return Trained(vocabulary, counts | {"by_text": []} | quality, found.features, places)

    def some_untagged(self, given: Sequence[Tagging | None], most: int) -> list[int]:
        """The choice hardly changes as photos are tagged, so the next run finds them in the cache."""
        order = np.argsort(np.random.default_rng(self.seed).random(len(given) if self.named else 0))
        return sorted([place for place in order.tolist() if given[place] is None][:most])

    def describe(self, images: Sequence[Any] | Features, places: Array, tags: list[Tagging]) -> Described:
        if not isinstance(images, Features):
            chosen = [images[place] for place in places]
            return describe_training_images(
                self.extractor, chosen, tags, self.workers, self.seed, self.on_error
            )
        features, rows = images[places] if len(places) < len(images) else images, np.arange(len(places))
        groups = duplicate_groups(features, self.workers, of_pictures=False).scenes
        return Described(features, rows, groups, np.ones(len(places)), rows)

    def learn_from_examples(
        self, data: TrainingSet, found: Described, vocabulary: list[str], columns: Array, text: Array | None
    ) -> dict[str, Any]:
        """`data` has those `columns` of the vocabulary, and the first rows of `found`."""
        scorer, learned = self.scorer, [vocabulary[column] for column in columns]
        assert scorer.learner and scorer.calibration and scorer.ceilings
        if (data.labels.sum(0) == data.known_counts()).all():
            raise InputError(
                f"every image has {', '.join(map(repr, learned[:5]))}, so nothing shows where a "
                "keyword does not apply; add images with other keywords, or with none"
            )
        scorer.learned_, stages = columns, (scorer.learner, scorer.calibration, scorer.ceilings)
        trial, evidence = fit_stages(*stages, data, found.bursts, found.gains, self.workers, self.seed, text)
        scorer.cut_offs.fit(trial, columns, len(vocabulary))
        return left_out_quality(trial, evidence, learned) | scorer.learner.report()

    def learn_with_text(
        self, data: TrainingSet, found: Described, tags: list[Tagging], vocabulary: list[str]
    ) -> dict[str, Any]:
        """`tags` are those of the first rows; nobody has tagged the rest."""
        views, meanings = data.features.views, self.scorer.meanings
        assert views is not None and self.extractor.backbone
        meanings.fit(
            directions(vocabulary, self.workers, self.extractor.backbone.folder, self.extractor.cached), views
        )
        by_text, views = self.left_to_text(data, len(tags), vocabulary), views[: len(tags)]
        data, columns = data[slice(len(tags))], np.flatnonzero(~by_text)
        if (decided := _decided(data) & by_text).any():
            rows = decided.any(1)
            meanings.fit_corrections(views[rows], data.labels[rows].toarray(), decided[rows])
        listed = {"by_text": [vocabulary[column] for column in np.flatnonzero(by_text)]}
        if not len(columns):
            self.scorer.learner = self.scorer.calibration = self.scorer.ceilings = None
            return unmeasured_quality() | listed
        text = meanings.log_odds(views)[:, columns]
        data = _training_set(found, tags, [vocabulary[column] for column in columns])
        return self.learn_from_examples(data, found, vocabulary, columns, text) | listed

    def left_to_text(self, data: TrainingSet, with_tags: int, vocabulary: list[str]) -> Array:
        """Named keywords with few examples, and others of which no photo is known to be without them."""
        if not with_tags:
            return np.ones(len(vocabulary), bool)
        data = data[slice(with_tags)]
        evidence, named = Evidence.of(data), words.word_matrix([self.named], vocabulary).toarray()[0] > 0
        complete = len(data) if data.known is None else data.known.usually.sum()
        enough = evidence.measurable & (complete >= COMPLETE_ENOUGH)
        return (named & ~enough) | (evidence.everywhere & (evidence.examples < len(data)))

    def learn_from_teacher(
        self,
        data: TrainingSet,
        found: Described,
        images: list[Any],
        tags: list[Tagging],
        vocabulary: list[str],
        with_tags: int,
    ) -> dict[str, Any]:
        """The preset `accurate` is trained on the same images, and its confidences stand in for labels."""
        extractor, learner = presets.build("accurate", "ridge", {})
        extractor.cached = self.extractor.cached
        teacher = replace(self, extractor=extractor, scorer=Scorer(learner), most_untagged=len(images))
        taught = teacher.run(images, [*tags[:with_tags], *[None] * (len(tags) - with_tags)], "ridge")
        parts = self.workers.map(
            lambda rows: teacher.scorer(taught.features[rows]), row_blocks(len(taught.places), 256)
        )
        said = np.vstack(list(parts))[:, [words.column_of(word, taught.vocabulary) for word in vocabulary]]
        targets = np.tile(said.mean(0), (len(data), 1))  # for a file that has gone meanwhile
        targets[taught.places] = said
        targets = np.where(_decided(data), data.labels.toarray(), targets).astype(np.float32)
        trial, agreement = fit_pupil(self.scorer, data, targets, found.gains, self.workers, self.seed)
        by_text = set(map(words.fold, taught.quality["by_text"]))
        columns = [column for column, word in enumerate(vocabulary) if words.fold(word) not in by_text]
        quality = unmeasured_quality()
        if columns:
            rows, learned = trial.known[:, columns].any(1), [vocabulary[column] for column in columns]
            part = trial._replace(
                **{name: getattr(trial, name)[rows][:, columns] for name in trial._fields[:3]}
            )
            evidence = Evidence.of(_training_set(found, tags[:with_tags], learned))
            self.scorer.cut_offs.fit(part, np.array(columns), len(vocabulary))
            quality = left_out_quality(part, evidence, learned)
        return quality | {
            "by_text": [w for w in vocabulary if words.fold(w) in by_text],
            "teacher": agreement,
        }


def _usable(
    given: Sequence[Tagging | None], learner: Method, method: str, named: Sequence[str]
) -> dict[int, Tagging]:
    """The tags that the method can learn from, by place."""
    tagged = {place: tags for place, tags in enumerate(given) if tags is not None}
    _vocabulary(tagged.values(), named)
    if learner.takes_unknown:
        return tagged
    complete = {place: tags for place, tags in tagged.items() if tagging.is_complete(tags)}
    if not any(map(tagging.present_words, complete.values())):
        raise InputError(f"method {method} needs completely tagged images; ridge takes partly tagged ones")
    return complete


def _check_distances(features: Features, usable: int, learner: Method, method: str) -> None:
    for name, array in features.arrays.items():
        if features.metrics.get(name) == "precomputed":
            if not learner.takes_distances:
                raise InputError(f"method {method} needs vectors; tagprop and jec take precomputed distances")
            if array.shape != (usable, usable):
                raise InputError(
                    f"the precomputed distances {name} must be square, of completely tagged images; "
                    f"got {array.shape} for {usable} such images"
                )


def _vocabulary(tags: Iterable[Tagging], named: Sequence[str]) -> list[str]:
    """A keyword that photos have keeps their spelling."""
    used = words.vocabulary_of(map(tagging.present_words, tags))
    keys = set(map(words.fold, used))
    vocabulary = words.vocabulary_of([used, [word for word in named if words.fold(word) not in keys]])
    if not vocabulary:
        raise InputError("no training image has a keyword")
    if len(vocabulary) > MOST_WORDS:
        raise InputError(f"there are {len(vocabulary):,} different keywords; the limit is {MOST_WORDS:,}")
    return vocabulary


def _training_set(found: Described, tags: list[Tagging], vocabulary: list[str]) -> TrainingSet:
    """Of as many of the first rows as there are `tags`."""
    labels = words.word_matrix(list(map(tagging.present_words, tags)), vocabulary)
    known = None if all(map(tagging.is_complete, tags)) else tagging.Known.of(tags, vocabulary)
    rows = slice(len(tags))
    return TrainingSet(
        found.features[rows], labels, found.groups[rows], None if known and known.everything else known
    )


def _decided(data: TrainingSet) -> Array:
    """(images, words): what the user has said. Leaving out a word that they never use says nothing."""
    if data.known is None:
        return np.broadcast_to(data.labels.sum(0) > 0, data.labels.shape)
    return data.known.dense() & (~data.known.usually[:, None] | (data.labels.sum(0) > 0))
