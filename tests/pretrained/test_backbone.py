import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import onnx
import onnx.parser
import pytest

import aia
from aia.features.embedding import Backbone
from aia.labels.sources import read_labels


def write_backbone(
    path, shape="[1, 3, 32, 32]", body="y = AveragePool<kernel_shape=[8, 8], strides=[8, 8]>(x)"
):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    onnx.save(onnx.parser.parse_model(f"{header} g (float{shape} x) => (float[] y) {{ {body} }}"), path)
    return path


@pytest.mark.parametrize(
    ("shape", "body", "sizes"),
    [
        ("[N, 3, H, W]", "y = Identity(x)", [3]),
        ("[1, 20, 30, 3]", "y = Identity(x)", [3]),
        ("[1, 3, 4, 5]", "y = Flatten(x)", [60]),
        ("[1, 3, 4, 5]", "y = ReduceMean<axes=[2], keepdims=0>(x)", [5, 5]),
    ],
)
def test_any_onnx_image_model(tmp_path, scenes, shape, body, sizes):
    vectors = Backbone(str(write_backbone(tmp_path / "b.onnx", shape, body)))(np.asarray(scenes[0][0]))
    assert [len(vector) for vector in vectors] == sizes


def test_a_model_pins_its_backbone(tmp_path, scenes, monkeypatch):
    backbone = write_backbone(tmp_path / "b.onnx")
    model = aia.Annotator("accurate", backbone=backbone).fit(scenes[0][:12], scenes[1][:12])
    model.save(tmp_path / "m.aia")
    backbone.rename(tmp_path / "moved.onnx")
    with pytest.raises(aia.InputError, match=r"b\.onnx is missing.*AIA_BACKBONE"):
        aia.load(tmp_path / "m.aia")
    write_backbone(backbone, body="y = Relu(x)")
    with pytest.raises(aia.InputError, match=r"b\.onnx differs"):
        aia.load(tmp_path / "m.aia")
    monkeypatch.setenv("AIA_BACKBONE", str(tmp_path / "moved.onnx"))
    np.testing.assert_array_equal(
        aia.load(tmp_path / "m.aia").scores(scenes[0][:3]), model.scores(scenes[0][:3])
    )


@pytest.mark.parametrize(
    ("name", "message"), [(__file__, "not a self-contained ONNX"), ("no/b.onnx", "no file")]
)
def test_a_bad_backbone_is_named(scenes, name, message):
    with pytest.raises(aia.InputError, match=message):
        aia.Annotator("accurate", backbone=name).fit(*scenes)


needs_convert = pytest.mark.skipif(
    not os.environ.get("CI") and not all(map(find_spec, ["torch", "transformers"])),
    reason="needs the extra convert",
)


@pytest.mark.slow
@needs_convert
def test_without_a_network_the_message_says_what_to_do(tmp_path):
    code = "from aia.pretrained.backbone import *; find_backbone(DEFAULT_BACKBONE)"
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True)
    assert "Connect to huggingface.co once, or pass --backbone" in result.stderr


@pytest.mark.slow
@needs_convert
def test_the_real_backbone_beats_the_fast_preset_and_runs_without_torch(data, tmp_path):
    labels = read_labels(data / "corel5k" / "train.csv")
    images, keywords = labels.images[::15], labels.keywords[::15]
    fast, accurate = (aia.Annotator(preset).fit(images, keywords) for preset in ("fast", "accurate"))
    assert accurate.quality["map"] > fast.quality["map"] + 10
    accurate.save(tmp_path / "m.aia")
    code = "import sys, aia; aia.load(sys.argv[1]).annotate(sys.argv[2]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, tmp_path / "m.aia", images[0]], check=True)
