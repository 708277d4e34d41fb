import ctypes
import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import aia_core

HERE = Path(__file__).parent


def signatures():
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    modules = sorted(path.stem for path in Path(aia_core.get_include(), "aia_core").glob("[!_]*.pxd"))
    return {
        f"{module}.{name}": name_of(capsule).decode()
        for module in modules
        for name, capsule in importlib.import_module(f"aia_core.{module}").__pyx_capi__.items()
    }


def test_signatures_are_only_ever_added():
    promised, current = json.loads((HERE / "signatures.json").read_text()), signatures()
    assert {name: current.get(name) for name in promised} == promised


def test_a_downstream_package_builds_and_agrees(tmp_path, monkeypatch):
    shutil.copytree(HERE / "downstream", tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("CFLAGS", "-O0")
    subprocess.run(
        [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"], cwd=tmp_path, check=True
    )
    monkeypatch.syspath_prepend(tmp_path)
    downstream = importlib.import_module("downstream")

    rgb = np.random.default_rng(0).integers(0, 256, (50, 61, 3), np.uint8)
    grey = aia_core.color_planes(rgb, "grey")
    sift = aia_core.dense_sift(grey[0])[1]
    roots = aia_core.root_sift(sift)
    expected = {
        "histogram": aia_core.histogram(rgb),
        "joint_histogram": aia_core.joint_histogram(rgb, 2),
        "cell_moments": aia_core.cell_moments(grey),
        "contrast_map": aia_core.contrast_map(grey),
        "dense_sift": aia_core.dense_sift(aia_core.color_planes(rgb, "grey", dtype=np.uint8)[0])[1],
        "root_sift": roots,
        "pairwise": aia_core.pairwise(roots, roots),
        "nearest": aia_core.nearest(roots, roots, 2)[0],
        "quantize": aia_core.quantize(sift, np.eye(5, 128) * 200),
        "fisher": aia_core.FisherEncoder(roots[:2], np.ones((2, 128)), np.ones(2))(roots),
    }
    centroids = np.eye(5, 128, dtype=np.float32) * 200
    points, scales = aia_core.phow(grey[0], 5, (4, 6))
    expected |= {
        "norms": aia_core.dense_sift(grey[0], norms=True)[2],
        "vlad": aia_core.vlad(scales, centroids),
        "spatial_pyramid": aia_core.spatial_pyramid(
            points, aia_core.quantize(scales, centroids), 5, rgb.shape, [(2, 3)]
        ),
        "of_floats": aia_core.vlad(aia_core.root_sift(centroids), centroids, root=False, intra=True),
        "among": aia_core.pairwise(aia_core.root_sift(centroids), metric="js"),
    }
    for name, found in (downstream.pipeline(rgb) | downstream.classic(grey[0], centroids)).items():
        np.testing.assert_array_equal(np.ravel(found), expected[name].ravel(), name)
    out = np.empty((len(roots),) * 2, np.float32)
    assert (downstream.pairwise(-roots, roots, out), downstream.pairwise(roots, roots, out)) == (1, 0)
    np.testing.assert_array_equal(out, expected["pairwise"])
    Image.fromarray(rgb).save(tmp_path / "noise.jpg")
    jpeg = (tmp_path / "noise.jpg").read_bytes()
    np.testing.assert_array_equal(
        downstream.thumbnail(jpeg), aia_core.resize(aia_core.jpeg_eighth(jpeg), 3, 4)
    )
    assert downstream.two_image_loss() == pytest.approx(-np.log(0.75))
