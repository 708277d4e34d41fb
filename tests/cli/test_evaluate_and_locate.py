"""evaluate, compare and locate."""

import json

import numpy as np
import pytest
from PIL import Image

import aia
from aia._base.words import word_matrix
from aia.cli import _figures
from aia.evaluation.metrics import measure
from aia.presets import METHODS
from aia.regions.locating import locate
from aia.scenes import GROUNDS, SKIES, draw_scenes


@pytest.fixture(scope="module")
def folder(tmp_path_factory, scenes):
    """Unseen scenes with their table, and two models; the second lacks a keyword."""
    folder = tmp_path_factory.mktemp("unseen")
    images, keywords = draw_scenes(20, seed=2)
    for number, image in enumerate(images):
        image.save(folder / f"{number}.png")
    rows = "".join(f"{number}.png,{';'.join(words)}\n" for number, words in enumerate(keywords))
    (folder / "test.csv").write_text(f"image,keywords\n{rows}")
    (folder / "holes.csv").write_text(f"image,keywords\ngone.png,sea\n{rows}")
    aia.Annotator(method="mbrm").fit(*scenes).save(folder / "a.aia")
    shouted = [[word.upper() for word in words if word != "day"] for words in scenes[1]]
    aia.Annotator("paper", "jec", features=["haar"]).fit(scenes[0], shouted).save(folder / "b.aia")
    return folder


def test_evaluate(run, folder):
    model, (images, keywords) = aia.load(folder / "a.aia"), draw_scenes(20, seed=2)
    expected = measure(model.scores(images), word_matrix(keywords, model.vocabulary).toarray())
    command = "evaluate", folder / "a.aia", folder / "test.csv", "--per-keyword"
    figures = json.loads(run(*command, "--json").stdout)
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert np.mean([row["average_precision"] for row in figures["per_keyword"]]) == pytest.approx(
        figures["map"]
    )
    text = run(*command).stdout
    assert f"MAP(A) {figures['map_all']:.1f}" in text
    assert f"rP+ {figures['rp_plus']:.1f}" in text
    assert text.splitlines()[-1].split()[0] == figures["per_keyword"][-1]["keyword"]


def test_evaluation_page(run, folder, tmp_path):
    result = run(
        "evaluate", folder / "a.aia", folder / "holes.csv", "--html", tmp_path / "page.html", "--json"
    )
    page = (tmp_path / "page.html").read_text("utf-8")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["images"] == 20
    assert "a.aia on holes.csv" in page
    assert "19.png" in page
    assert "gone.png" not in page


def test_many_queries_must_be_asked_for(run, folder, monkeypatch):
    monkeypatch.setattr(_figures, "QUICK_RANKS", 100)
    command = "evaluate", folder / "a.aia", folder / "test.csv"
    result = run(*command)
    assert "MAP(A)" not in result.stdout
    assert "--queries" in result.stderr
    assert "MAP(A)" in run(*command, "--queries").stdout


def test_compare(run, folder):
    models = folder / "a.aia", folder / "b.aia"
    result = json.loads(run("compare", *models, folder / "test.csv", "--json").stdout)
    alone = json.loads(run("evaluate", models[1], folder / "test.csv", "--json").stdout)
    assert result["b"] == pytest.approx({name: alone[name] for name in result["b"]})
    test = result["sign_tests"]["map"]
    assert test["worse"] + test["draw"] + test["better"] == result["a"]["words"] == alone["words"]
    assert result["a"]["map"] > result["b"]["map"]
    assert test["better"] > test["worse"]
    line = next(
        line
        for line in run("compare", *models, folder / "test.csv").stdout.splitlines()
        if line[:4] == "MAP "
    )
    assert line.split()[4:7] == [str(test[count]) for count in ("worse", "draw", "better")]

    holes = run("compare", *models, folder / "holes.csv", "--json")
    assert holes.exit_code == 1
    assert holes.stderr.count("gone.png") == 1
    assert json.loads(holes.stdout)["sign_tests"] == result["sign_tests"]


def test_feature_files_in_every_command(run, folder, tmp_path):
    rows, words = np.eye(3)[np.arange(30) % 3] + np.arange(30)[:, None] / 100, ["a", "b", "c"] * 10
    np.savez(tmp_path / "f.npz", x=rows, keywords=words, metrics=["x=chi2"])
    for method in "jec", "crm":
        assert run("train", tmp_path / "f.npz", "-o", tmp_path / method, "--method", method).exit_code == 0
    result = json.loads(
        run("compare", tmp_path / "jec", tmp_path / "crm", tmp_path / "f.npz", "--json").stdout
    )
    assert result["a"]["map"] == result["b"]["map"] == 100
    for name, arrays, cause in [
        ("short", {"x": rows[:, :2], "keywords": words}, "row shapes"),
        ("negative", {"x": -rows, "keywords": words}, "numbers from 0 to"),
        ("strange", {"x": rows, "keywords": ["z"] * 30}, "keyword that the model knows"),
    ]:
        np.savez(tmp_path / name, **arrays)
        refusal = run("evaluate", tmp_path / "jec", tmp_path / f"{name}.npz")
        assert refusal.exit_code == 2
        assert f"{name}.npz: " in refusal.stderr
        assert cause in refusal.stderr
    assert (
        "--html needs images"
        in run("evaluate", tmp_path / "jec", tmp_path / "f.npz", "--html", tmp_path / "p.html").stderr
    )
    assert "trained on features" in run("evaluate", tmp_path / "jec", folder / "test.csv").stderr
    assert "trained on images" in run("locate", tmp_path / "crm", folder / "0.png").stderr
    assert (
        "no keyword in common"
        in run("compare", tmp_path / "jec", folder / "a.aia", folder / "test.csv").stderr
    )


@pytest.mark.parametrize("method", [name for name in METHODS if ".regions." in METHODS[name].method])
def test_skies_are_found_above_the_ground(method, scenes):
    model = aia.Annotator(method=method).fit(*scenes)
    heights = {word: [] for word in model.vocabulary}
    for image in draw_scenes(12, seed=3)[0]:
        found = locate(model, image)
        assert sum(segment.area for segment in found.segments) == pytest.approx(1)
        assert found.label_map(image.height, image.width).shape == (image.height, image.width)
        for number, segment in enumerate(found.segments):
            heights[segment.keyword] += np.nonzero(found.labels == number)[0].tolist()
    sky, ground = (np.mean([row for word in words for row in heights[word]]) for words in (SKIES, GROUNDS))
    assert sky < ground - 8  # of 64 rows


def test_locate(run, folder, tmp_path):
    command, drawing = ("locate", folder / "a.aia", folder / "0.png"), tmp_path / "where.png"
    segments = json.loads(run(*command, "--json", "--top", 1).stdout)["segments"]
    best = aia.load(folder / "a.aia").annotate(folder / "0.png", top=1)[0]
    assert [segment["keyword"] for segment in segments] == [best.keyword] * 24
    assert segments[0]["box"] == pytest.approx([0, 0, 1 / 4, 1 / 6])
    for _ in range(2):  # an earlier drawing is replaced
        assert len(run(*command, "--draw", drawing).stdout.splitlines()) == 25
    with Image.open(drawing) as drawn:
        assert drawn.size == (768, 512)
    assert "not a font" in run(*command, "--draw", drawing, "--font", folder / "test.csv").stderr


def test_locate_refusals(run, folder):
    photo = (folder / "1.png").read_bytes()
    assert run("locate", folder / "a.aia", folder / "1.png", "--draw", folder / "1.png").exit_code == 2
    assert (folder / "1.png").read_bytes() == photo
    assert "train one of blobs, translation" in run("locate", folder / "b.aia", folder / "0.png").stderr
