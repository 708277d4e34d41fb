import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import PIL
import pytest
from systems import KILLED_STATUS

import aia
from aia.io import cache_database
from aia.io.cache_folder import cache_folder
from aia.io.vector_cache import VectorCache, Vectors
from aia.library import scoring
from aia.library.folders import Folder
from aia.library.score_cache import CODE_VERSION, ScoreCache


def test_a_second_run_scores_only_what_has_changed(run, model_file, photos, scored, monkeypatch):
    first = run("annotate", model_file, photos, "--format", "csv").stdout
    assert len(scored) == 12
    assert run("annotate", model_file, photos, "--format", "csv").stdout == first
    monkeypatch.chdir(photos)
    run("annotate", model_file, "b/../a/00.jpg")
    assert len(scored) == 12
    changed = photos / "b/05.jpg"
    status = changed.stat()
    changed.write_bytes(changed.read_bytes().replace(b"JFIF\0\1\1", b"JFIF\0\1\2"))
    os.utime(changed, ns=(status.st_atime_ns, status.st_mtime_ns))
    run("annotate", model_file, photos)
    assert scored[12:] == [str(changed)]
    assert run("annotate", model_file, photos, "--format", "csv", "--no-cache").stdout == first
    assert len(scored) == 25


@pytest.mark.parametrize("command", [["annotate"], ["search", "sea"]])
def test_renaming_and_chmod_neither_score_again_nor_grow_the_cache(run, model_file, photos, scored, command):
    def rows():
        with closing(sqlite3.connect(next(cache_folder().rglob("*.sqlite")))) as db:
            return [
                db.execute(f"SELECT count(*) FROM {table}").fetchone()
                for table in ("contents", "files", "folders")
            ]

    first, before = run(command[0], model_file, photos, *command[1:]).stdout, rows()
    moved = photos.rename(photos.with_name("moved"))
    for path in moved.rglob("*"):
        path.chmod(0o750)
    assert run(command[0], model_file, moved, *command[1:]).stdout == first.replace(str(photos), str(moved))
    assert len(scored) == 12
    assert rows() == before


def test_another_model_has_its_own_scores(run, model_file, photos, scenes, tmp_path):
    path = shutil.copy(model_file, tmp_path)
    run("annotate", path, photos)
    aia.Annotator().fit(scenes[0][:6], [["x"], ["y"]] * 3).save(path)
    assert run("annotate", path, photos, "--top", 2).stdout.count(" x 0.") == 12


def test_another_version_of_the_code_scores_again(run, model_file, photos, scored, monkeypatch):
    assert aia.__version__ in CODE_VERSION
    assert PIL.__version__ in CODE_VERSION
    run("annotate", model_file, photos)
    monkeypatch.setattr("aia.library.score_cache.CODE_VERSION", "later")
    run("annotate", model_file, photos)
    assert len(scored) == 24


def test_a_killed_run_resumes(run, model_file, photos, scored):
    dying = """if True:
        import os, sys, time
        from aia.cli import _output
        from aia.cli import main
        def result(self, image, keywords):
            time.sleep(0.6 * image.endswith("05.jpg"))
            image.endswith("06.jpg") and os.kill(os.getpid(), 9)
        _output.Table.result = result
        main()"""
    assert (
        subprocess.run([sys.executable, "-c", dying, "annotate", model_file, photos]).returncode
        == KILLED_STATUS
    )
    assert run("annotate", model_file, photos).stdout.count("\n") == 12
    assert len(scored) == 5


@pytest.mark.filterwarnings("default:Going on without the cache")
@pytest.mark.parametrize("command", [["annotate"], ["search", "sea"]])
def test_a_damaged_or_unwritable_cache_changes_no_result(run, model_file, photos, monkeypatch, command):
    arguments = [command[0], model_file, photos, *command[1:]]
    expected = run(*arguments).stdout
    assert expected.count("\n") == 12
    (database,) = cache_folder().rglob("*.sqlite")
    content = database.read_bytes()
    for damaged in b"nonsense" * 999, content[:16384] + b"x" * (len(content) - 16384):
        database.write_bytes(damaged)
        result = run(*arguments)
        assert result.exit_code == 0
        assert result.stdout == expected
        assert result.stderr.count("without the cache") == 1
        assert "without the cache" not in run(*arguments).stderr
    monkeypatch.setenv("AIA_CACHE", str(photos / "a/00.jpg"))
    assert run(*arguments).stdout == expected


def test_caches_of_models_long_unused_are_deleted():
    def use(model):
        with ScoreCache(model, 1, enabled=True) as cache:
            cache.folder(0)

    use("old")
    use("recent")
    os.utime(cache_folder() / f"scores/{CODE_VERSION}-old.sqlite", (0, 0))
    use("new")
    assert sorted(path.stem.rpartition("-")[2] for path in cache_folder().rglob("*.*")) == ["new", "recent"]


def test_a_locked_cache_is_waited_for_once(monkeypatch, photos):
    monkeypatch.setattr(cache_database, "LOCK_SECONDS", 0.05)
    connections = []
    connect = sqlite3.connect
    with VectorCache("network", enabled=True) as cache:
        cache.put_content(b"digest", Vectors.rounded(np.ones(3)))
    with closing(connect(cache.database.path)) as other, pytest.warns(match="is locked") as caught:
        other.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connections.append(1) or connect(*a, **k))
        for _ in range(5):
            with VectorCache("network", enabled=True) as cache:
                (entry,) = cache.look_up([str(photos / "a/00.jpg")])
                cache.put(entry, Vectors.rounded(np.ones(3)))
    assert len(caught) == 1
    assert len(connections) == 1
    monkeypatch.setattr(cache_database, "RETRY_SECONDS", 0)
    with VectorCache("network", enabled=True) as cache:
        assert cache.by_digest([b"digest"])[b"digest"].vector.tolist() == [1, 1, 1]


def test_no_cache_needs_shared_memory_which_network_file_systems_lack(run, model_file, photos):
    run("annotate", model_file, photos)
    with VectorCache("network", enabled=True) as cache:
        cache.by_digest([b"digest"])
    databases = list(cache_folder().rglob("*.sqlite"))
    assert len(databases) == 2
    for path in databases:
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA journal_mode").fetchone()[0] == "delete"


class Numbers:
    """Scores each file by the number that it is named for."""

    def few(self, paths):
        return (aia.Prediction(np.array([int(Path(path).name)]), np.zeros(0)) for path in paths)

    many = few


def test_known_files_do_not_pile_up_behind_a_new_one(monkeypatch, tmp_path):
    for number in range(200):
        (tmp_path / str(number)).write_text(str(number))
    monkeypatch.setattr(scoring, "_MOST_AHEAD", 20)
    monkeypatch.setattr(scoring, "FEW", 4)
    listed = []

    def folders(numbers):
        for number in numbers:
            listed.append(number)
            yield Folder("", str(tmp_path), [str(number)])

    with ScoreCache("model", 1, enabled=True) as cache:
        list(scoring.score_folders(folders(n for n in range(200) if n % 70 > 6), Numbers(), cache))
        cache.save()
        listed.clear()
        for number, found in enumerate(scoring.score_folders(folders(range(200)), Numbers(), cache)):
            assert found.path == str(number)
            assert found.result.scores[0] == number
            assert found.fresh == (number % 70 <= 6)
            assert len(listed) <= number + 20
        assert number == 199
