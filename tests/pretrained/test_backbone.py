import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from systems import needs_onnx_runtime

import aia
from aia.pretrained.onnx_file import Levels, OnnxFile

pytestmark = needs_onnx_runtime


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
    graph = write_backbone(tmp_path / "b.onnx", shape, body).read_bytes()
    assert len(OnnxFile("b", graph, Levels([0.5] * 3, [0.5] * 3))(np.asarray(scenes[0][0]))) == sum(sizes)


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


def test_mean_and_deviation(tmp_path, photos, run):
    backbone = write_backbone(tmp_path / "b.onnx", body="y = Identity(x)")
    command = "train", photos, "--by-folder", "-o", tmp_path / "m.aia", "--preset", "accurate"
    assert run(*command, "--backbone", backbone, "--mean", "0,1,0.5", "--deviation", "0.5").exit_code == 0
    white = aia.load(tmp_path / "m.aia").embed([np.full((9, 9, 3), 255, np.uint8)])
    np.testing.assert_allclose(white, np.array([[2, 0, 1]]) / 5**0.5, atol=1e-3)
    assert "mean must be one or three numbers from 0 to 1" in run(*command, "--mean", "123,116,103").stderr
    assert "are for an ONNX file" in run(*command, "--mean", "0.5").stderr


def test_the_variable_serves_where_the_recorded_path_is_unreadable(tmp_path, scenes, monkeypatch):
    backbone = write_backbone(tmp_path / "b.onnx")
    aia.Annotator("accurate", backbone=backbone).fit(scenes[0][:12], scenes[1][:12]).save(tmp_path / "m.aia")
    monkeypatch.setenv("AIA_BACKBONE", str(backbone.rename(tmp_path / "moved.onnx")))
    backbone.symlink_to(backbone)  # not even root can read that
    assert aia.load(tmp_path / "m.aia").annotate(scenes[0][0], 1)


def test_each_photo_is_embedded_once(tmp_path, photos, monkeypatch):
    calls, call = [], OnnxFile.__call__
    monkeypatch.setattr(OnnxFile, "__call__", lambda self, rgb: calls.append(len(rgb) > 8) or call(self, rgb))
    paths, backbone = sorted(photos.glob("*/*")), write_backbone(tmp_path / "b.onnx")

    def scores(count, **options):
        calls.clear()
        model = aia.Annotator("accurate", backbone=backbone, **options)
        return model.fit(paths[:count], [[path.parent.name] for path in paths[:count]]).scores(paths)

    first = scores(10)
    assert sum(calls) == 12
    np.testing.assert_array_equal(scores(10), first)
    assert sum(calls) == 0
    np.testing.assert_array_equal(scores(10, cache=False), first)
    paths[0].write_bytes(paths[0].read_bytes() + b"\0")
    paths[1] = paths[1].rename(paths[1].with_name("moved.jpg"))
    scores(12)
    assert sum(calls) == 1
    (database,) = Path(os.environ["AIA_CACHE"]).glob("vectors/*")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE contents SET vector = zeroblob(length(vector))")
    np.testing.assert_array_equal(scores(10), first)
    database.write_bytes(b"damaged" * 999)
    with pytest.warns(UserWarning, match="without the cache"):
        np.testing.assert_array_equal(scores(10), first)
