"""Turns what earlier releases stored into today's form. No other module knows an earlier form."""

from typing import Any

import numpy as np

import aia_core

State = dict[str, Any]

# What format 1 left to the code.
_BLOCK_WEIGHTS = {"shape": 1, "colour": 1, "chroma": 0.6, "hsv": 0.5}
_REGION_WEIGHT = 0.4
# Format 1 saved every attribute. These served only to train, and a model's options still hold them.
_TRAINING_ONLY = frozenset({
    "backbone", "bandwidth", "blob_smoothing", "clustering", "concepts", "iterations", "landmarks",
    "rank", "recall_", "rounds", "sharpness", "sigmoids", "table", "tokens", "weighted", "word_smoothing",
})  # fmt: skip
# Format 1 calibrated on the left-out scores of landmarks too, which are unlike those of unseen images.
_HARMLESS_SHARE = 0.01  # of landmarks among the training images
_LANDMARK_WARNING = (
    "aia 0.1.0 trained this model on over 5,000 images, so its confidences are too low; train it again"
)
_DINOV2 = "facebook/dinov2-small"
_DINOV2_FILES = (
    "facebook--dinov2-small-224.onnx",
    "ae1e99fcefd534ed-224.onnx",
)  # from the hub, and from a folder
_INNER_PARTS = "search", "blobs", "standardise", "finish"


def upgraded(state: State, version: int) -> State:
    return _from_format_1(state) if version == 1 else state


def _from_format_1(model: State) -> State:
    model["image_names"] = model.pop("names")
    model["extractor"] = _extractor(model["extractor"]) if model.pop("reads_images") else None
    model["learner"], model["calibration"] = _part(model["learner"]), _part(model["calibration"])
    words = len(model["vocabulary"])
    never_strange = {"recipe": 1, "median": 0.0, "scale": 0.0}
    model["ceilings"] = {
        "recipe": 1,
        "words": np.ones(words),
        "traits": None,
        "trait_spreads": np.zeros(0, np.float32),
        "by_features": never_strange,
        "by_traits": never_strange,
    }
    if model["method"] == "ridge":
        model["learner"] |= {"front": 0, "front_square": 0.0, "reduction": None}
        del model["calibration"]["powers"]  # they raised rare words above their probability
        model["calibration"] |= {
            "learnable": np.ones(words, np.float32),
            "offsets": np.zeros(words, np.float32),
        }
        if _HARMLESS_SHARE < len(model["learner"]["landmark_rows"]) / model["quality"]["training_images"] < 1:
            model["quality"]["warning"] = _LANDMARK_WARNING
    if model["method"] == "lasso":
        del model["learner"]["penalty"]
    if (blobs := model["learner"].get("blobs")) and "terms" not in blobs:  # it was given counts of tokens
        blobs["terms"] = aia_core.Gallery(np.zeros((0, 1)), "dot")
        blobs["standardise"] |= {"mean": np.zeros(0), "scale": np.zeros(0)}
    if model["method"] == "ridge":
        model["calibration"]["blend"] = {"recipe": 1, "factors": np.zeros((3, 0))}
    no_meanings = dict.fromkeys(["directions", "corrected", "corrections"]) | {
        "usual": np.zeros(0, np.float32)
    }
    model["scorer"] = {name: model.pop(name) for name in ("learner", "calibration", "ceilings")} | {
        "recipe": 1,
        "meanings": {"recipe": 1, **no_meanings},
        "learned": np.arange(words),
        "taught": False,
        "cut_offs": {"recipe": 1, "table": None},
    }
    model["words"] = []
    if model["preset"] == "accurate" and model["extractor"] and "backbone" in model["extractor"]:
        model["options"] = {**model["options"], "backbone": model["options"].get("backbone") or _DINOV2}
    return model


def _part(attributes: State) -> State:
    """Keys were the attributes' names, and there was no recipe."""
    return {"recipe": 1} | {
        name.removesuffix("_"): _part(value) if name in _INNER_PARTS else value
        for name, value in attributes.items()
        if name not in _TRAINING_ONLY
    }


def _extractor(attributes: State) -> State:
    state = _part(attributes)
    if "projections" in state:  # fast, alone or within accurate
        state["final"], state["trait_scales"] = _part(state["final"]), np.zeros(0, np.float32)
        state["vocabularies"] = {kind: _vocabulary(**old) for kind, old in state["vocabularies"].items()}
        state["parts"] = {
            f"{block}/{region}": _part(projection)
            | {"weight": _BLOCK_WEIGHTS[block] * (1 if region == "whole" else _REGION_WEIGHT)}
            for block, projections in state.pop("projections").items()
            for region, projection in zip(state["regions"], projections, strict=True)
        }
    if "backbone_file" not in state:
        return state
    file = state.pop("backbone_file")
    backbone = {
        "recipe": 1,
        "name": _DINOV2 if file.endswith(_DINOV2_FILES) else None,
        "folder": None,
        "file": file,
        "digest": state.pop("backbone_digest"),
        "mean": [0.485, 0.456, 0.406],
        "deviation": [0.229, 0.224, 0.225],
    }
    return {"recipe": 1, "backbone": backbone, "fast": state, "fast_weight": 0.35}


def _vocabulary(height: float, encoder: Any, **projection: Any) -> State:
    return {"recipe": 1, "projection": _part(projection), "height_scale": height, "encoder": encoder}
