"""Finds photos of similar colours with the Cython module colour_index.pyx, which setup.py compiles."""

import numpy as np
from collection import training_and_test_photos
from colour_index import colour_shares, nearest_row

stored, queries = training_and_test_photos(__doc__)

shares = np.array([colour_shares(photo.pixels) for photo in stored])
found = [stored[nearest_row(colour_shares(query.pixels), shares)] for query in queries]

right = sum(query.label == photo.label for query, photo in zip(queries, found, strict=True))
print(f"The nearest photo has the same class for {right / len(queries):.0%} of the test photos.")
