import json
import tarfile
from functools import cache
from pathlib import Path

import pytest

RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """Gives the folder with all that a release wrote; see write.py."""

    @cache
    def unpack(release):
        folder = tmp_path_factory.mktemp("released")
        with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
            archive.extractall(folder, filter="data")
        return folder

    return unpack


@pytest.fixture(params=RELEASES)
def release(request):
    """A test that is about some releases only names them, by parametrising this."""
    return request.param


@pytest.fixture
def stored(unpacked, release, monkeypatch):
    monkeypatch.setenv("AIA_BACKBONE", str(unpacked(release) / "backbone.onnx"))
    return unpacked(release)


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_text("utf-8"))
