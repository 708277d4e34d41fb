"""The preset `balanced`, from the download of its weights to keywords, with only its own extra."""

import os
import subprocess
import sys

import pytest

import aia
from aia.labels.sources import read_labels

WITHOUT_ONNX = "import sys; sys.modules.update(onnx=None, onnxruntime=None); import aia.cli; aia.cli.main()"


def test_it_learns_real_photos_without_onnx_or_its_runtime(data, tmp_path):
    table = tmp_path / "tags.csv"
    photos = read_labels(data / "voc/train.csv")
    rows = [
        f"{image},{words[0]}"
        for image, words in zip(photos.images, photos.keywords, strict=True)
        if words in (["cat"], ["car"], ["aeroplane"])
    ]
    table.write_text("\n".join(["image,keywords", *rows[:60]]))
    arguments = "train", table, "--preset", "balanced", "-o", tmp_path / "m.aia"
    result = subprocess.run([sys.executable, "-c", WITHOUT_ONNX, *arguments], capture_output=True, text=True)
    if "cannot be downloaded" in result.stderr and not os.environ.get("CI"):
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr

    model = aia.load(tmp_path / "m.aia")
    unseen = [row.rsplit(",", 1) for row in rows[60:100]]
    right = [model.annotate(image, top=1)[0][0] == word for image, word in unseen]
    assert len(right) == 40
    assert sum(right) >= 37
