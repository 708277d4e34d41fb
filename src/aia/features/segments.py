"""A picture as a bag of segments or tiles, each described by place, shape, colour and texture."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np

import aia_core
from aia._base.arrays import Array, halved
from aia._base.options import check_range
from aia._base.stages import Features
from aia._numerics.resample import resample
from aia.features.extractor import ClassicExtractor, one_by_one
from aia.features.normalised_cuts import normalised_cuts
from aia.images.picture import Picture

MOST_SEGMENTS = 100
SHAPE_VALUES = 4  # the first of a description
DIRECTIONS = np.array([(0, 1), (1, 1), (1, 0), (1, -1)])  # as steps down and across


def texture_maps(grey: Array) -> Array:
    """Return the contrast along four directions at four scales, as (16, height, width)."""
    height, width = grey.shape
    maps = np.empty((4, 4, height, width), np.float32)
    for scale, step in enumerate((1, 2, 4, 8)):
        blurred = resample(grey, height, width, blur=step / 2) if scale else grey
        padded = np.pad(blurred, step, "edge")
        for direction, (down, across) in enumerate(step * DIRECTIONS):
            ahead = padded[step + down :, step + across :][:height, :width]
            behind = padded[step - down :, step - across :][:height, :width]
            maps[scale, direction] = abs(ahead + behind - 2 * blurred)
    return maps.reshape(16, height, width)


def _borders(labels: Array) -> Array:
    """Mark the pixels that lie between two segments, or at the picture's edge."""
    padded = np.pad(labels.astype(np.int16), 1, constant_values=-1)
    differ_down = padded[2:, 1:-1] != padded[:-2, 1:-1]
    differ_across = padded[1:-1, 2:] != padded[1:-1, :-2]
    return differ_down | differ_across


def describe_segments(picture: Picture, labels: Array, count: int) -> Array:
    """Return (count, 39) values for a half-size map of segment numbers. An empty segment gets zeros."""
    planes = [picture.planes("rgb"), picture.planes("lab"), picture.planes("rg")[:2]]
    colours = halved(np.concatenate(planes))
    places = (np.indices(labels.shape) + 0.5) / np.array(labels.shape)[:, None, None]
    varying = np.concatenate([colours, places], dtype=np.float32)
    textures = halved(texture_maps(picture.planes("grey")[0]))
    maps = np.concatenate([varying, varying * varying, textures, _borders(labels)[None]], dtype=np.float32)

    areas = np.bincount(labels.ravel(), minlength=count)[:, None]
    sums = aia_core.centroid_sums(maps.reshape(-1, labels.size).T, labels.ravel(), count)
    averages = sums / np.maximum(areas, 1)
    mean, mean_square, texture, border = np.split(averages, [len(varying), 2 * len(varying), -1], axis=1)

    # Roots even out the long tails of contrasts, so that one standard deviation means the same throughout.
    deviation = np.sqrt(np.sqrt(np.maximum(mean_square - mean * mean, 0)))
    colour_deviation, extent = np.split(deviation, [len(colours)], axis=1)
    texture = np.sqrt(texture)
    contrast = texture.mean(1, keepdims=True)  # given once, or it would outweigh the texture's kind
    shape = [np.sqrt(areas / labels.size), border, extent]
    return np.hstack([*shape, mean, colour_deviation, contrast, texture / (contrast + 0.3)], dtype=np.float32)


class BagExtractor(ClassicExtractor):
    """Gives one array, ``segments``, of shape (count, values)."""

    count: int

    @abstractmethod
    def divide(self, picture: Picture) -> Array:
        """Return each pixel's segment number, at half the picture's size."""

    def describe_parts(self, picture: Picture, labels: Array) -> dict[str, Array]:
        return {"segments": describe_segments(picture, labels, self.count)}

    def describe(self, pictures: Iterable[Picture]) -> Features:
        return one_by_one(pictures, self.extract)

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
        self.short = tiles
        self.long = tiles * 3 // 2
        self.count = self.short * self.long

    def divide(self, picture: Picture) -> Array:
        height, width = (side // 2 for side in picture.shape)
        down = self.long if height > width else self.short
        across = self.count // down
        rows = np.arange(height) * down // height
        columns = np.arange(width) * across // width
        return rows[:, None] * across + columns

    def describe_parts(self, picture: Picture, labels: Array) -> dict[str, Array]:
        return {"segments": describe_segments(picture, labels, self.count)[:, SHAPE_VALUES:]}
