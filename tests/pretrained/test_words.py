"""Keywords from their text, alone or beside examples."""

import shutil

import numpy as np
import pytest

import aia
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure, output_figures
from aia.pretrained import phrases

slow = pytest.mark.slow


def figures(model, voc, words=None):
    words = words or model.vocabulary
    scores = model.scores(voc[2])[:, [model.vocabulary.index(word) for word in words]]
    present = word_matrix(voc[3], words).toarray() > 0
    return measure(scores, present) | output_figures(scores, present)


def words_of(voc):
    return sorted({word for words in voc[1] for word in words})


@slow
def test_words_alone(pretrained, voc, tmp_path, monkeypatch):
    model = aia.Annotator(words=words_of(voc)).fit([])
    found = figures(model, voc)
    assert found["map"] > 88
    assert found["default_precision"] > 85
    assert found["default_recall"] > 75
    assert model.preset == "accurate"
    assert model.quality["by_text"] == words_of(voc)
    assert "map" not in model.quality
    model.save(tmp_path / "m.aia")
    monkeypatch.setattr(phrases.TextTower, "embeddings", None)
    loaded = aia.load(tmp_path / "m.aia")
    np.testing.assert_array_equal(loaded.scores(loaded.features(voc[2][:3])), model.scores(voc[2][:3]))
    assert loaded.annotate(voc[2][0], 3) == model.keywords(model.scores(voc[2][:1])[0], 3)
    assert not loaded.annotate(np.zeros((99, 99, 3), np.uint8))
    with pytest.raises(aia.InputError, match="given by its text"):
        loaded.explain(voc[2][0], "dog")
    with pytest.raises(aia.InputError, match="also needs the views"):
        loaded.scores(loaded.features(voc[2][:3]).arrays)


@slow
@pytest.mark.parametrize("kind", [list, aia.PartlyTagged])
def test_one_keyword_each(pretrained, voc, kind):
    rng = np.random.default_rng(0)
    found = figures(aia.Annotator("accurate").fit(voc[0], [kind([str(rng.choice(w))]) for w in voc[1]]), voc)
    assert found["map"] > 86
    assert found["default_precision"] > 78
    assert found["default_recall"] > 58


@slow
def test_text_that_predicts_nothing_loses_its_weight(pretrained, voc):
    names = {"dog": "Rex", "car": "waterfall", "cat": "Katze 7"}
    model = aia.Annotator("accurate").fit(
        voc[0], [[names.get(word, word) for word in words] for words in voc[1]]
    )
    weights = dict(zip(model.vocabulary, model.trained.scorer.blend.text_weights, strict=True))
    assert weights["waterfall"] < 0.25 * weights["bicycle"]
    model.vocabulary[:] = [
        {new: old for old, new in names.items()}.get(word, word) for word in model.vocabulary
    ]
    assert figures(model, voc, list(names))["map"] > 80


@slow
def test_words_beside_tags_and_corrections(pretrained, voc):
    tags = [["Car"] * ("car" in words) for words in voc[1][:100]] + [None] * 50
    model = aia.Annotator(words=["car", "Animals|dog", "train"]).fit(voc[0], tags)
    assert model.vocabulary == ["Animals|dog", "Car", "train"]
    assert model.quality["by_text"] == ["Animals|dog", "train"]
    assert list(model.quality["average_precision"]) == ["Car"]
    assert model.explain(voc[0][next(n for n, each in enumerate(tags) if each)], "car")
    before = model.scores(voc[0])[:, 0]
    best = np.argsort(-before)[:4]
    assert all("dog" in voc[1][row] for row in best[:2])
    tags[best[3]] = aia.PartlyTagged(absent=["Animals|dog"])
    after = model.fit(voc[0], tags).scores(voc[0])[:, 0]
    assert before[best[3]] > 0.5
    assert after[best[3]] < 0.35
    assert after[best[0]] > 0.5


@slow
def test_a_small_model_learns_from_siglip(pretrained, built, voc, tmp_path, monkeypatch):
    tags = [["mine"] * ("person" in words) for words in voc[1][:60]] + [None] * 90
    model = aia.Annotator("balanced", words=words_of(voc)).fit(voc[0], tags)
    assert list(model.quality["average_precision"]) == ["mine"]
    assert model.quality["untagged_images"] == 90
    assert 5 < model.quality["teacher"]["default_recall"] < 100
    model.save(tmp_path / "m.aia")
    monkeypatch.setenv("AIA_CACHE", str(tmp_path))
    assert figures(aia.load(tmp_path / "m.aia"), voc, words_of(voc))["map"] > 55
    assert [path.name[:9] for path in (tmp_path / "backbones").iterdir()] == ["mobilenet"]


@slow
def test_from_an_untagged_folder_to_a_search(pretrained, voc, run, tmp_path):
    folder, model = tmp_path / "2024", tmp_path / "m.aia"
    folder.mkdir()
    truth = {str(shutil.copy(path, folder)): words for path, words in zip(voc[0][:60], voc[1], strict=False)}
    assert "give --words" in run("train", folder, "-o", model).stderr
    (tmp_path / "words.txt").write_text("cat\n")
    result = run(
        "train", folder, "-o", model, "--words", "dog, sandy beach", "--words-file", tmp_path / "words.txt"
    )
    assert "too few examples or none: cat, dog, sandy beach\n  These cannot be measured" in result.stdout

    def hits(*arguments):
        lines = run("search", model, folder, "--top", 2, "--format", "csv", *arguments).stdout.splitlines()
        return [line.split(",")[0] for line in lines[1:]]

    cars = hits("--text", "a car on the street")
    assert [("car" in truth[path]) for path in cars] == [True, True]
    assert (
        cars == hits("--text", "a car on the street") == hits("--text", "a car on the street", "--no-cache")
    )
    assert (
        "has no keyword 'automobile', so it is searched as a phrase"
        in run("search", model, folder, "automobile").stderr
    )
    assert all("car" in truth[path] for path in hits("automobile"))
    (cat,) = hits("cat")[:1]
    assert cat in hits("--like", cat)
    assert cat not in hits("--like", cat, "--without", "cat")
    assert not set(cars) & set(hits("--like", cars[0], "--without", "car"))
    like = hits("--like", cars[1])
    assert like[0] == cars[1]
    assert {"car", "bus", "motorbike"} & set(truth[like[1]])


def test_text_search_needs_siglip(model_file, photos, run):
    assert (
        "--text needs a model of the preset accurate"
        in run("search", model_file, photos, "--text", "a").stderr
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"words": "dog"}, "words must be a list of strings"),
        ({"words": {"dog": "hound"}}, r"words\['dog'\] must be a list of strings"),
        ({"words": ["dog"], "language": "Klingon"}, "language must be one of en, de"),
        ({"words": ["dog"], "preset": "fast"}, "need the preset accurate or balanced"),
        ({"words": ["dog"], "method": "jec"}, "with the method ridge"),
    ],
)
def test_bad_words(options, message):
    with pytest.raises(aia.InputError, match=message):
        aia.Annotator(**options)


def test_words_need_images():
    with pytest.raises(aia.InputError, match="need images, not features"):
        aia.Annotator(words=["dog"]).fit(np.eye(3))
    with pytest.raises(aia.InputError, match="there are no images"):
        aia.Annotator("balanced", words=["dog"]).fit([])
