"""Measures MobileNetV3's channels on training photos, and writes the ranges by which aia rounds it.

New ranges change every vector. So they need a new file and network, beside those that stored models use.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aia._base.arrays import Array
from aia.images.reading import read_image
from aia.labels.sources import read_labels
from aia.pretrained import networks, published
from aia.pretrained.built import Weights
from aia.pretrained.mobilenet_layers import Block, Layer, Layers, read_layers
from aia.pretrained.mobilenet_rounding import RANGES_FILE
from bench.common import DATA

COLLECTIONS = "voc", "corel5k"
FOR_RANGES = 96  # photos of each
FOR_AXES = 750
AXES = 128
# Patterns open gates of this stage that photos keep shut, so its ranges are taken before the gates.
UNGATED_STAGE = "blocks.2."
EARLY_BLOCKS = 7  # whose means join the vector
LEAST_DEVIATION = 0.1  # of the median, so that a channel that hardly varies is not blown up


def hard_sigmoid(values: Array) -> Array:
    return np.clip(values / 6 + 0.5, 0, 1)


def activated(values: Array, layer: Layer) -> Array:
    if layer.activation == "swish":
        return values * hard_sigmoid(values)
    return np.maximum(values, 0) if layer.activation == "relu" else values


def windows(planes: Array, layer: Layer) -> Array:
    """Return what the layer sees, as (rows, columns, side, side, channels)."""
    side = layer.kernels.shape[-1]
    padded = np.pad(planes, [(side // 2, side // 2), (side // 2, side // 2), (0, 0)])
    views = sliding_window_view(padded, (side, side), (0, 1))
    return views[:: layer.stride, :: layer.stride].transpose(0, 1, 3, 4, 2)


def dense(inputs: Array, layer: Layer) -> Array:
    return activated(inputs @ layer.matrix.T + layer.bias, layer)


class FloatPass:
    """One picture through the network in float32, with what its layers met."""

    def __init__(self, layers: Layers, rgb: Array) -> None:
        self.inputs: dict[str, Array] = {}  # of the 1 × 1 layers and the stem, as (pixels, channels)
        self.ungated: dict[str, Array] = {}  # the same before their gates, where that decides the range
        self.means: list[Array] = []  # of each block's filtered channels
        planes = ((rgb / 255 - published.IMAGENET_MEAN) / published.IMAGENET_DEVIATION).astype(np.float32)
        for block in layers.blocks:
            planes = self.block(planes, block)
        planes = self.convolve(planes, layers.last)
        self.peaks = planes.max((0, 1))
        self.head = dense(planes.mean((0, 1)), layers.head)

    def convolve(self, planes: Array, layer: Layer) -> Array:
        patches = windows(planes, layer)
        rows, columns = patches.shape[:2]
        self.inputs[layer.name] = patches.reshape(rows * columns, -1)
        return dense(self.inputs[layer.name], layer).reshape(rows, columns, -1)

    def block(self, planes: Array, block: Block) -> Array:
        wide = self.convolve(planes, block.widen)
        taps = block.depthwise.kernels[:, 0].transpose(1, 2, 0).copy()
        sums = np.einsum("yxijc,ijc->yxc", windows(wide, block.depthwise), taps)
        filtered = activated(sums + block.depthwise.bias, block.depthwise)
        self.means.append(filtered.mean((0, 1), dtype=float).astype(np.float32))
        if block.narrow.name.startswith(UNGATED_STAGE):
            self.ungated[block.narrow.name] = filtered.reshape(-1, filtered.shape[-1])
        if block.gate:
            squeezed = np.maximum(dense(self.means[-1], block.gate.reduce), 0)
            filtered = filtered * hard_sigmoid(dense(squeezed, block.gate.expand))
        shortcuts = {"input": planes, "wide": wide, "none": 0}
        return self.convolve(filtered, block.narrow) + shortcuts[block.shortcut]


def published_layers() -> Layers:
    return read_layers(Weights(published.published_file(published.MOBILENET, published.WEIGHTS_FILE, [])))


def training_photos(count: int) -> Iterator[Array]:
    """Yield so many from each collection."""
    network = networks.COMPILED_MOBILENET
    for name in COLLECTIONS:
        images = read_labels(DATA / name / "train.csv").images
        for place in np.random.default_rng(0).permutation(len(images))[:count]:
            yield network.fit_input(read_image(images[place], network.image_side))


def input_ranges(passes: Iterable[FloatPass]) -> dict[str, Array]:
    """Return the least, greatest and mean value of each layer's input channels."""
    seen = defaultdict(list)
    for result in passes:
        for name, inputs in result.inputs.items():
            widest = result.ungated.get(name, inputs)
            seen[name].append([widest.min(0), widest.max(0), inputs.mean(0)])
    ranges = {}
    for name, by_picture in seen.items():
        lows, highs, means = np.swapaxes(by_picture, 0, 1)
        ranges[name] = np.array([lows.min(0), highs.max(0), means.mean(0)])
    return ranges


def centres_and_deviations(rows: Array) -> Array:
    deviations = rows.std(0)
    return np.array([rows.mean(0), np.maximum(deviations, LEAST_DEVIATION * np.median(deviations))])


def usual_outputs(passes: Iterable[FloatPass]) -> dict[str, Array]:
    """Return what standardises the early means and the peaks, and the means' half-whitened principal axes."""
    means = []
    peaks = []
    for result in passes:
        means.append(np.concatenate(result.means[:EARLY_BLOCKS]))
        peaks.append(result.peaks)
    usual_means = centres_and_deviations(np.array(means))
    centres, deviations = usual_means
    _, lengths, axes = np.linalg.svd((means - centres) / deviations, full_matrices=False)
    return {
        "means": usual_means,
        "mean_axes": axes[:AXES] / np.sqrt(lengths[:AXES, None] / lengths[0]),
        "peaks": centres_and_deviations(np.array(peaks)),
    }


@click.command(help=__doc__)
def main() -> None:
    layers = published_layers()
    ranges = input_ranges(FloatPass(layers, rgb) for rgb in training_photos(FOR_RANGES))
    ranges |= usual_outputs(FloatPass(layers, rgb) for rgb in training_photos(FOR_AXES))
    path = Path(__file__).parents[1] / "src/aia/pretrained" / RANGES_FILE
    np.savez_compressed(path, **{name: values.astype(np.float16) for name, values in ranges.items()})
    click.echo(path)


if __name__ == "__main__":
    main()
