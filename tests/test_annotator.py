import io
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import aia
from aia._base.workers import usable_cores
from aia.images.picture import Picture
from aia.scenes import draw_scenes

NOISE = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
AWKWARD = [np.full((50, 70, 3), 90, np.uint8), NOISE[:1, :1], NOISE[:1], NOISE[:, :1], NOISE * 0]


def on_histograms(method):
    return aia.Annotator(method=method).fit(aia.Features({"x": np.eye(2)}, {"x": "chi2"}), [["a"], ["b"]])


@pytest.fixture(scope="module")
def model(model_file):
    return aia.load(model_file)


@pytest.fixture(scope="module")
def unseen():
    return draw_scenes(40, seed=1)


def test_sixty_images_are_enough_to_be_useful(model, unseen):
    given = [{word for word, _ in model.annotate(image)} for image in unseen[0]]
    right = sum(len(found & set(truth)) for found, truth in zip(given, unseen[1], strict=True))
    assert right / sum(map(len, given)) > 0.65
    assert right / sum(map(len, unseen[1])) > 0.6


@pytest.mark.parametrize("seed", range(4))
def test_one_keyword_for_each_of_a_few_alike_images(seed):
    rng, colours = (
        np.random.default_rng(seed),
        {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)},
    )

    def swatch(name):
        return np.clip(rng.normal(colours[name], 8, (60, 80, 3)), 0, 255).astype(np.uint8)

    names = sorted(list(colours) * 6)
    model = aia.Annotator().fit(map(swatch, names), [[name] for name in names])
    assert [[word for word, _ in model.annotate(swatch(name))] for name in colours] == [[n] for n in colours]


def test_top_and_min_confidence(model, unseen):
    image = unseen[0][0]
    scores = model.scores([image])[0]
    everything = model.annotate(image, top=1000)
    assert [found.confidence for found in everything] == pytest.approx(sorted(scores, reverse=True), abs=1e-6)
    assert everything[0].keyword == model.vocabulary[scores.argmax()]
    assert model.annotate(image, top=9) == everything[:9]
    assert model.annotate(image) == [found for found in everything if found.confidence >= 0.35]
    assert model.annotate(image, top=9, min_confidence=everything[1].confidence) == everything[:2]


def test_predict_gives_the_scores_and_the_embedding(model, unseen):
    images = unseen[0][:5]
    for given in images, model.features(images):
        prediction = model.predict(given)
        np.testing.assert_allclose(prediction.scores, model.scores(images), atol=1e-6)
        np.testing.assert_allclose(prediction.embedding, model.embed(images), atol=1e-6)
    first, bad = model.predict_each([images[0], b"junk"])
    np.testing.assert_allclose(first.embedding, prediction.embedding[0], atol=1e-6)
    assert isinstance(bad, aia.ImageError)


def test_a_model_without_an_embedding_still_predicts(scenes):
    model = aia.Annotator("paper", "jec", features=["rgb"]).fit(scenes[0][:9], scenes[1][:9])
    assert model.predict(scenes[0][:2]).embedding.shape == (2, 0)
    with pytest.raises(aia.InputError, match="give one vector"):
        model.embed(scenes[0][:2])


def test_no_images_give_no_rows(model):
    assert len(model.features([])) == 0
    assert model.scores(model.features([])).shape == (0, len(model.vocabulary))
    assert model.predict([]).embedding.shape == model.embed([]).shape == (0, model.embed([NOISE]).shape[1])


def test_every_kind_of_image_source(model, unseen, tmp_path):
    image, encoded = unseen[0][0], io.BytesIO()
    image.save(encoded, "PNG")
    image.save(tmp_path / "a.png")
    scores = model.scores(
        [image, np.asarray(image), encoded.getvalue(), tmp_path / "a.png", f"{tmp_path}/a.png"]
    )
    np.testing.assert_allclose(scores, np.tile(scores[0], (5, 1)), atol=1e-6)
    assert model.scores([]).shape == (0, len(model.vocabulary))


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_the_number_of_jobs_does_not_change_the_scores(preset, scenes, unseen):
    images, keywords = scenes[0][:20], scenes[1][:20]
    one, two = (
        aia.Annotator(preset, jobs=jobs).fit(images, keywords).scores(unseen[0][:8]) for jobs in (1, 2)
    )
    np.testing.assert_allclose(one, two, atol=1e-5)


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize(
    "images", [AWKWARD * 2, AWKWARD[:1] * 3, AWKWARD[1:3]], ids=["mixed", "constant", "two"]
)
def test_awkward_training_sets_give_finite_scores(preset, images):
    model = aia.Annotator(preset).fit(images, ([["a"], [], ["b", "a"], ["c"], []] * 2)[: len(images)])
    scores = model.scores([*AWKWARD, NOISE])
    assert ((scores >= 0) & (scores <= 1)).all()


def test_an_unreadable_image_is_left_out_of_training_and_named(scenes, tmp_path):
    images, keywords = [tmp_path / "gone.jpg", *scenes[0][:9]], [["lost"], *scenes[1][:9]]
    with pytest.warns(UserWarning, match="gone.jpg"):
        model = aia.Annotator().fit(images, keywords)
    assert "lost" not in model.vocabulary
    assert [isinstance(row, aia.ImageError) for row in model.stream(images[:2])] == [True, False]
    with pytest.raises(aia.ImageError, match=r"gone\.jpg"):
        model.scores(images)


def test_images_that_nobody_tagged_are_not_even_read(scenes):
    model = aia.Annotator().fit([b"junk", *scenes[0][:20]], [None, *scenes[1][:20]], on_error=pytest.fail)
    assert model.explain(scenes[0][4], scenes[1][4][0])[0].image == "5"


def test_a_failed_fit_keeps_the_model(model_file, unseen):
    model = aia.load(model_file)
    before = model.scores(unseen[0][:1])
    with pytest.raises(aia.InputError, match="none of the 1 images"):
        model.fit([b"junk"], [["a"]])
    np.testing.assert_array_equal(model.scores(unseen[0][:1]), before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: aia.Annotator("quick"), "the presets are fast"),
        (lambda m: aia.Annotator(regions=["left"]), "regions must be some of whole"),
        (lambda m: aia.Annotator(penalty="x"), "option penalty"),
        (lambda m: aia.Annotator(jobs=0), "jobs"),
        (lambda m: aia.Annotator().annotate(NOISE), "not trained"),
        (lambda m: aia.Annotator().fit([NOISE], ["sky"]), r"keywords\[0\] must be a list"),
        (lambda m: aia.Annotator().fit([NOISE], [["a"], ["b"]]), "1 images but 2"),
        (lambda m: aia.Annotator().fit([NOISE], [[]]), "no training image has a keyword"),
        (lambda m: aia.Annotator().fit(np.full((2, 3), np.nan), [["a"], ["b"]]), "without NaN"),
        (lambda m: aia.Annotator(regions=None), "regions must be some"),
        (lambda m: aia.Annotator(jobs="2"), "jobs must be an integer"),
        (lambda m: aia.load(io.BytesIO()), "loaded from its path, got BytesIO"),
        (lambda m: aia.Annotator().fit([NOISE], None), "keywords must hold"),
        (
            lambda m: aia.Annotator(method="crm").fit(np.ones((2, 10, 36)), [["a"], ["b"]]),
            "grey pictures or segments",
        ),
        (lambda m: aia.Annotator().fit({"x": [[1], [1, 2]]}, [["a"], ["b"]]), "differ in length"),
        (lambda m: on_histograms("jec").scores(-np.eye(2)), "numbers from 0"),
        (lambda m: on_histograms("ridge").scores(-np.eye(2)), "numbers from 0"),
        (lambda m: m.annotate(NOISE, min_confidence="high"), "min_confidence"),
        (lambda m: m.scores("photo.jpg"), "list of images"),
        (lambda m: m.annotate(NOISE, top=0), "top"),
        (lambda m: m.annotate(NOISE, min_confidence=50), "min_confidence"),
        (lambda m: m.explain(NOISE, "grass", top=-1), "top must be an integer from 1 up"),
        (lambda m: m.keywords(np.ones((2, 2))), "scores must be one row"),
        (lambda m: m.embed_text(["a dog"]), "needs a model of the preset accurate"),
        (lambda m: aia.Features({"colour": np.eye(2)}, {"color": "chi2"}), "a metric for 'color'"),
        (lambda m: aia.Annotator().fit(np.eye(2), [["a"], ["b"]], groups=[1]), "2 images but 1 groups"),
        (lambda m: aia.Annotator().fit(np.eye(2), [["a"], ["b"]], groups=[[1], 2]), r"groups\[0\] must be"),
        (lambda m: m.explain(NOISE, "gras"), "nearest are 'grass'"),
    ],
)
def test_misuse_is_named(model, call, message):
    with pytest.raises(aia.InputError, match=message):
        call(model)


@pytest.mark.parametrize("method", ["ridge", "tagprop"])
def test_explain_leads_with_the_image_itself(scenes, method):
    images, keywords = scenes
    examples = aia.Annotator(method=method).fit(images, keywords).explain(images[7], keywords[7][1])
    assert examples[0].image == "7"
    assert all(keywords[7][1] in keywords[int(example.image)] for example in examples)
    assert 0 < sum(example.weight for example in examples) <= 1 + 1e-6


@pytest.mark.parametrize("kind", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_any_executor_gives_the_same_scores(kind, scenes, model, unseen):
    with kind(2) as executor:
        spread = aia.Annotator().fit(*scenes, executor=executor).scores(unseen[0], executor=executor)
    np.testing.assert_allclose(spread, model.scores(unseen[0]), atol=1e-5)


def test_stream_reads_only_a_little_ahead(model):
    images = iter([NOISE[:20, :20]] * 10_000)
    next(model.stream(images))
    assert len(list(images)) > 10_000 - 16 * (2 * usable_cores() + 2)


def test_saliency_of_constant_and_large_images():
    assert not any(aia.salient_mask(image).any() for image in (AWKWARD[0], AWKWARD[1], AWKWARD[4]))
    assert aia.salient_mask(Image.fromarray(NOISE).resize((901, 333))).shape == (333, 901)
    assert Picture(NOISE[:200]).roi("grid").sum(1).tolist() == [128] * 128


def test_imports_stay_light(model_file):
    code = (
        "import sys, aia_core; assert not {'aia', 'scipy', 'PIL'} & set(sys.modules);"
        f"import aia, numpy; aia.load({str(model_file)!r}).annotate(numpy.zeros((9, 9, 3), 'u1'));"
        "heavy = {'scipy', 'numpy.random', 'onnxruntime', 'starlette', 'distributed', 'faiss'};"
        "assert not heavy & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_neighbour_methods_refuse_features_that_are_not_vectors():
    with pytest.raises(aia.InputError, match="feature bags must have shape"):
        aia.Annotator(method="jec").fit({"bags": np.ones((2, 3, 4))}, [["a"], ["b"]])
