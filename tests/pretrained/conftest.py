import os

import pytest

import aia
from aia.labels.sources import read_labels
from aia.pretrained import networks


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with every network, built from the publishers' weights."""
    cache = tmp_path_factory.mktemp("built")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIA_CACHE", str(cache))
        try:
            for each in (
                networks.TEXT_TOWER,
                networks.TOKENIZER,
                *(n.graph for n in networks.NETWORKS.values()),
            ):
                each.file()
        except aia.InputError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return cache / "backbones"


@pytest.fixture
def pretrained(built, monkeypatch):
    """The networks are at hand, and tests share the vectors of photos and words."""
    monkeypatch.setenv("AIA_CACHE", str(built.parent))


@pytest.fixture(scope="session")
def voc(data):
    """Photos with their keywords: 150 to train on, and 150 unseen."""
    train, test = (read_labels(data / "voc" / f"{name}.csv") for name in ("train", "test"))
    return train.images[:150], train.keywords[:150], test.images[:150], test.keywords[:150]
