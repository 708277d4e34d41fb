"""Photos with what is known of each starter word: model labels, and the data sets' own."""

import csv
import random
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia.labels.sources import read_labels
from aia.pretrained.starter import ENGLISH, starter_rows, starter_words
from bench.common import DATA
from bench.drawn_pages import draw_printed_page, draw_screen

LABELS = Path(__file__).parent / "labels"
BACKGROUND = "sky", "tree", "grass", "building", "road", "water"
COPIES_OF_TEST_PHOTOS = DATA / "corel5k/images/187039.jpeg", DATA / "voc/images/000676.jpg"


class Labelled(NamedTuple):
    photos: list[Any]  # paths, or drawn images
    present: Array  # (photos, starter words)
    known: Array


def columns_of(words: list[str]) -> list[int]:
    """Return the places of those words that are starter words."""
    rows = starter_rows(ENGLISH)
    return [rows[word] for word in words if word in rows]


def model_labelled(name: str) -> Labelled:
    with (LABELS / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    present = np.zeros((len(rows), len(starter_words())), bool)
    known = np.ones_like(present)
    for place, row in enumerate(rows):
        present[place, columns_of(row["keywords"].split(";"))] = True
        known[place, columns_of(row["unsure"].split(";"))] = False
    return Labelled([DATA / row["image"] for row in rows], present, known)


def public_keywords(data_set: str, split: str) -> dict[Path, list[str]]:
    labels = read_labels(DATA / data_set / f"{split}.csv")
    return dict(zip(labels.images, labels.keywords, strict=True))


def fitting_photos() -> Labelled:
    """Join the model-labelled photos and all of VOC's training photos.

    VOC lists each of its words wherever it applies. A word that Corel5K does not list is unknown.
    """
    own = model_labelled("fitting")
    voc = public_keywords("voc", "train")
    listed = voc.copy()
    for photo, words in public_keywords("corel5k", "train").items():
        listed[photo] = [word for word in words if word != "cat"]  # its cats are tigers and lynxes
    photos = list(dict.fromkeys([*own.photos, *voc]))
    more = (0, len(photos) - len(own.photos)), (0, 0)
    present = np.pad(own.present, more)
    known = np.pad(own.known, more)
    voc_columns = columns_of(sorted(set().union(*voc.values())))
    for place, photo in enumerate(photos):
        present[place, columns_of(listed[photo])] = True
        if photo in voc:
            known[place, voc_columns] = True
    known |= present
    kept = [place for place, photo in enumerate(photos) if photo not in COPIES_OF_TEST_PHOTOS]
    return Labelled([photos[place] for place in kept], present[kept], known[kept])


def drawn_pages() -> Labelled:
    rng = random.Random(0)
    screens = [draw_screen(rng) for _ in range(60)]
    pages = [draw_printed_page(rng) for _ in range(20)]
    present = np.zeros((len(screens) + len(pages), len(starter_words())), bool)
    present[: len(screens), columns_of(["screenshot"])] = True
    present[len(screens) :, columns_of(["document"])] = True
    known = np.ones_like(present)
    known[:, columns_of(["screenshot", "document"])] = False  # either may be the other too
    return Labelled([*screens, *pages], present, known | present)


def joined(one: Labelled, other: Labelled) -> Labelled:
    present = np.vstack([one.present, other.present])
    return Labelled(one.photos + other.photos, present, np.vstack([one.known, other.known]))
