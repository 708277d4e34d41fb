"""The layers of a transformer encoder, as both of SigLIP's towers and DINOv2 have them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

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
    gains: tuple[Array, Array] | None = None  # of what the attention and the perceptron add


class Transformer:
    """Adds operations on (tokens, width) to a graph."""

    def __init__(self, graph: Graph, *, eight_bits: bool, exact_gelu: bool, steady: bool) -> None:
        """With `steady`, eight bits are spread over each token's own range where tokens differ most."""
        self.graph, self.eight_bits, self.exact_gelu, self.steady = graph, eight_bits, exact_gelu, steady

    def patches(self, pixels: str, embedding: Affine) -> str:
        op, (width, _, patch, _) = self.graph, embedding.weight.shape
        return op(
            "Transpose", op("Reshape", op("Conv", pixels, *embedding, strides=[patch] * 2), [width, -1])
        )

    def layers(self, tokens: str, layers: Iterable[Layer]) -> Iterator[str]:
        """The tokens after each."""
        for layer in layers:
            for number, step in enumerate([self.attention, self.perceptron]):
                added = step(tokens, layer)
                tokens = self.graph(
                    "Add", tokens, self.graph("Mul", added, layer.gains[number]) if layer.gains else added
                )
            yield tokens

    def perceptron(self, tokens: str, layer: Layer) -> str:
        op, wide = (
            self.graph,
            self.gelu(self.quick_linear(self.norm(tokens, layer.before_perceptron), layer.widen)),
        )
        if not (self.eight_bits and self.steady):
            return self.quick_linear(wide, layer.narrow)
        # Nothing lies far below zero after a GELU, so the highest value gives the range.
        ranges, unbiased = (
            op("Max", op("ReduceMax", wide, [-1]), 0.2),
            layer.narrow._replace(bias=0 * layer.narrow.bias),
        )
        narrow = self.quick_linear(op("Mul", wide, op("Reciprocal", ranges)), unbiased)
        return op("Add", op("Mul", narrow, ranges), layer.narrow.bias)

    def attention(self, tokens: str, layer: Layer) -> str:
        op, width = self.graph, len(layer.query.bias)
        together = Affine(*map(np.concatenate, zip(layer.query, layer.key, layer.value, strict=True)))
        tokens = self.norm(tokens, layer.before_attention)
        heads = op("Reshape", self.quick_linear(tokens, together), [-1, 3 * width // HEAD, HEAD])
        query, key, value = op.several(3, "Split", op("Transpose", heads, perm=[1, 0, 2]), num_outputs=3)
        shares = op("Softmax", op("FusedMatMul", query, key, transB=1, alpha=SCALE, domain=RUNTIME))
        mixed = op("Transpose", op("MatMul", shares, value), perm=[1, 0, 2])
        return self.quick_linear(op("Reshape", mixed, [-1, width]), layer.after_attention)

    def norm(self, tokens: str, affine: Affine) -> str:
        return self.graph("LayerNormalization", tokens, *affine, epsilon=1e-6)

    def gelu(self, values: str) -> str:
        return self.graph("Gelu" if self.exact_gelu else "FastGelu", values, domain=RUNTIME)

    def linear(self, tokens: str, affine: Affine) -> str:
        return self.graph("Add", self.graph("MatMul", tokens, affine.weight.T), affine.bias)

    def quick_linear(self, tokens: str, affine: Affine) -> str:
        if not self.eight_bits:
            return self.linear(tokens, affine)
        return self.graph.eight_bit_product(tokens, *affine)
