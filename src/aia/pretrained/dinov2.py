"""The graph of DINOv2 (Oquab et al., 2023).

It stands in for files that aia 0.1.0 exported. Eight bits magnify any change of rounding, so it has to keep
their order of operations.
"""

from collections.abc import Mapping

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph
from aia.pretrained.onnx_file import OTHER_TOKENS
from aia.pretrained.published import IMAGENET_DEVIATION, IMAGENET_MEAN, SIDE
from aia.pretrained.transformer import LAYERS, Layer, Transformer, affines

PATCH, TRAINED_GRID = 14, 37


def image_graph(weights: Mapping[str, Array], eight_bits: bool = True) -> bytes:
    """Gives the class token, and the mean of the others."""
    op, part = Graph(np.uint8, [SIDE, SIDE, 3]), affines(weights, "")
    net = Transformer(op, eight_bits=eight_bits, exact_gelu=True, steady=False)

    def layer(name: str) -> Layer:
        return Layer(
            part(f"{name}.norm1"),
            part(f"{name}.attention.attention.query"),
            part(f"{name}.attention.attention.key"),
            part(f"{name}.attention.attention.value"),
            part(f"{name}.attention.output.dense"),
            part(f"{name}.norm2"),
            part(f"{name}.mlp.fc1"),
            part(f"{name}.mlp.fc2"),
            (weights[f"{name}.layer_scale1.lambda1"], weights[f"{name}.layer_scale2.lambda1"]),
        )

    places, grid = weights["embeddings.position_embeddings"][0], SIDE // PATCH
    trained = places[1:].T.reshape(1, -1, TRAINED_GRID, TRAINED_GRID)
    scaled = op("Resize", trained, "", "", [1, places.shape[1], grid, grid], mode="cubic")
    pixels = op.pixels(IMAGENET_MEAN, IMAGENET_DEVIATION)
    patches = net.patches(pixels, part("embeddings.patch_embeddings.projection"))
    patches = op("Add", patches, op("Transpose", op("Reshape", scaled, [-1, grid**2])))
    tokens = op("Concat", weights["embeddings.cls_token"][0] + places[0], patches, axis=0)
    *_, tokens = net.layers(tokens, (layer(f"encoder.layer.{number}") for number in range(LAYERS)))
    first, others = op.several(2, "Split", net.norm(tokens, part("layernorm")), [1, grid**2])
    return op.finished((first, 1.0), (op("ReduceMean", others, [0]), OTHER_TOKENS))
