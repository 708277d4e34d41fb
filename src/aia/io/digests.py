"""The two digests in a model file's metadata."""

import hashlib
import json
from collections.abc import Iterable, Mapping

import xxhash

from aia._base.arrays import Array


def fingerprint(tree: str, arrays: Iterable[Array]) -> str:
    """Return the model's identity, which is the same whenever it was written."""
    digest = hashlib.sha256(tree.encode())
    for array in arrays:
        digest.update(array.data)
    return digest.hexdigest()


def checksum(metadata: Mapping[str, str], arrays: Iterable[Array]) -> str:
    """XXH3 notices changed and moved bytes about as fast as memory can be read."""
    others = sorted((key, value) for key, value in metadata.items() if key != "checksum")
    digest = xxhash.xxh3_64(json.dumps(others).encode())
    for array in arrays:
        digest.update(array.data)
    return digest.hexdigest()
