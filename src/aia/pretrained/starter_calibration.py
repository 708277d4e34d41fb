"""What aia ships about SigLIP 2 and the starter words. bench/fit_starter_words.py makes the file."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array

FILE = "starter_calibration.npz"


class StarterCalibration(NamedTuple):
    """A word's log odds are those of its best view of a picture, less a penalty where a rival does better."""

    neutral: Array  # the embedding that all everyday phrases share
    usual: Array  # the mean embedding of varied photos
    slope: Array  # of the log odds, by the product of a unit direction with a view
    intercept: Array
    rival_weight: Array  # of a rival's lead
    directions: Array  # of the starter words, as (words, values)
    probes: Array  # what examples add to a starter word's log odds, by the whole picture's embedding
    offsets: Array
    primates: Array  # the directions of some words for apes and monkeys


@cache
def starter_calibration() -> StarterCalibration:
    with files("aia.pretrained").joinpath(FILE).open("rb") as file, np.load(file) as arrays:
        return StarterCalibration(**{name: arrays[name].astype(np.float32) for name in arrays})
