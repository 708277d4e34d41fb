import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from systems import PATIENCE

import aia
from aia._base.words import columns_under
from aia.library import score_cache
from aia.library.query import LikeScores, Predicted


@pytest.fixture(params=["--rescan", "--no-rescan"])
def find(request, run, model_file, photos, monkeypatch):
    if request.param == "--no-rescan":
        monkeypatch.setattr(score_cache, "CHUNK_ROWS", 5)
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
    Path(worst).write_bytes(Path(find(*words)[0][0]).read_bytes() + b"\0")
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
    Path(ranking[-1]).write_bytes(Path(ranking[0]).read_bytes() + b"\0")
    os.utime(ranking[-1], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert set(found(2)) == {ranking[0], ranking[-1]}


def test_like_puts_the_same_picture_first(find, photos, scenes, tmp_path):
    scenes[0][7].save(tmp_path / "example.png")
    first = find("--like", tmp_path / "example.png")
    assert first[0][0] == str(photos / "b/07.jpg")
    assert 1 >= first[0][1] > 0.95
    assert find("--like", tmp_path / "example.png") == [
        (path, pytest.approx(p, abs=1e-5)) for path, p in first
    ]


def test_likeness_is_the_cosine_for_a_small_vocabulary():
    scores = np.random.default_rng(0).random((9, 10), np.float32)
    unit = scores / np.linalg.norm(scores, axis=1)[:, None]
    photos = Predicted([aia.Prediction(row, np.zeros(0)) for row in scores])
    assert LikeScores(scores[0])(photos) == pytest.approx(unit @ unit[0], abs=1e-5)


@pytest.mark.parametrize(("word", "columns"), [("owl", [0]), ("birds", [0, 1]), ("birds|tit", [1])])
def test_a_level_stands_for_the_keywords_that_have_it(word, columns):
    assert columns_under(word, ["Birds|Owl", "Birds|Tit", "Owlet"]) == columns


def test_identical_files_are_one_hit(find, run, model_file, model, photos):
    words = model.vocabulary[:2]
    right = expected(model, photos, 6)
    shutil.copytree(photos, photos / "takeout")
    for options in ["--no-cache"], [], []:
        assert find(*words, "--top", 6, *options) == right
    shutil.copytree(photos / "a", photos / "the newest")
    assert find(*words, "--top", 6) == right
    assert run("annotate", model_file, photos).stdout.count("\n") == 28


def test_a_folder_that_opts_out_leaves_the_results(find, model, photos):
    assert len(find(model.vocabulary[0])) == 12
    (photos / "b/.nomedia").touch()
    for _ in range(2):
        assert {Path(path).parent.name for path, _ in find(model.vocabulary[0])} == {"a", "c"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_a_large_vocabulary_is_searched_in_little_memory(scenes, tmp_path):
    keywords = [[f"word {number}" for number in range(row, 20_000, 20)] for row in range(20)]
    aia.Annotator().fit(scenes[0][:20], keywords).save(tmp_path / "m.aia")
    (tmp_path / "photos").mkdir()
    for number in range(700):
        scenes[0][0].resize((32, 32)).save(tmp_path / f"photos/{number}.jpg", comment=str(number))
    report = "import aia.cli\ntry: aia.cli.main()\nfinally: print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", report, "search", tmp_path / "m.aia", tmp_path / "photos", "word 7"]
    for _ in "scoring", "cached":
        peak_kb = int(re.search(rb"VmHWM:\s*(\d+)", subprocess.check_output(command))[1])
        assert peak_kb < 250_000


def test_bad_queries(run, model_file, model, photos):
    word = max(model.vocabulary, key=len)
    for arguments, cause in [
        ([word + "x"], f"nearest are '{word}'"),
        ([], "WORD"),
        (["--like", "no.jpg"], "no.jpg"),
    ]:
        result = run("search", model_file, photos, *arguments)
        assert result.exit_code == 2
        assert cause in result.stderr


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
    result = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE)
    assert b".dng" in result.stdout
    assert result.stderr == b""
