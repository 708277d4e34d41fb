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


class VectorFormat(NamedTuple):
    """Each row of a vector file is its length and then its values. Both types are of one size."""

    length_type: str
    value_type: str


VECTOR_FORMATS = {
    ".hvecs": VectorFormat(length_type="<u2", value_type="<u2"),
    ".hvecs32": VectorFormat(length_type="<u4", value_type="<u4"),
    ".fvec": VectorFormat(length_type="<u4", value_type="<f4"),
    ".fvecs": VectorFormat(length_type="<u4", value_type="<f4"),
}
ENDINGS = ".npz", ".arff", ".arff.gz", *VECTOR_FORMATS


class LabelledFeatures(NamedTuple):
    features: Features
    keywords: list[list[str]]
    names: list[str]  # of the images; empty if the file has none


def is_feature_file(path: Path) -> bool:
    return path.name.lower().endswith(ENDINGS)


def read_features(path: str | PathLike[str]) -> LabelledFeatures:
    """Read features and their keywords, ready for `Annotator.fit`.

    Parameters
    ----------
    path : path
        Its ending tells the format. Whatever is wrong with the file raises `InputError`.

    Returns
    -------
    features : Features
    keywords : list of lists of str
    names : list of str
        These name the images. The list is empty if the file has no names.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> from aia.io.feature_files import read_features
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "set.npz")
    ...     np.savez(path, colour=np.eye(2), keywords=["sky", "sky;sea"])
    ...     read_features(path).keywords
    [['sky'], ['sky', 'sea']]
    """
    path = Path(path)
    # A number that overflows becomes infinite, and is refused by the check.
    with _errors_named(path), np.errstate(over="ignore"):
        labelled = _read(path)
    try:
        _check(labelled)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return labelled


def _read(path: Path) -> LabelledFeatures:
    if not is_feature_file(path):
        raise ValueError(f"a feature file must end in {', '.join(ENDINGS)}")
    # If the file is missing, that is said before its companions are sought.
    path.stat()
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _from_npz(path)
    if suffix in VECTOR_FORMATS:
        return _from_inria(path)
    return _from_arff(path)


def _check(labelled: LabelledFeatures) -> None:
    rows = len(as_features(labelled.features))
    if not rows:
        raise InputError("it has no rows")
    if len(labelled.keywords) != rows:
        raise InputError(f"there are {rows} rows of features but {len(labelled.keywords)} of keywords")
    if labelled.names and len(labelled.names) != rows:
        raise InputError(f"there are {rows} rows of features but {len(labelled.names)} of image names")


@contextmanager
def _errors_named(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong. An `InputError` has named its own file already."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {cause}") from None


def _keywords(labels: Array, vocabulary: Sequence[str]) -> list[list[str]]:
    """Turn a 0/1 matrix into each image's words."""
    if labels.ndim != 2 or labels.shape[1] != len(vocabulary):
        raise ValueError(f"labels must be (images, {len(vocabulary)} words), got {labels.shape}")
    if labels.dtype.kind not in "biuf" or not np.isin(labels, (0, 1)).all():
        raise ValueError("labels must be 0 or 1")
    return [[vocabulary[column] for column in np.flatnonzero(row).tolist()] for row in labels]


def _from_npz(path: Path) -> LabelledFeatures:
    arrays = _npz_arrays(path)
    keywords = _pop_keywords(arrays)
    names = _pop_texts(arrays, "images")
    metrics = {}
    for text in _pop_texts(arrays, "metrics"):
        name, _, metric = text.rpartition("=")
        if name not in arrays:
            raise ValueError(f"metrics must be NAME=METRIC, with a name of {', '.join(arrays)}")
        metrics[name] = metric
    return LabelledFeatures(Features(arrays, metrics), keywords, names)


def _npz_arrays(path: Path) -> dict[str, Array]:
    arrays = {}
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > 8 * MOST_VALUES:
            raise ValueError(f"it unpacks to more than {8 * MOST_VALUES:,} bytes")
        for name in archive.namelist():
            try:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(archive.open(name))
            # A damaged header goes through Python's parser, which raises errors of many kinds.
            except Exception as error:
                hint = "; save texts as an array of str" if "pickle" in str(error) else ""
                raise ValueError(f"array {name} cannot be read: {error}{hint}") from None
    return arrays


def _pop_texts(arrays: dict[str, Array], name: str) -> list[str]:
    """Take a list of texts out of the arrays. It is empty if there is none of that name."""
    if name not in arrays:
        return []
    array = arrays.pop(name)
    if array.ndim != 1 or array.dtype.kind not in "US":
        raise ValueError(f"array {name} must be a list of texts, got {array.dtype} {array.shape}")
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    return array.tolist()


def _pop_keywords(arrays: dict[str, Array]) -> list[list[str]]:
    """Take the keywords out of the arrays, in whichever of their two forms they are there."""
    if "keywords" in arrays and "labels" not in arrays:
        arrays.pop("vocabulary", None)
        return [_stripped(text.split(";")) for text in _pop_texts(arrays, "keywords")]
    if "keywords" not in arrays and {"labels", "vocabulary"} <= arrays.keys():
        return _keywords(arrays.pop("labels"), _pop_texts(arrays, "vocabulary"))
    raise ValueError(
        "it needs either the array keywords (a text for each image, joined by ;), "
        f"or labels (images × words) and vocabulary; it has {', '.join(arrays) or 'none'}"
    )


def _stripped(texts: list[str]) -> list[str]:
    """Strip the texts, and drop those that are blank."""
    return [text.strip() for text in texts if text.strip()]


def read_vectors(path: str | PathLike[str]) -> Array:
    """Read the (rows, values) array in one .hvecs, .hvecs32, .fvec or .fvecs file."""
    path = Path(path)
    with _errors_named(path):
        vector_format = VECTOR_FORMATS.get(path.suffix.lower())
        if vector_format is None:
            raise ValueError(f"a vector file must end in {', '.join(VECTOR_FORMATS)}")
        content = np.fromfile(path, np.uint8)
        item_size = np.dtype(vector_format.length_type).itemsize
        length = int.from_bytes(content[:item_size].tobytes(), "little")
        if not length or len(content) % (item_size * (length + 1)):
            raise ValueError(
                f"cut short or damaged: {len(content)} bytes are not whole rows of {length} values"
            )
        rows = content.view(vector_format.length_type).reshape(-1, length + 1)
        lengths = rows[:, 0]
        if (lengths != length).any():
            row = np.flatnonzero(lengths != length)[0]
            raise ValueError(f"damaged: row {row + 1} claims {lengths[row]} values, but the first {length}")
        return rows.view(vector_format.value_type)[:, 1:]


def _from_inria(path: Path) -> LabelledFeatures:
    """Read SET_SPLIT_NAME.hvecs as one feature, or SET_SPLIT_annot.hvecs as all features of that split."""
    if path.stem.count("_") < 2:
        raise ValueError("its name must be like corel5k_train_Gist.fvec, so that its keywords can be found")
    collection, split, name = path.stem.rsplit("_", 2)
    prefix = f"{collection}_{split}_"
    label_file = path.with_name(f"{prefix}annot.hvecs")
    labels = read_vectors(label_file)
    files = _vector_files(path.parent, prefix) if name == "annot" else [path]

    arrays = {}
    metrics = {}
    for file in files:
        if file == label_file:
            continue
        feature = file.stem.removeprefix(prefix)
        rows = read_vectors(file)
        if len(rows) != len(labels):
            raise InputError(f"{file}: it has {len(rows)} rows, but {label_file.name} has {len(labels)}")
        if rows.dtype.kind == "u":
            # Whole numbers are the counts of a histogram.
            rows = rows / np.maximum(rows.sum(1, np.float32, keepdims=True), 1)
            metrics[feature] = "chi2"
        arrays[feature] = np.ascontiguousarray(rows, np.float32)
    if not arrays:
        raise ValueError(f"no features are beside it, such as {prefix}Gist.fvec")

    vocabulary = _lines(path.with_name(f"{collection}_dictionary.txt"))
    with _errors_named(label_file):
        keywords = _keywords(labels, vocabulary)
    name_file = path.with_name(f"{prefix}list.txt")
    names = _lines(name_file) if name_file.exists() else []
    return LabelledFeatures(Features(arrays, metrics), keywords, names)


def _vector_files(folder: Path, prefix: str) -> list[Path]:
    files = sorted(folder.iterdir())
    return [file for file in files if file.name.startswith(prefix) and file.suffix.lower() in VECTOR_FORMATS]


def _lines(path: Path) -> list[str]:
    with _errors_named(path):
        return _stripped(path.read_text("utf-8-sig").splitlines())


def _from_arff(path: Path) -> LabelledFeatures:
    from aia.io.arff import label_names, read_arff

    labels = set(label_names(path))
    table = read_arff(path, MOST_VALUES)
    missing = labels - set(table.attributes)
    if missing:
        raise ValueError(f"it has no attribute for the label {min(missing)!r} of its XML file")
    is_label = np.array([name in labels for name in table.attributes])
    vocabulary = [name for name in table.attributes if name in labels]
    keywords = _keywords(table.rows[:, is_label], vocabulary)
    features = Features({"features": np.ascontiguousarray(table.rows[:, ~is_label])})
    return LabelledFeatures(features, keywords, names=[])
