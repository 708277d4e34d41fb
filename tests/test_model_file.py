import pickle

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import aia


@pytest.mark.parametrize("mmap", [False, True])
def test_a_saved_model_scores_the_same(scenes, tmp_path, mmap):
    model = aia.Annotator().fit(scenes[0][:10], scenes[1][:10])
    model.save(tmp_path / "m.aia")
    loaded = aia.load(tmp_path / "m.aia", mmap=mmap)
    np.testing.assert_array_equal(loaded.scores(scenes[0][10:14]), model.scores(scenes[0][10:14]))
    assert (loaded.quality, loaded.fingerprint) == (model.quality, model.fingerprint)
    assert loaded.learner.landmarks_.state()["panels"].ctypes.data % 64 == 0
    assert [path.name for path in tmp_path.iterdir()] == ["m.aia"]


def test_the_file_is_valid_safetensors(model_file):
    with safetensors.safe_open(model_file, "numpy") as file:
        assert (file.metadata()["format"], file.metadata()["version"]) == ("aia", "1")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda good: good[:-1], "cut short"),
        (lambda good: good[:100], "cut short"),
        (lambda good: b"", "not an aia model"),
        (lambda good: pickle.dumps({"a": 1}), "not an aia model"),
        (lambda good: safetensors.numpy.save({"a": np.ones(3)}), "not an aia model"),
        (lambda good: good.replace(b'"version":"1"', b'"version":"2"', 1), "newer aia"),
        (lambda good: good[:-99] + bytes([good[-99] ^ 1]) + good[-98:], "damaged"),
        (lambda good: good.replace(b"grass", b"gross", 1), "damaged"),
    ],
)
def test_a_bad_file_gets_one_line_and_status_2(run, model_file, tmp_path, spoil, message):
    (tmp_path / "bad.aia").write_bytes(spoil(model_file.read_bytes()))
    result = run("annotate", tmp_path / "bad.aia", __file__)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "bad.aia" in result.stderr
    assert message in result.stderr


def test_a_failed_write_keeps_the_old_file(model_file, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.aia").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(aia.InputError, match="No space"):
        aia.load(model_file).save(tmp_path / "m.aia")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
