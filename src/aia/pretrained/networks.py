"""The published networks that aia knows."""

import math
from collections.abc import Callable
from typing import NamedTuple

from aia._base.arrays import Array
from aia.images.finishing import resized
from aia.pretrained import published
from aia.pretrained.built import BuiltGraph, BuiltLayers, BuiltTokenizer, BuiltTokenTable
from aia.pretrained.onnx_file import resized_by_pillow
from aia.pretrained.published import SIDE
from aia.pretrained.text_models import EnglishText, MultilingualText, TextModel

USUAL_IMAGE_SIDE = 336
PHONE_THUMBNAIL = 320  # the long side of the one in a HEIC file, which spares decoding the photo
MOBILENET_AREA = 288 * 192
MOBILENET_STRIDE = 32
WIDEST = 3  # times its height


class Network(NamedTuple):
    graph: BuiltGraph
    fit_input: Callable[[Array], Array]  # brings an RGB picture to the size that the graph takes
    embedding: int  # the first values of its output, by which photos are compared
    fast_weight: float  # of the features of `fast`, beside its own
    windows: int = 0  # parts of the picture, whose embeddings end its output
    text: TextModel | None = None
    image_side: int = USUAL_IMAGE_SIDE  # the long side that images are read at
    least_side: int | None = None  # one that will do, where it is much quicker to read
    panorama: float = math.inf  # the aspect above which each window is run on its own

    @property
    def name(self) -> str:
        return self.graph.source.name


def size_in_own_shape(height: int, width: int) -> tuple[int, int]:
    """Return the size at which MobileNetV3 sees a picture."""
    aspect = min(max(width / height, 1 / WIDEST), WIDEST)
    across = (MOBILENET_AREA * aspect) ** 0.5
    rows = round(MOBILENET_AREA / across / MOBILENET_STRIDE)
    columns = round(across / MOBILENET_STRIDE)
    return MOBILENET_STRIDE * rows, MOBILENET_STRIDE * columns


def _in_own_shape(rgb: Array) -> Array:
    return resized(rgb, *size_in_own_shape(*rgb.shape[:2]))


def _square(rgb: Array) -> Array:
    return resized(rgb, SIDE, SIDE)


def _square_by_pillow(rgb: Array) -> Array:
    return resized_by_pillow(rgb, SIDE, SIDE)


SIGLIP_TEXT = EnglishText(
    BuiltGraph("siglip-text-1", published.SIGLIP, "siglip:text_graph"),
    BuiltTokenizer("siglip-tokenizer-1", published.SIGLIP),
)
SIGLIP = Network(
    BuiltGraph("siglip-1", published.SIGLIP, "siglip:image_graph"),
    _square,
    embedding=768,
    fast_weight=0,
    windows=5,
    text=SIGLIP_TEXT,
)
SIGLIP2_TEXT = MultilingualText(
    BuiltGraph("siglip2-text-1", published.SIGLIP2, "siglip:text_graph_without_table"),
    BuiltTokenizer("siglip2-tokenizer-1", published.SIGLIP2),
    BuiltTokenTable("siglip2-tokens-1", published.SIGLIP2, width=768),
)
SIGLIP2 = SIGLIP._replace(
    graph=BuiltGraph("siglip2-1", published.SIGLIP2, "siglip:merging_image_graph"),
    text=SIGLIP2_TEXT,
    panorama=2.3,  # a phone's screen is below that
    image_side=PHONE_THUMBNAIL,
)
MOBILENET = Network(
    BuiltGraph("mobilenetv3-1", published.MOBILENET, "mobilenet:image_graph"),
    _in_own_shape,
    embedding=1280,
    fast_weight=0.25,
)
COMPILED_MOBILENET = MOBILENET._replace(
    graph=BuiltLayers("mobilenetv3-2", published.MOBILENET, "mobilenet_rounding:rounded_network"),
    fast_weight=0,
    image_side=PHONE_THUMBNAIL,
    least_side=240,  # an eighth of 1,920
)
DINOV2 = Network(
    BuiltGraph("dinov2-1", published.DINOV2, "dinov2:image_graph"),
    _square_by_pillow,
    embedding=384,
    fast_weight=0.35,
)
NETWORKS = {network.name: network for network in (MOBILENET, SIGLIP2, SIGLIP, DINOV2)}
