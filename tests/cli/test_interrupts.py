"""Ctrl-C at any moment. AIA_INTERRUPTS sets how often each command is stopped."""

import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from systems import PATIENCE, needs_posix

import aia

needs_signals = needs_posix("signals to groups of processes")
TIMES = int(os.environ.get("AIA_INTERRUPTS", 3))
# Until its handler is there, Python itself answers the signal.
START = "import aia.cli, sys; print(file=sys.stderr, flush=True); aia.cli.main()"


@pytest.fixture(scope="module")
def library(scenes, model_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupted")
    for number, image in enumerate(scenes[0]):
        (folder / "photos" / str(number % 5)).mkdir(parents=True, exist_ok=True)
        image.resize((960, 640)).save(folder / f"photos/{number % 5}/{number}.jpg")
        for copy in range(150):
            (folder / f"photos/{number % 5}/{number}-{copy}.jpg").symlink_to(f"{number}.jpg")
    aia.Annotator("paper").fit(scenes[0][:8], scenes[1][:8]).save(folder / "paper.aia")
    (folder / "fast.aia").symlink_to(model_file)
    return folder


def started(library, arguments):
    process = subprocess.Popen(
        [sys.executable, "-c", START, *arguments.split(), "--jobs", "2", "--no-cache"],
        cwd=library,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.stderr.readline()
    return process


@needs_signals
@pytest.mark.parametrize(
    "arguments",
    [
        "annotate fast.aia photos --write-xmp",
        "annotate paper.aia photos",
        "search paper.aia photos sea",
        "train photos --by-folder -o new.aia",
    ],
)
def test_ctrl_c_ends_a_run_within_two_seconds(library, arguments):
    moments = random.Random(arguments)
    for _ in range(TIMES):
        with started(library, arguments) as process:
            time.sleep(moments.uniform(0.05, 2))
            os.killpg(process.pid, signal.SIGINT)
            _, errors = process.communicate(timeout=2)  # every process that holds the pipe must have ended
        assert process.returncode == 130
        assert b"Traceback" not in errors
        assert b"Warning" not in errors


def test_an_interrupt_that_is_swallowed_still_ends_the_run():
    code = """if True:
        import contextlib, signal, time
        from aia.cli._interrupts import ending_on_interrupt
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with ending_on_interrupt():
            with contextlib.suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
                time.sleep(3600)
            time.sleep(3600)"""
    assert subprocess.run([sys.executable, "-c", code], timeout=PATIENCE).returncode == 130


def workers_of(process):
    """Waits until both are there."""
    while True:
        children = psutil.Process(process.pid).children()
        workers = [child for child in children if "--multiprocessing-fork" in child.cmdline()]
        if len(workers) == 2:
            return workers
        time.sleep(0.05)


@needs_signals
def test_a_killed_worker_is_named(library):
    with started(library, "annotate paper.aia photos") as process:
        workers_of(process)[0].kill()
        _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 2
    assert b"a worker process was killed" in errors


@needs_signals
def test_workers_end_with_a_killed_run(library):
    with started(library, "annotate paper.aia photos") as process:
        workers_of(process)
        time.sleep(1.5)
        process.kill()
        process.communicate(timeout=PATIENCE)
    assert process.returncode == -signal.SIGKILL
