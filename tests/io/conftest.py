import pytest

import aia


@pytest.fixture
def photos(scenes, tmp_path):
    """A folder of twelve photos, in three subfolders."""
    for number, image in enumerate(scenes[0][:12]):
        path = tmp_path / "photos" / "abc"[number // 4] / f"{number:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
    return tmp_path / "photos"


@pytest.fixture
def scored(monkeypatch):
    """The images that models have really scored."""
    images, score_batch = [], aia.Annotator.score_batch

    def recording(model, batch):
        images.extend(batch)
        return score_batch(model, batch)

    monkeypatch.setattr(aia.Annotator, "score_batch", recording)
    return images
