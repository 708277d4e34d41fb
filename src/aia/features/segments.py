"""A picture as a bag of segments or tiles, each described by place, shape, colour and texture."""

from abc import abstractmethod

import numpy as np

import aia_core
from aia._base.arrays import Array, halved
from aia._base.options import check_range
from aia._numerics.resample import resample
from aia.features.extractor import Extractor
from aia.features.normalised_cuts import normalised_cuts
from aia.images.picture import Picture

MOST_SEGMENTS = 100
SHAPE_VALUES = 4  # the first of a description


def texture_maps(grey: Array) -> Array:
    """(16, height, width): at four scales, the contrast along four directions."""
    height, width = grey.shape
    maps = np.empty((4, 4, height, width), np.float32)
    for scale, step in enumerate((1, 2, 4, 8)):
        blurred = resample(grey, height, width, blur=step / 2) if scale else grey
        padded = np.pad(blurred, step, "edge")
        for direction, (down, across) in enumerate(step * np.array([(0, 1), (1, 1), (1, 0), (1, -1)])):
            ahead = padded[step + down :, step + across :][:height, :width]
            behind = padded[step - down :, step - across :][:height, :width]
            maps[scale, direction] = abs(ahead + behind - 2 * blurred)
    return maps.reshape(16, height, width)


def describe_segments(picture: Picture, labels: Array, count: int) -> Array:
    """(count, 39) for a half-size map of segment numbers. The row of a segment without pixels is zero."""
    height, width = labels.shape
    colours = halved(np.concatenate([picture.planes("rgb"), picture.planes("lab"), picture.planes("rg")[:2]]))
    place = (np.indices(labels.shape) + 0.5) / np.array([height, width])[:, None, None]
    padded = np.pad(labels.astype(np.int16), 1, constant_values=-1)
    border = (padded[2:, 1:-1] != padded[:-2, 1:-1]) | (padded[1:-1, 2:] != padded[1:-1, :-2])
    spread = np.concatenate([colours, place], dtype=np.float32)
    maps = [spread, spread * spread, halved(texture_maps(picture.planes("grey")[0])), border[None]]
    pixels = np.concatenate(maps, dtype=np.float32).reshape(-1, labels.size).T
    areas = np.bincount(labels.ravel(), minlength=count)[:, None]
    sums = aia_core.centroid_sums(pixels, labels.ravel(), count)
    mean, square, texture, edge = np.split(sums / np.maximum(areas, 1), [len(spread), 2 * len(spread), -1], 1)
    deviation = np.sqrt(np.maximum(square - mean * mean, 0))
    # Roots even out the long tails of contrasts, so that one standard deviation means the same throughout.
    deviation, texture = np.sqrt(deviation), np.sqrt(texture)
    contrast = texture.mean(1, keepdims=True)  # given once, or it would outweigh the texture's kind
    shape = [np.sqrt(areas / labels.size), edge, deviation[:, -2:]]
    return np.hstack(
        [*shape, mean, deviation[:, :-2], contrast, texture / (contrast + 0.3)], dtype=np.float32
    )


class BagExtractor(Extractor):
    """Gives one array, ``segments``, of shape (count, values)."""

    count: int

    @abstractmethod
    def divide(self, picture: Picture) -> Array:
        """Each pixel's segment number, at half the picture's size."""

    def describe_parts(self, picture: Picture, labels: Array) -> dict[str, Array]:
        return {"segments": describe_segments(picture, labels, self.count)}

    def extract(self, picture: Picture) -> dict[str, Array]:
        return self.describe_parts(picture, self.divide(picture))


class Segments(BagExtractor):
    saved = {"count": "count"}

    def __init__(self, segments: int = 10) -> None:
        check_range("segments", segments, 1, MOST_SEGMENTS)
        self.count = segments

    def divide(self, picture: Picture) -> Array:
        return normalised_cuts(halved(picture.planes("lab")), self.count)


class Tiles(BagExtractor):
    """A grid with `tiles` along the short side, and half as many again along the long one."""

    saved = {"short": "short", "long": "long", "count": "count"}

    def __init__(self, tiles: int = 4) -> None:
        check_range("tiles", tiles, 1, 8)
        self.short, self.long = tiles, tiles * 3 // 2
        self.count = self.short * self.long

    def divide(self, picture: Picture) -> Array:
        height, width = (side // 2 for side in picture.shape)
        down, across = (self.long, self.short) if height > width else (self.short, self.long)
        return (np.arange(height) * down // height)[:, None] * across + np.arange(width) * across // width

    def describe_parts(self, picture: Picture, labels: Array) -> dict[str, Array]:
        return {"segments": describe_segments(picture, labels, self.count)[:, SHAPE_VALUES:]}
