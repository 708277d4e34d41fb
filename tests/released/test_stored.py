"""What users stored with a release opens whole, and means the same."""

import shutil

import numpy as np
import pytest
from released.write import ON_FEATURES, ON_IMAGES
from xmp.managers import users_keywords

import aia
from aia.presets import METHODS, PRESETS
from aia.xmp.document import Xmp


def unseen(stored, name):
    if name in ON_FEATURES:
        return dict(np.load(stored / "unseen.npz"))
    return sorted((stored / "photos").iterdir())


def test_every_preset_and_method_is_stored(stored):
    models = [aia.load(stored / "models" / f"{name}.aia") for name in ON_IMAGES]
    assert {model.method for model in models} == set(METHODS)
    assert {model.preset for model in models} == set(PRESETS) - {"balanced"}  # which 0.1.0 lacks


def test_a_model_that_was_calibrated_on_its_landmarks_warns(stored, recwarn):
    aia.load(stored / "models/own-ridge.aia")
    assert not recwarn
    with pytest.warns(UserWarning, match=r"own-landmarks\.aia: .*train it again"):
        aia.load(stored / "models/own-landmarks.aia")


def test_info_and_precision_of_a_stored_model(stored, run):
    assert "by aia 0.1.0, in format 1" in run("info", stored / "models/accurate.aia").stdout
    with pytest.raises(aia.InputError, match="train the model again"):
        aia.load(stored / "models/fast.aia").annotate(stored / "photos/0.png", precision=0.9)


def test_rare_words_are_no_longer_raised(stored, expected):
    now = aia.load(stored / "models/own-ridge.aia").scores(unseen(stored, "own-ridge"))
    before = np.array(expected["models"]["own-ridge"]["scores"])
    np.testing.assert_allclose(now[:, :4], before[:, :4], atol=1e-3)
    assert np.median(now[:, 4] / before[:, 4]) < 0.8


@pytest.mark.filterwarnings("ignore:.*train it again")
@pytest.mark.parametrize("name", [*ON_IMAGES, *ON_FEATURES])
def test_a_model_keeps_its_confidences(stored, expected, name, tmp_path):
    model, then = aia.load(stored / "models" / f"{name}.aia"), expected["models"][name]
    assert (model.vocabulary, model.fingerprint) == (then["vocabulary"], then["fingerprint"])
    assert then["quality"].items() <= model.quality.items()
    now, before = model.scores(unseen(stored, name)), np.array(then["scores"])
    sure = np.maximum(now, before) >= 0.3
    assert sure.any()
    np.testing.assert_allclose(now[sure], before[sure], atol=0.01)
    model.save(tmp_path / "again.aia")
    np.testing.assert_array_equal(
        aia.load(tmp_path / "again.aia", mmap=True).scores(unseen(stored, name)), now
    )


@pytest.mark.parametrize("name", ["fast", "accurate", "paper", "crm", "mbrm"])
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
    assert [image, pytest.approx(weight, abs=0.01)] == expected["models"][name]["explained"][0]


def test_moved_blocks_are_noticed(stored, tmp_path):
    good = (stored / "models/fast.aia").read_bytes()
    a, b = len(good) - 40_960, len(good) - 20_480
    (tmp_path / "m.aia").write_bytes(
        good[:a] + good[b : b + 4096] + good[a + 4096 : b] + good[a : a + 4096] + good[b + 4096 :]
    )
    with pytest.raises(aia.InputError, match="damaged"):
        aia.load(tmp_path / "m.aia")


def test_sidecars_and_the_cache(stored, expected, run, tmp_path, monkeypatch):
    library = shutil.copytree(stored / "library", tmp_path / "library")
    monkeypatch.setenv("AIA_CACHE", str(shutil.copytree(stored / "cache", tmp_path / "cache")))
    photos, then = sorted(library.glob("*.jpg")), expected["sidecars"]
    result = run("annotate", stored / "models/fast.aia", library, "--top", 3, "--write-xmp")
    assert (result.exit_code, "0 added, 0 removed" in result.stderr, "the cache" in result.stderr) == (
        0,
        True,
        False,
    )
    assert [line.split()[1::2] for line in result.stdout.splitlines()] == then["given"]
    assert [users_keywords(str(photo)) for photo in photos] == then["users"]
    repaired = Xmp((library / "3.jpg.xmp").read_bytes())
    assert (repaired.get("xmp:Rating"), repaired.get("dc:title")) == (["5"], ["A walk"])
    # The user edited two of the photos, and so confirmed what they left there.
    assert "6 removed, 5 now yours" in run("untag", library).stderr
    assert sorted(path.name for path in library.glob("*.xmp")) == ["1.jpg.xmp", "2.jpg.xmp"]
    assert (
        f"+{then['rejected']}"
        not in run("annotate", stored / "models/fast.aia", photos[2], "--top", 3, "--dry-run").stdout
    )


def test_repairing_a_sidecar_overrides_no_later_edit(stored, run, tmp_path):
    library = shutil.copytree(stored / "library", tmp_path / "library")
    edited = Xmp((library / "3.jpg.xmp").read_bytes())
    edited.set("xmp:Rating", ["2"], "")
    (library / "3.jpg.xmp").write_bytes(bytes(edited))
    run("annotate", stored / "models/fast.aia", library, "--write-xmp", "--only-untagged")
    repaired = Xmp((library / "3.jpg.xmp").read_bytes())
    assert (repaired.get("xmp:Rating"), repaired.get("dc:title")) == (["2"], ["A walk"])
