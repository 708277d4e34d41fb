"""Where weights and graphs come from, and what is said when they are not there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import aia
from aia.pretrained import published
from aia.scenes import draw_scenes

slow = pytest.mark.slow


def offline(tmp_path, *arguments, **variables):
    places = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": tmp_path / "hub",
        "AIA_CACHE": tmp_path / "empty",
        **variables,
    }
    environment = os.environ | {name: str(value) for name, value in places.items()}
    return subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True
    )


@pytest.fixture
def balanced(pretrained, scenes, tmp_path):
    aia.Annotator("balanced").fit(scenes[0][:12], scenes[1][:12]).save(tmp_path / "m.aia")
    return tmp_path / "m.aia"


@slow
def test_a_model_rebuilds_its_graph(balanced, scenes, tmp_path, monkeypatch):
    before = aia.load(balanced).scores(scenes[0][:2])
    monkeypatch.setenv("AIA_CACHE", str(tmp_path / "new"))
    np.testing.assert_array_equal(aia.load(balanced).scores(scenes[0][:2]), before)
    (graph,) = (tmp_path / "new/backbones").iterdir()
    graph.write_bytes(graph.read_bytes()[:-9] + bytes(9))
    np.testing.assert_array_equal(aia.load(balanced).scores(scenes[0][:2]), before)
    monkeypatch.setenv("AIA_CACHE", str(balanced / "cannot be"))
    with pytest.warns(UserWarning, match="built again at every start"):
        np.testing.assert_array_equal(aia.load(balanced).scores(scenes[0][:2]), before)


@slow
def test_what_a_killed_build_left_is_removed(balanced, built):
    partial = built / f".aia-{'0' * 12}.part"
    partial.write_bytes(b"half a graph")
    aia.load(balanced)
    assert not partial.exists()


@slow
def test_one_command_prepares_an_offline_server(balanced, photos, run, tmp_path):
    command = "-m", "aia", "annotate", balanced, photos
    refused = offline(tmp_path, *command)
    assert refused.returncode == 2
    assert "aia prepare --to FOLDER" in refused.stderr
    assert run("prepare", balanced, "--to", tmp_path / "carried").exit_code == 0
    assert (
        offline(tmp_path, *command, AIA_BACKBONE=tmp_path / "carried").stdout
        == run(*command[2:]).stdout
        != ""
    )


@slow
def test_a_folder_stands_in_for_the_hub(pretrained, photos, tmp_path):
    folder = tmp_path / "models" / published.MOBILENET.name
    folder.mkdir(parents=True)
    shutil.copy(published.published_file(published.MOBILENET, published.WEIGHTS_FILE, []), folder)
    command = "-m", "aia", "train", photos, "--by-folder", "--preset", "balanced", "-o", tmp_path / "m.aia"
    assert offline(tmp_path, *command, "--backbone", folder).returncode == 0
    assert (
        offline(tmp_path, *command, AIA_CACHE=tmp_path / "other", AIA_BACKBONE=tmp_path / "models").returncode
        == 0
    )


def test_other_weights_are_refused(scenes, tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"other")
    with pytest.raises(aia.InputError, match=r"by its SHA-256.*Export any other network"):
        aia.Annotator("accurate", backbone=tmp_path).fit(*scenes)
    monkeypatch.setattr(published, "_download", lambda *_: tmp_path / "model.safetensors")
    with pytest.raises(aia.InputError, match="not the published timm/mobilenetv3"):
        aia.Annotator("balanced").fit(*scenes)


@slow
def test_usage_reports_are_off_and_nothing_heavy_is_loaded(balanced, built, photos, tmp_path):
    code = """if True:
        import os, sys
        del os.environ["ORT_DISABLE_TELEMETRY"]
        def watch(event, arguments):
            if event == "import" and arguments[0] == "onnxruntime":
                assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        sys.addaudithook(watch)
        import aia
        aia.load(sys.argv[1]).annotate(sys.argv[2])
        heavy = {"onnxruntime", "onnx", "torch", "tokenizers", "huggingface_hub"}
        print(len(heavy & sys.modules.keys()))
        from aia.pretrained.backbone import PublishedNetwork
        PublishedNetwork("timm/mobilenetv3_large_100.ra_in1k", None).open()
        print(*heavy & sys.modules.keys())
        try:
            aia.Annotator("accurate", backbone="facebook/dinov2-small").fit(sys.argv[2:], [["a"]])
        except aia.InputError:
            print(sys.modules["huggingface_hub.constants"].HF_HUB_DISABLE_TELEMETRY)
    """
    only = tmp_path / "only"
    only.mkdir()
    for path in built.glob("mobilenet*"):
        shutil.copy(path, only)
    result = offline(
        tmp_path, "-c", code, balanced, photos / "a/00.jpg", AIA_BACKBONE=only, ORT_DISABLE_TELEMETRY=1
    )
    assert result.stdout.split() == ["0", "onnxruntime", "True"], result.stderr


@slow
def test_a_model_of_0_1_0_outlives_its_dinov2_file(pretrained, tmp_path):
    stored = np.load(Path(__file__).parents[1] / "released/0.1.0-dinov2.npz")
    stored["model"].tofile(tmp_path / "m.aia")
    model, unseen = aia.load(tmp_path / "m.aia"), draw_scenes(36, seed=10)[0][24:]
    assert model.network_files()[0].name.startswith("dinov2-1.")
    np.testing.assert_allclose(model.scores(unseen), stored["scores"], atol=0.05)
    model.save(tmp_path / "again.aia")
    np.testing.assert_array_equal(aia.load(tmp_path / "again.aia").scores(unseen), model.scores(unseen))
