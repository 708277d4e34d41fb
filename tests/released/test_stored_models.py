"""Models that users stored with a release open whole, and give the same results."""

import numpy as np
import pytest
from released.write import ON_FEATURES, ON_IMAGES, ON_NETWORKS
from systems import needs_onnx_runtime

import aia
from aia.presets import METHODS, PRESETS

first_release = pytest.mark.parametrize("release", ["0.1.0"])
later_releases = pytest.mark.parametrize("release", ["0.2.0"])


def run_models(*names):
    """Parametrises a test that runs these models. That of `accurate` has a graph for ONNX Runtime."""
    marks = {"accurate": needs_onnx_runtime}
    return pytest.mark.parametrize("name", [pytest.param(name, marks=marks.get(name, ())) for name in names])


def unseen(stored, name):
    if name in ON_FEATURES:
        return dict(np.load(stored / "unseen.npz"))
    return sorted((stored / "photos").iterdir())


@later_releases
def test_every_preset_and_method_is_stored(stored):
    models = [aia.load(path, lazy=True) for path in stored.glob("models/*.aia")]
    assert {model.method for model in models} == set(METHODS)
    assert {model.preset for model in models} == set(PRESETS)


@first_release
def test_a_model_that_was_calibrated_on_its_landmarks_warns(stored, recwarn):
    aia.load(stored / "models/own-ridge.aia")
    assert not recwarn
    with pytest.warns(UserWarning, match=r"own-landmarks\.aia: .*train it again"):
        aia.load(stored / "models/own-landmarks.aia")


@first_release
def test_info_and_precision_of_a_stored_model(stored, run):
    assert "by aia 0.1.0, in format 1" in run("info", stored / "models/accurate.aia").stdout
    with pytest.raises(aia.InputError, match="train the model again"):
        aia.load(stored / "models/fast.aia").annotate(stored / "photos/0.png", precision=0.9)


@first_release
def test_rare_words_are_no_longer_raised(stored, expected):
    now = aia.load(stored / "models/own-ridge.aia").scores(unseen(stored, "own-ridge"))
    before = np.array(expected["models"]["own-ridge"]["scores"])
    np.testing.assert_allclose(now[:, :4], before[:, :4], atol=1e-3)
    assert np.median(now[:, 4] / before[:, 4]) < 0.8


@pytest.mark.filterwarnings("ignore:.*train it again")
@run_models(*ON_IMAGES, *ON_FEATURES)
def test_a_model_keeps_its_confidences(stored, expected, name, tmp_path):
    model, then = aia.load(stored / "models" / f"{name}.aia"), expected["models"][name]
    assert model.vocabulary == then["vocabulary"]
    assert model.fingerprint == then["fingerprint"]
    assert then["quality"].items() <= model.quality.items()
    now, before = model.scores(unseen(stored, name)), np.array(then["scores"])
    sure = np.maximum(now, before) >= 0.3
    assert sure.any()
    np.testing.assert_allclose(now[sure], before[sure], atol=0.01)
    model.save(tmp_path / "again.aia")
    np.testing.assert_array_equal(
        aia.load(tmp_path / "again.aia", mmap=True).scores(unseen(stored, name)), now
    )


@run_models("fast", "accurate", "paper", "crm", "mbrm")
def test_an_extractor_keeps_its_recipe(stored, name):
    now = aia.load(stored / "models" / f"{name}.aia").features(unseen(stored, name)[:2]).arrays
    before = np.load(stored / "features" / f"{name}.npz")
    assert list(now) == list(before)
    for key, values in now.items():
        # Another processor may round a few descriptors to another visual word.
        tolerance = 0.1 if "sift" in key else 0.01
        assert np.linalg.norm(values - before[key].astype(float)) <= tolerance * np.linalg.norm(
            before[key].astype(float)
        )


@pytest.mark.parametrize("name", ["fast", "tagprop", "crm"])
def test_a_model_still_explains(stored, expected, name):
    model, photo = aia.load(stored / "models" / f"{name}.aia"), stored / "photos/0.png"
    image, weight = model.explain(photo, model.annotate(photo, 1)[0].keyword)[0]
    image_then, weight_then = expected["models"][name]["explained"][0]
    assert image == image_then
    assert weight == pytest.approx(weight_then, abs=0.01)


def test_moved_blocks_are_noticed(stored, tmp_path):
    good = (stored / "models/fast.aia").read_bytes()
    a, b = len(good) - 40_960, len(good) - 20_480
    (tmp_path / "m.aia").write_bytes(
        good[:a] + good[b : b + 4096] + good[a + 4096 : b] + good[a : a + 4096] + good[b + 4096 :]
    )
    with pytest.raises(aia.InputError, match="damaged"):
        aia.load(tmp_path / "m.aia")


@later_releases
@pytest.mark.parametrize("name", ON_NETWORKS)
def test_a_pretrained_model_keeps_its_scorer(stored, expected, name, tmp_path):
    """The network's own rounding plays no part here, since the features are the stored ones."""
    arrays = dict(np.load(stored / "features" / f"{name}.npz"))
    del arrays["embedding"]
    traits = arrays.pop("traits")
    views = arrays.pop("views", None)
    features = aia.Features(arrays, traits=traits, views=views)
    then = expected["networks"][name]
    opened = aia.load(stored / "models" / f"{name}.aia", lazy=True)
    assert opened.fingerprint == then["fingerprint"]
    opened.save(tmp_path / "again.aia")
    for model in opened, aia.load(tmp_path / "again.aia", lazy=True):
        assert model.vocabulary == then["vocabulary"]
        assert then["quality"].items() <= model.quality.items()
        assert model.info()["embedding_space"] == then["embedding_space"]
        np.testing.assert_allclose(model.scores(features), then["scores"], atol=1e-3)
        if "cut_offs" in then:
            assert model.cut_offs(0.6).tolist() == then["cut_offs"]


@pytest.mark.slow
@later_releases
@pytest.mark.parametrize("name", ON_NETWORKS)
def test_a_pretrained_model_keeps_its_network(pretrained, stored, expected, name):
    """Eight bits round differently on another processor, so the bounds are wider than for the scorer."""
    model = aia.load(stored / "models" / f"{name}.aia")
    photos = unseen(stored, name)
    before = np.load(stored / "features" / f"{name}.npz")
    assert (model.embed(photos) * before["embedding"]).sum(1).min() > 0.995
    np.testing.assert_allclose(model.scores(photos), expected["networks"][name]["scores"], atol=0.08)
