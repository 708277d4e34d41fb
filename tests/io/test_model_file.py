import pickle
from datetime import datetime

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from systems import needs_posix, needs_windows

import aia
from aia.io.model_file import read_model, write_model


@pytest.mark.parametrize("mmap", [False, True])
def test_a_saved_model_scores_the_same(scenes, tmp_path, mmap):
    model = aia.Annotator().fit(scenes[0][:10], scenes[1][:10])
    model.save(tmp_path / "m.aia")
    loaded = aia.load(tmp_path / "m.aia", mmap=mmap)
    np.testing.assert_array_equal(loaded.scores(scenes[0][10:14]), model.scores(scenes[0][10:14]))
    assert loaded.quality == model.quality
    assert loaded.fingerprint == model.fingerprint
    assert loaded.trained.scorer.method.landmarks_.state()["panels"].ctypes.data % 64 == 0
    assert [path.name for path in tmp_path.iterdir()] == ["m.aia"]


@needs_posix("way to replace a mapped file")
def test_a_mapped_model_outlives_its_file(model_file, scenes, tmp_path):
    path = model_file.copy(tmp_path / "m.aia")
    mapped = aia.load(path, mmap=True)
    before = mapped.scores(scenes[0][:2])
    aia.Annotator().fit(scenes[0][:10], scenes[1][:10]).save(path)
    np.testing.assert_array_equal(mapped.scores(scenes[0][:2]), before)
    assert aia.load(path).fingerprint != mapped.fingerprint


@needs_windows
def test_saving_over_a_mapped_model_says_why_it_fails(model_file, tmp_path):
    path = model_file.copy(tmp_path / "m.aia")
    mapped = aia.load(path, mmap=True)
    with pytest.raises(aia.InputError, match=r"m\.aia: cannot be written: .* loaded with mmap=True"):
        mapped.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == model_file.read_bytes()


def test_the_file_is_valid_safetensors(model_file):
    with safetensors.safe_open(model_file, "numpy") as file:
        found = file.metadata()
    assert found["format"] == "aia"
    assert found["version"] == "3"
    assert found["aia_version"] == aia.__version__
    assert abs(datetime.fromisoformat(found["date"]).timestamp() - model_file.stat().st_mtime) < 60


def test_the_fingerprint_ignores_the_date_and_the_version(model_file, tmp_path, monkeypatch):
    model = aia.load(model_file)
    monkeypatch.setattr("time.strftime", lambda *_: "2001-01-01T00:00:00Z")
    monkeypatch.setattr("aia.io.model_file.__version__", "9.9")
    model.save(tmp_path / "m.aia")
    assert (tmp_path / "m.aia").read_bytes() != model_file.read_bytes()
    assert aia.load(tmp_path / "m.aia").fingerprint == aia.load(model_file).fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("seed"), "the model lacks seed"),
        (lambda state: state.update(colour=1), "the model has the unknown colour"),
        (lambda state: state["scorer"]["method"].pop("weights"), "Ridge lacks weights"),
        (lambda state: state["scorer"]["method"].update(scores=1), "Ridge has the unknown scores"),
        (lambda state: state["extractor"]["parts"].pop("hsv/bg"), "parts lacks hsv/bg"),
        (lambda state: state["extractor"]["final"].pop("recipe"), "Projection lacks recipe"),
        (lambda state: state["scorer"]["curve"].pop("knots"), "IsotonicCurve lacks knots"),
        (lambda state: state["scorer"]["calibration"].update(kind="later"), "newer aia .a part of the kind"),
        (lambda state: state["extractor"].update(recipe=99), r"newer aia \(recipe 99"),
    ],
)
def test_missing_and_unknown_keys_are_refused(model_file, tmp_path, change, message):
    with read_model(model_file) as (state, _):
        change(state)
    write_model(tmp_path / "m.aia", state)
    with pytest.raises(aia.InputError, match=rf"m\.aia: .*{message}"):
        aia.load(tmp_path / "m.aia")


def test_new_weights_of_the_regions_leave_a_stored_model_alone(model_file, scenes, monkeypatch):
    before = aia.load(model_file).scores(scenes[0][:2])
    monkeypatch.setattr("aia.features.fast.REGION_WEIGHT", 3.0)
    np.testing.assert_array_equal(aia.load(model_file).scores(scenes[0][:2]), before)


def swapped(good, size):
    """Two blocks of the arrays change places."""
    start = 8 + int.from_bytes(good[:8], "little")
    return (
        good[:start]
        + good[start + size : start + 2 * size]
        + good[start : start + size]
        + good[start + 2 * size :]
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda good: good[:-1], "cut short"),
        (lambda good: good[:100], "cut short"),
        (lambda good: b"", "not an aia model"),
        (lambda good: pickle.dumps({"a": 1}), "not an aia model"),
        (lambda good: safetensors.numpy.save({"a": np.ones(3)}), "not an aia model"),
        (lambda good: good.replace(b'"version":"3"', b'"version":"4"', 1), "newer aia"),
        (lambda good: swapped(good, 4096), "damaged"),
        (lambda good: swapped(good, 64), "damaged"),
        (lambda good: good.replace(b'"date":"2', b'"date":"1', 1), "damaged"),
        (lambda good: good[:-99] + bytes([good[-99] ^ 1]) + good[-98:], "damaged"),
        (lambda good: good.replace(b"grass", b"gross", 1), "damaged"),
    ],
)
def test_a_bad_file_gets_one_line_and_status_2(run, model_file, tmp_path, spoil, message):
    (tmp_path / "bad.aia").write_bytes(spoil(model_file.read_bytes()))
    result = run("annotate", tmp_path / "bad.aia", __file__)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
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
