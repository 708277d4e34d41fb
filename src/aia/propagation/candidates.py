"""Likely neighbours from an inverted-file index, for training sets too large to search exactly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array, row_blocks, rows_by_value
from aia._base.extras import require
from aia._base.stages import Features
from aia._numerics.sketch import Sketch
from aia.codebook import Codebook

CELL = 200  # images in a cell of the index, on average
CLUSTERED = 40  # images for each cell, from which the cells' centres are found
PROBES = 40  # cells searched for each image


class CandidateSet(NamedTuple):
    """Some training images. Their neighbours are probably among themselves and the `others`."""

    rows: Array
    others: Array


def candidate_sets(features: Features, k: int) -> Iterator[CandidateSet]:
    """Yield sets of candidates for `k` neighbours. Every image is among the `rows` of one set.

    The images of a cell have many candidates in common, so they are ranked exactly against all of them at
    once, at the speed of a batch.
    """
    faiss = require("faiss", "index")
    faiss.omp_set_num_threads(1)
    vectors = Sketch(features)(np.arange(len(features)))
    images, length = vectors.shape
    cells = max(images // CELL, 1)
    codebook = Codebook(cells, iterations=6).fit(vectors[:: CELL // CLUSTERED])
    centres = faiss.IndexFlatL2(length)
    centres.add(codebook.centroids)
    index = faiss.IndexIVFFlat(centres, length, cells)
    index.add(vectors)
    index.nprobe = max(PROBES, 8 * k // CELL)

    # With these among the candidates, there are always k others.
    spare = np.arange(min(k + 1, images))
    _, nearest_cells = centres.search(vectors, 1)
    for members in rows_by_value(nearest_cells[:, 0]):
        for part in row_blocks(len(members), 2 * CELL):
            rows = members[part]
            # A quarter of the images is enough to outline the cell's surroundings.
            _, nearest = index.search(vectors[rows[::4]], 4 * k)
            # The index gives -1 where it has found too few.
            candidates = np.concatenate([nearest[nearest >= 0], spare])
            yield CandidateSet(rows, np.setdiff1d(candidates, rows))
