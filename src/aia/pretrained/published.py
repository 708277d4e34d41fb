"""Published weights: taken from a folder or downloaded, and always checked."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aia.errors import InputError

WEIGHTS_FILE = "model.safetensors"
TOKENIZER_FILE = "tokenizer.json"
TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"  # among the weights of SigLIP
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
SIDE = 224  # of the picture that a transformer is given
TOKENS = 64  # of the text that it is given


class Published(NamedTuple):
    name: str  # on huggingface.co
    revision: str
    digests: Mapping[str, str]  # the SHA-256 of each file that is used


MOBILENET = Published(
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    {WEIGHTS_FILE: "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"},
)
SIGLIP = Published(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    {
        WEIGHTS_FILE: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        TOKENIZER_FILE: "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
    },
)
SIGLIP2 = Published(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    {
        WEIGHTS_FILE: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        TOKENIZER_FILE: "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
    },
)
DINOV2 = Published(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {WEIGHTS_FILE: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
)


def sha256_of(path: Path) -> str | None:
    """Return None for a file that is missing or cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def published_file(model: Published, name: str, folders: Sequence[Path]) -> Path:
    """A folder may hold the file itself, or under the model's name. Failing those, it comes from the hub."""
    places = [folder / inner / name for folder in folders for inner in (model.name, "")]
    for path in places:
        if sha256_of(path) == model.digests[name]:
            return path
    for again in False, True:  # the hub client's copy may have been damaged
        path = _download(model, name, again)
        if sha256_of(path) == model.digests[name]:
            return path
    raise InputError(f"{path}: not the published {model.name}; its SHA-256 must be {model.digests[name]}")


def _download(model: Published, name: str, again: bool) -> Path:
    from aia.pretrained.download import DownloadError, download

    try:
        return download(model.name, model.revision, name, again=again)
    except DownloadError as error:
        state = "has the wrong SHA-256" if again else "is not here"
        raise InputError(
            f"{name} of {model.name} {state}, and cannot be downloaded: {error}, or set AIA_BACKBONE to a "
            "folder that holds it, or to one that  aia prepare --to FOLDER  has filled on another machine"
        ) from None
