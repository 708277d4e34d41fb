"""The graphs of SigLIP's two towers (Zhai et al., 2023)."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph
from aia.pretrained.published import SIDE, TOKENS
from aia.pretrained.transformer import HEAD, LAYERS, Affine, Layer, Transformer, affines

Parts = Callable[[str], Affine]
AVERAGED_LAYERS, AVERAGE_WEIGHT = (3, 9), 0.6  # they keep the colours and textures that no caption names
# Squares of patches, as top, left and side: the whole, its quarters and its middle. A small thing that is
# lost in the whole shows in one of the others.
VIEWS = (0, 0, 14), (0, 0, 7), (0, 7, 7), (7, 0, 7), (7, 7, 7), (4, 4, 6)


def image_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """Gives the embedding, the mean tokens of `AVERAGED_LAYERS`, and the other views' embeddings."""
    op, part = Graph(np.uint8, [SIDE, SIDE, 3]), affines(weights, "vision_model.")
    net = Transformer(op, eight_bits=eight_bits, exact_gelu=False, steady=True)
    half = np.full(3, 0.5)
    patches = net.patches(op.pixels(half, half), part("embeddings.patch_embedding"))
    places = weights["vision_model.embeddings.position_embedding.weight"]
    states = list(net.layers(op("Add", patches, places), _layers(part)))
    attended = _attended(net, net.norm(states[-1], part("post_layernorm")), weights)
    pooled = net.linear(attended, part("head.attention.out_proj"))
    wide = net.gelu(net.linear(net.norm(pooled, part("head.layernorm")), part("head.mlp.fc1")))
    ones, evenly = np.ones(places.shape[1]), np.full((1, len(places)), 1 / len(places))
    means = [op("MatMul", evenly, op("LayerNormalization", states[n], ones)) for n in AVERAGED_LAYERS]
    embeddings = op("Add", pooled, net.linear(wide, part("head.mlp.fc2")))
    whole, windows = op.several(2, "Split", embeddings, [1, len(VIEWS) - 1])
    return op.finished((whole, 1.0), *((mean, AVERAGE_WEIGHT) for mean in means), (windows, 1.0))


def _attended(net: Transformer, tokens: str, weights: Mapping[str, Array]) -> str:
    """The head's attention in each view. Its query is constant, so no token needs a key or a value."""
    op, name = net.graph, "vision_model.head."
    query, key, value = np.split(weights[f"{name}attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(weights[f"{name}attention.in_proj_bias"], 3)
    by_head = (-1, HEAD, len(query))
    probe = (query * weights[f"{name}probe"].ravel()).sum(1) + query_bias
    sought = np.einsum("hd,hdc->hc", probe.reshape(-1, HEAD) / HEAD**0.5, key.reshape(by_head))
    outside = np.full((len(VIEWS), VIEWS[0][2], VIEWS[0][2]), -1e4)
    for mask, (top, left, side) in zip(outside, VIEWS, strict=True):
        mask[top : top + side, left : left + side] = 0
    matches = op("Unsqueeze", op("Gemm", sought, tokens, transB=1), [1])
    shares = op("Softmax", op("Add", matches, outside.reshape(len(VIEWS), -1)))
    values = op("MatMul", op("MatMul", shares, tokens), value.reshape(by_head).transpose(0, 2, 1))
    return op("Add", op("Reshape", op("Transpose", values, perm=[1, 0, 2]), [len(VIEWS), -1]), value_bias)


def text_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """From the numbers of a phrase's padded tokens to its embedding."""
    op, part = Graph(np.int64, [TOKENS]), affines(weights, "text_model.")
    net = Transformer(op, eight_bits=eight_bits, exact_gelu=False, steady=True)
    words = op("Gather", weights["text_model.embeddings.token_embedding.weight"], "input")
    tokens = op("Add", words, weights["text_model.embeddings.position_embedding.weight"])
    *_, tokens = net.layers(tokens, _layers(part))
    last = net.norm(op("Gather", tokens, [TOKENS - 1]), part("final_layer_norm"))
    return op.finished((net.linear(last, part("head")), 1.0))


def _layers(part: Parts) -> Iterator[Layer]:
    attention = (f"self_attn.{kind}_proj" for kind in ("q", "k", "v", "out"))
    names = "layer_norm1", *attention, "layer_norm2", "mlp.fc1", "mlp.fc2"
    return (Layer(*(part(f"encoder.layers.{number}.{name}") for name in names)) for number in range(LAYERS))
