"""The layers of a transformer encoder, as both of SigLIP's towers and DINOv2 have them."""

from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import RUNTIME, Graph

LAYERS = 12
HEAD = 64  # values of one head of attention
SCALE = float(np.float32(HEAD**-0.25) ** 2)  # 1 / √HEAD, rounded as PyTorch exports it; see dinov2.py


class Affine(NamedTuple):
    weight: Array  # (outputs, inputs), or one value for each
    bias: Array


def affines(weights: Mapping[str, Array], prefix: str) -> Callable[[str], Affine]:
    return lambda name: Affine(weights[f"{prefix}{name}.weight"], weights[f"{prefix}{name}.bias"])


class Layer(NamedTuple):
    before_attention: Affine
    query: Affine
    key: Affine
    value: Affine
    after_attention: Affine
    before_perceptron: Affine
    widen: Affine
    narrow: Affine


class Heads(NamedTuple):
    """Each is (heads, tokens, values)."""

    queries: str
    keys: str
    values: str


class Transformer:
    """Adds operations on (tokens, width) to a graph. Without `eight_bits` it serves as a reference."""

    gelu_operation: ClassVar[str] = "FastGelu"

    def __init__(self, graph: Graph, *, eight_bits: bool) -> None:
        self.graph = graph
        self.eight_bits = eight_bits

    def patches(self, pixels: str, embedding: Affine) -> str:
        op = self.graph
        width, _, patch, _ = embedding.weight.shape
        planes = op("Conv", pixels, embedding.weight, embedding.bias, strides=[patch, patch])
        return op("Transpose", op("Reshape", planes, [width, -1]))

    def layer(self, tokens: str, layer: Layer) -> str:
        tokens = self.graph("Add", tokens, self.attention(tokens, layer))
        return self.graph("Add", tokens, self.perceptron(tokens, layer))

    def perceptron(self, tokens: str, layer: Layer) -> str:
        normed = self.norm(tokens, layer.before_perceptron)
        wide = self.gelu(self.quick_linear(normed, layer.widen))
        return self.narrowed(wide, layer.narrow)

    def narrowed(self, wide: str, affine: Affine) -> str:
        """Tokens differ most here, so the eight bits are spread over each one's own range."""
        if not self.eight_bits:
            return self.linear(wide, affine)
        op = self.graph
        # Nothing lies far below zero after a GELU, so the highest value gives the range.
        ranges = op("Max", op("ReduceMax", wide, [-1]), 0.2)
        levelled = op("Mul", wide, op("Reciprocal", ranges))
        narrow = self.quick_linear(levelled, Affine(affine.weight, 0 * affine.bias))
        return op("Add", op("Mul", narrow, ranges), affine.bias)

    def attention(self, tokens: str, layer: Layer) -> str:
        heads = self.heads(tokens, layer)
        return self.mixed(self.matches(heads), heads, layer)

    def heads(self, tokens: str, layer: Layer) -> Heads:
        op = self.graph
        width = len(layer.query.bias)
        projections = layer.query, layer.key, layer.value
        together = Affine(
            np.concatenate([each.weight for each in projections]),
            np.concatenate([each.bias for each in projections]),
        )
        projected = self.quick_linear(self.norm(tokens, layer.before_attention), together)
        by_token = op("Reshape", projected, [-1, 3 * width // HEAD, HEAD])
        by_head = op("Transpose", by_token, perm=[1, 0, 2])
        return Heads(*op.several(3, "Split", by_head, num_outputs=3))

    def matches(self, heads: Heads) -> str:
        """Return the logarithms of the attention's shares, up to a constant."""
        return self.graph("FusedMatMul", heads.queries, heads.keys, transB=1, alpha=SCALE, domain=RUNTIME)

    def mixed(self, matches: str, heads: Heads, layer: Layer) -> str:
        op = self.graph
        by_head = op("MatMul", op("Softmax", matches), heads.values)
        by_token = op("Reshape", op("Transpose", by_head, perm=[1, 0, 2]), [-1, len(layer.query.bias)])
        return self.quick_linear(by_token, layer.after_attention)

    def norm(self, tokens: str, affine: Affine) -> str:
        return self.graph("LayerNormalization", tokens, *affine, epsilon=1e-6)

    def gelu(self, values: str) -> str:
        return self.graph(self.gelu_operation, values, domain=RUNTIME)

    def linear(self, tokens: str, affine: Affine) -> str:
        return self.graph("Add", self.graph("MatMul", tokens, affine.weight.T), affine.bias)

    def quick_linear(self, tokens: str, affine: Affine) -> str:
        if not self.eight_bits:
            return self.linear(tokens, affine)
        return self.graph.eight_bit_product(tokens, *affine)
