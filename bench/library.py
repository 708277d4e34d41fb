"""Whether the keywords are right on a library as people have it. Each row ends in met or MISSED.

No setting was fitted on these photos. Libraries are folders with sidecars, and go through `aia train`.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

import aia
from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure, output_figures
from aia.pretrained.starter import LANGUAGES
from aia.xmp.document import Xmp
from bench.labelled import BACKGROUND, columns_of, model_labelled, public_keywords
from bench.robustness import Row, report

PARTS = "everyday", "subjects", "old_keywords", "occasions", "half_tagged", "languages"
PRESETS = "fast", "balanced", "accurate"
LIBRARY_SIZE = 529
OLD_KEYWORDS = {
    "2020": range(5),
    "Anna": range(4, 8),
    "People|Tom": range(8, 11),
    "Lisbon": range(11, 12),
    "Places|Italy|Rome": range(12, 14),
    "holiday": range(2, 14, 2),
}
# VOC's words, in the order of the English ones. Most are starter words, but none of the Polish ones is.
TRANSLATIONS = {
    "German": "Flugzeug,Fahrrad,Vogel,Boot,Flasche,Bus,Auto,Katze,Stuhl,Kuh,Esstisch,Hund,Pferd,Motorrad,"
    "Person,Topfpflanze,Schaf,Sofa,Zug,Fernseher",
    "Polish": "samolot,rower,ptak,łódź,butelka,autokar,samochód,kot,krzesło,krowa,stół,pies,koń,motocykl,"
    "osoba,roślina doniczkowa,owca,kanapa,pociąg,telewizor",
    "Chinese": "飞机,自行车,鸟,船,瓶子,公交车,汽车,猫,椅子,牛,餐桌,狗,马,摩托车,人,盆栽,绵羊,沙发,火车,电视",
}
LEAST_SHARES = {"German": 0.93, "Chinese": 0.93, "Polish": 0.85}  # of the English words' MAP


class Shares(NamedTuple):
    """Percentages, each the mean over words."""

    precision: float
    recall: float

    @classmethod
    def of(cls, given: Array, present: Array) -> Shares:
        right = (given & present).sum(0)
        precision = right / np.maximum(given.sum(0), 1)
        return cls(100 * precision.mean(), 100 * (right / present.sum(0)).mean())

    def row(self, title: str, least_precision: float, least_recall: float) -> Row:
        text = f"P {self.precision:.1f}, R {self.recall:.1f}"
        return title, text, self.precision >= least_precision and self.recall >= least_recall


class Figures(NamedTuple):
    map: float
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall)

    def __str__(self) -> str:
        return f"MAP {self.map:.1f}, P {self.precision:.1f}, R {self.recall:.1f}, F1 {self.f1:.1f}"


def trained_on(photos: Mapping[str, Path], tags: Mapping[str, Sequence[str]], *options: str) -> aia.Annotator:
    """Train on a folder that has each photo under its name, and sidecars with the tags."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "library")
        for name, photo in photos.items():
            (library / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, library / name)
        for name, keywords in tags.items():
            sidecar = Xmp()
            sidecar.set("dc:subject", [keyword.rpartition("|")[2] for keyword in keywords])
            sidecar.set("lr:hierarchicalSubject", list(keywords))
            (library / f"{name}.xmp").write_bytes(bytes(sidecar))
        model = Path(folder, "model.aia")
        command = [sys.executable, "-m", "aia", "train", library, "-o", model, "--no-by-folder", *options]
        subprocess.run(command, check=True, capture_output=True)
        return aia.load(model)


def scores_of(model: aia.Annotator, photos: Sequence[Path], words: Sequence[str]) -> Array:
    return model.scores(photos)[:, [model.vocabulary.index(word) for word in words]]


def given_by(model: aia.Annotator, photos: Sequence[Path], words: Sequence[str]) -> Array:
    return scores_of(model, photos, words) >= DEFAULT_CONFIDENCE


class Library:
    def __init__(self) -> None:
        self.keywords = public_keywords("voc", "test")
        self.photos = list(self.keywords)
        self.words = sorted(set().union(*self.keywords.values()))
        self.present = word_matrix(list(self.keywords.values()), self.words).toarray() > 0

    @cached_property
    def starter_model(self) -> aia.Annotator:
        return aia.Annotator(words=[*aia.starter_words(), *self.words]).fit([])

    def everyday(self) -> Iterator[Row]:
        given = given_by(self.starter_model, self.photos, self.words)
        person = np.array(self.words) == "person"
        yield Shares.of(given[:, person], self.present[:, person]).row("person, on VOC", 88, 80)
        yield Shares.of(given[:, ~person], self.present[:, ~person]).row("VOC's other things", 80, 75)

        photos, present, known = model_labelled("test")
        given = given_by(self.starter_model, photos, aia.starter_words())
        columns = columns_of(list(BACKGROUND))
        yield Shares.of((given & known)[:, columns], present[:, columns]).row("six background words", 72, 60)
        precision = 100 * present[given & known].mean()
        strict = 100 * present[given].mean()
        each = given.sum(1).mean()
        text = f"P {precision:.1f}, or {strict:.1f} with the borderline ones as wrong; {each:.1f} for a photo"
        yield "all starter words, on 200 photos", text, precision >= 85 and each >= 3

    def subjects(self) -> Iterator[Row]:
        for subject in "dog", "cat", "bird", "car", "horse", "person":
            photos = [photo for photo in self.photos if subject in self.keywords[photo]][:80]
            model = trained_on({photo.name: photo for photo in photos}, {}, "--starter-words")
            recall = 100 * given_by(model, photos, [subject]).mean()
            yield f"{len(photos)} photos, all with {subject}", f"R {recall:.1f}", recall >= 85

    def old_keywords(self) -> Iterator[Row]:
        photos = {photo.name: photo for photo in self.photos[:LIBRARY_SIZE]}
        names = list(photos)
        tags: dict[str, list[str]] = {}
        for keyword, places in OLD_KEYWORDS.items():
            for place in places:
                tags.setdefault(names[place], []).append(keyword)
        yield from self._spreading("14 photos with years, names and places", photos, tags, least=99)

        untagged = self.photos[len(tags) : LIBRARY_SIZE]
        words = [word for word in self.words if word in aia.starter_words()]
        present = word_matrix([self.keywords[photo] for photo in untagged], words).toarray() > 0
        alone = Shares.of(given_by(self.starter_model, untagged, words), present).recall
        model = trained_on(photos, tags, "--starter-words")
        beside = Shares.of(given_by(model, untagged, words), present).recall
        yield "starter words beside those", f"R {beside:.1f}, and {alone:.1f} alone", beside >= alone - 3

    def occasions(self) -> Iterator[Row]:
        folders = ["birthday"] * 20 + ["coast"] * 20 + ["other"] * 515
        photos = {
            f"{folder}/{photo.name}": photo for folder, photo in zip(folders, self.photos, strict=False)
        }
        keyword_of = {"birthday": "Anna", "coast": "holiday"}
        tags = {name: [keyword_of[Path(name).parent.name]] for name in list(photos)[:40]}
        yield from self._spreading("two occasions, each with its keyword", photos, tags, least=95)

    def _spreading(
        self, title: str, photos: Mapping[str, Path], tags: Mapping[str, list[str]], least: float
    ) -> Iterator[Row]:
        untagged = [photo for name, photo in photos.items() if name not in tags]
        keywords = sorted(set().union(*tags.values()))
        for options in *(["--preset", preset] for preset in PRESETS), ["--starter-words"]:
            model = trained_on(photos, tags, *options)
            spared = 100 * (~given_by(model, untagged, keywords).any(1)).mean()
            yield f"{title}, {options[-1]}", f"{spared:.1f}% of the others get none", spared >= least

    def half_tagged(self) -> Iterator[Row]:
        """Each half is the tagged one in turn. The same tags in a table are taken on trust."""
        photos = {f"{place // 2 % 10}/{photo.name}": photo for place, photo in enumerate(self.photos)}
        halves = slice(0, None, 2), slice(1, None, 2)
        for preset in PRESETS:
            in_library = []
            in_table = []
            for tagged, untagged in halves, halves[::-1]:
                tags = {name: self.keywords[photos[name]] for name in list(photos)[tagged]}
                in_library.append(self._figures(trained_on(photos, tags, "--preset", preset), untagged))
                trusting = aia.Annotator(preset).fit(self.photos[tagged], list(tags.values()))
                in_table.append(self._figures(trusting, untagged))
            found = Figures(*np.mean(in_library, axis=0))
            expected = Figures(*np.mean(in_table, axis=0))
            # Precision and recall trade off by several points with the steps of a calibration.
            met = found.map >= expected.map - 3 and found.f1 >= expected.f1 - 3
            yield f"half tagged in ten folders, {preset}", f"{found}; in a table {expected}", met

    def _figures(self, model: aia.Annotator, rows: slice) -> Figures:
        scores = scores_of(model, self.photos[rows], self.words)
        figures = measure(scores, self.present[rows]) | output_figures(scores, self.present[rows])
        return Figures(figures["map"], figures["default_precision"], figures["default_recall"])

    def languages(self) -> Iterator[Row]:
        english = self._map(self.words)
        for language, words in TRANSLATIONS.items():
            found = self._map(words.split(","))
            text = f"MAP {found:.1f}, which is {100 * found / english:.1f}% of {english:.1f} in English"
            yield (
                f"VOC's words in {language}, with no language named",
                text,
                found >= LEAST_SHARES[language] * english,
            )
        photos = self.photos[:50]
        expected = scores_of(self.starter_model, photos, aia.starter_words())
        gaps = []
        for language in LANGUAGES:
            words = aia.starter_words(language)
            model = aia.Annotator(words=words, language=language).fit([])
            gaps.append(abs(scores_of(model, photos, words) - expected).max())
        yield "the starter words in each language", f"differ by {max(gaps):.0e}", max(gaps) < 1e-4

    def _map(self, words: list[str]) -> float:
        model = aia.Annotator(words=words).fit([])
        return measure(scores_of(model, self.photos, words), self.present)["map"]


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts: tuple[str, ...]) -> None:
    report(Library(), parts or PARTS)


if __name__ == "__main__":
    main()
