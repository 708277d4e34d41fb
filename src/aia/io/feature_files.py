"""Labelled features that users bring: NumPy's .npz, INRIA's vector files and Mulan's ARFF."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.own_features import as_features
from aia._base.stages import Features
from aia.errors import InputError

MOST_VALUES = 1_000_000_000  # in a compressed or sparse file
# Each row of a vector file is its length and then its values: the types of both.
VECTOR_TYPES = {
    ".hvecs": ("<u2", "<u2"),
    ".hvecs32": ("<u4", "<u4"),
    ".fvec": ("<u4", "<f4"),
    ".fvecs": ("<u4", "<f4"),
}


class LabelledFeatures(NamedTuple):
    features: Features
    keywords: list[list[str]]
    names: list[str]  # of the images; empty if the file has none


def is_feature_file(path: Path) -> bool:
    return path.name.lower().endswith((".npz", ".arff", ".arff.gz", *VECTOR_TYPES))


def read_features(path: str | PathLike[str]) -> LabelledFeatures:
    """Read features and their keywords, ready for `Annotator.fit`. Raises only `InputError`."""
    path = Path(path)
    with _errors_named(path), np.errstate(over="ignore"):  # what overflows is refused below
        if not is_feature_file(path):
            raise ValueError(f"a feature file must end in .npz, .arff, .arff.gz, {', '.join(VECTOR_TYPES)}")
        path.stat()
        suffix = path.suffix.lower()
        found = (_from_npz if suffix == ".npz" else _from_inria if suffix in VECTOR_TYPES else _from_arff)(
            path
        )
    with _errors_named(path, InputError):
        rows = len(as_features(found.features))
        if not rows:
            raise ValueError("it has no rows")
        for what, listed in ("keywords", found.keywords), ("image names", found.names or found.keywords):
            if len(listed) != rows:
                raise ValueError(f"there are {rows} rows of features but {len(listed)} of {what}")
    return found


@contextmanager
def _errors_named(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Names the file in whatever goes wrong. An `InputError` names its own file, unless it is in `also`."""
    try:
        yield
    except (ValueError, OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, InputError) and not isinstance(error, also):
            raise
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _keywords(labels: Array, vocabulary: Sequence[str]) -> list[list[str]]:
    if labels.ndim != 2 or labels.shape[1] != len(vocabulary):
        raise ValueError(f"labels must be (images, {len(vocabulary)} words), got {labels.shape}")
    if labels.dtype.kind not in "biuf" or not np.isin(labels, (0, 1)).all():
        raise ValueError("labels must be 0 or 1")
    return [[vocabulary[column] for column in np.flatnonzero(row).tolist()] for row in labels]


def _from_npz(path: Path) -> LabelledFeatures:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 8 * MOST_VALUES:
            raise ValueError(f"it unpacks to more than {8 * MOST_VALUES:,} bytes")
        for name in archive.namelist():
            try:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(archive.open(name))
            except (
                Exception
            ) as error:  # a damaged header goes through Python's parser, which raises many kinds
                hint = "; save texts as an array of str" if "pickle" in str(error) else ""
                raise ValueError(f"array {name} cannot be read: {error}{hint}") from None

    def texts(name: str) -> list[str]:
        array = arrays.pop(name, np.zeros(0, str))
        if array.ndim != 1 or array.dtype.kind not in "US":
            raise ValueError(f"array {name} must be a list of texts, got {array.dtype} {array.shape}")
        return (np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array).tolist()

    if "keywords" in arrays and "labels" not in arrays:
        keywords = [[word.strip() for word in row.split(";") if word.strip()] for row in texts("keywords")]
        arrays.pop("vocabulary", None)
    elif "keywords" not in arrays and {"labels", "vocabulary"} <= arrays.keys():
        keywords = _keywords(arrays.pop("labels"), texts("vocabulary"))
    else:
        raise ValueError(
            "it needs either the array keywords (a text for each image, joined by ;), "
            f"or labels (images × words) and vocabulary; it has {', '.join(arrays) or 'none'}"
        )
    names, metrics = texts("images"), dict(text.rpartition("=")[::2] for text in texts("metrics"))
    if not metrics.keys() <= arrays.keys():
        raise ValueError(f"metrics must be NAME=METRIC, with a name of {', '.join(arrays)}")
    return LabelledFeatures(Features(arrays, metrics), keywords, names)


def read_vectors(path: str | PathLike[str]) -> Array:
    """The (rows, values) array in one .hvecs, .hvecs32, .fvec or .fvecs file."""
    path = Path(path)
    with _errors_named(path):
        if path.suffix.lower() not in VECTOR_TYPES:
            raise ValueError(f"a vector file must end in {', '.join(VECTOR_TYPES)}")
        (header, value), raw = VECTOR_TYPES[path.suffix.lower()], np.fromfile(path, np.uint8)
        size = np.dtype(header).itemsize
        length = int.from_bytes(raw[:size].tobytes(), "little")
        if not length or len(raw) % (size * (length + 1)):
            raise ValueError(f"cut short or damaged: {len(raw)} bytes are not whole rows of {length} values")
        rows = raw.view(header).reshape(-1, length + 1)
        if len(odd := np.flatnonzero(rows[:, 0] != length)):
            raise ValueError(
                f"damaged: row {odd[0] + 1} claims {rows[odd[0], 0]} values, but the first {length}"
            )
        return rows.view(value)[:, 1:]


def _from_inria(path: Path) -> LabelledFeatures:
    """SET_SPLIT_NAME.hvecs is one feature, and SET_SPLIT_annot.hvecs stands for all of that split."""
    if path.stem.count("_") < 2:
        raise ValueError("its name must be like corel5k_train_Gist.fvec, so that its keywords can be found")
    collection, split, name = path.stem.rsplit("_", 2)
    start = f"{collection}_{split}_"
    annotations = path.with_name(f"{start}annot.hvecs")
    beside = [other for other in sorted(path.parent.iterdir()) if other.name.startswith(start)]
    files = [path] if name != "annot" else [other for other in beside if other.suffix.lower() in VECTOR_TYPES]
    arrays, metrics, labels = {}, {}, read_vectors(annotations)
    for file in files:
        if file == annotations:
            continue
        name, rows = file.stem.removeprefix(start), read_vectors(file)
        if len(rows) != len(labels):
            raise InputError(f"{file}: it has {len(rows)} rows, but {annotations.name} has {len(labels)}")
        if rows.dtype.kind == "u":  # histograms
            rows, metrics[name] = rows / np.maximum(rows.sum(1, np.float32, keepdims=True), 1), "chi2"
        arrays[name] = np.ascontiguousarray(rows, np.float32)
    if not arrays:
        raise ValueError(f"no features are beside it, such as {start}Gist.fvec")

    def lines(file: Path) -> list[str]:
        with _errors_named(file):
            return [line.strip() for line in file.read_text("utf-8-sig").splitlines() if line.strip()]

    vocabulary, listing = (
        lines(path.with_name(f"{collection}_dictionary.txt")),
        path.with_name(f"{start}list.txt"),
    )
    with _errors_named(annotations):
        keywords = _keywords(labels, vocabulary)
    return LabelledFeatures(Features(arrays, metrics), keywords, lines(listing) if listing in beside else [])


def _from_arff(path: Path) -> LabelledFeatures:
    from aia.io.arff import label_names, read_arff

    labels, (attributes, rows) = set(label_names(path)), read_arff(path, MOST_VALUES)
    if missing := labels - set(attributes):
        raise ValueError(f"it has no attribute for the label {min(missing)!r} of its XML file")
    is_label = np.array([name in labels for name in attributes])
    keywords = _keywords(rows[:, is_label], [name for name in attributes if name in labels])
    return LabelledFeatures(Features({"features": np.ascontiguousarray(rows[:, ~is_label])}), keywords, [])
