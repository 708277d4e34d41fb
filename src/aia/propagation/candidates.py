"""Likely neighbours from an inverted-file index, for training sets too large to search exactly."""

from collections.abc import Iterator

import numpy as np

from aia._base.arrays import Array, row_blocks, rows_by_value
from aia._base.extras import require
from aia._base.stages import Features
from aia._numerics.sketch import Sketch
from aia.codebook import Codebook

CELL = 200  # images in a cell of the index, on average
PROBES = 40  # cells searched for each image


def candidate_sets(features: Features, k: int) -> Iterator[tuple[Array, Array]]:
    """Yield (images, other candidates), covering every image once.

    The images of a cell have many candidates in common, so they are ranked exactly against all of them at
    once, at the speed of a batch.
    """
    faiss = require("faiss", "index")
    faiss.omp_set_num_threads(1)
    vectors = Sketch(features)(np.arange(len(features)))
    cells = max(len(vectors) // CELL, 1)
    centres = faiss.IndexFlatL2(vectors.shape[1])
    centres.add(Codebook(cells, iterations=6).fit(vectors[:: max(CELL // 40, 1)]).centroids)
    index = faiss.IndexIVFFlat(centres, vectors.shape[1], cells)
    index.add(vectors)
    index.nprobe = max(PROBES, 8 * k // CELL)
    cell_of = centres.search(vectors, 1)[1][:, 0]
    for members in rows_by_value(cell_of):
        for part in row_blocks(len(members), 2 * CELL):
            rows = members[part]
            # A quarter of the images is enough to outline the cell's surroundings.
            found = index.search(vectors[rows[::4]], 4 * k)[1]
            spare = np.arange(min(k + 1, len(vectors)))  # so that there are always k others
            yield rows, np.setdiff1d(np.concatenate([found[found >= 0], spare]), rows)
