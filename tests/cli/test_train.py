import json
import re

import numpy as np
import pytest
import safetensors.numpy


def table_of(scenes, folder, numbers, name):
    lines = ["image,keywords"]
    for number in numbers:
        scenes[0][number].save(folder / f"{number}.jpg")
        lines.append(f"{number}.jpg,{';'.join(scenes[1][number])}{';seldom' if number == 0 else ''}")
    (folder / name).write_text("\n".join(lines))
    return folder / name


@pytest.fixture
def table(scenes, tmp_path):
    return table_of(scenes, tmp_path, range(30), "labels.csv")


def test_train_reports_then_the_model_evaluates_and_explains(run, table, tmp_path, scenes):
    trained = run("train", table, "-o", tmp_path / "m.aia")
    assert trained.exit_code == 0
    assert re.search(
        r"mean average precision \d+%.*best: \w+ \d+%.*worst:.*one example.*seldom", trained.stdout, re.S
    )
    unseen = table_of(scenes, tmp_path, range(30, 60), "unseen.csv")
    assert 55 < json.loads(run("evaluate", tmp_path / "m.aia", unseen, "--json").stdout)["map"] < 95
    assert "trained on" not in run("evaluate", tmp_path / "m.aia", unseen).stderr
    mixed = table_of(scenes, tmp_path, range(26, 36), "mixed.csv")
    assert "trained on 4 of these 10 images" in run("evaluate", tmp_path / "m.aia", mixed).stderr
    explained = run("explain", tmp_path / "m.aia", tmp_path / "0.jpg", "Seldom").stdout.splitlines()
    assert explained[1:] == [f"  100%  {tmp_path / '0.jpg'}"]


def test_an_unreadable_image_is_named_and_the_model_is_still_written(run, table, tmp_path):
    (tmp_path / "3.jpg").write_bytes(b"not a picture")
    result = run("train", table, "-o", tmp_path / "m.aia")
    assert result.exit_code == 1
    assert result.stderr.count("3.jpg") == 1
    assert "from 29 images" in result.stderr
    assert run("evaluate", tmp_path / "m.aia", table).exit_code == 1


@pytest.mark.parametrize(
    "text", ["image\n0.jpg\n", "keywords\nsky\n", "image,keywords\n", "", "image,keywords\n0.jpg,\n"]
)
def test_a_useless_table_gets_one_line_and_status_2(run, table, tmp_path, text):
    table.write_text(text)
    result = run("train", table, "-o", tmp_path / "m.aia")
    assert result.exit_code == 2
    assert result.stderr.count("\n") == 1
    assert "labels.csv" in result.stderr


@pytest.mark.parametrize(
    ("cell", "cause"), [("tiger", "every image has 'tiger'"), ("photo {}", "no two images share")]
)
def test_keywords_that_cannot_be_meant_stop_the_run(run, table, tmp_path, cell, cause):
    table.write_text(
        "image,what\n" + "".join(f"{number}.jpg,{cell.format(number)}\n" for number in range(30))
    )
    result = run("train", table, "-o", tmp_path / "m.aia", "--keyword-column", "what")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not (tmp_path / "m.aia").exists()


@pytest.mark.parametrize("name", ["labels.csv", "0.jpg", "missing/m.aia", ".", "other.safetensors"])
def test_the_output_never_replaces_another_kind_of_file(run, table, tmp_path, name):
    safetensors.numpy.save_file({"a": np.ones(3)}, tmp_path / "other.safetensors", {"format": "pt"})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run("train", table, "-o", tmp_path / name).exit_code == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_old_model_is_replaced(run, table, tmp_path, model_file):
    (tmp_path / "m.aia").write_bytes(model_file.read_bytes())
    assert run("train", table, "-o", tmp_path / "m.aia").exit_code == 0
    assert (tmp_path / "m.aia").read_bytes() != model_file.read_bytes()


def test_a_small_demo(run):
    result = run("demo", "--scenes", 20)
    assert "20 scenes to learn from, and 5 to tag" in result.stderr
    assert result.stdout.count("tagged:") == 5


def test_the_demo_does_well(run, tmp_path):
    result = run("demo", "--html", tmp_path / "demo.html")
    assert result.exit_code == 0
    assert float(re.search(r" MAP ([\d.]+)", result.stdout)[1]) > 90
    assert "scene 100" in (tmp_path / "demo.html").read_text("utf-8")


def test_a_long_run_on_processes_equals_one_on_a_thread(run, model_file, scenes, tmp_path):
    for number in range(300):
        scenes[0][number % 60].save(tmp_path / f"{number}.jpg")
    (tmp_path / "7.jpg").write_bytes(b"")
    one, two = (run("annotate", model_file, tmp_path, "--no-cache", "--jobs", jobs) for jobs in (1, 2))
    assert two.exit_code == 1
    assert two.stdout == one.stdout
    assert two.stderr == one.stderr
    assert two.stdout.count(".jpg") == 299
