import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

import aia
from aia.library import score_cache, search
from aia.library.score_cache import with_length
from aia.library.search import Query


@pytest.fixture(params=["--rescan", "--no-rescan"])
def find(request, run, model_file, photos, monkeypatch):
    if request.param == "--no-rescan":
        for module in score_cache, search:
            monkeypatch.setattr(module, "CHUNK", 5)
        monkeypatch.setattr(score_cache, "_SETTLED_NS", 0)

    def find(*arguments):
        result = run("search", model_file, photos, "--format", "jsonl", request.param, *arguments)
        time.sleep(0.02)  # so that the next change has a later time
        return [(line["image"], line["score"]) for line in map(json.loads, result.stdout.splitlines())]

    return find


@pytest.fixture(scope="module")
def model(model_file):
    return aia.load(model_file)


def expected(model, photos, top):
    paths = sorted(str(path) for path in photos.rglob("*.jpg") if path.stat().st_size)
    relevance = model.scores(paths)[:, :2].prod(1)
    order = np.argsort(-relevance.astype("f4"), kind="stable")[:top]
    return [(paths[row], pytest.approx(relevance[row], abs=1e-5)) for row in order]


def test_words_rank_by_their_product_and_the_cache_is_used(find, model, photos, scored):
    right, words = expected(model, photos, 5), [word.upper() for word in model.vocabulary[:2]]
    scored.clear()
    assert find(*words, "--top", 5) == find(*words, "--top", 5) == right
    assert len(scored) == 12


def test_results_follow_added_changed_and_removed_files(find, model, photos, scenes):
    words = model.vocabulary[:2]
    (best, _), *_, (worst, _) = find(*words)
    (photos / "b/new").mkdir()
    scenes[0][20].save(photos / "b/new/added.jpg")
    (photos / "b/new/late.jpg").touch()
    assert find(*words) == expected(model, photos, 20)
    scenes[0][21].save(photos / "b/new/late.jpg")
    assert find(*words) == expected(model, photos, 20)
    scenes[0][22].save(best)
    assert find(*words) == expected(model, photos, 20)
    shutil.copyfile(find(*words)[0][0], worst)
    assert find(*words, "--top", 2, "--rescan") == expected(model, photos, 2)
    shutil.rmtree(photos / "a")
    (photos / "c/08.jpg").rename(photos / "c/renamed.jpg")
    assert find(*words) == find(*words) == expected(model, photos, 20)


def test_a_photo_edited_in_place_is_noticed(run, model_file, model, photos, monkeypatch):
    monkeypatch.setattr(score_cache, "_SETTLED_NS", 0)

    def found(top):
        return run("search", model_file, photos, model.vocabulary[0], "--top", top).stdout.split()[1::4]

    ranking = found(12)
    status = Path(ranking[-1]).stat()
    shutil.copyfile(ranking[0], ranking[-1])
    os.utime(ranking[-1], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert set(found(2)) == {ranking[0], ranking[-1]}


def test_like_puts_the_same_picture_first(find, photos, scenes, tmp_path):
    scenes[0][7].save(tmp_path / "example.png")
    first = find("--like", tmp_path / "example.png")
    assert first[0][0] == str(photos / "b/07.jpg") and 1 >= first[0][1] > 0.95
    assert find("--like", tmp_path / "example.png") == [
        (path, pytest.approx(p, abs=1e-5)) for path, p in first
    ]


def test_likeness_is_the_cosine_for_a_small_vocabulary():
    scores = np.random.default_rng(0).random((9, 10), np.float32)
    query, unit = Query(list("abcdefghij"), [], scores[0]), scores / np.linalg.norm(scores, axis=1)[:, None]
    assert query.relevance(with_length(scores).T[query.columns]) == pytest.approx(unit @ unit[0], abs=1e-5)


def test_a_level_stands_for_the_keywords_that_have_it():
    vocabulary = ["Birds|Owl", "Birds|Tit", "Owlet"]
    assert Query(vocabulary, ["owl", "birds", "birds|tit"]).terms == [[0], [0, 1], [1]]


def test_bad_queries(run, model_file, model, photos):
    word = max(model.vocabulary, key=len)
    for arguments, cause in [
        ([word + "x"], f"nearest are '{word}'"),
        ([], "WORD"),
        (["--like", "no.jpg"], "no.jpg"),
    ]:
        result = run("search", model_file, photos, *arguments)
        assert result.exit_code == 2 and cause in result.stderr


def test_workers_can_develop_raw_files_after_the_example_was(scenes, tmp_path):
    model, photos = tmp_path / "paper.aia", tmp_path / "photos"
    aia.Annotator("paper", "jec", ["whole"], features=["rgb"]).fit(*scenes).save(model)
    photos.mkdir()
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (271, "s", 0, "A"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
    ]
    for number in range(260):
        sensor = np.random.default_rng(number).integers(0, 65535, (64, 64), np.uint16)
        tifffile.imwrite(photos / f"{number}.dng", sensor, photometric=32803, extratags=tags, metadata=None)
    command = [
        sys.executable,
        "-m",
        "aia",
        "search",
        model,
        photos,
        "--like",
        photos / "0.dng",
        "--jobs",
        "2",
    ]
    assert b".dng" in subprocess.run(command, capture_output=True, check=True, timeout=60).stdout
