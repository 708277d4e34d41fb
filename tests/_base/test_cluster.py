import os

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, get_task_stream

import aia


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_a_killed_worker_changes_nothing(client, model_file, scenes):
    model, images = aia.load(model_file), scenes[0] * 10
    rows = model.stream(images, executor=client.get_executor())
    found = [next(rows)]
    process_id, _ = client.run(os.getpid).values()
    psutil.Process(process_id).kill()
    np.testing.assert_allclose([*found, *rows], model.scores(images), atol=1e-6)


def test_the_model_travels_once(client, model_file, scenes, monkeypatch):
    journeys = []

    def counted(model):
        journeys.append(1)
        return vars(model)

    monkeypatch.setattr(aia.Annotator, "__getstate__", counted, raising=False)
    aia.load(model_file).scores(scenes[0] * 5, executor=client.get_executor())
    assert len(journeys) == 1


def test_commands_take_a_scheduler(client, run, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, image in enumerate(scenes[0][:12]):
        (tmp_path / scenes[1][number][0]).mkdir(exist_ok=True)
        image.save(tmp_path / scenes[1][number][0] / f"{number}.png")
    assert run("train", ".", "-o", "far.aia", "--scheduler", client.scheduler.address).exit_code == 0
    assert run("train", ".", "-o", "near.aia").exit_code == 0
    far = run("annotate", "far.aia", ".", "--top", 3, "--scheduler", client.scheduler.address)
    assert far.exit_code == 0
    assert far.stdout.count("\n") == 12
    assert far.stdout == run("annotate", "near.aia", ".", "--top", 3).stdout


def test_the_executors_options_hold(client, model_file, scenes):
    chosen = min(client.nthreads())
    with get_task_stream(client) as stream:
        aia.load(model_file).scores(scenes[0] * 5, executor=client.get_executor(workers=[chosen]))
    assert {task["worker"] for task in stream.data} == {chosen}
