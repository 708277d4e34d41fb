import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

import aia
import aia_core
from aia.features.symmetry import Symmetry
from aia.labels.sources import read_labels
from aia.sklearn import DenseFeatures, ImageClassifier, TagPropClassifier


@estimator_checks.parametrize_with_checks(
    [TagPropClassifier(jobs=1), TagPropClassifier("precomputed", jobs=1)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [DenseFeatures(), ImageClassifier()])
@pytest.mark.parametrize(
    "check",
    [
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
        "estimators_unfitted",
    ],
)
def test_the_checks_that_need_no_vectors(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


@pytest.mark.parametrize("metric", ["chi2", "js", "cosine"])
def test_own_distances_give_what_their_vectors_do(metric, tmp_path):
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 3, 200)
    rows = rng.gamma(1 + 6 * np.eye(3, 8)[classes])
    distances = aia_core.pairwise(rows, metric=metric)
    on_vectors = TagPropClassifier(metric).fit(rows[:150], classes[:150])
    given = TagPropClassifier("precomputed").fit(distances[:150, :150], classes[:150])
    np.testing.assert_allclose(
        given.model_.trained.scorer.method.weights_,
        on_vectors.model_.trained.scorer.method.weights_,
        rtol=0.02,
    )
    assert (given.predict(distances[150:, :150]) == on_vectors.predict(rows[150:])).mean() > 0.95
    given.model_.save(tmp_path / "m.aia")
    unseen = distances[150:, :150]
    np.testing.assert_array_equal(aia.load(tmp_path / "m.aia").scores(unseen), given.model_.scores(unseen))
    with_noise = np.stack([distances, aia_core.pairwise(rng.random((200, 5)), metric="l1")], 2)
    assert cross_val_score(given, with_noise, classes, cv=3).mean() > 0.85


def test_distances_that_cannot_be_used_are_named():
    given = aia.Features({"d": np.ones((4, 4))}, {"d": "precomputed"})
    with pytest.raises(aia.InputError, match="ridge needs vectors"):
        aia.Annotator().fit(given, [["a"], ["b"]] * 2)
    with pytest.raises(aia.InputError, match="must be square"):
        aia.Annotator(method="jec").fit(given, [["a"], ["b"], ["a"], None])


def test_a_matrix_of_words(scenes):
    matrix = np.pad(MultiLabelBinarizer().fit_transform(scenes[1]), [(0, 0), (1, 3)])
    model = pickle.loads(pickle.dumps(ImageClassifier().fit(scenes[0][:50], matrix[:50])))
    assert model.predict_proba(scenes[0][50:]).shape == matrix[50:].shape
    assert (model.predict(scenes[0][50:]) == matrix[50:]).mean() > 0.9
    assert not model.predict_proba(scenes[0][50:])[:, 0].any()


def test_a_label_that_never_varies_is_predicted_as_it_was():
    rows = np.random.default_rng(0).random((60, 4))
    labels = np.column_stack([rows[:, 0] > 0.5, np.ones(60), np.zeros(60)]).astype(int)
    model = TagPropClassifier().fit(rows[:50], labels[:50])
    assert model.predict(rows[50:])[:, 1:].tolist() == [[1, 0]] * 10
    assert model.predict_proba(rows[50:])[:, 1:].tolist() == [[1, 0]] * 10


def test_a_label_that_every_image_has_is_predicted(scenes):
    images, keywords = scenes
    labels = [[1, "night" in words] for words in keywords]
    model = ImageClassifier().fit(images[:50], labels[:50])
    assert model.predict(images[50:])[:, 0].tolist() == [1] * 10


def test_a_grid_search_over_a_pipeline(scenes):
    pipeline = make_pipeline(DenseFeatures(size=8, step=8), TagPropClassifier())
    grid = {"densefeatures__encoding": ["bow", "vlad", "fisher"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(
        scenes[0], ["tree" in w for w in scenes[1]]
    )
    assert search.best_score_ > 0.6
    assert pickle.loads(pickle.dumps(search)).predict(scenes[0][:3]).shape == (3,)


@pytest.mark.parametrize("space", ["grey", "rgb"])
@pytest.mark.parametrize("change", [np.fliplr, np.flipud, np.rot90])
def test_a_patch_and_its_symmetric_copies_get_one_descriptor(space, change):
    patch = np.random.default_rng(0).integers(0, 256, (13, 13, 3), np.uint8)
    one, other = (aia_core.phow(each, 4, (4,), space=space)[1] for each in (patch, change(patch)))
    assert abs(one.astype(int) - other).max() > 20
    symmetry = Symmetry(one.shape[1] // 128, turns=True)
    one, other = (symmetry(rows).descriptors for rows in (one, other))
    assert abs(one.astype(int) - other).max() <= 1


@pytest.fixture
def table(scenes, tmp_path):
    paths = [str(tmp_path / f"{number}.png") for number in range(8)]
    for image, path in zip(scenes[0], paths, strict=False):
        image.save(path)
    return pd.DataFrame({"photo": paths, "year": range(2000, 2008)}, index=list("hgfedcba"))


def test_a_data_frame_in_gives_one_out(table):
    expected = DenseFeatures("bow", 3).fit_transform(list(table["photo"]))
    found = DenseFeatures("bow", 3).set_output(transform="pandas").fit_transform(table[["photo"]])
    assert list(found.columns) == ["densefeatures0", "densefeatures1", "densefeatures2"]
    assert list(found.index) == list(table.index)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("column", ["photo", ["photo"]])
def test_images_are_one_column_among_others(table, column):
    joined = make_column_transformer((DenseFeatures("bow", 3), column), remainder="passthrough")
    found = joined.set_output(transform="pandas").fit_transform(table)
    assert found.shape[1] == 4
    assert list(found["remainder__year"]) == list(table["year"])


def test_a_classifier_takes_a_data_frame(table):
    classes = [0, 1] * 4
    paths = list(table["photo"])
    expected = ImageClassifier().fit(paths, classes).predict_proba(paths)
    found = ImageClassifier().fit(table[["photo"]], classes).predict_proba(table[["photo"]])
    np.testing.assert_array_equal(found, expected)
    with pytest.raises(aia.InputError, match="one column, of images; it has 2"):
        ImageClassifier().fit(table, classes)


def test_dense_features_of_odd_images(scenes):
    features = DenseFeatures("bow", 16, grids=(1, 2)).fit(scenes[0][:4])
    vectors = features.transform([scenes[0][0], np.zeros((5, 5), "u1"), np.zeros((90, 90, 3), "u1")])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 0, 0], atol=1e-5)
    assert features.transform([]).shape == (0, 80)
    with pytest.raises(aia.InputError, match="not flat"):
        clone(features).fit([np.zeros((5, 5), "u1")])
    with pytest.raises(aia.ImageError, match="gone"):
        features.transform(["gone.jpg"])


@pytest.mark.slow
@pytest.mark.parametrize(("encoding", "least"), [("bow", 65), ("vlad", 69), ("fisher", 75)])
def test_the_classes_of_uc_merced(data, encoding, least):
    train, test = (read_labels(data / "ucmerced" / f"{name}.csv").images for name in ("train", "test"))

    def classes(paths):
        return [re.sub(r"\d+", "", path.stem) for path in paths]

    model = make_pipeline(DenseFeatures(encoding), LinearSVC(C=10)).fit(train[::2], classes(train[::2]))
    assert 100 * model.score(test, classes(test)) >= least
