"""The graph of DINOv2 (Oquab et al., 2023).

It stands in for files that were exported from PyTorch. Eight bits magnify any change of rounding, so it has
to keep their order of operations.
"""

from collections.abc import Mapping

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph
from aia.pretrained.onnx_file import OTHER_TOKENS
from aia.pretrained.published import IMAGENET_DEVIATION, IMAGENET_MEAN, SIDE
from aia.pretrained.transformer import LAYERS, Affine, Layer, Transformer, affines

PATCH = 14
GRID = SIDE // PATCH
TRAINED_GRID = 37
LAYER_NAMES = {
    "before_attention": "norm1",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "after_attention": "attention.output.dense",
    "before_perceptron": "norm2",
    "widen": "mlp.fc1",
    "narrow": "mlp.fc2",
}


class _AsExported(Transformer):
    gelu_operation = "Gelu"

    def narrowed(self, wide: str, affine: Affine) -> str:
        return self.quick_linear(wide, affine)


def _places(op: Graph, trained: Array) -> str:
    """Scale the patches' position embeddings from the grid that they were trained on."""
    width = trained.shape[1]
    planes = trained.T.reshape(1, width, TRAINED_GRID, TRAINED_GRID)
    return op("Resize", planes, "", "", [1, width, GRID, GRID], mode="cubic")


def image_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """The graph gives the class token, and the mean of the others."""
    op = Graph(np.uint8, [SIDE, SIDE, 3])
    net = _AsExported(op, eight_bits=eight_bits)
    part = affines(weights, "")

    trained_places = weights["embeddings.position_embeddings"][0]
    places = _places(op, trained_places[1:])
    pixels = op.pixels(IMAGENET_MEAN, IMAGENET_DEVIATION)
    patches = net.patches(pixels, part("embeddings.patch_embeddings.projection"))
    patches = op("Add", patches, op("Transpose", op("Reshape", places, [-1, GRID**2])))
    class_token = weights["embeddings.cls_token"][0] + trained_places[0]
    tokens = op("Concat", class_token, patches, axis=0)

    for number in range(LAYERS):
        prefix = f"encoder.layer.{number}"
        layer = Layer(**{field: part(f"{prefix}.{name}") for field, name in LAYER_NAMES.items()})
        attended = op("Mul", net.attention(tokens, layer), weights[f"{prefix}.layer_scale1.lambda1"])
        tokens = op("Add", tokens, attended)
        perceived = op("Mul", net.perceptron(tokens, layer), weights[f"{prefix}.layer_scale2.lambda1"])
        tokens = op("Add", tokens, perceived)

    first, others = op.several(2, "Split", net.norm(tokens, part("layernorm")), [1, GRID**2])
    return op.finished((first, 1.0), (op("ReduceMean", others, [0]), OTHER_TOKENS))
