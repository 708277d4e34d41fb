import subprocess
import sys
import threading

import numpy as np
import pytest

import aia
from aia._base import workers


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "100000 100000"}, 1),
        (
            {
                "proc/self/cgroup": "0::/a/b",
                "sys/fs/cgroup/a/b/cpu.max": "max 100000",
                "sys/fs/cgroup/a/cpu.max": "250000 100000",
            },
            3,
        ),
        (
            {
                "proc/self/cgroup": "4:cpu,cpuacct:/docker/x",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
            },
            1,
        ),
        (
            {
                "proc/self/cgroup": "4:cpu:/",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
            },
            64,
        ),
        ({}, 64),
    ],
)
def test_a_containers_quota_limits_the_jobs(tmp_path, monkeypatch, files, cores):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    quotas = workers._cpu_quotas(tmp_path)
    monkeypatch.setattr(workers, "_cpu_quotas", lambda: quotas)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    assert workers.Workers().count == cores


def refuse(error):
    raise error


@pytest.mark.parametrize("call", ["scores", "features", "fit"])
def test_a_calls_threads_end_with_it_even_if_it_raises(model_file, scenes, call):
    model, images = aia.load(model_file, jobs=2), [b"junk", *map(np.asarray, scenes[0] * 3)]
    before = set(threading.enumerate())
    with pytest.raises(aia.ImageError) as kept:
        model.fit(images, [["a"], *scenes[1] * 3], on_error=refuse) if call == "fit" else getattr(
            model, call
        )(images)
    assert kept.traceback
    assert set(threading.enumerate()) <= before


def test_a_progress_bar_starts_no_process():
    code = """if True:
        import psutil
        from aia._base.workers import Workers
        list(Workers(progress=True).track(range(3), "Counting"))
        assert not psutil.Process().children()"""
    subprocess.run([sys.executable, "-c", code], check=True)
