"""The model file: safetensors, whose metadata holds the format version and the tree of the arrays."""

import json
import math
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import safetensors.numpy

import aia_core
from aia._base.arrays import Array
from aia._base.saved import NewerModel
from aia._base.version import __version__
from aia.errors import InputError
from aia.io.atomic import write_atomically
from aia.io.digests import checksum, fingerprint
from aia.io.upgrades import upgraded_metadata, upgraded_state

FORMAT_VERSION = 3
LINE = 64  # arrays are stored as bytes, padded to cache lines: the kernels read aligned ones much faster
LONGEST_HEADER = 10**8  # bytes, as safetensors allows


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """Return JSON in which every object has one key, which says what it stands for."""
    sparse = sys.modules.get("scipy.sparse")
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.zeros(math.ceil(value.nbytes / LINE) * LINE, np.uint8)
        arrays[name][: value.nbytes] = value.ravel().view(np.uint8)
        return {"array": [name, value.dtype.str, value.shape]}
    if isinstance(value, aia_core.Gallery):
        return {"gallery": _encode(value.state(), arrays)}
    if isinstance(value, aia_core.Quantizer):
        return {"quantizer": _encode(value.centroids, arrays)}
    if isinstance(value, aia_core.FisherEncoder):
        return {"fisher": _encode(value.parameters, arrays)}
    if sparse and isinstance(value, sparse.csr_array):
        return {"csr": _encode([value.data, value.indices, value.indptr, value.shape], arrays)}
    if isinstance(value, Mapping):
        return {"dict": [[key, _encode(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value


def _decode(node: dict[str, Any], arrays: Mapping[str, Array]) -> Any:
    ((kind, value),) = node.items()
    if kind == "array":
        name, dtype, shape = value
        return np.frombuffer(arrays[name], dtype, math.prod(shape)).reshape(shape)
    if kind == "fisher":
        return aia_core.FisherEncoder(*value)
    if kind == "csr":
        from scipy.sparse import csr_array

        data, indices, row_starts, shape = value
        matrix = csr_array((data, indices, row_starts), tuple(shape))
        matrix.check_format()
        return matrix
    if kind == "gallery":
        return aia_core.Gallery.from_state(value)
    if kind == "quantizer":
        return aia_core.Quantizer(value)
    return dict(value)


class Origin(NamedTuple):
    """What a file says of itself."""

    fingerprint: str  # the same for the same model, whenever it was written
    format: int
    aia_version: str
    date: str | None


def write_model(path: str | os.PathLike[str], state: Mapping[str, Any]) -> Origin:
    arrays: dict[str, Array] = {}
    tree = json.dumps(_encode(state, arrays))
    metadata = {
        "format": "aia",
        "version": str(FORMAT_VERSION),
        "aia_version": __version__,
        "date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "tree": tree,
        "fingerprint": fingerprint(tree, arrays.values()),
    }
    metadata["checksum"] = checksum(metadata, arrays.values())
    content = memoryview(safetensors.numpy.save(arrays, metadata))
    arrays.clear()
    start = 8 + int.from_bytes(content[:8], "little")
    spaces = b" " * (-start % LINE)  # the format allows them after the header
    length = (start - 8 + len(spaces)).to_bytes(8, "little")
    write_atomically(path, length, content[8:start], spaces, content[start:])
    return _origin(metadata)


def _origin(metadata: Mapping[str, str]) -> Origin:
    version = int(metadata["version"])
    return Origin(metadata["fingerprint"], version, metadata["aia_version"], metadata.get("date"))


@contextmanager
def read_model(path: str | os.PathLike[str], mmap: bool = False) -> Iterator[tuple[dict[str, Any], Origin]]:
    """Give the state in today's format. What the block finds wrong with it counts as damage to the file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a model is loaded from its path, got {type(path).__name__}")
    try:
        with Path(path).open("rb") as file:
            metadata, arrays = _read(path, file, mmap)
        metadata = upgraded_metadata(metadata, list(arrays.values()))
        if checksum(metadata, arrays.values()) != metadata["checksum"]:
            raise ValueError("wrong checksum")
        origin = _origin(metadata)
        state = json.loads(metadata["tree"], object_hook=lambda node: _decode(node, arrays))
        yield upgraded_state(state, origin.format), origin
    except InputError:
        raise
    except NewerModel as error:
        raise InputError(f"{path}: written by a newer aia ({error}); upgrade aia") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"{path}: the model file is damaged ({error}); copy or train it again") from None


def _read(
    path: str | os.PathLike[str], file: BufferedReader, mmap: bool
) -> tuple[dict[str, str], dict[str, Array]]:
    """The library would copy each array; the layout is a length, JSON, then the arrays' bytes."""
    start = 8 + int.from_bytes(file.read(8), "little")
    size = os.fstat(file.fileno()).st_size
    cut_short = InputError(f"{path}: the model file is cut short; copy or train it again")
    if start > LONGEST_HEADER or file.peek(1)[:1] != b"{":
        raise InputError(f"{path}: not an aia model")
    if start > size:
        raise cut_short
    layout = json.loads(file.read(start - 8))
    metadata = layout.pop("__metadata__", {})
    if metadata.get("format") != "aia":
        raise InputError(f"{path}: not an aia model")
    if int(metadata["version"]) > FORMAT_VERSION:
        raise NewerModel(f"format {metadata['version']}")
    if start + max(entry["data_offsets"][1] for entry in layout.values()) > size:
        raise cut_short
    if mmap:
        data = np.asarray(np.memmap(file, np.uint8, "r", start))
    else:
        data = _aligned_bytes(size - start)
        file.readinto(data.data)
    arrays = {name: data[slice(*layout[name]["data_offsets"])] for name in sorted(layout, key=int)}
    return metadata, arrays


def _aligned_bytes(count: int) -> Array:
    room = np.empty(count + LINE, np.uint8)
    start = -room.ctypes.data % LINE
    return room[start : start + count]


def is_model(file: BinaryIO) -> bool:
    """Say whether the file's header is a model's, even if the rest is cut short or damaged."""
    length = int.from_bytes(file.read(8), "little")
    header = file.read(min(length, LONGEST_HEADER))
    return header.startswith(b'{"__metadata__":') and b'"format":"aia"' in header
