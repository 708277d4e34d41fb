"""The pretrained image model of a preset: which it is, and how it is found again."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from aia._base.arrays import Array
from aia._base.saved import NewerModel, Stage
from aia.errors import InputError
from aia.pretrained.built import File
from aia.pretrained.mobilenet_compiled import CompiledMobileNet
from aia.pretrained.networks import COMPILED_MOBILENET, NETWORKS, USUAL_IMAGE_SIDE, Network
from aia.pretrained.onnx_file import IMAGENET_LEVELS, Levels, OnnxFile, pinned_file
from aia.pretrained.panoramas import aspect_of, parts_along
from aia.pretrained.phrases import TextTower
from aia.pretrained.published import WEIGHTS_FILE, sha256_of
from aia.pretrained.runtime import open_session

USUAL_FAST_WEIGHT = 0.35
_NO_WINDOWS = np.zeros(0, np.float32)
_opening = threading.Lock()


class Output(NamedTuple):
    vector: Array  # what methods learn from; it starts with the embedding
    windows: Array = _NO_WINDOWS  # the embeddings of parts of the picture, one after another


type Runner = Callable[[Array], Output]


@dataclass(frozen=True, eq=False)
class Backbone(Stage, ABC):
    @property
    @abstractmethod
    def key(self) -> str:
        """A name that is the same for backbones that give the same vectors."""

    @property
    def fast_weight(self) -> float:
        """The weight of the features of `fast` beside its vector."""
        return USUAL_FAST_WEIGHT

    @property
    def image_side(self) -> int:
        """The long side that images are read at."""
        return USUAL_IMAGE_SIDE

    @property
    def least_side(self) -> int | None:
        """See `read_image`."""
        return None

    @abstractmethod
    def weights(self) -> dict[str, Any]:
        """Say which weights it needs, but not where they were."""

    @abstractmethod
    def file(self) -> File:
        """Find or build the file that it runs from."""

    @abstractmethod
    def new_runner(self) -> Runner: ...

    def embedding_length(self, vector_length: int) -> int:
        return vector_length

    def text_tower(self) -> TextTower | None:
        return None

    @cached_property
    def _runner(self) -> Runner:
        return self.new_runner()

    def open(self) -> Runner:
        """The first call takes time, which cached photos never spend."""
        with _opening:
            return self._runner

    def run(self, rgb: Array) -> Output:
        return self.open()(rgb)


@dataclass(frozen=True, eq=False)
class PublishedNetwork(Backbone):
    kind = "published"
    name: str
    folder: str | None  # where its weights were, if not on the hub

    def __post_init__(self) -> None:
        if self.name not in NETWORKS:
            raise NewerModel(f"the network {self.name}")

    @property
    def network(self) -> Network:
        return NETWORKS[self.name]

    @property
    def key(self) -> str:
        return self.network.graph.key

    @property
    def fast_weight(self) -> float:
        return self.network.fast_weight

    @property
    def image_side(self) -> int:
        return self.network.image_side

    @property
    def least_side(self) -> int | None:
        return self.network.least_side

    def weights(self) -> dict[str, Any]:
        source = self.network.graph.source
        return {"name": source.name, "revision": source.revision, "sha256": source.digests[WEIGHTS_FILE]}

    def file(self) -> File:
        return self.network.graph.file(self.folder)

    def new_runner(self) -> Runner:
        network = self.network
        session = open_session(self.file().content)

        def once(rgb: Array) -> Output:
            (values,) = session.run(None, {"input": network.fit_input(rgb)})
            own = len(values) - network.windows * network.embedding
            return Output(values[:own], values[own:])

        def run(rgb: Array) -> Output:
            whole = once(rgb)
            if aspect_of(rgb) <= network.panorama:
                return whole
            parts = [once(part).vector[: network.embedding] for part in parts_along(rgb, network.windows)]
            return Output(whole.vector, np.resize(parts, len(whole.windows)))

        return run

    def embedding_length(self, vector_length: int) -> int:
        return self.network.embedding

    def text_tower(self) -> TextTower | None:
        text = self.network.text
        return None if text is None else TextTower(text, self.folder)


@dataclass(frozen=True, eq=False)
class CompiledNetwork(PublishedNetwork):
    """MobileNetV3 in `aia_core`. Its vectors differ a little from the graph's, which stored models keep."""

    kind = "compiled"

    def __post_init__(self) -> None:
        if self.name != COMPILED_MOBILENET.name:
            raise NewerModel(f"the compiled network {self.name}")

    @property
    def network(self) -> Network:
        return COMPILED_MOBILENET

    def new_runner(self) -> Runner:
        compiled = CompiledMobileNet(self.file().content)
        fit_input = self.network.fit_input
        return lambda rgb: Output(compiled(fit_input(rgb)))


@dataclass(frozen=True, eq=False)
class OwnFile(Backbone):
    """A user's own ONNX file, pinned by its SHA-256."""

    kind = "file"
    path: str
    digest: str
    mean: list[float]
    deviation: list[float]

    @property
    def key(self) -> str:
        return "file-" + xxhash.xxh3_128_hexdigest(repr([self.digest, self.mean, self.deviation]).encode())

    def weights(self) -> dict[str, Any]:
        return {"name": Path(self.path).name, "revision": None, "sha256": self.digest}

    def file(self) -> File:
        return File(Path(self.path).name, pinned_file(self.path, self.digest))

    def new_runner(self) -> Runner:
        model = OnnxFile(self.path, self.file().content, Levels(self.mean, self.deviation))
        return lambda rgb: Output(model(rgb))


@dataclass(frozen=True, eq=False)
class ExportedNetwork(Backbone):
    """A file that was exported from a published network, which stands in for it when it is gone."""

    kind = "exported"
    export: OwnFile
    original: PublishedNetwork

    def _at_hand(self) -> Backbone:
        try:
            self.export.file()
        except InputError:
            return self.original
        return self.export

    @property
    def key(self) -> str:
        return self.export.key

    def weights(self) -> dict[str, Any]:
        return self.original.weights()

    def file(self) -> File:
        return self._at_hand().file()

    def new_runner(self) -> Runner:
        return self._at_hand().new_runner()

    def embedding_length(self, vector_length: int) -> int:
        return self.original.embedding_length(vector_length)


type AnyBackbone = PublishedNetwork | CompiledNetwork | OwnFile | ExportedNetwork


def find_backbone(source: str, levels: Levels | None) -> AnyBackbone:
    """`source` is a network's name, a folder with its weights, or an ONNX file, which may have `levels`."""
    path = Path(source).expanduser().absolute()
    if source in NETWORKS:
        published = _for_new_model(source, None)
    elif digest := sha256_of(path):
        backbone = OwnFile(str(path), digest, *(levels or IMAGENET_LEVELS))
        backbone.open()  # a file that is no image model is refused before any photo is read
        return backbone
    else:
        published = _for_new_model(_network_in(path, source), str(path))
    if levels:
        raise InputError(f"mean and deviation are for an ONNX file; {published.name} has its own")
    return published


def _for_new_model(name: str, folder: str | None) -> PublishedNetwork:
    kind = CompiledNetwork if name == COMPILED_MOBILENET.name else PublishedNetwork
    return kind(name, folder)


def _network_in(folder: Path, source: str) -> str:
    digest = sha256_of(folder / WEIGHTS_FILE)
    for name, network in NETWORKS.items():
        if network.graph.source.digests[WEIGHTS_FILE] == digest:
            return name
    if digest:
        problem = f"by its SHA-256, its {WEIGHTS_FILE} is none of"
    else:
        problem = f"the backbone is no file that can be read, no folder with {WEIGHTS_FILE}, and none of"
    raise InputError(f"{source}: {problem} {', '.join(NETWORKS)}. Export any other network to an ONNX file")
