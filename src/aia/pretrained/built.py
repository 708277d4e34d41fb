"""The files that aia builds from published ones, and where it keeps them."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, BinaryIO, ClassVar, NamedTuple

import numpy as np
import safetensors
import xxhash

from aia._base.arrays import Array, row_blocks
from aia.errors import InputError
from aia.io.atomic import remove_abandoned, write_in_folder
from aia.io.cache_folder import cache_folder
from aia.pretrained.published import TOKEN_TABLE, TOKENIZER_FILE, WEIGHTS_FILE, Published, published_file


class File(NamedTuple):
    name: str
    content: bytes


def backbone_cache() -> Path:
    return cache_folder() / "backbones"


@dataclass(frozen=True)
class Built:
    """A file that is made from published ones."""

    extension: ClassVar[str]
    key: str  # ends in its recipe, which stands for the code that makes it; see `Part.recipe`
    source: Published

    def make(self, folders: Sequence[Path]) -> bytes:
        raise NotImplementedError

    def open(self, folder: str | None = None) -> tuple[str, BinaryIO]:
        """Return its name and content: from a folder or the cache, or else made now.

        ``AIA_BACKBONE`` is tried before `folder`.
        """
        places = os.environ.get("AIA_BACKBONE"), folder
        folders = [Path(place).expanduser() for place in places if place]
        remove_abandoned(backbone_cache())
        for place in *folders, backbone_cache():
            if kept := self._kept_in(place):
                return kept.name, kept.open("rb")
        content = self.make(folders)
        name = self._name(io.BytesIO(content))
        try:
            write_in_folder(backbone_cache() / name, content)
        except InputError as error:
            warnings.warn(f"{error}; it will be built again at every start", stacklevel=1)
        return name, io.BytesIO(content)

    def file(self, folder: str | None = None) -> File:
        name, stream = self.open(folder)
        with stream:
            return File(name, stream.read())

    def _name(self, content: BinaryIO) -> str:
        """The name holds a checksum, so that a damaged file is passed over."""
        checksum = xxhash.xxh3_64()
        while piece := content.read(1 << 18):
            checksum.update(piece)
        return f"{self.key}.{checksum.hexdigest()}.{self.extension}"

    def _kept_in(self, folder: Path) -> Path | None:
        with suppress(OSError):
            for path in folder.glob(f"{self.key}.*"):
                with path.open("rb") as content:
                    if path.name == self._name(content):
                        return path
        return None


class Weights(Mapping[str, Array]):
    """The tensors of a file. Each is read when it is asked for, so that they are never all in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with safetensors.safe_open(path, "np") as file:
            self.names = file.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Array:
        with safetensors.safe_open(self.path, "np") as file:
            return file.get_tensor(name)

    def row_blocks(self, name: str, size: int) -> Iterator[Array]:
        with safetensors.safe_open(self.path, "np") as file:
            count, _ = file.get_slice(name).get_shape()
        for rows in row_blocks(count, size):
            with safetensors.safe_open(self.path, "np") as file:  # which lets go of the pages that were read
                yield file.get_slice(name)[rows]


@dataclass(frozen=True)
class BuiltGraph(Built):
    extension = "onnx"
    builder: str  # as module:function, within this package

    def make(self, folders: Sequence[Path]) -> bytes:
        build = resolve_name(f"aia.pretrained.{self.builder}")
        return build(Weights(published_file(self.source, WEIGHTS_FILE, folders)))


@dataclass(frozen=True)
class BuiltLayers(BuiltGraph):
    """A network for `aia_core`, in place of ONNX Runtime."""

    extension = "safetensors"


@dataclass(frozen=True)
class BuiltTokenTable(Built):
    """A row of bytes for each token, with the step between their levels."""

    extension = "table"
    width: int

    @property
    def row_type(self) -> np.dtype[Any]:
        return np.dtype([("step", "<f4"), ("levels", np.int8, self.width)])

    def make(self, folders: Sequence[Path]) -> bytes:
        weights = Weights(published_file(self.source, WEIGHTS_FILE, folders))
        content = io.BytesIO()
        for values in weights.row_blocks(TOKEN_TABLE, 4096):
            rows = np.empty(len(values), self.row_type)
            rows["step"] = np.maximum(abs(values).max(1), 1e-12) / 127
            rows["levels"] = np.rint(values / rows["step"][:, None])
            content.write(rows.tobytes())
        return content.getvalue()

    def rows(self, tokens: Iterable[int], folder: str | None) -> dict[int, Array]:
        """Read the rows of those tokens, and no others."""
        rows = {}
        _, table = self.open(folder)
        with table:
            for token in tokens:
                table.seek(token * self.row_type.itemsize)
                (row,) = np.frombuffer(table.read(self.row_type.itemsize), self.row_type)
                rows[token] = row["step"] * row["levels"]
        return rows


@dataclass(frozen=True)
class BuiltTokenizer(Built):
    extension = "json"

    def make(self, folders: Sequence[Path]) -> bytes:
        return published_file(self.source, TOKENIZER_FILE, folders).read_bytes()
