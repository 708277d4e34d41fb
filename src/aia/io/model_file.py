"""The model file: safetensors, whose metadata holds the format version and the tree of the arrays."""

import hashlib
import json
import math
import os
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

import aia_core
from aia.errors import InputError
from aia.io.atomic import write_atomically
from aia.stages import Array

FORMAT_VERSION = 1
LINE = 64  # arrays are stored as bytes, padded to cache lines: the kernels read aligned ones much faster


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON in which every object has one key, which says what it stands for."""
    sparse = sys.modules.get("scipy.sparse")
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.zeros(-(-value.nbytes // LINE) * LINE, np.uint8)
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


def _decode(node: dict[str, Any], layout: dict[str, Any], data: Array) -> Any:
    ((kind, value),) = node.items()
    if kind == "array":
        name, dtype, shape = value
        return np.frombuffer(data[slice(*layout[name]["data_offsets"])], dtype, math.prod(shape)).reshape(
            shape
        )
    if kind == "fisher":
        return aia_core.FisherEncoder(*value)
    if kind == "csr":
        from scipy.sparse import csr_array

        matrix = csr_array(tuple(value[:3]), tuple(value[3]))
        matrix.check_format()
        return matrix
    if kind == "gallery":
        return aia_core.Gallery.from_state(value)
    return aia_core.Quantizer(value) if kind == "quantizer" else dict(value)


def _checksum(tree: str, arrays: list[Array]) -> int:
    """Plain sums notice damage as fast as memory can be read."""
    return (zlib.crc32(tree.encode()) + sum(int(array.view("<u8").sum()) for array in arrays)) % 2**64


def write_model(path: str | os.PathLike[str], state: Mapping[str, Any]) -> str:
    """Write the state, and return its fingerprint."""
    arrays: dict[str, Array] = {}
    tree = json.dumps(_encode(state, arrays))
    digest = hashlib.sha256(tree.encode())
    for array in arrays.values():
        digest.update(array.data)
    metadata = {
        "format": "aia",
        "version": str(FORMAT_VERSION),
        "tree": tree,
        "checksum": str(_checksum(tree, list(arrays.values()))),
        "fingerprint": digest.hexdigest(),
    }
    content = memoryview(safetensors.numpy.save(arrays, metadata))
    arrays.clear()
    start = 8 + int.from_bytes(content[:8], "little")
    spaces = b" " * (-start % LINE)  # the format allows them after the header
    length = (start - 8 + len(spaces)).to_bytes(8, "little")
    write_atomically(path, length, content[8:start], spaces, content[start:])
    return metadata["fingerprint"]


def read_model(path: str | os.PathLike[str], mmap: bool = False) -> tuple[dict[str, Any], str]:
    """The state and its fingerprint."""
    try:
        with Path(path).open("rb") as file:
            # The library would copy each array; the layout is a length, JSON, then the arrays' bytes.
            start = 8 + int.from_bytes(file.read(8), "little")
            size = os.fstat(file.fileno()).st_size
            if start > 10**8 or file.peek(1)[:1] != b"{":
                raise InputError(f"{path}: not an aia model")
            if start > size:
                raise InputError(f"{path}: the model file is cut short; copy or train it again")
            layout = json.loads(file.read(start - 8))
            metadata = layout.pop("__metadata__", {})
            if metadata.get("format") != "aia":
                raise InputError(f"{path}: not an aia model")
            if int(metadata["version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path}: written by a newer aia (format {metadata['version']}); upgrade aia"
                )
            if start + max(entry["data_offsets"][1] for entry in layout.values()) > size:
                raise InputError(f"{path}: the model file is cut short; copy or train it again")
            if mmap:
                data = np.asarray(np.memmap(file, np.uint8, "r", start))
            else:
                data = np.empty(size - start + LINE, np.uint8)
                data = data[-data.ctypes.data % LINE :][: size - start]
                file.readinto(data.data)
        parts = [data[slice(*entry["data_offsets"])] for entry in layout.values()]
        if _checksum(metadata["tree"], parts) != int(metadata["checksum"]):
            raise ValueError("wrong checksum")
        state = json.loads(metadata["tree"], object_hook=lambda node: _decode(node, layout, data))
        return state, metadata["fingerprint"]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"{path}: the model file is damaged ({error}); copy or train it again") from None


def is_model(path: Path) -> bool:
    """Whether the file starts as a model does, even if it is cut short."""
    with path.open("rb") as file:
        return file.read(24)[8:] == b'{"__metadata__":'
