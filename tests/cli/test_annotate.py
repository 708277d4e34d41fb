import csv
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from systems import needs_posix

import aia
from aia.io.atomic import PartialFile
from aia.labels.sources import read_labels
from aia.xmp.document import Xmp

ODD = ["<b>", "=1+1", "two\nlines\x1b[31m"]


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def command(*arguments):
    return [sys.executable, "-m", "aia", *map(str, arguments)]


def test_a_folder_gives_what_the_library_does(run, model_file, photos):
    (photos / "a/empty.jpg").touch()
    (photos / "film.mp4").touch()
    result = run("annotate", model_file, photos, "--format", "jsonl", "--top", 3)
    assert result.exit_code == 1
    assert "empty.jpg: the file is empty" in result.stderr
    assert "Passed over 1 " in result.stderr
    found = lines(result)
    model = aia.load(model_file)
    assert [line["image"] for line in found] == sorted(map(str, photos.rglob("*.jpg")))
    assert found.pop(4) == {"image": str(photos / "a/empty.jpg"), "error": "the file is empty"}
    for line in found:
        assert line["keywords"] == [
            {"keyword": word, "confidence": pytest.approx(p, abs=1e-5)}
            for word, p in model.annotate(line["image"], top=3)
        ]


def test_a_folder_without_images_is_refused(run, model_file, tmp_path):
    result = run("annotate", model_file, tmp_path)
    assert result.exit_code == 2
    assert "holds no images" in result.stderr


@needs_posix("line breaks or stray bytes in names")
def test_odd_text_stays_text(run, scenes, photos, tmp_path, monkeypatch):
    aia.Annotator().fit(scenes[0][:9], [[word] for word in ODD * 3]).save(tmp_path / "odd.aia")
    monkeypatch.chdir(photos)
    name = shutil.copy("a/00.jpg", "=x\n\udcff.jpg")
    annotate = ["annotate", tmp_path / "odd.aia", name, "--top", 3, "--format"]
    table = run(*annotate, "table").stdout
    assert table.startswith("=x\\n\\udcff.jpg  ")
    assert "two\\nlines\\x1b[31m" in table
    assert table.count("\n") == 1
    text = os.fsdecode(run(*annotate, "csv").stdout_bytes)
    rows = list(csv.DictReader(io.StringIO(text, "")))
    assert {row["image"] for row in rows} == {f"'{name}"}
    assert {row["keyword"] for row in rows} == {"<b>", "'=1+1", ODD[2]}
    (line,) = lines(run(*annotate, "jsonl"))
    assert line["image"] == name
    assert sorted(entry["keyword"] for entry in line["keywords"]) == ODD
    (photos / "out.csv").write_bytes(run(*annotate[:2], "a", *annotate[3:], "csv").stdout_bytes)
    assert sorted(read_labels("out.csv").keywords[0]) == [*ODD[:2], *sorted(ODD[2].split())]


def test_writing_then_untagging_leaves_the_library_as_it_was(run, model_file, photos):
    (photos / "a/00.jpg.xmp").write_text("<damaged")
    before = contents(photos)
    run("annotate", model_file, photos)
    dry = run("annotate", model_file, photos, "--top", 2, "--write-xmp", "--dry-run")
    assert "01.jpg.xmp: +" in dry.stdout
    assert "Would change 11 sidecars; keywords: 22 added" in dry.stderr
    assert contents(photos) == before
    real = run("annotate", model_file, photos, "--top", 2, "--write-xmp")
    assert real.exit_code == 1
    assert "00.jpg.xmp: not valid XML" in real.stderr
    written = contents(photos)
    assert len(written) == len(before) + 11
    assert before.items() <= written.items()
    assert "01.jpg.xmp: -" in run("untag", photos, "--dry-run").stdout
    assert contents(photos) == written
    assert "22 removed" in run("untag", photos).stderr
    assert contents(photos) == before


def test_only_untagged(run, model_file, photos, data):
    shutil.copy(data / "formats/keywords/picasa.jpg", photos)
    for top in 1, 2:
        result = run("annotate", model_file, photos, "--top", top, "--write-xmp", "--only-untagged")
        assert "Changed 12 sidecars; keywords: 12 added" in result.stderr
    assert "Changed 1 sidecar;" in run("annotate", model_file, photos, "--top", 2, "--write-xmp").stderr


@needs_posix("limit on the size of a process's files")
def test_a_full_disk_loses_nothing(run, model_file, photos):
    import resource

    run("annotate", model_file, photos, "--top", 1, "--write-xmp")
    before = contents(photos)
    result = subprocess.run(
        command("annotate", model_file, photos, "--top", 3, "--write-xmp"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert result.stderr.count("cannot be written") == 12
    assert contents(photos) == before


@pytest.fixture
def many(photos):
    """Their lines are more than a pipe holds."""
    for number in range(1000):
        shutil.copy(photos / "a/00.jpg", photos / f"a/copy of a photo with a long name {number}.jpg")
    return photos


def after_one_line(arguments, **options):
    process = subprocess.Popen(command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    assert b"00.jpg" in process.stdout.readline()
    return process


def test_a_closed_pipe_ends_a_run_quietly(model_file, many):
    with after_one_line(["annotate", model_file, many, "--no-cache"]) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 1


@needs_posix("way to send Ctrl-C to one process")
def test_ctrl_c_ends_a_run_quietly(model_file, many):
    with after_one_line(
        ["annotate", model_file, many, "--no-cache"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.send_signal(signal.SIGINT)
        process.stdout.read()
        assert process.stderr.read() == b""
        assert process.wait() == 130


def test_a_redirected_table_is_utf_8(scenes, photos, tmp_path):
    aia.Annotator().fit(scenes[0][:8], [["море"], ["海"]] * 4).save(tmp_path / "m.aia")
    photo = (photos / "a/00.jpg").rename(photos / "фото.jpg")
    result = subprocess.run(
        command("annotate", tmp_path / "m.aia", photo, "нет.jpg", "--top", 2), capture_output=True
    )
    for text in "фото.jpg", "море", "海":
        assert text.encode() in result.stdout
    assert "нет.jpg".encode() in result.stderr


def test_a_closed_pipe_does_not_stop_the_writing_of_sidecars(model_file, photos):
    for number in range(288):
        shutil.copy(photos / "a/00.jpg", photos / f"c/copy of a photo with a long name {number}.jpg")
    with after_one_line(["annotate", model_file, photos, "--top", 9, "--write-xmp"]) as process:
        process.stdout.close()
        assert b"Changed 300 sidecars" in process.stderr.read()
    assert len(list(photos.rglob("*.xmp"))) == 300


def test_what_a_killed_run_left_is_removed_and_a_live_runs_file_is_not(run, model_file, photos):
    dead = photos / "a/.aia-000000000000.part"
    dead.touch()
    with PartialFile(photos / "a/other.xmp", []) as live:
        run("annotate", model_file, photos, "--write-xmp")
        assert Path(live.path).exists()
    assert not dead.exists()


def test_only_and_exclude_choose_keywords_and_leave_the_others_in_sidecars(run, model_file, photos):
    def given(*options):
        (line,) = lines(
            run("annotate", model_file, photos / "a/00.jpg", "--format", "jsonl", "--write-xmp", *options)
        )
        return [found["keyword"] for found in line["keywords"]]

    first, second, third = given("--top", 3)
    assert given("--top", 2, "--exclude", first.upper()) == [second, third]
    assert given("--top", 1, "--only", third, "--only", second) == [second]
    assert Xmp((photos / "a/00.jpg.xmp").read_bytes()).get("dc:subject") == [first, second]
    assert "the nearest are" in run("annotate", model_file, photos, "--only", "unicorn").stderr


@needs_posix("/dev/stdin")
def test_an_image_from_a_pipe(model_file, photos, run):
    for photo in photos / "a/00.jpg", photos / "a/01.jpg":
        piped = subprocess.check_output(
            command("annotate", model_file, "/dev/stdin"), input=photo.read_bytes(), text=False
        )
        assert piped.decode().split()[1:] == run("annotate", model_file, photo).stdout.split()[1:]


def test_annotating_loads_no_more_than_it_needs(model_file, photos):
    arguments = command("annotate", model_file, photos / "a/00.jpg")
    imports = subprocess.run(
        [arguments[0], "-X", "importtime", *arguments[1:]], capture_output=True, text=True
    )
    assert imports.returncode == 0
    assert "sqlite3" in imports.stderr
    needless = "lxml", "rawpy", "pillow_heif", "tqdm", "aia.report", "aia.pretrained.networks"
    assert [name for name in needless if name in imports.stderr] == []


def test_the_help_loads_no_numpy():
    imports = subprocess.run([sys.executable, "-X", "importtime", "-m", "aia", "--help"], capture_output=True)
    assert b"aia.cli._figures" in imports.stderr
    assert b"numpy" not in imports.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_more_jobs_take_no_more_memory_for_large_images(model_file, tmp_path):
    Image.new("RGB", (8000, 8000)).save(tmp_path / "0.png", compress_level=1)
    for name in ("1.png", "2.png"):
        (tmp_path / name).hardlink_to(tmp_path / "0.png")
    report = "import aia.cli\ntry: aia.cli.main()\nfinally: print(open('/proc/self/status').read())"

    def peak_memory(jobs):
        arguments = ["annotate", model_file, tmp_path, "--no-cache", "--jobs", str(jobs)]
        status = subprocess.check_output([sys.executable, "-c", report, *arguments])
        return int(re.search(rb"VmHWM:\s*(\d+)", status)[1])

    assert peak_memory(jobs=3) < 1.3 * peak_memory(jobs=1)
