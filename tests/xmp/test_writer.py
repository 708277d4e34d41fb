"""Nothing is lost when another program, or another run of aia, writes at the same time."""

import ctypes
import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from systems import needs_posix, needs_windows
from xmp.managers import Everything, carry_out, tag, untag
from xmp.programs import SUBJECT, Darktable, Document, Immich

from aia.errors import ImageError
from aia.io import guarded
from aia.io.folder_lock import folder_lock, lock_on_file
from aia.xmp import writer
from aia.xmp.changes import plan_tagging


def refuse_flags(*_):
    """Answer as renameat2 does on a network file system."""
    ctypes.set_errno(errno.EINVAL)
    return -1


@pytest.fixture(params=["with exchange", "without exchange"])
def any_system(request, monkeypatch):
    if request.param == "without exchange":
        monkeypatch.setattr(guarded, "_renameat2", refuse_flags)


def once(action):
    """Return a function that performs the action only when it is first called."""
    pending = [action]
    return lambda: pending.pop()() if pending else None


def tag_with_interruption(photo, interruption, *words):
    def plan(found):
        interruption()
        return plan_tagging(found, words, Everything())

    return carry_out(photo, plan)


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.usefixtures("any_system")
@pytest.mark.parametrize("had_sidecar", [False, True])
def test_a_sidecar_that_changed_or_appeared_is_planned_again(photo, tmp_path, had_sidecar):
    if had_sidecar:
        Darktable(photo).save()
    (change,) = tag_with_interruption(photo, once(lambda: Darktable(photo).save(add=["mine"])), "sky")
    assert change.added == ["sky"]
    assert Darktable(photo).shown() == {"mine", "sky"}
    assert names_in(tmp_path) == ["a.jpg", "a.jpg.xmp"]


@pytest.mark.usefixtures("any_system")
def test_a_sidecar_that_went_does_not_come_back_with_its_keywords(photo):
    Darktable(photo).save(add=["mine"])
    tag_with_interruption(photo, once(Path(f"{photo}.xmp").unlink), "sky")
    assert Darktable(photo).shown() == {"sky"}


def test_a_sidecar_that_appeared_under_the_other_name_is_used(exiftool, photo, tmp_path):
    tag_with_interruption(photo, once(lambda: exiftool.edit(tmp_path / "a.xmp", "-Subject=mine")), "sky")
    assert names_in(tmp_path) == ["a.jpg", "a.xmp"]
    assert Immich(photo).shown() == {"mine", "sky"}


@pytest.mark.usefixtures("any_system")
@pytest.mark.parametrize("step", ["create", "replace", "delete"])
def test_a_save_after_the_last_look_is_not_lost(photo, tmp_path, monkeypatch, step):
    if step != "create":
        tag(photo, "sea")
    real_step = getattr(guarded, step)
    save = once(lambda: Darktable(photo).save(add=["mine"]))

    def late_step(*arguments):
        save()
        real_step(*arguments)

    monkeypatch.setattr(guarded, step, late_step)
    if step == "delete":
        untag(photo)
    else:
        tag(photo, "sky")
    assert "mine" in Darktable(photo).shown()
    assert names_in(tmp_path) == ["a.jpg", "a.jpg.xmp"]


def test_a_sidecar_that_never_stops_changing_is_reported(photo):
    words = (f"word {number}" for number in range(100))
    with pytest.raises(ImageError, match="keeps changing"):
        tag_with_interruption(photo, lambda: Darktable(photo).save(add=[next(words)]), "sky")
    assert "sky" not in Darktable(photo).shown()


HOLD_THE_LOCK = """
import sys
from aia.io import folder_lock
with getattr(folder_lock, sys.argv[1])(sys.argv[2], 0):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("lock", [folder_lock, lock_on_file])
def test_a_lock_excludes_others_and_ends_with_its_holder(tmp_path, lock):
    command = [sys.executable, "-c", HOLD_THE_LOCK, lock.__name__, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(TimeoutError), lock(str(tmp_path), 0.05):
            pass
        holder.kill()
    with lock(str(tmp_path), 0):
        pass
    if lock is folder_lock:
        assert names_in(tmp_path) == []


@pytest.fixture
def stuck_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "LOCK_SECONDS", 0.05)
    with folder_lock(str(tmp_path), 0):
        yield


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux exchanges files")
@pytest.mark.usefixtures("stuck_lock")
def test_a_run_goes_on_past_a_lock_that_is_never_freed(photo, tmp_path):
    tag(photo, "sky")
    assert Darktable(photo).shown() == {"sky"}
    assert names_in(tmp_path) == ["a.jpg", "a.jpg.xmp"]


@needs_posix("way to exchange two files")
@pytest.mark.usefixtures("stuck_lock")
def test_without_exchange_such_a_lock_is_reported(photo, tmp_path, monkeypatch):
    monkeypatch.setattr(guarded, "_renameat2", refuse_flags)
    with pytest.raises(ImageError, match="another run"):
        tag(photo, "sky")
    assert names_in(tmp_path) == ["a.jpg"]


@needs_windows
def test_a_sidecar_that_a_program_has_open_for_a_moment_is_written(photo):
    tag(photo, "sky")
    file = Path(f"{photo}.xmp").open("rb")  # noqa: SIM115
    threading.Timer(0.3, file.close).start()
    tag(photo, "sea")
    assert Darktable(photo).shown() == {"sea"}


COUNT = 80 if sys.platform == "win32" else 600  # Wine reads a whole folder to find that a name is not in it.


@pytest.fixture
def library(scenes, tmp_path):
    folder = tmp_path / "library"
    folder.mkdir()
    scenes[0][0].save(folder / "0.jpg")
    for number in range(1, COUNT):
        shutil.copyfile(folder / "0.jpg", folder / f"{number}.jpg")
    return folder


def start(*arguments):
    command = [sys.executable, "-m", "aia", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def check_success(process):
    _, errors = process.communicate()
    assert process.returncode == 0, errors


def photos_without(library, *words):
    photos = library.glob("*.jpg")
    return [
        photo.name for photo in photos if not set(words) <= set(Document.of_file(f"{photo}.xmp")[SUBJECT])
    ]


def test_two_runs_keep_each_others_keywords(model_file, scenes, library):
    words = sorted({word for keywords in scenes[1] for word in keywords})[:2]
    runs = [
        start("annotate", model_file, library, "--write-xmp", "--top", 1, "--only", word) for word in words
    ]
    for process in runs:
        check_success(process)
    assert photos_without(library, *words) == []

    for process in [start("untag", library), start("untag", library)]:
        check_success(process)
    assert len(names_in(library)) == COUNT


@needs_posix("signal that suspends a process")
def test_keywords_that_are_added_while_a_run_is_suspended_stay(model_file, run, library):
    run("annotate", model_file, library, "--write-xmp", "--top", 1)
    first = library / "0.jpg.xmp"
    before = first.read_bytes()
    process = start("annotate", model_file, library, "--write-xmp", "--top", 3)
    while first.read_bytes() == before and process.poll() is None:
        time.sleep(0.001)
    words = ["one", "two", "three"]
    for word in words:
        time.sleep(random.Random(word).uniform(0, 0.02))
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        for photo in library.glob("*.jpg"):
            Darktable(photo).save(add=[word])
        process.send_signal(signal.SIGCONT)
    check_success(process)
    assert photos_without(library, *words) == []
    assert len(names_in(library)) == 2 * COUNT


def test_a_killed_run_leaves_whole_sidecars_and_nothing_in_the_way(model_file, run, library):
    process = start("annotate", model_file, library, "--write-xmp", "--top", 1)
    while not (library / "0.jpg.xmp").exists() and process.poll() is None:
        time.sleep(0.001)
    process.kill()
    process.communicate()
    assert run("annotate", model_file, library, "--write-xmp", "--top", 1).exit_code == 0
    assert len(names_in(library)) == 2 * COUNT
