import json

import numpy as np

import aia


def test_info_tells_of_the_paths_and_gives_none(photos, run, tmp_path):
    run("train", photos, "--by-folder", "-o", tmp_path / "m.aia")
    text, about = run("info", tmp_path / "m.aia").stdout, run("info", tmp_path / "m.aia", "--json").stdout
    assert "holds the paths of 12 training images" in text
    assert "3: a, b, c" in text
    assert ".jpg" not in text + about
    assert json.loads(about) == aia.load(tmp_path / "m.aia").info() | {"training_paths": 12}
    assert json.loads(about)["aia_version"] == aia.__version__


def test_embed_lists_its_rows_and_passes_a_bad_file(model_file, photos, run, tmp_path):
    (photos / "a/0.jpg").write_text("no image")
    result = run("embed", model_file, photos, "-o", tmp_path / "v.npy")
    vectors, names = np.load(tmp_path / "v.npy"), result.stdout.splitlines()
    assert result.exit_code == 1
    assert len(names) == 12
    assert vectors.dtype == np.float32
    np.testing.assert_array_equal(vectors, aia.load(model_file).embed(names))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert run("embed", model_file, photos, "-o", model_file).exit_code == 2


def test_precision_in_the_commands(model_file, photos, scenes, run, tmp_path):
    model, path = aia.load(model_file), photos / "a/00.jpg"
    for precision in 0.5, 0.9, 1:
        result = run("annotate", model_file, path, "--precision", precision, "--format", "jsonl")
        given = [entry["keyword"] for entry in json.loads(result.stdout)["keywords"]]
        assert given == [word for word, _ in model.annotate(path, precision=precision)]
    rows = [
        f"{photo},{';'.join(words)}"
        for photo, words in zip(sorted(photos.glob("*/*")), scenes[1], strict=False)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["image,keywords", *rows]))
    strict, loose = (
        json.loads(run("evaluate", model_file, tmp_path / "t.csv", "--json", "--precision", level).stdout)
        for level in (0.99, 0.3)
    )
    assert strict["default_keywords_per_image"] < loose["default_keywords_per_image"]
    assert (
        "At confidence 0.6 "
        in run("evaluate", model_file, tmp_path / "t.csv", "--min-confidence", 0.6).stdout
    )
