"""Whether confidences stay true on collections as people have them. Each row ends in met or MISSED."""

import copy
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import aia
from aia._base.arrays import Array
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure, output_figures
from aia.labels.sources import read_labels
from aia.training.scorers import JoinedScorer
from bench.common import DATA, machine, print_row, print_table

SETS = "corel5k", "voc", "ucmerced"
PARTS = "sets", "precision", "unlike", "sizes", "repeats", "reports"
BANDS = 0.05, 0.15, 0.3, 0.5, 0.7, 1.01
SEEDS = range(3)  # one seed's MAP varies by about half a point
RELEASED_MAP = {"corel5k": 47.8, "voc": 50.4, "ucmerced": 85.9}  # of `fast` in 0.1.0, over those seeds
# How far a band's confidence may lie from the share that is right. Too much confidence misleads more.
TOO_HIGH = 0.05
TOO_LOW = 0.10

Row = tuple[str, str, bool]


class Photos(NamedTuple):
    images: list[Any]
    keywords: list[list[str]]

    def take(self, rows: Any) -> Photos:
        rows = np.arange(len(self.images))[rows]
        return Photos([self.images[row] for row in rows], [self.keywords[row] for row in rows])

    def joined(self, other: Photos) -> Photos:
        return Photos(self.images + other.images, self.keywords + other.keywords)


class Result(NamedTuple):
    scores: Array
    present: Array
    figures: dict[str, Any]

    def __str__(self) -> str:
        return "MAP {map:.1f}, default P {default_precision:.1f}, R {default_recall:.1f}".format(
            **self.figures
        )


def shuffled(photos: Photos) -> Photos:
    return photos.take(np.random.default_rng(0).permutation(len(photos.images)))


def shifted_frames(path: Any, rng: np.random.Generator) -> list[Array]:
    pixels = np.asarray(Image.open(path).convert("RGB"))
    return [
        pixels[y : y + len(pixels) - 6, x : x + pixels.shape[1] - 6] for y, x in rng.integers(0, 7, (5, 2))
    ]


def non_photos() -> dict[str, Array]:
    rng, page = np.random.default_rng(0), Image.new("RGB", (850, 1100), "white")
    for top in range(90, 1000, 22):
        words = ("".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 9))) for _ in range(17))
        ImageDraw.Draw(page).text((85, top), " ".join(words), "black", ImageFont.load_default(15))
    frames = {
        name: np.full((480, 640, 3), level, np.uint8) for name, level in {"black": 0, "white": 255}.items()
    }
    return frames | {"noise": rng.integers(0, 4, (128, 192, 3), np.uint8), "text": np.asarray(page)}


class Cases:
    def __init__(self, preset: str, held_out: bool) -> None:
        self.preset, self.held_out = preset, held_out
        self.split, self.plain = cache(self._split), cache(self._plain)

    def _split(self, name: str) -> tuple[Photos, Photos]:
        if "+" in name:
            (train, test), (more, more_unseen) = map(self.split, name.split("+", 1))
            return train.joined(more), test.joined(more_unseen)
        return self._read(name)

    def _read(self, name: str) -> tuple[Photos, Photos]:
        train, test = (read_labels(DATA / name / f"{part}.csv") for part in ("train", "test"))
        photos = Photos(train.images, train.keywords)
        if not self.held_out:
            return photos, Photos(test.images, test.keywords)
        rows = np.arange(len(train.images))  # UC Merced lists 80 of each class, scene by scene
        unseen = rows % 80 >= 60 if name == "ucmerced" else rows % 4 == 0
        return photos.take(~unseen), photos.take(unseen)

    def _plain(self, name: str) -> aia.Annotator:
        return self.train(self.split(name)[0])

    def train(self, photos: Photos, seed: int = 0) -> aia.Annotator:
        return aia.Annotator(self.preset, seed=seed).fit(*photos)

    def judge(self, model: aia.Annotator, name: str, words: list[str] | None = None) -> Result:
        unseen, words = self.split(name)[1], words or model.vocabulary
        scores = model.scores(unseen.images)[:, [model.vocabulary.index(word) for word in words]]
        present = word_matrix(unseen.keywords, words).toarray() > 0
        return Result(scores, present, measure(scores, present) | output_figures(scores, present))

    def sets(self) -> Iterator[Row]:
        for name in SETS:
            model = self.plain(name)
            result = self.judge(model, name)
            others = [self.judge(self.train(self.split(name)[0], seed), name) for seed in SEEDS[1:]]
            mean_map = round(np.mean([each.figures["map"] for each in [result, *others]]), 1)
            text = f"{result}; reported MAP {model.quality['map']:.1f}; MAP over three seeds {mean_map}"
            yield name, text, self.held_out or mean_map >= RELEASED_MAP[name]
            yield f"{name}: confidence / share right, by band", *bands(result)
            highest = {kind: model.scores([image]).max() for kind, image in non_photos().items()}
            text = ", ".join(f"{kind} {confidence:.2f}" for kind, confidence in highest.items())
            yield f"{name}: highest confidence", text, max(highest.values()) < 0.35

    def precision(self) -> Iterator[Row]:
        wanted = 0.5, 0.7, 0.8, 0.9, 0.95
        for name in SETS:
            result, cut_offs = self.judge(self.plain(name), name), self.plain(name).cut_offs
            found = [output_figures(result.scores, result.present, cut_offs(share)) for share in wanted]
            text = ", ".join(
                "{default_precision:.1f} / {default_recall:.0f}".format(**each) for each in found
            )
            met = all(
                each["default_precision"] >= 100 * share - 4
                for each, share in zip(found, wanted, strict=True)
            )
            yield f"{name}: P / R at the precisions {wanted}", text, met

    def sizes(self) -> Iterator[Row]:
        photos = self.split("corel5k+voc+ucmerced")[0]
        recalls = []
        for count in 5000, 5001, 6500:
            model = self.train(photos.take(slice(count)))
            result = self.judge(model, "corel5k+voc")
            recalls.append(result.figures["default_recall"])
            corel = self.judge(model, "corel5k").figures["default_recall"]
            met = abs(recalls[-1] - recalls[0]) <= 1 if count <= 5001 else recalls[-1] >= recalls[0]
            yield f"Corel5K, then VOC: {count:,} images", f"{result}; R {corel:.1f} on Corel5K alone", met

    def repeats(self) -> Iterator[Row]:
        photos = shuffled(self.split("corel5k")[0]).take(slice(1000))
        model = self.train(photos)
        once = self.judge(model, "corel5k")
        yield "1,000 Corel photos", str(once), True
        one_offs = [[*words, *(f"{row}-{n}" for n in range(5))] for row, words in enumerate(photos.keywords)]
        for title, changed in {
            "each ten times": Photos(photos.images * 10, photos.keywords * 10),
            "each with five one-off keywords": Photos(photos.images, one_offs),
        }.items():
            result = self.judge(self.train(changed), "corel5k", model.vocabulary)
            gaps = [abs(result.figures[name] - once.figures[name]) for name in ("map", "default_recall")]
            yield f"· {title}", str(result), gaps[0] <= 1.5 and gaps[1] <= 3

    def reports(self) -> Iterator[Row]:
        rng, cases = np.random.default_rng(0), {}
        for count in 100, 600:
            scenes = shuffled(self.split("corel5k")[0]).take(slice(count))
            frames = [frame for path in scenes.images for frame in shifted_frames(path, rng)]
            bursts = Photos(frames, [words for words in scenes.keywords for _ in range(5)])
            cases[f"{count} Corel scenes in bursts of five"] = "corel5k", bursts
        eighth = self.split("ucmerced")[0].take(slice(None, None, 8))
        cases["UC Merced, every 8th, sorted"] = "ucmerced", eighth
        cases["· shuffled"] = "ucmerced", shuffled(eighth)
        for title, (name, photos) in cases.items():
            model = self.train(photos)
            result, reported = self.judge(model, name), model.quality.get("map")
            given = result.scores >= 0.35
            gap = 100 * (result.scores[given].mean() - result.present[given].mean())
            text = f"{result}; reported MAP {'withheld' if reported is None else round(reported, 1)}"
            met = abs(gap) <= 8 and (reported is None or abs(reported - result.figures["map"]) <= 10)
            yield title, f"{text}; confidence − share right {gap:+.1f}", met

    def unlike(self) -> Iterator[Row]:
        model = self.plain("ucmerced")
        corel = self.split("corel5k")[1].images
        shares = []
        recalls = []
        for each in model, without_image_ceilings(model):
            shares.append(100 * (each.scores(corel).max(1) >= 0.7).mean())
            recalls.append(self.judge(each, "ucmerced").figures["default_recall"])
        cost = recalls[1] - recalls[0]
        text = f"{shares[0]:.0f}% (else {shares[1]:.0f}%), for {cost:.1f} of recall"
        yield "Corel photos with a keyword at 0.7 on UC Merced", text, shares[0] <= 20 and cost <= 1


def without_image_ceilings(model: aia.Annotator) -> aia.Annotator:
    def changed(scorer: Any) -> Any:
        if isinstance(scorer, JoinedScorer):
            return replace(scorer, examples=changed(scorer.examples))
        return replace(scorer, ceilings=replace(scorer.ceilings, images=()))

    other = copy.copy(model)
    other._trained = replace(model.trained, scorer=changed(model.trained.scorer))
    return other


def bands(result: Result) -> tuple[str, bool]:
    cells = []
    met = True
    for low, high in pairwise(BANDS):
        inside = (result.scores >= low) & (result.scores < high)
        confidence = result.scores[inside].mean()
        right = result.present[inside].mean()
        noise = 2 * np.sqrt(confidence * (1 - confidence) / inside.sum())
        too_high = min(right / 5, TOO_HIGH) if low < 0.3 else TOO_HIGH
        met &= -max(TOO_LOW, noise) <= confidence - right <= max(too_high, noise)
        cells.append(f"{100 * confidence:.1f} / {100 * right:.1f}")
    return ", ".join(cells), bool(met)


def report(cases: object, parts: tuple[str, ...]) -> None:
    print(machine())
    print_table(["Case", "On unseen images", ""], [])
    all_met = True
    for part in parts:
        rows: Callable[[], Iterator[Row]] = getattr(cases, part)
        for title, text, met in rows():
            print_row(title, text, "met" if met else "MISSED")
            all_met &= met
    sys.exit(not all_met)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--preset", default="fast")
@click.option(
    "--held-out", is_flag=True, help="Judge on a quarter of the training images, to choose settings."
)
def main(parts: tuple[str, ...], preset: str, held_out: bool) -> None:
    report(Cases(preset, held_out), parts or PARTS)


if __name__ == "__main__":
    main()
