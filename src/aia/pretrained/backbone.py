"""The pretrained image model of a preset: which it is, and how it is found again."""

import threading
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import xxhash

from aia._base.arrays import Array
from aia._base.saved import NewerModel, Saved
from aia.errors import InputError
from aia.images.finishing import resized
from aia.pretrained.networks import DINOV2, NETWORKS, SIGLIP, File, Network
from aia.pretrained.onnx_file import OnnxFile, pinned_file, resized_by_pillow
from aia.pretrained.published import IMAGENET_DEVIATION, IMAGENET_MEAN, WEIGHTS_FILE, sha256_of
from aia.pretrained.runtime import open_session

_opening = threading.Lock()


class Backbone(Saved):
    """A published network or an ONNX file. With both, the network stands in when the file is gone."""

    name: str | None = None  # of the network
    folder: str | None = None  # where its weights were, if not on the hub
    file: str | None = None
    digest: str | None = None  # of the file
    saved = {key: key for key in ("name", "folder", "file", "digest", "mean", "deviation")}

    def __init__(self, mean: Any = None, deviation: Any = None) -> None:
        self.own_levels = mean is not None or deviation is not None
        self.mean = _levels("mean", IMAGENET_MEAN.tolist() if mean is None else mean, 0)
        self.deviation = _levels(
            "deviation", IMAGENET_DEVIATION.tolist() if deviation is None else deviation, 1e-3
        )
        self._run: Callable[[Array], Array] | None = None

    def choose(self, source: str) -> None:
        """`source` is a network's name, a folder with its weights, or an ONNX file."""
        path = Path(source).expanduser().absolute()
        if source in NETWORKS:
            self.name = source
        elif digest := sha256_of(path):
            self.file, self.digest = str(path), digest
        else:
            self.name, self.folder = _network_in(path, source), str(path)
        if self.name and self.own_levels:
            raise InputError(f"mean and deviation are for an ONNX file; {self.name} has its own")

    @property
    def network(self) -> Network | None:
        if self.name and self.name not in NETWORKS:
            raise NewerModel(f"the network {self.name}")
        return NETWORKS[self.name] if self.name else None

    @property
    def reads_text(self) -> bool:
        return self.network is SIGLIP

    @property
    def key(self) -> str:
        """The same for backbones that give the same vectors."""
        if self.network and not self.file:
            return self.network.graph.key
        return "file-" + xxhash.xxh3_128_hexdigest(repr([self.digest, self.mean, self.deviation]).encode())

    def needs(self) -> dict[str, Any]:
        """The weights, without saying where they were."""
        if source := self.network and self.network.graph.source:
            return {"name": source.name, "revision": source.revision, "sha256": source.digests[WEIGHTS_FILE]}
        return {"name": Path(self.file or "").name, "revision": None, "sha256": self.digest}

    def graph(self) -> File:
        if self.file and self.digest:
            try:
                return File(Path(self.file).name, pinned_file(self.file, self.digest))
            except InputError:
                if not self.network:
                    raise
        assert self.network
        return self.network.graph.file(self.folder)

    def open(self) -> Callable[[Array], Array]:
        """From an RGB picture to its vector. The first call takes time, which cached photos never spend."""
        with _opening:
            if self._run is None:
                (name, graph), network = self.graph(), self.network
                if network is None or name == Path(self.file or "").name:
                    self._run = OnnxFile(str(self.file), graph, self.mean, self.deviation)
                else:
                    self._run = _runner(open_session(graph), network)
        return self._run

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_run": None}


def _runner(session: Any, network: Network) -> Callable[[Array], Array]:
    resize = resized_by_pillow if network is DINOV2 else resized
    return lambda rgb: session.run(None, {"input": resize(rgb, *network.size_for(*rgb.shape[:2]))})[0]


def _levels(name: str, value: Any, least: float) -> list[float]:
    values: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    if len(values) not in (1, 3) or not all(isinstance(v, Real) and least <= float(v) <= 1 for v in values):
        raise InputError(f"{name} must be one or three numbers from {least:g} to 1, got {value!r}")
    return [float(each) for each in values] * (3 // len(values))


def _network_in(folder: Path, source: str) -> str:
    digest = sha256_of(folder / WEIGHTS_FILE)
    for name, network in NETWORKS.items():
        if network.graph.source.digests[WEIGHTS_FILE] == digest:
            return name
    problem = (
        f"by its SHA-256, its {WEIGHTS_FILE} is none of"
        if digest
        else f"the backbone is no file that can be read, no folder with {WEIGHTS_FILE}, and none of"
    )
    raise InputError(f"{source}: {problem} {', '.join(NETWORKS)}. Export any other network to an ONNX file")
