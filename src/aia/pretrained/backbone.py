"""Finds the ONNX file of a pretrained image model, converting a Hugging Face model once."""

import contextlib
import hashlib
import io
import os
import re
import tempfile
import warnings
from pathlib import Path

from aia._base.extras import require
from aia.errors import InputError
from aia.io.atomic import write_atomically
from aia.io.cache_folder import cache_folder

DEFAULT_BACKBONE = "facebook/dinov2-small"
CONVERTED_SIDE = 224


def _cached(name: str) -> Path:
    return cache_folder() / "backbones" / name


def _read(path: Path) -> tuple[bytes, str]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: the backbone cannot be read: {error.strerror}") from None
    return content, hashlib.sha256(content).hexdigest()


def _download(name: str) -> Path:
    hub = require("huggingface_hub", "convert")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        raise InputError(
            f"the backbone {name} is not cached and cannot be downloaded ({type(error).__name__}). "
            "Connect to huggingface.co once, or pass --backbone with an ONNX file, or with a folder that "
            "holds the model's config.json and model.safetensors"
        ) from None


def _convert(folder: Path) -> bytes:
    """The model at a fixed input size, with 8-bit weights in its matrix products."""
    torch, transformers = require("torch", "convert"), require("transformers", "convert")
    require("onnx", "convert")
    quantization = require("onnxruntime.quantization", "accurate")
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        wide, narrow = Path(scratch, "wide.onnx"), Path(scratch, "narrow.onnx")
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True).eval()

            class Tokens(torch.nn.Module):  # type: ignore[name-defined]
                def __init__(self) -> None:
                    super().__init__()
                    self.model = model

                def forward(self, pixels: object) -> object:
                    return self.model(pixel_values=pixels).last_hidden_state

            example = torch.zeros(1, 3, CONVERTED_SIDE, CONVERTED_SIDE)
            torch.onnx.export(Tokens().eval(), (example,), wide, opset_version=17, dynamo=False)
        except Exception as error:  # any model can be named, and each fails in its own way
            raise InputError(f"{folder}: cannot be converted to ONNX: {str(error).splitlines()[0]}") from None
        # Seven bits of range keep the byte products of processors without VNNI from saturating.
        with contextlib.redirect_stderr(io.StringIO()):  # its advice is for those who tune models
            quantization.quantize_dynamic(wide, narrow, ["MatMul"], per_channel=True, reduce_range=True)
        return narrow.read_bytes()


def find_backbone(source: str) -> Path:
    """The ONNX file for a file, a folder or a name on the Hugging Face hub."""
    path = Path(source).expanduser()
    if path.is_file():
        return path.absolute()
    if path.is_dir():
        key = _read(path / "model.safetensors")[1][:16]
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) and path.suffix != ".onnx":
        key = source.replace("/", "--")
    else:
        raise InputError(f"{source}: the backbone is no file, folder or name like {DEFAULT_BACKBONE}")
    target = _cached(f"{key}-{CONVERTED_SIDE}.onnx")
    if not target.exists():
        content = _convert(path if path.is_dir() else _download(source))
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, content)
    return target


def read_backbone(path: str, pinned: str | None = None) -> tuple[bytes, str]:
    """The file and its SHA-256. A pinned file is also sought at ``AIA_BACKBONE`` and in the cache."""
    if pinned is None:
        return _read(Path(path))
    places = [
        Path(place) for place in (os.environ.get("AIA_BACKBONE"), path, _cached(Path(path).name)) if place
    ]
    found = [place for place in places if place.is_file()]
    for place in found:
        content, digest = _read(place)
        if digest == pinned:
            return content, digest
    problem = f"{found[0]} differs from the one that it was trained with" if found else f"{path} is missing"
    raise InputError(
        f"the model's backbone {problem} (SHA-256 {pinned[:16]}…). Copy that file from the machine that "
        f"trained the model to {places[-1]}, or set AIA_BACKBONE to it, or train again"
    )
