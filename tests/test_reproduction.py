"""The benchmark's short cuts give what users get."""

import numpy as np
import pytest

import aia
from aia.evaluation.metrics import measure


@pytest.fixture
def tables(tmp_path, scenes):
    for name, numbers in ("train", range(16)), ("test", range(16, 26)):
        for number in numbers:
            scenes[0][number].save(tmp_path / f"{number}.png")
        rows = "".join(f"{number}.png,{';'.join(scenes[1][number])}\n" for number in numbers)
        (tmp_path / f"{name}.csv").write_text(f"image,keywords\n{rows}")
    return tmp_path / "train.csv", tmp_path / "test.csv"


def test_shared_distances_change_no_score(tables, capsys):
    from bench import reproduce

    collection = reproduce.Collection(*tables)
    scores = reproduce.neighbour_systems(collection, *reproduce.paper_features(collection))
    for key, options in {
        ("default", "roi+bg"): {"method": "tagprop", "regions": ["roi", "bg"]},
        ("JEC", "grid"): {"method": "jec", "roi": "grid"},
        ("JEC", "Lasso"): {"method": "lasso"},
        ("JEC", "Haar"): {"method": "jec", "regions": ["whole"], "features": ["haar"]},
    }.items():
        model = aia.Annotator("paper", **options).fit(collection.train.images, collection.train.keywords)
        np.testing.assert_allclose(scores[key], model.scores(collection.test.images), atol=1e-4)

    reproduce.Tables(collection, is_corel=True).sarin(scores)
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("| grid |"))
    figures = measure(scores["JEC", "grid"], collection.present)
    assert [float(cell.split()[0]) for cell in row.split("|")[2:5]] == pytest.approx(
        [figures[name] for name in ("precision", "recall", "f1")], abs=0.051
    )
