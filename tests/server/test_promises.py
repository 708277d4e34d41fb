"""What the manual promises of ``aia serve``: one copy of the model, and no use of files once it is loaded."""

import shutil
import signal

import numpy as np
import onnx
import onnx.parser
import pytest
from systems import needs_onnx_runtime

import aia

WEIGHT_BYTES = 48 << 20

# Each process of this server reports what it opens for writing, even if it removes that at once.
REPORT_WRITES = """
import os, sys
def on_event(event, arguments):
    opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if opens_to_write or event in ("os.mkdir", "sqlite3.connect"):
        os.write(2, f"written: {arguments[0]}\\n".encode())
sys.addaudithook(on_event)
"""


@pytest.fixture(scope="module")
def network_model_file(scenes, tmp_path_factory):
    """A model whose network is large enough for a second copy to show in a process's memory."""
    folder = tmp_path_factory.mktemp("network")
    network = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[1, 3, 128, 128] x) => (float[1, 256] y) {
            flat = Flatten(x)
            y = MatMul(flat, weights)
        }
    """)
    weights = np.random.default_rng(0).standard_normal(WEIGHT_BYTES // 4, np.float32).reshape(-1, 256)
    network.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(network, folder / "network.onnx")
    images, keywords = scenes
    model = aia.Annotator("accurate", backbone=folder / "network.onnx", cache=False)
    model.fit(images[:12], keywords[:12]).save(folder / "model.aia")
    return folder / "model.aia"


@pytest.fixture(params=["model_file", pytest.param("network_model_file", marks=needs_onnx_runtime)])
def any_model_file(request):
    return request.getfixturevalue(request.param)


def swap(server):
    """Have the server read its model again, and wait until only the new processes are left."""
    old_processes = [*server.holders, *server.workers]
    server.process.send_signal(signal.SIGHUP)
    server.wait_until_ended(old_processes)
    server.wait_for(lambda: len(server.holders) == 1)


@needs_onnx_runtime
def test_workers_share_one_copy_of_the_model(start, network_model_file, photo):
    server = start("--workers", 3, model=network_model_file)
    swap(server)
    assert server.post("/annotate", files=[("f", ("a", photo))] * 9).status_code == 200
    assert len(server.workers) == 3
    for worker in server.workers:
        memory = worker.memory_full_info()
        assert memory.rss > WEIGHT_BYTES
        assert memory.uss < WEIGHT_BYTES / 2
    first, launcher, *_ = server.processes
    for process in (first, launcher):
        assert process.memory_full_info().uss < WEIGHT_BYTES


def test_workers_start_no_threads(start, any_model_file, photo):
    server = start("--workers", 2, model=any_model_file, environment={"OPENBLAS_NUM_THREADS": "4"})
    assert server.post("/annotate", files=[("f", ("a", photo))] * 6).status_code == 200
    assert [worker.num_threads() for worker in server.workers] == [1, 1]


def test_no_file_is_written(start, any_model_file, photo, tmp_path, monkeypatch):
    # Compiled libraries pass by the audit hook, so the places where they would write are watched too.
    places = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME", "AIA_CACHE"], str(tmp_path))
    monkeypatch.chdir(tmp_path)
    environment = places | {"PYTHONDONTWRITEBYTECODE": "1"}
    server = start("--workers", 1, model=any_model_file, prelude=REPORT_WRITES, environment=environment)
    swap(server)
    large = photo + bytes(3_000_000)
    assert server.post("/annotate?region=true", files={"f": large}).status_code == 200
    assert server.post("/embed", content=large).status_code == 200
    assert "written" not in server.stop()
    assert list(tmp_path.iterdir()) == []


def test_neither_dev_shm_nor_the_models_files_are_held(start, any_model_file, photo):
    server = start("--workers", 1, model=any_model_file)
    swap(server)
    assert server.post("/annotate", content=photo).status_code == 200
    for process in server.processes:
        paths = [each.path for each in (*process.memory_maps(), *process.open_files())]
        assert [path for path in paths if path.startswith(("/dev/shm", str(any_model_file.parent)))] == []


@pytest.mark.parametrize("change", ["written over", "renamed over", "cut short", "removed"])
def test_a_changed_file_has_no_effect_until_the_signal(
    start, live, other_file, model, photo, expected, change
):
    server = start("--workers", 1, model=live)
    match change:
        case "written over":
            shutil.copyfile(other_file, live)
        case "renamed over":
            shutil.copyfile(other_file, live.with_suffix(".new")).replace(live)
        case "cut short":
            live.write_bytes(other_file.read_bytes()[:1000])
        case "removed":
            live.unlink()
    assert server.post("/annotate", content=photo).json()["keywords"] == expected(photo)

    old_workers = server.workers
    server.kill(*old_workers)
    server.wait_for(lambda: set(server.workers) - set(old_workers))
    assert server.post("/annotate", content=photo).json()["keywords"] == expected(photo)
    assert server.get("/health").json()["model"] == model.fingerprint

    shutil.copyfile(other_file, live)
    swap(server)
    assert server.post("/annotate", content=photo).json()["keywords"] == expected(photo, aia.load(other_file))
