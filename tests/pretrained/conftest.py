import pytest

from aia.labels.sources import read_labels


@pytest.fixture(scope="session")
def voc(data):
    """Photos with their keywords: 150 to train on, and 150 unseen."""
    train, test = (read_labels(data / "voc" / f"{name}.csv") for name in ("train", "test"))
    return train.images[:150], train.keywords[:150], test.images[:150], test.keywords[:150]
