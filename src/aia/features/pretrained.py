"""The options of the pretrained presets, and the extractors that they stand for."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from aia._base.saved import restore_stage
from aia.features.embedding import Embedding, JoinedFeatures
from aia.features.extractor import Extractor
from aia.features.fast import FastFeatures
from aia.images.picture import REGIONS
from aia.pretrained import networks
from aia.pretrained.backbone import USUAL_FAST_WEIGHT, find_backbone
from aia.pretrained.onnx_file import Levels


class PretrainedOptions:
    """The backbone is looked for only when a model is trained, since a saved model has its own."""

    name: ClassVar[str]
    default_network: ClassVar[networks.Network]

    def __init__(
        self,
        regions: Sequence[str] = REGIONS,
        roi: str = "salient",
        backbone: Any = None,
        mean: Any = None,
        deviation: Any = None,
    ) -> None:
        self.fast = FastFeatures(regions, roi)
        self.source = self.default_network.name if backbone is None else os.fspath(backbone)
        self.levels = None if mean is None and deviation is None else Levels.checked(mean, deviation)

    def make(self) -> Extractor:
        backbone = find_backbone(self.source, self.levels)
        embedding = Embedding(self.name, backbone)
        if backbone.fast_weight:
            return JoinedFeatures(embedding, self.fast, backbone.fast_weight)
        # Only the fast features know regions, so whoever chooses some gets those too.
        if self.fast.regions != list(REGIONS) or self.fast.roi != "salient":
            return JoinedFeatures(embedding, self.fast, USUAL_FAST_WEIGHT)
        return embedding

    def restore(self, state: Mapping[str, Any]) -> Extractor:
        return restore_stage(Embedding | JoinedFeatures, state, fast=self.fast)


class BalancedOptions(PretrainedOptions):
    name = "balanced"
    default_network = networks.MOBILENET


class AccurateOptions(PretrainedOptions):
    name = "accurate"
    default_network = networks.SIGLIP2
