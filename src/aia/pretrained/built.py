"""The files that aia builds from published ones, and where it keeps them."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar, NamedTuple

import safetensors
import xxhash

from aia.errors import InputError
from aia.io.atomic import remove_abandoned, write_in_folder
from aia.io.cache_folder import cache_folder
from aia.pretrained.published import TOKENIZER_FILE, WEIGHTS_FILE, Published, published_file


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

    def file(self, folder: str | None = None) -> File:
        """Take it from a folder or the cache, or else make it now. ``AIA_BACKBONE`` goes before `folder`."""
        places = os.environ.get("AIA_BACKBONE"), folder
        folders = [Path(place).expanduser() for place in places if place]
        remove_abandoned(backbone_cache())
        for place in *folders, backbone_cache():
            if kept := self._kept_in(place):
                return kept
        content = self.make(folders)
        made = File(self._name(content), content)
        try:
            write_in_folder(backbone_cache() / made.name, made.content)
        except InputError as error:
            warnings.warn(f"{error}; it will be built again at every start", stacklevel=1)
        return made

    def _name(self, content: bytes) -> str:
        """The name holds a checksum, so that a damaged file is passed over."""
        return f"{self.key}.{xxhash.xxh3_64_hexdigest(content)}.{self.extension}"

    def _kept_in(self, folder: Path) -> File | None:
        with suppress(OSError):
            for path in folder.glob(f"{self.key}.*"):
                content = path.read_bytes()
                if path.name == self._name(content):
                    return File(path.name, content)
        return None


@dataclass(frozen=True)
class BuiltGraph(Built):
    extension = "onnx"
    builder: str  # as module:function, within this package
    prefix: str = ""  # of the weights that the builder needs

    def make(self, folders: Sequence[Path]) -> bytes:
        build = resolve_name(f"aia.pretrained.{self.builder}")
        with safetensors.safe_open(published_file(self.source, WEIGHTS_FILE, folders), "np") as file:
            names = file.keys()
            return build({name: file.get_tensor(name) for name in names if name.startswith(self.prefix)})


@dataclass(frozen=True)
class BuiltTokenizer(Built):
    extension = "json"

    def make(self, folders: Sequence[Path]) -> bytes:
        return published_file(self.source, TOKENIZER_FILE, folders).read_bytes()
