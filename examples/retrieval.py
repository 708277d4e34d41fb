"""Finds similar photos by their VLAD vectors."""

import numpy as np
from collection import Photo, training_and_test_photos
from numpy.typing import NDArray

import aia
import aia_core

VISUAL_WORDS = 32


def descriptors_of(photo: Photo) -> NDArray[np.uint8]:
    """Describe small patches of the photo by SIFT, in each of the three opponent colours."""
    _, descriptors = aia_core.phow(photo.pixels, step=6, bin_sizes=[4, 6], space="opponent")
    return descriptors


def vector_of(photo: Photo, words: aia_core.Quantizer) -> NDArray[np.float32]:
    return aia_core.vlad(descriptors_of(photo), words, intra=True)


stored, queries = training_and_test_photos(__doc__)

sample = np.vstack([descriptors_of(photo)[::20] for photo in stored])
words = aia_core.Quantizer(aia.Codebook(VISUAL_WORDS).fit(sample).centroids)

gallery = aia_core.Gallery([vector_of(photo, words) for photo in stored], "cosine")
nearest, _ = gallery.nearest([vector_of(photo, words) for photo in queries], k=3)

for query, rows in zip(queries[:5], nearest, strict=False):
    found = [f"{stored[row].name} ({stored[row].label})" for row in rows]
    print(f"{query.name} ({query.label}) is like {', '.join(found)}")

right = sum(query.label == stored[rows[0]].label for query, rows in zip(queries, nearest, strict=True))
print(f"The nearest photo has the same class for {right / len(queries):.0%} of the test photos.")
