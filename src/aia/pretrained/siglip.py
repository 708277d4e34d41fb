"""The graphs of SigLIP's two towers (Zhai et al., 2023)."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph
from aia.pretrained.published import SIDE, TOKENS
from aia.pretrained.transformer import HEAD, LAYERS, Affine, Layer, Transformer, affines

Parts = Callable[[str], Affine]


class View(NamedTuple):
    """A square of patches."""

    top: int
    left: int
    side: int


GRID = 14  # patches along a side
# The whole, its quarters and its middle. A small thing that is lost in the whole shows in one of the others.
VIEWS = View(0, 0, GRID), View(0, 0, 7), View(0, 7, 7), View(7, 0, 7), View(7, 7, 7), View(4, 4, 6)
AVERAGED_LAYERS = 3, 9  # they keep the colours and textures that no caption names
AVERAGE_WEIGHT = 0.6
LAYER_NAMES = {
    "before_attention": "layer_norm1",
    "query": "self_attn.q_proj",
    "key": "self_attn.k_proj",
    "value": "self_attn.v_proj",
    "after_attention": "self_attn.out_proj",
    "before_perceptron": "layer_norm2",
    "widen": "mlp.fc1",
    "narrow": "mlp.fc2",
}


def _layer(part: Parts, number: int) -> Layer:
    return Layer(**{field: part(f"encoder.layers.{number}.{name}") for field, name in LAYER_NAMES.items()})


def image_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """The graph gives the embedding, the mean tokens of `AVERAGED_LAYERS`, and the windows' embeddings."""
    op = Graph(np.uint8, [SIDE, SIDE, 3])
    net = Transformer(op, eight_bits=eight_bits)
    part = affines(weights, "vision_model.")
    places = weights["vision_model.embeddings.position_embedding.weight"]
    count, width = places.shape

    half = np.full(3, 0.5)
    patches = net.patches(op.pixels(half, half), part("embeddings.patch_embedding"))
    tokens = op("Add", patches, places)
    means = []
    for number in range(LAYERS):
        tokens = net.layer(tokens, _layer(part, number))
        if number in AVERAGED_LAYERS:
            normed = op("LayerNormalization", tokens, np.ones(width))
            means.append(op("MatMul", np.full((1, count), 1 / count), normed))

    attended = _attended(op, net.norm(tokens, part("post_layernorm")), weights)
    pooled = net.linear(attended, part("head.attention.out_proj"))
    wide = net.gelu(net.linear(net.norm(pooled, part("head.layernorm")), part("head.mlp.fc1")))
    embeddings = op("Add", pooled, net.linear(wide, part("head.mlp.fc2")))
    whole, windows = op.several(2, "Split", embeddings, [1, len(VIEWS) - 1])
    return op.finished((whole, 1.0), *((mean, AVERAGE_WEIGHT) for mean in means), (windows, 1.0))


def _view_masks() -> Array:
    """Return what is added to the attention on each patch in each view, as (views, patches)."""
    masks = np.full((len(VIEWS), GRID, GRID), -1e4)
    for mask, view in zip(masks, VIEWS, strict=True):
        mask[view.top : view.top + view.side, view.left : view.left + view.side] = 0
    return masks.reshape(len(VIEWS), -1)


def _attended(op: Graph, tokens: str, weights: Mapping[str, Array]) -> str:
    """Add the head's attention in each view. Its query is constant, so no token needs a key or a value."""
    prefix = "vision_model.head."
    query, key, value = np.split(weights[f"{prefix}attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(weights[f"{prefix}attention.in_proj_bias"], 3)
    by_head = (-1, HEAD, len(query))
    probe = (query * weights[f"{prefix}probe"].ravel()).sum(1) + query_bias
    sought = np.einsum("hd,hdc->hc", probe.reshape(-1, HEAD) / HEAD**0.5, key.reshape(by_head))

    matches = op("Unsqueeze", op("Gemm", sought, tokens, transB=1), [1])
    shares = op("Softmax", op("Add", matches, _view_masks()))
    mixed = op("MatMul", shares, tokens)
    values = op("MatMul", mixed, value.reshape(by_head).transpose(0, 2, 1))
    by_view = op("Reshape", op("Transpose", values, perm=[1, 0, 2]), [len(VIEWS), -1])
    return op("Add", by_view, value_bias)


def text_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """The graph takes the numbers of a phrase's padded tokens, and gives its embedding."""
    op = Graph(np.int64, [TOKENS])
    net = Transformer(op, eight_bits=eight_bits)
    part = affines(weights, "text_model.")
    words = op("Gather", weights["text_model.embeddings.token_embedding.weight"], "input")
    tokens = op("Add", words, weights["text_model.embeddings.position_embedding.weight"])
    for number in range(LAYERS):
        tokens = net.layer(tokens, _layer(part, number))
    last = net.norm(op("Gather", tokens, [TOKENS - 1]), part("final_layer_norm"))
    return op.finished((net.linear(last, part("head")), 1.0))
