"""Turns the models that earlier releases stored into today's form. No other module knows an earlier form.

aia 0.1.0 wrote format 1, and 0.2.0 wrote format 2. Each step leads to the next format.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia.io.digests import checksum, fingerprint

State = dict[str, Any]


def upgraded_metadata(metadata: dict[str, str], arrays: Sequence[Array]) -> dict[str, str]:
    """Format 1 names no release. Its own checksum is blind to moved blocks, and its fingerprint is not."""
    if metadata["version"] != "1":
        return metadata
    if fingerprint(metadata["tree"], arrays) != metadata["fingerprint"]:
        raise ValueError("wrong fingerprint")
    upgraded = {**metadata, "aia_version": "0.1.0"}
    return {**upgraded, "checksum": checksum(upgraded, arrays)}


def upgraded_state(state: State, version: int) -> State:
    if version < 2:
        state = _from_format_1(state)
    if version < 3:
        state = _from_format_2(state)
    return state


# Format 1 saved every attribute under its own name, and left some constants to the code.

_BLOCK_WEIGHTS = {"shape": 1, "colour": 1, "chroma": 0.6, "hsv": 0.5}
_REGION_WEIGHT = 0.4
_INNER_PARTS = "search", "blobs", "standardise", "finish"
# These served only to train, and a model's options still hold them.
_TRAINING_ONLY = frozenset({
    "backbone", "bandwidth", "blob_smoothing", "clustering", "concepts", "iterations", "landmarks",
    "rank", "recall_", "rounds", "sharpness", "sigmoids", "table", "tokens", "weighted", "word_smoothing",
})  # fmt: skip
# It calibrated on the left-out scores of landmarks too, which are unlike those of unseen images.
_HARMLESS_SHARE = 0.01  # of landmarks among the training images
_LANDMARK_WARNING = (
    "aia 0.1.0 trained this model on over 5,000 images, so its confidences are too low; train it again"
)
_DINOV2 = "facebook/dinov2-small"
_DINOV2_FROM_HUB = "facebook--dinov2-small-224.onnx"
_DINOV2_FROM_FOLDER = "ae1e99fcefd534ed-224.onnx"


def _from_format_1(model: State) -> State:
    words = len(model["vocabulary"])
    learner = _part_of_format_1(model.pop("learner"))
    calibration = _part_of_format_1(model.pop("calibration"))
    if model["method"] == "ridge":
        learner |= {"front": 0, "front_square": 0.0, "reduction": None}
        del calibration["powers"]  # they raised rare words above their probability
        calibration["learnable"] = np.ones(words, np.float32)
        calibration["offsets"] = np.zeros(words, np.float32)
        share = len(learner["landmark_rows"]) / model["quality"]["training_images"]
        if _HARMLESS_SHARE < share < 1:
            model["quality"]["warning"] = _LANDMARK_WARNING
    if model["method"] == "lasso":
        del learner["penalty"]
    if "blobs" in learner and "terms" not in learner["blobs"]:  # it was given counts of tokens
        learner["blobs"]["terms"] = aia_core.Gallery(np.zeros((0, 1)), "dot")
        learner["blobs"]["standardise"] |= {"mean": np.zeros(0), "scale": np.zeros(0)}
    model["scorer"] = {
        "learner": learner,
        "calibration": calibration,
        "ceilings": {"words": np.ones(words), "traits": None, "by_features": {"scale": 0}},
        "meanings": {"directions": None},
        "taught": False,
        "cut_offs": {"table": None},
    }
    model["words"] = []
    model["image_names"] = model.pop("names")
    model["extractor"] = _extractor_of_format_1(model["extractor"]) if model.pop("reads_images") else None
    if model["extractor"] and "backbone" in model["extractor"]:
        model["options"]["backbone"] = model["options"].get("backbone") or _DINOV2
    return model


def _part_of_format_1(attributes: State) -> State:
    part: State = {"recipe": 1}
    for name, value in attributes.items():
        if name in _INNER_PARTS:
            part[name] = _part_of_format_1(value)
        elif name not in _TRAINING_ONLY:
            part[name.removesuffix("_")] = value
    return part


def _extractor_of_format_1(attributes: State) -> State:
    state = _part_of_format_1(attributes)
    if "projections" in state:  # fast, alone or within accurate
        state["final"] = _part_of_format_1(state["final"])
        state["trait_scales"] = np.zeros(0, np.float32)
        state["vocabularies"] = {kind: _vocabulary(**old) for kind, old in state["vocabularies"].items()}
        state["parts"] = _region_blocks(state.pop("projections"), state["regions"])
    if "backbone_file" not in state:
        return state
    file = state.pop("backbone_file")
    backbone = {
        "name": _DINOV2 if file.endswith((_DINOV2_FROM_HUB, _DINOV2_FROM_FOLDER)) else None,
        "folder": None,
        "file": file,
        "digest": state.pop("backbone_digest"),
        "mean": [0.485, 0.456, 0.406],
        "deviation": [0.229, 0.224, 0.225],
    }
    return {"backbone": backbone, "fast": state, "fast_weight": 0.35}


def _vocabulary(height: float, encoder: Any, **projection: Any) -> State:
    return {
        "recipe": 1,
        "projection": _part_of_format_1(projection),
        "height_scale": height,
        "encoder": encoder,
    }


def _region_blocks(projections: State, regions: list[str]) -> State:
    blocks = {}
    for block, by_region in projections.items():
        for region, projection in zip(regions, by_region, strict=True):
            weight = _BLOCK_WEIGHTS[block] * (1 if region == "whole" else _REGION_WEIGHT)
            blocks[f"{block}/{region}"] = {**_part_of_format_1(projection), "weight": weight}
    return blocks


# Format 2 had one scorer, one pretrained extractor and one backbone, whose unused members were empty.

_NO_SCORES_KEPT = "precision needs left-out scores, which aia 0.1.0 did not keep; train the model again"
_NOTHING_TAGGED = "precision needs tagged photos to measure on; tag some, and train the model again"
_WORD_LISTS = "by_text", "one_example", "on_every_image", "too_few", "too_alike", "never_given"


def _stage(kind: str, **fields: Any) -> State:
    return {"kind": kind, "recipe": 1, **fields}


def _picked(state: State, *names: str) -> State:
    return {name: state[name] for name in names}


def _from_format_2(model: State) -> State:
    model["cut_offs"] = _cut_offs(model["scorer"]["cut_offs"]["table"])
    model["scorer"] = _scorer(model["scorer"])
    if model["extractor"] and "backbone" in model["extractor"]:
        model["extractor"] = _pretrained_extractor(model["extractor"], model["preset"])
    model |= {"language": "en", "synonyms": {}}
    counts = dict.fromkeys(("copies", "partly_tagged_left_out", "untagged_images", "answered_images"), 0)
    lacking = {
        **counts,
        **{name: [] for name in _WORD_LISTS},
        "held_back": {},
        "answers": {},
        "choices": {"learn": [], "ignore": [], "ignore_tags": False, "from_table": False},
    }
    model["quality"] = lacking | model["quality"]
    return model


def _cut_offs(table: Array | None) -> State:
    if table is None:
        return _stage("unmeasured", reason=_NO_SCORES_KEPT)
    if table[0].min() > 1:
        return _stage("unmeasured", reason=_NOTHING_TAGGED)
    return _stage("measured", table=table)


def _scorer(old: State) -> State:
    if old["meanings"]["directions"] is None:
        return _example_scorer(old)
    text = _text_scorer(old["meanings"])
    if old["learner"] is None:
        return text
    from_examples, from_text, offsets = old["calibration"]["blend"]["factors"]
    blend = _stage("blend", example_weights=from_examples, text_weights=from_text, offsets=offsets)
    return _stage("joined", text=text, examples=_example_scorer(old), blend=blend, columns=old["learned"])


def _text_scorer(old: State) -> State:
    meanings = _stage("meanings", **_picked(old, "directions", "usual"))
    corrections = _stage("none")
    if old["corrections"] is not None:
        corrections = _stage("regression", embeddings=old["corrected"], weights=old["corrections"])
    return _stage("text", meanings=meanings, corrections=corrections)


def _example_scorer(old: State) -> State:
    method = old["learner"]
    if "front" in method:  # ridge, whose traits followed that many values
        method["trait_columns"] = [method.pop("front"), method["landmarks"].shape[1]]
        method["usual_square"] = method.pop("front_square")
    curve = old["calibration"]
    if "finish" in curve:
        statistics = "learnable", "spread", "log_frequency", "counts", "common", "together"
        calibration = _stage("per word", **_picked(curve, *statistics, "coefficients", "offsets"))
        curve = curve["finish"]
    elif old["taught"]:
        calibration = _stage("imitation")
    else:
        calibration = _stage("rank-keeping")
    return _stage(
        "examples",
        method=method,
        calibration=calibration,
        curve=_stage("isotonic", **_picked(curve, "knots", "confidences")),
        ceilings=_ceilings(old["ceilings"]),
    )


def _ceilings(old: State) -> State:
    images = []
    if old["by_features"]["scale"]:
        images.append(_stage("by features", **_picked(old["by_features"], "median", "scale")))
    if old["traits"] is not None:
        deviations = _picked(old["by_traits"], "median", "scale")
        images.append(_stage("by traits", **deviations, known=old["traits"], spreads=old["trait_spreads"]))
    return _stage("ceilings", words=old["words"], images=images)


def _pretrained_extractor(old: State, preset: str) -> State:
    embedding = _stage("embedding", name=preset, backbone=_backbone(old["backbone"]))
    if old["fast"] is None:
        return embedding
    return _stage("joined", network=embedding, **_picked(old, "fast", "fast_weight"))


def _backbone(old: State) -> State:
    published = _stage("published", **_picked(old, "name", "folder"))
    file = _stage("file", path=old["file"], **_picked(old, "digest", "mean", "deviation"))
    if old["file"] is None:
        return published
    if old["name"] is None:
        return file
    return _stage("exported", export=file, original=published)
