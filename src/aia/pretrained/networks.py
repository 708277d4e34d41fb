"""The networks that aia builds from published weights, and where it keeps them."""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import safetensors
import xxhash

from aia.errors import InputError
from aia.io.atomic import write_in_folder
from aia.io.cache_folder import cache_folder
from aia.pretrained import published
from aia.pretrained.published import SIDE, TOKENIZER_FILE, WEIGHTS_FILE, Published, published_file


class File(NamedTuple):
    name: str
    content: bytes


class Built(NamedTuple):
    """A file that is made from published ones."""

    key: str  # ends in its recipe, which stands for the builder's code; see `Saved.recipe`
    source: Published
    builder: str | None  # as module:function; None for the tokenizer, which is used as it is
    prefix: str = ""  # of the weights that the builder needs

    def file(self, folder: str | None = None) -> File:
        """From a folder or the cache, or else made now. `folder` is tried after ``AIA_BACKBONE``."""
        folders = [Path(place).expanduser() for place in (os.environ.get("AIA_BACKBONE"), folder) if place]
        for kept in self._kept([*folders, backbone_cache()]):
            return kept
        name = self._name(content := self._made(folders))
        try:
            write_in_folder(backbone_cache() / name, content)
        except InputError as error:
            warnings.warn(f"{error}; it will be built again at every start", stacklevel=1)
        return File(name, content)

    def _name(self, content: bytes) -> str:
        """With a checksum, so that a damaged file is passed over."""
        return f"{self.key}.{xxhash.xxh3_64_hexdigest(content)}.{'onnx' if self.builder else 'json'}"

    def _kept(self, folders: list[Path]) -> Iterator[File]:
        for folder in folders:
            with suppress(OSError):
                for path in folder.glob(f"{self.key}.*"):
                    if path.name == self._name(content := path.read_bytes()):
                        yield File(path.name, content)

    def _made(self, folders: list[Path]) -> bytes:
        if self.builder is None:
            return published_file(self.source, TOKENIZER_FILE, folders).read_bytes()
        build = resolve_name(f"aia.pretrained.{self.builder}")
        with safetensors.safe_open(published_file(self.source, WEIGHTS_FILE, folders), "np") as file:
            names = file.keys()
            return build({name: file.get_tensor(name) for name in names if name.startswith(self.prefix)})


class Network(NamedTuple):
    graph: Built
    embedding: int  # the first values of its output, by which photos are compared
    fast_weight: float  # of the features of `fast`, beside its own
    area: int = 0  # of its input, if that keeps the picture's shape
    windows: int = 0  # parts of the picture, whose embeddings end its output

    def size_for(self, height: int, width: int) -> tuple[int, int]:
        if not self.area:
            return SIDE, SIDE
        across = (self.area * min(max(width / height, 1 / 3), 3)) ** 0.5
        return 32 * round(self.area / across / 32), 32 * round(across / 32)


MOBILENET = Network(
    Built("mobilenetv3-1", published.MOBILENET, "mobilenet:image_graph"), 1280, 0.25, 288 * 192
)
SIGLIP = Network(Built("siglip-1", published.SIGLIP, "siglip:image_graph", "vision_"), 768, 0, windows=5)
DINOV2 = Network(Built("dinov2-1", published.DINOV2, "dinov2:image_graph"), 384, 0.35)
NETWORKS = {network.graph.source.name: network for network in (MOBILENET, SIGLIP, DINOV2)}
TEXT_TOWER = Built("siglip-text-1", published.SIGLIP, "siglip:text_graph", "text_")
TOKENIZER = Built("siglip-tokenizer-1", published.SIGLIP, None)


def backbone_cache() -> Path:
    return cache_folder() / "backbones"
