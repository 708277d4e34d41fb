"""Gives the examples their photos: those of the folder on the command line, or else drawn scenes."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from aia.scenes import draw_scenes

LONG_SIDE = 320
FEWEST_PHOTOS = 8
ENDINGS = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp"}


class Photo(NamedTuple):
    name: str
    pixels: NDArray[np.uint8]  # (height, width, 3)
    keywords: list[str]

    @property
    def label(self) -> str:
        """The photo's class: the name of its subfolder, or the sky and the ground of a scene."""
        return " ".join(self.keywords[:2])


def drawn_photos() -> list[Photo]:
    images, keywords = draw_scenes(160)
    return [
        Photo(f"scene {number}", np.asarray(image), keywords[number]) for number, image in enumerate(images)
    ]


def photos_in(folder: Path) -> list[Photo]:
    photos = []
    for path in sorted(folder.glob("[!.]*/[!.]*")):
        if path.suffix.lower() not in ENDINGS:
            continue
        try:
            pixels = read_small(path)
        except OSError as error:
            print(f"{path} is left out: {error}")
            continue
        photos.append(Photo(str(path.relative_to(folder)), pixels, [path.parent.name]))
    return photos


def read_small(path: Path) -> NDArray[np.uint8]:
    with Image.open(path) as image:
        image.thumbnail((LONG_SIDE, LONG_SIDE))
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def training_and_test_photos(description: str | None) -> tuple[list[Photo], list[Photo]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", type=Path, help="a folder with one subfolder for each class")
    folder = parser.parse_args().folder
    photos = photos_in(folder) if folder else drawn_photos()
    training = [photo for number, photo in enumerate(photos) if number % 4]
    if len(photos) < FEWEST_PHOTOS or len({photo.label for photo in training}) < 2:
        parser.error(f"{folder} must hold {FEWEST_PHOTOS} or more photos, in two or more subfolders")
    return training, photos[::4]
