import gzip
import json
import re
import shutil

import numpy as np
import pytest
from systems import NO_SUCH_FILE

from aia import InputError
from aia.io.feature_files import read_features, read_vectors
from aia.labels.sources import read_labels

ROWS = np.array([[1, 0], [0, 2], [3, 4]], np.float32)
KEYWORDS = [["sky"], ["sky", "blue sea"], []]
LABELS = np.array([[1, 0], [1, 1], [0, 0]])
HEADER = """% note
@RELATION x

@attribute a numeric
@attribute sky {0,1}
@ATTRIBUTE\tb\tREAL
@attribute 'blue sea' {0, 1}
"""
XML = """<labels xmlns="http://mulan.sourceforge.net/labels">
<label name="sky"><label name="blue sea"/></label></labels>"""


def arff(folder, text, name="set-train.arff"):
    (folder / "set.xml").write_text(XML)
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder / name


def inria(folder):
    for name, rows, kind in (
        ("annot.hvecs", LABELS, "<u2"),
        ("Hue.hvecs", ROWS, "<u2"),
        ("Rgb.hvecs32", ROWS, "<u4"),
    ):
        np.insert(rows, 0, 2, 1).astype(kind).tofile(folder / f"my_set_train_{name}")
    np.insert(ROWS.view("<u4"), 0, 2, 1).tofile(folder / "my_set_train_Gist.fvec")
    (folder / "my_set_dictionary.txt").write_bytes(b"sky\r\nblue sea\r\n\r\n")
    return folder / "my_set_train_annot.hvecs"


def assert_refused(path, cause, blamed=None):
    with pytest.raises(InputError, match=f"^{re.escape(str(blamed or path))}: .*{cause}"):
        read_features(path)


@pytest.mark.parametrize("name", ["set-train.arff", "other.ARFF", "set.arff.gz"])
@pytest.mark.parametrize(
    "rows", ["1,1,0,0\n0, 1, 2, '1' % note\n\n3,0,4,0\n", "{0 1,1 1}\r\n{1 1, 2 2, 3 1}\r\n{0 3,2 4}"]
)
def test_arff(tmp_path, name, rows):
    features, keywords, _ = read_features(arff(tmp_path, f"\ufeff{HEADER}@data\n{rows}", name))
    assert features.arrays["features"].tolist() == ROWS.tolist()
    assert keywords == KEYWORDS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no @data"),
        ("a,b\n1,2", "line 1 should be an @attribute"),
        (HEADER + "@data\n", "no rows"),
        (HEADER + "@data\n1,0,1", "line 9: 3 values for 4"),
        (HEADER + "@data\n1,0,?,0", "line 9: a value is missing"),
        (HEADER + "@data\n1,0,x,0", "line 9: could not convert"),
        (HEADER + "@data\n1e99,0,1,0", "must hold numbers"),
        (HEADER + "@data\n1,2,1,0", "labels must be 0 or 1"),
        (HEADER + "@data\n{0 1,2", "line 9: the sparse row is cut short"),
        (HEADER + "@data\n{4 1}", "line 9: an index is outside"),
        (HEADER + "@attribute id string\n@data\n", "attribute id is string"),
        ("@attribute sky {0,1}\n@data\n1", "no attribute for the label 'blue sea'"),
    ],
)
def test_damaged_arff(tmp_path, text, cause):
    assert_refused(arff(tmp_path, text), cause)


def test_arff_needs_its_labels(tmp_path):
    path = arff(tmp_path, HEADER + "@data\n1,0,1,0")
    (tmp_path / "set.xml").write_text("<labels>")
    assert_refused(path, "not valid XML", tmp_path / "set.xml")
    (tmp_path / "set.xml").unlink()
    assert_refused(path, "list of labels must be beside it")


@pytest.mark.parametrize(
    "words",
    [{"keywords": ["sky", "sky; blue sea", ""]}, {"labels": LABELS, "vocabulary": ["sky", "blue sea"]}],
)
def test_npz(tmp_path, words):
    np.savez(
        tmp_path / "f.npz", hue=ROWS, size=-ROWS, metrics=["hue=chi2"], images=[b"a", b"b", b"c"], **words
    )
    features, keywords, names = read_features(tmp_path / "f.npz")
    assert list(features.arrays) == ["hue", "size"]
    assert features.metrics == {"hue": "chi2"}
    assert features.arrays["size"].tolist() == (-ROWS).tolist()
    assert keywords == KEYWORDS
    assert names == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"keywords": None}, "needs either the array keywords"),
        ({"x": None}, "one or more arrays"),
        ({"keywords": ["a"]}, "3 rows of features but 1 of keywords"),
        ({"keywords": np.array(["a", "b", "c"], object)}, "array of str"),
        ({"keywords": [1, 2, 3]}, "list of texts"),
        ({"x": ROWS * np.nan}, "without NaN"),
        ({"x": ROWS[:, 0]}, "must be numbers of shape"),
        ({"metrics": ["y=l1"]}, "with a name of x"),
        ({"metrics": ["x=cos"]}, "one of l1, l2, cosine, chi2"),
    ],
)
def test_wrong_npz(tmp_path, arrays, cause):
    arrays = {"x": ROWS, "keywords": ["a", "b", "c"]} | arrays
    np.savez(tmp_path / "f.npz", **{name: array for name, array in arrays.items() if array is not None})
    assert_refused(tmp_path / "f.npz", cause)


def test_no_damage_to_an_npz_goes_unnoticed(tmp_path):
    path = tmp_path / "f.npz"
    np.savez_compressed(path, x=ROWS, keywords=["a", "b", "c"])
    whole = path.read_bytes()
    for place in range(len(whole)):
        for damaged in whole[:place], whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]:
            path.write_bytes(damaged)
            try:
                assert read_features(path).features.arrays["x"].tolist() == ROWS.tolist()
            except InputError as error:
                assert str(error).startswith(f"{path}: ")


def test_vector_files(tmp_path):
    features, keywords, _ = read_features(inria(tmp_path))
    assert keywords == KEYWORDS
    assert features.metrics == {"Hue": "chi2", "Rgb": "chi2"}
    assert features.arrays["Gist"].tolist() == ROWS.tolist()
    for name in "Hue", "Rgb":
        assert features.arrays[name] == pytest.approx(ROWS / ROWS.sum(1, keepdims=True))
    assert list(read_features(tmp_path / "my_set_train_Gist.fvec").features.arrays) == ["Gist"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda raw: b"", "cut short"),
        (lambda raw: raw[:-1], "cut short"),
        (lambda raw: raw[:-6], "2 rows, but"),
        (lambda raw: raw[:6] + b"\x09" + raw[7:], "row 2 claims 9 values"),
    ],
)
def test_damaged_vector_file(tmp_path, damage, cause):
    path = inria(tmp_path)
    hue = tmp_path / "my_set_train_Hue.hvecs"
    hue.write_bytes(damage(hue.read_bytes()))
    assert_refused(path, cause, hue)


def test_missing_files(tmp_path):
    assert_refused(tmp_path / "f.arff", NO_SUCH_FILE)
    path = inria(tmp_path)
    dictionary = tmp_path / "my_set_dictionary.txt"
    dictionary.unlink()
    assert_refused(path, NO_SUCH_FILE, dictionary)
    assert_refused(shutil.copy(path, tmp_path / "f.hvecs"), "its name must be like")


def test_published_vector_files(data):
    features, keywords, names = read_features(data / "inria" / "corel5k_test_annot.hvecs")
    assert {name: rows.shape for name, rows in features.arrays.items()} == {
        "DenseHue": (499, 100),
        "Gist": (499, 512),
    }
    assert read_vectors(data / "inria" / "corel5k_test_DenseHue.hvecs")[0, 7:9].tolist() == [170, 114]
    assert names[0] == "1000/1001"
    assert set(keywords[0]) == set(read_labels(data / "corel5k" / "test.csv").keywords[0])


def test_published_arff(data, run, tmp_path):
    folder = data / "corel5k_blobs"
    dense, sparse = (read_features(folder / f"Corel5k-test{end}") for end in (".arff.gz", "-sparse.arff"))
    np.testing.assert_array_equal(dense.features.arrays["features"], sparse.features.arrays["features"])
    assert dense.keywords == sparse.keywords
    assert (
        run("train", folder / "Corel5k-train-sparse.arff", "-o", tmp_path / "m", "--method", "cmrm").exit_code
        == 0
    )
    figures = json.loads(run("evaluate", tmp_path / "m", folder / "Corel5k-test.arff.gz", "--json").stdout)
    assert figures["images"] == 500
    assert figures["words"] == 260
    assert figures["f1"] > 9.5 - 3  # as published
