import json
import tarfile
from pathlib import Path

import pytest

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="session", params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def stored(request, tmp_path_factory):
    """A folder with all that a release wrote; see write.py."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


@pytest.fixture(autouse=True)
def backbone(stored, monkeypatch):
    monkeypatch.setenv("AIA_BACKBONE", str(stored / "backbone.onnx"))
