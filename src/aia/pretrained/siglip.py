"""The graphs of SigLIP's two towers (Zhai et al., 2023)."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph
from aia.pretrained.merging import Tokens, merge, sizes_of
from aia.pretrained.published import SIDE, TOKEN_TABLE, TOKENS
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
OUTSIDE = -1e4  # added to the attention on a token that has no patch in a view
NO_MERGING = (0,) * LAYERS
# Tokens fewer after each layer's attention. At 12, accuracy on training images only just matches SigLIP's.
MERGING = (10,) * LAYERS
TEXT_PLACES = "text_model.embeddings.position_embedding.weight"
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


def merging_image_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    return image_graph(weights, eight_bits, MERGING)


def image_graph(
    weights: Mapping[str, Array], eight_bits: bool = True, merging: Sequence[int] = NO_MERGING
) -> bytes:
    """The graph gives the embedding, the mean tokens of `AVERAGED_LAYERS`, and the windows' embeddings."""
    op = Graph(np.uint8, [SIDE, SIDE, 3])
    net = Transformer(op, eight_bits=eight_bits)
    part = affines(weights, "vision_model.")
    places = weights["vision_model.embeddings.position_embedding.weight"]

    half = np.full(3, 0.5)
    patches = net.patches(op.pixels(half, half), part("embeddings.patch_embedding"))
    tokens = Tokens(op("Add", patches, places), _patches_in_views(), GRID**2)
    means = []
    for number, fewer in enumerate(merging):
        tokens = _after_layer(net, tokens, _layer(part, number), fewer)
        if number in AVERAGED_LAYERS:
            normed = op("LayerNormalization", tokens.values, np.ones(places.shape[1]))
            shares = op("Div", op("Transpose", sizes_of(op, tokens)), float(GRID**2))
            means.append(op("MatMul", shares, normed))

    tokens = tokens._replace(values=net.norm(tokens.values, part("post_layernorm")))
    attended = _attended(op, tokens, weights)
    pooled = net.linear(attended, part("head.attention.out_proj"))
    wide = net.gelu(net.linear(net.norm(pooled, part("head.layernorm")), part("head.mlp.fc1")))
    embeddings = op("Add", pooled, net.linear(wide, part("head.mlp.fc2")))
    whole, windows = op.several(2, "Split", embeddings, [1, len(VIEWS) - 1])
    return op.finished((whole, 1.0), *((mean, AVERAGE_WEIGHT) for mean in means), (windows, 1.0))


def _patches_in_views() -> Array:
    """Return ones where a patch lies in a view, as (patches, views)."""
    masks = np.zeros((GRID, GRID, len(VIEWS)))
    for number, view in enumerate(VIEWS):
        masks[view.top : view.top + view.side, view.left : view.left + view.side, number] = 1
    return masks.reshape(-1, len(VIEWS))


def _after_layer(net: Transformer, tokens: Tokens, layer: Layer, fewer: int) -> Tokens:
    op = net.graph
    heads = net.heads(tokens.values, layer)
    matches = net.matches(heads)
    if tokens.length < GRID**2:  # a token draws the attention of all its patches
        matches = op("Add", matches, op("Log", op("Transpose", sizes_of(op, tokens))))
    tokens = tokens._replace(values=op("Add", tokens.values, net.mixed(matches, heads, layer)))
    if fewer:
        tokens = merge(op, tokens, heads.keys, fewer)
    return tokens._replace(values=op("Add", tokens.values, net.perceptron(tokens.values, layer)))


def _attended(op: Graph, tokens: Tokens, weights: Mapping[str, Array]) -> str:
    """Add the head's attention in each view. Its query is constant, so no token needs a key or a value."""
    prefix = "vision_model.head."
    query, key, value = np.split(weights[f"{prefix}attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(weights[f"{prefix}attention.in_proj_bias"], 3)
    by_head = (-1, HEAD, len(query))
    probe = (query * weights[f"{prefix}probe"].ravel()).sum(1) + query_bias
    sought = np.einsum("hd,hdc->hc", probe.reshape(-1, HEAD) / HEAD**0.5, key.reshape(by_head))

    matches = op("Unsqueeze", op("Gemm", sought, tokens.values, transB=1), [1])
    in_view = op("Max", op("Log", op("Transpose", tokens.patches)), OUTSIDE)
    shares = op("Softmax", op("Add", matches, in_view))
    mixed = op("MatMul", shares, tokens.values)
    values = op("MatMul", mixed, value.reshape(by_head).transpose(0, 2, 1))
    by_view = op("Reshape", op("Transpose", values, perm=[1, 0, 2]), [len(VIEWS), -1])
    return op("Add", by_view, value_bias)


def text_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """The graph takes the numbers of a phrase's padded tokens, and gives its embedding."""
    op = Graph(np.int64, [TOKENS])
    return _text_tower(op, op("Gather", weights[TOKEN_TABLE], "input"), weights, eight_bits)


def text_graph_without_table(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """The graph takes the tokens' rows of the table, which is too large to be a part of it."""
    op = Graph(np.float32, weights[TEXT_PLACES].shape)
    return _text_tower(op, "input", weights, eight_bits)


def _text_tower(op: Graph, words: str, weights: Mapping[str, Array], eight_bits: bool) -> bytes:
    net = Transformer(op, eight_bits=eight_bits)
    part = affines(weights, "text_model.")
    tokens = op("Add", words, weights[TEXT_PLACES])
    for number in range(LAYERS):
        tokens = net.layer(tokens, _layer(part, number))
    last = net.norm(op("Gather", tokens, [TOKENS - 1]), part("final_layer_norm"))
    return op.finished((net.linear(last, part("head")), 1.0))
