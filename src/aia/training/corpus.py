"""The images that take part in training, described, with their tags."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aia._base import tagging, words
from aia._base.arrays import Array
from aia._base.stages import Features, TrainingSet
from aia._base.tagging import PartlyTagged, Tagging
from aia.errors import InputError
from aia.features.extractor import Extractor
from aia.training.describing import Description, describe_own_features, describe_training_images
from aia.training.duplicates import Groups, joined_groups
from aia.training.labels import Labels
from aia.training.run import Run

MOST_WORDS = 20_000
ENOUGH_FOR_EXTRACTOR = 10  # tagged images; features that are learned from fewer hardly tell pictures apart


class Selection(NamedTuple):
    """Which of the given images take part, by their places."""

    tagged: Mapping[int, Tagging]
    untagged: Sequence[int]  # those with answers, and then a sample of the others
    labels: Labels  # of all the given images
    left_out: int = 0  # partly tagged images that the method cannot use

    @property
    def places(self) -> Array:
        return np.array([*self.tagged, *self.untagged], int)

    @property
    def tags(self) -> list[Tagging]:
        return [*self.tagged.values(), *[PartlyTagged()] * len(self.untagged)]


@dataclass(frozen=True)
class Corpus:
    """There is a row for each distinct image that could be read. The tagged ones come first."""

    extractor: Extractor
    features: Features
    tags: list[Tagging]
    tagged: int  # the number of tagged rows
    places: Array  # among the images given
    groups: Array  # rows that are left out together share a number
    alike: Groups
    gains: Array  # see `Extractor.left_out_gain`
    copies: int
    selection: Selection
    vocabulary: list[str]

    @classmethod
    def of_images(
        cls, images: Sequence[Any], selection: Selection, new_extractor: Callable[[], Extractor], run: Run
    ) -> Corpus:
        chosen = [images[place] for place in selection.places]
        # Where only tags teach, the untagged images stand for new ones, which the extractor has not seen.
        labels = selection.labels
        only_tags_teach = len(selection.tagged) >= ENOUGH_FOR_EXTRACTOR and not (
            labels.words or labels.answers
        )
        fitted = len(selection.tagged) if only_tags_teach else len(chosen)
        # Copies that were answered differently stay apart, like those that were tagged differently.
        said = list(zip(selection.tags, map(labels.answers.get, selection.places.tolist()), strict=True))
        described = describe_training_images(new_extractor, chosen, said, fitted, run)
        return cls._of(described, selection)

    @classmethod
    def of_features(cls, features: Features, selection: Selection, run: Run) -> Corpus:
        if len(selection.places) < len(features):
            features = features[selection.places]
        return cls._of(describe_own_features(features, run.workers), selection)

    @classmethod
    def _of(cls, described: Description, selection: Selection) -> Corpus:
        all_tags = selection.tags
        tags = [all_tags[row] for row in described.rows]
        places = selection.places[described.rows]
        own_groups = selection.labels.groups[places]
        scenes = joined_groups(described.groups.scenes, own_groups)
        return cls(
            extractor=described.extractor,
            features=described.features,
            tags=tags,
            tagged=int((described.rows < len(selection.tagged)).sum()),
            places=places,
            groups=joined_groups(
                _by_occasion(described.groups, selection.labels.occasions[places]), own_groups
            ),
            alike=Groups(described.groups.bursts, scenes),
            gains=described.gains,
            copies=described.copies,
            selection=selection,
            vocabulary=vocabulary_of(tags, selection.labels),
        )

    def __len__(self) -> int:
        return len(self.tags)

    def words_at(self, columns: Iterable[int]) -> list[str]:
        return [self.vocabulary[column] for column in columns]

    @property
    def untagged_features(self) -> Features:
        """Those of the fair sample."""
        return self.features[self.sample_start :]

    @property
    def sample_start(self) -> int:
        """The first row of the fair sample, whose images have neither tags nor answers."""
        return self.tagged + self.asked

    @property
    def asked(self) -> int:
        """The number of rows that have answers but no tags. They follow the tagged ones."""
        return sum(place in self.selection.labels.answers for place in self.places[self.tagged :].tolist())

    def mask_of(self, chosen: Iterable[str]) -> Array:
        """Mark those words in the vocabulary."""
        return words.word_matrix([chosen], self.vocabulary).toarray()[0] > 0

    def whole_set(self) -> TrainingSet:
        return self._first_rows(len(self), self.vocabulary)

    def tagged_set(self, vocabulary: Sequence[str]) -> TrainingSet:
        """Return the training set of the tagged rows, with a column for each of those words."""
        return self._first_rows(self.tagged, vocabulary)

    def _first_rows(self, count: int, vocabulary: Sequence[str]) -> TrainingSet:
        tags = self.tags[:count]
        labels = words.word_matrix([tagging.present_words(each) for each in tags], vocabulary)
        known = tagging.Known.of(tags, vocabulary)
        return TrainingSet(
            self.features[:count], labels, self.groups[:count], None if known.everything else known
        )

    def counts(self) -> dict[str, int]:
        """Return its part of a model's `quality`."""
        counted_groups = self.groups[: self.tagged] if self.tagged else self.alike.scenes
        return {
            "training_images": len(self) + self.copies,
            "untagged_images": len(self) - self.tagged,
            "answered_images": self.asked,
            "copies": self.copies,
            "groups": len(np.unique(counted_groups)),
            "partly_tagged_left_out": self.selection.left_out,
        }


def _by_occasion(alike: Groups, occasions: Array) -> Array:
    """Group the rows by their occasions, and those that are alone in theirs by their scenes.

    Scenes do not join occasions: one living room would make a single one of a whole library. But a photo and
    its edited copy are of one occasion, in whichever folders they lie.
    """
    _, numbers, sizes = np.unique(occasions, return_inverse=True, return_counts=True)
    groups = np.where(sizes[numbers] == 1, alike.scenes, alike.scenes.max(initial=0) + 1 + numbers)
    _, first_rows, bursts = np.unique(alike.bursts, return_index=True, return_inverse=True)
    return np.unique(groups[first_rows[bursts]], return_inverse=True)[1]


def vocabulary_of(tags: Iterable[Tagging], labels: Labels) -> list[str]:
    """A named keyword that photos have too keeps their spelling. Those of answers alone are added later."""
    used = words.vocabulary_of(map(tagging.present_words, tags))
    used_keys = set(map(words.fold, used))
    others = [word for word in labels.words if words.fold(word) not in used_keys]
    vocabulary = words.vocabulary_of([used, others])
    if not vocabulary and not any(any(said.values()) for said in labels.answers.values()):
        raise InputError("no training image has a keyword")
    if len(vocabulary) > MOST_WORDS:
        raise InputError(f"there are {len(vocabulary):,} different keywords; the limit is {MOST_WORDS:,}")
    return vocabulary


def decided_entries(data: TrainingSet) -> Array:
    """Return an (images, words) mask of what the user has said.

    Leaving out a word that they never use says nothing.
    """
    in_use = data.labels.sum(0) > 0
    listed_one_by_one = ~data.complete_rows()[:, None]
    return data.known_entries() & (listed_one_by_one | in_use)


def stated_entries(tags: Sequence[Tagging], vocabulary: Sequence[str]) -> Array:
    """Return an (images, words) mask of the keywords that were given or refused in so many words."""
    stated = [[*each.present, *each.absent] if isinstance(each, PartlyTagged) else each for each in tags]
    return words.word_matrix(stated, vocabulary).toarray() > 0
