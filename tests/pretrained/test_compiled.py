"""MobileNetV3 in the core, against the float32 graph, which test_graphs.py compares with timm."""

import numpy as np
import pytest

import aia
import aia_core
from aia._base.arrays import unit
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure
from aia.features.embedding import Embedding, JoinedFeatures
from aia.features.pretrained import BalancedOptions
from aia.images.reading import read_image
from aia.labels.sources import read_labels
from aia.pretrained import mobilenet, published
from aia.pretrained.built import Weights
from aia.pretrained.mobilenet_compiled import CompiledMobileNet
from aia.pretrained.networks import COMPILED_MOBILENET
from aia.pretrained.runtime import open_session
from aia.scenes import draw_scenes
from aia_core._cpu import supported_levels
from aia_core._dispatch import LEVEL
from bench.everyday import scores_at_level
from bench.mobilenet_ranges import FloatPass, published_layers
from bench.robustness import non_photos

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pretrained")]

UNLIKE_PHOTOS = non_photos() | {
    "red": np.full((192, 288, 3), (255, 0, 0), np.uint8),
    "drawing": np.asarray(draw_scenes(1)[0][0]),
}

# These are as harsh as pixels can be, and drive some channels out of their ranges.
SATURATING = {
    "noise": np.random.default_rng(0).integers(0, 256, (192, 288, 3), np.uint8),
    "stripes": np.tile(np.array([0, 255], np.uint8).repeat(6).reshape(4, 3), (192, 72, 1)),
}


@pytest.fixture(scope="module")
def exact(built):
    weights = Weights(published.published_file(published.MOBILENET, published.WEIGHTS_FILE, []))
    session = open_session(mobilenet.image_graph(weights, eight_bits=False))
    return lambda rgb: session.run(None, {"input": rgb})[0]


@pytest.fixture(scope="module")
def compiled(built):
    return CompiledMobileNet(COMPILED_MOBILENET.graph.file(str(built)).content)


@pytest.fixture(scope="module")
def unseen(data):
    """No range was measured on these photos."""
    return [read_image(path) for path in read_labels(data / "voc/test.csv").images[:20]]


def cosine(compiled, exact, rgb):
    fitted = COMPILED_MOBILENET.fit_input(rgb)
    return compiled(fitted)[: COMPILED_MOBILENET.embedding] @ exact(fitted)


def test_photos(compiled, exact, unseen):
    cosines = [cosine(compiled, exact, rgb) for rgb in unseen]
    assert np.mean(cosines) > 0.993
    assert min(cosines) > 0.97


@pytest.mark.parametrize("kind", UNLIKE_PHOTOS)
def test_pictures_unlike_photos(compiled, exact, kind):
    assert cosine(compiled, exact, UNLIKE_PHOTOS[kind]) > 0.95


@pytest.mark.parametrize(("kind", "least"), [("noise", 0.9), ("stripes", 0.8)])
def test_pictures_that_saturate(compiled, exact, kind, least):
    assert cosine(compiled, exact, SATURATING[kind]) > least


def test_every_shape(compiled, exact, unseen):
    by_size = {}
    for width in range(30, 400, 2):
        fitted = COMPILED_MOBILENET.fit_input(aia_core.resize(unseen[0], 100, width))
        by_size[fitted.shape] = fitted
    cosines = [compiled(rgb)[: COMPILED_MOBILENET.embedding] @ exact(rgb) for rgb in by_size.values()]
    assert len(cosines) > 10
    assert min(cosines) > 0.97


def test_the_means_and_peaks(compiled, exact, unseen):
    rgb = COMPILED_MOBILENET.fit_input(unseen[0])
    plain = FloatPass(published_layers(), rgb)
    np.testing.assert_allclose(unit(plain.head), exact(rgb), atol=2e-4)
    outputs = compiled.network.run(rgb)
    assert unit(outputs.means) @ unit(np.concatenate(plain.means)) > 0.998
    assert unit(outputs.peaks) @ unit(plain.peaks) > 0.99


def test_a_model_keeps_its_accuracy_at_other_levels(data):
    train = read_labels(data / "voc/train.csv")
    test = read_labels(data / "voc/test.csv")
    images = test.images[:200]
    model = aia.Annotator("balanced").fit(train.images[:300], train.keywords[:300])
    present = word_matrix(test.keywords[:200], model.vocabulary).toarray() > 0
    scores = model.scores(images)
    own = measure(scores, present)["map"]
    assert own > 70
    for level in set(supported_levels()) - {LEVEL}:
        other = scores_at_level(level, model, images)
        # On so few photos, chance alone moves MAP by some tenths. bench/everyday.py takes whole collections.
        assert measure(other, present)["map"] > own - 1.5
        assert abs(other - scores).mean() < 0.005


@pytest.mark.parametrize(
    ("options", "kind"),
    [({}, Embedding), ({"roi": "grid"}, JoinedFeatures), ({"regions": ["whole"]}, JoinedFeatures)],
)
def test_the_fast_features_join_only_with_regions(options, kind):
    assert type(BalancedOptions(**options).make()) is kind


@pytest.mark.parametrize(
    ("width", "expected"), [(1600, 320), (1920, 240), (2048, 256), (2550, 318), (4000, 320)]
)
def test_a_jpeg_is_read_at_an_eighth_where_that_will_do(scenes, tmp_path, width, expected):
    model = aia.Annotator("balanced").fit(scenes[0][:12], scenes[1][:12])
    scenes[0][0].resize((width, width * 2 // 3)).save(tmp_path / "a.jpg")
    pixels = model.read(tmp_path / "a.jpg")
    assert pixels.shape[1] == expected
    np.testing.assert_array_equal(model.scores([pixels]), model.scores([tmp_path / "a.jpg"]))
