"""Times every command and public call of `fast` on a small and a large input, to show where the gaps are."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import aia
from aia import saliency
from aia.evaluation.metrics import measure
from aia.labels.sources import read_labels
from aia.sklearn import DenseFeatures, TagPropClassifier
from bench.common import DATA, duration, interleaved, machine, print_table, seconds_of
from bench.photos import command

SMALL, LARGE = 50, 2000  # photos of VOC
Timed = Iterator[tuple[str, Callable[[], object]]]


def commands(work: Path, count: int, image: Path) -> Timed:
    """In an order in which each finds what it needs. The first that scores the folder fills the cache."""
    rows = (DATA / "voc/train.csv").read_text().splitlines()[: count + 1]
    folder, table, model = work / "images", work / "tags.csv", work / "model.aia"
    folder.mkdir()
    table.write_text("\n".join(rows))
    for row in rows[1:]:
        shutil.copy2(DATA / "voc" / row.partition(",")[0], folder)
    for name, *arguments in (
        ["train", table, "-o", model],
        ["train --method crm", table, "-o", work / "crm.aia"],
        ["info", model],
        ["annotate", model, folder],
        ["annotate --precision 0.8", model, folder],
        ["annotate --html", work / "page.html", model, folder],
        ["annotate --write-xmp", model, folder],
        ["untag", folder],
        ["annotate --top 2 --write-xmp", model, folder],
        ["accept", folder],
        ["search", model, folder, "person"],
        ["search --like", image, model, folder],
        ["embed", model, folder, "-o", work / "vectors.npy"],
        ["explain", model, image],
        ["locate", work / "crm.aia", image],
        ["evaluate", model, table],
        ["compare", model, model, table],
    ):
        yield f"aia {name}", partial(command, *name.split(), *arguments)


def calls(work: Path, count: int, image: Path) -> Timed:
    labels, model = read_labels(work / "tags.csv"), aia.load(work / "model.aia")
    vectors, scores = model.embed(labels.images), model.scores(labels.images)
    rows = np.random.default_rng(0).random((50 * count, 64), np.float32)
    dense, tagprop = DenseFeatures(), TagPropClassifier()
    yield "load", partial(aia.load, work / "model.aia")
    yield "save", partial(model.save, work / "copy.aia")
    yield "fit", partial(aia.Annotator().fit, labels.images, labels.keywords)
    for method in model.scores, model.features, model.embed:
        yield method.__name__, partial(method, labels.images)
    for call in model.annotate, aia.salient_mask, saliency.spectral_residual, saliency.frequency_tuned:
        yield f"{call.__name__}, one image", partial(call, image)
    yield "explain, one image", partial(model.explain, image, "person")
    yield "measure", partial(measure, scores, scores > 0.3)
    yield "Codebook(64).fit, 50 rows a photo", partial(aia.Codebook(64).fit, rows)
    yield "Mixture(64).fit, the same", partial(aia.Mixture(64).fit, rows)
    yield "DenseFeatures.fit", partial(dense.fit, labels.images)
    yield "DenseFeatures.transform", partial(dense.transform, labels.images)
    yield "TagPropClassifier.fit", partial(tagprop.fit, vectors, [words[0] for words in labels.keywords])
    yield "TagPropClassifier.predict", partial(tagprop.predict, vectors)


def main() -> None:
    times: dict[str, list[str]] = {}
    images = min(DATA.glob("corel5k/images/*")), max(DATA.glob("formats/large/*"))
    for count, image in zip((SMALL, LARGE), images, strict=True):
        with tempfile.TemporaryDirectory() as work:
            for part in commands, calls:
                for name, call in part(Path(work), count, image):
                    seconds = seconds_of(call)
                    if part is calls and seconds < 0.3:
                        seconds = interleaved(call, seconds=0.2)[0]
                    times.setdefault(name, []).append(duration(seconds))
    print(machine())
    header = ["Work", f"{SMALL} photos, or a thumbnail", f"{LARGE:,} photos, or a camera's JPEG"]
    print_table(header, ([name, *each] for name, each in times.items()))


if __name__ == "__main__":
    main()
