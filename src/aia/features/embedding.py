"""The fast features, joined by the embedding of a pretrained image model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from aia._base.arrays import Array
from aia._base.extras import require
from aia._base.workers import Workers
from aia.errors import InputError
from aia.features.fast import FastFeatures
from aia.images.finishing import resized
from aia.images.picture import REGIONS, Picture
from aia.pretrained.backbone import CONVERTED_SIDE, DEFAULT_BACKBONE, find_backbone, read_backbone

MEAN, DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)  # ImageNet's


class Backbone:
    """An ONNX model with one float image as input. It runs on the calling thread."""

    def __init__(self, path: str, pinned: str | None = None) -> None:
        runtime = require("onnxruntime", "accurate")
        content, self.digest = read_backbone(path, pinned)
        self.path = path
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self.session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
            (entry,) = self.session.get_inputs()
            self.input, self.channels_last = entry.name, entry.shape[3] == 3
            sides = entry.shape[1:3] if self.channels_last else entry.shape[2:]
            self.size = [side if isinstance(side, int) else CONVERTED_SIDE for side in sides]
            self(np.zeros((8, 8, 3), np.uint8))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(
                f"{path}: not a self-contained ONNX model with one float32 image as input: {error}"
            ) from None

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Backbone, (self.path, self.digest)

    def __call__(self, rgb: Array) -> list[Array]:
        """Unit vectors from the first output: the first token and the others' mean, or a map's mean."""
        pixels = (resized(rgb, *self.size) - MEAN) / DEVIATION
        batch = np.ascontiguousarray(pixels if self.channels_last else pixels.transpose(2, 0, 1))[None]
        output = np.nan_to_num(self.session.run(None, {self.input: batch})[0][0].astype(np.float32))
        if output.ndim == 2 and len(output) > 1:
            parts = [output[0], output[1:].mean(0)]
        else:
            parts = [
                output.mean((0, 1) if self.channels_last else (1, 2)) if output.ndim == 3 else output.ravel()
            ]
        return [part / max(float(np.linalg.norm(part)), 1e-6) for part in parts]


class AccurateFeatures(FastFeatures):
    image_side = 336
    backbone_file_: str
    backbone_digest_: str
    saved = {**FastFeatures.saved, "backbone_file": "backbone_file_", "backbone_digest": "backbone_digest_"}

    def __init__(self, regions: Sequence[str] = REGIONS, roi: str = "salient", backbone: Any = None) -> None:
        super().__init__(regions, roi)
        self.backbone = DEFAULT_BACKBONE if backbone is None else os.fspath(backbone)

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> None:
        require("onnxruntime", "accurate")
        self._backbone = Backbone(str(find_backbone(self.backbone)))
        self.backbone_file_, self.backbone_digest_ = self._backbone.path, self._backbone.digest
        super().fit(sample, workers, seed)

    def restore(self, state: Mapping[str, Any]) -> Self:
        super().restore(state)
        self._backbone = Backbone(self.backbone_file_, self.backbone_digest_)
        return self

    def left_out_gain(self, independent: int) -> float:
        return 1 + (super().left_out_gain(independent) - 1) / 5  # the fast features' share of a distance

    def describe(self, pictures: Iterable[Picture]) -> list[dict[str, Array]]:
        listed = list(pictures)
        described = super().describe(listed)
        for picture, found in zip(listed, described, strict=True):
            first, *others = self._backbone(picture.source)
            parts = [first, *(0.6 * other for other in others), 0.35 * found.pop("fast")]
            found["accurate"] = np.concatenate(parts)
        return described
