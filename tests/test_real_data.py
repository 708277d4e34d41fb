"""Guards the accuracy on public data sets. The bounds leave room for the noise of seeds and rounding."""

import functools
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

import aia
import aia_core
from aia._base.stages import Features
from aia._base.words import word_matrix
from aia._base.workers import Workers
from aia.evaluation.metrics import measure
from aia.features.batches import describe_all
from aia.features.paper import PaperFeatures
from aia.images.picture import Picture
from aia.labels.sources import read_labels

pytestmark = pytest.mark.slow


@functools.cache
def split(folder, name):
    return read_labels(folder / f"{name}.csv")


def truth(folder, model):
    return word_matrix(split(folder, "test").keywords, model.vocabulary).toarray() > 0


@pytest.mark.parametrize(
    ("name", "least"),
    [("corel5k", {"f1": 38, "map": 46, "imap": 63.5}), ("ucmerced", {"map": 84.5}), ("voc", {"map": 48.5})],
)
def test_fast_preset_is_accurate_and_calibrated(data, name, least):
    train = split(data / name, "train")
    model = aia.Annotator().fit(train.images, train.keywords)
    scores, present = model.scores(split(data / name, "test").images), truth(data / name, model)
    figures = measure(scores, present)
    for key, value in least.items():
        assert figures[key] >= value
    for low, high in pairwise([0.05, 0.15, 0.3, 0.5, 0.7, 1.01]):
        inside = (scores >= low) & (scores < high)
        noise = 3 * np.sqrt(scores[inside].mean() / inside.sum())
        assert present[inside].mean() == pytest.approx(
            scores[inside].mean(), abs=max(min(low / 2, 0.06), noise)
        )


def test_paper_preset_on_corel5k(data):
    folder = data / "corel5k"
    train = split(folder, "train")
    features = {}

    model = aia.Annotator("paper")
    with pytest.MonkeyPatch.context() as patch:  # keeps the features, for the other two systems to share
        patch.setattr(
            "aia.training.describing.describe_all", lambda *a: features.setdefault("train", describe_all(*a))
        )
        model.fit(train.images, train.keywords)
    known = features["train"].features
    unseen = model.features(split(folder, "test").images)
    present = truth(folder, model)
    assert len(known.arrays) == 43
    assert sum(array.shape[1] for array in known.arrays.values()) == 13_328

    figures = measure(model.scores(unseen), present)
    least = {"f1": 33.5, "n_plus": 145, "map": 40.5, "imap": 56}
    for key, value in least.items():
        assert figures[key] >= value
    names = [name for name in known.arrays if "whole" in name]
    whole = Features(
        {name: known.arrays[name] for name in names}, {name: known.metrics[name] for name in names}
    )
    assert (
        measure(aia.Annotator("paper").fit(whole, train.keywords).scores(unseen), present)["map"]
        < figures["map"]
    )
    assert (
        measure(aia.Annotator("paper", "jec").fit(known, train.keywords).scores(unseen), present)["f1"]
        >= 28.5
    )


def test_paper_features_sum_to_one_or_are_empty(scenes):
    extractor = PaperFeatures()
    extractor.fit([Picture(np.asarray(scenes[0][0]))], Workers(), 0)
    busy, flat = (
        extractor.extract(Picture(rgb)) for rgb in (np.asarray(scenes[0][1]), np.full((9, 9, 3), 7, "u1"))
    )
    np.testing.assert_allclose([vector.sum(dtype=float) for vector in busy.values()], 1, atol=2e-3)
    assert not any(vector.any() for name, vector in flat.items() if name.endswith("roi"))


def test_salient_regions_overlap_the_marked_objects(data):
    precision, recall = [], []
    for path in sorted((data / "ecssd" / "images").iterdir()):
        found = aia.salient_mask(path)
        marked = np.asarray(Image.open(data / "ecssd" / "masks" / f"{path.stem}.png").convert("L")) > 127
        precision.append((found & marked).sum() / found.sum())
        recall.append((found & marked).sum() / marked.sum())
    assert np.mean(precision) > 0.45
    assert np.mean(recall) > 0.55


def test_contrast_map_follows_the_published_maps(data):
    correlations = []
    for path in sorted((data / "ecssd" / "reference_ft").glob("*_FT.png")):
        image = np.asarray(Image.open(path.with_name(f"{path.name[:4]}.jpg")).convert("RGB"))
        ours = aia_core.contrast_map(aia_core.color_planes(image, "lab")) ** 2
        correlations.append(
            np.corrcoef(ours.ravel(), np.asarray(Image.open(path).convert("L")).ravel())[0, 1]
        )
    assert np.median(correlations) > 0.97
