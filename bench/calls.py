"""Times every command and public call on a small and a large input, to show where the gaps are.

The rest are in ``primitives``, ``serve`` and ``review``.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import numpy as np

import aia
import aia_core
from aia import saliency
from aia._base.words import word_matrix
from aia.evaluation.metrics import keyword_figures, measure
from aia.evaluation.queries import query_results
from aia.evaluation.significance import comparison
from aia.images.reading import read_image
from aia.io.feature_files import read_features
from aia.labels.sources import read_labels
from aia.regions.locating import draw
from aia.report import write_page
from aia.scenes import draw_scenes
from aia.sklearn import DenseFeatures, ImageClassifier, TagPropClassifier
from bench.common import DATA, duration, interleaved, machine, print_table, seconds_of
from bench.everyday import with_own_cache
from bench.photos import command

SMALL, LARGE = 50, 2000  # photos of VOC
Timed = Iterator[tuple[str, Callable[[], object]]]


@dataclass
class Inputs:
    """A folder to work in, with `count` tagged photos, and one image for the calls that take one."""

    work: Path
    count: int
    image: Path
    preset: str

    def copy_photos(self) -> None:
        rows = (DATA / "voc/train.csv").read_text().splitlines()[: self.count + 1]
        (self.work / "tags.csv").write_text("\n".join(rows))
        (self.work / "images").mkdir()
        for row in rows[1:]:
            shutil.copy2(DATA / "voc" / row.partition(",")[0], self.work / "images")


def commands(inputs: Inputs) -> Timed:
    """In an order in which each finds what it needs. The first that scores the folder fills the cache."""
    work, image = inputs.work, inputs.image
    folder, table, model = work / "images", work / "tags.csv", work / "model.aia"
    for name, *arguments in (
        ["--help"],
        ["demo --scenes", inputs.count],
        ["train", table, "-o", model, "--preset", inputs.preset],
        ["train --method crm", table, "-o", work / "crm.aia"],
        ["info", model],
        ["prepare", model],
        ["annotate --no-cache", model, image],
        ["annotate", model, folder],
        ["annotate --precision 0.8", model, folder],
        ["annotate --html", work / "page.html", model, folder],
        ["annotate --write-xmp", model, folder],
        ["untag", folder],
        ["annotate --top 2 --write-xmp", model, folder],
        ["accept", folder],
        ["train -o", work / "folder.aia", folder, "--preset", inputs.preset],
        ["search", model, folder, "person"],
        ["search --like", image, model, folder],
        ["embed", model, folder, "-o", work / "vectors.npy"],
        ["explain", model, image],
        ["locate", work / "crm.aia", image],
        ["evaluate", model, table],
        ["compare", model, model, table],
    ):
        yield f"aia {name}", partial(command, *name.split(), *arguments)


def model_calls(inputs: Inputs) -> Timed:
    work, image = inputs.work, inputs.image
    labels, model = read_labels(work / "tags.csv"), aia.load(work / "model.aia")
    segmenting = aia.load(work / "crm.aia")
    scores = model.scores(labels.images)
    yield "load", partial(aia.load, work / "model.aia")
    yield "save", partial(model.save, work / "copy.aia")
    yield "info", model.info
    yield "fit", partial(aia.Annotator(inputs.preset).fit, labels.images, labels.keywords)
    for method in model.scores, model.predict, model.features, model.embed:
        yield method.__name__, partial(method, labels.images)
    yield "stream", lambda: list(model.stream(labels.images))
    yield "keywords, one row", partial(model.keywords, scores[0])
    yield "cut_offs", partial(model.cut_offs, 0.8)
    for call in model.read, model.annotate:
        yield f"{call.__name__}, one image", partial(call, image)
    yield "explain, one image", partial(model.explain, image, "person")
    yield "locate, one image", partial(aia.locate, segmenting, image)
    yield "draw, one image", partial(draw, image, aia.locate(segmenting, image))
    page = {"title": "", "images": labels.images, "vocabulary": model.vocabulary, "scores": scores}
    yield "write_page", partial(write_page, work / "page.html", **page)
    present = word_matrix(labels.keywords, model.vocabulary).toarray() > 0
    yield "measure", partial(measure, scores, present)
    yield "keyword_figures", partial(keyword_figures, scores, present, model.vocabulary)
    yield "query_results", partial(query_results, scores, present)
    yield "comparison", partial(comparison, scores, scores[::-1], present)


def classifier_calls(inputs: Inputs) -> Timed:
    labels = read_labels(inputs.work / "tags.csv")
    vectors = np.load(inputs.work / "vectors.npy")
    classes = [words[0] for words in labels.keywords]
    rows = np.random.default_rng(0).random((50 * inputs.count, 64), np.float32)
    dense, tagprop, classifier = DenseFeatures(), TagPropClassifier(), ImageClassifier(inputs.preset)
    yield "Codebook(64).fit, 50 rows a photo", partial(aia.Codebook(64).fit, rows)
    yield "Mixture(64).fit, the same", partial(aia.Mixture(64).fit, rows)
    yield "DenseFeatures.fit", partial(dense.fit, labels.images)
    yield "DenseFeatures.transform", partial(dense.transform, labels.images)
    yield "TagPropClassifier.fit", partial(tagprop.fit, vectors, classes)
    yield "TagPropClassifier.predict", partial(tagprop.predict, vectors)
    yield "ImageClassifier.fit", partial(classifier.fit, labels.images, classes)
    yield "ImageClassifier.predict", partial(classifier.predict, labels.images)
    yield "draw_scenes", partial(draw_scenes, inputs.count)
    write_arff(inputs.work / "features.arff", vectors, classes)
    yield "read_features, ARFF", partial(read_features, inputs.work / "features.arff")


def write_arff(path: Path, vectors: np.ndarray, classes: list[str]) -> None:
    """Write the vectors as Mulan does, with one label that says whether the class is `person`."""
    path.with_suffix(".xml").write_text('<labels><label name="person"/></labels>')
    lines = ["@relation photos", "@attribute person {0,1}"]
    lines += [f"@attribute value{column} numeric" for column in range(vectors.shape[1])]
    rows = np.column_stack([np.equal(classes, "person"), vectors])
    np.savetxt(path, rows, "%g", ",", header="\n".join([*lines, "@data"]), comments="")


def pixel_calls(inputs: Inputs) -> Timed:
    for call in aia.salient_mask, saliency.spectral_residual, saliency.frequency_tuned:
        yield f"{call.__name__}, one image", partial(call, inputs.image)
    rgb = read_image(inputs.image)
    planes = aia_core.color_planes(rgb, "lab")
    points, descriptors = aia_core.dense_sift(planes[0])
    words = aia_core.quantize(descriptors, descriptors[:256])
    gallery = aia_core.Gallery(descriptors)
    gallery.add(descriptors[:1])  # The first call copies all rows.
    yield "joint_histogram", partial(aia_core.joint_histogram, rgb)
    yield "cell_moments", partial(aia_core.cell_moments, planes)
    yield "contrast_map", partial(aia_core.contrast_map, planes)
    yield "root_sift, of the image's descriptors", partial(aia_core.root_sift, descriptors)
    yield "centroid_sums, the same", partial(aia_core.centroid_sums, descriptors, words, 256)
    yield "spatial_pyramid, the same", partial(aia_core.spatial_pyramid, points, words, 256, rgb.shape)
    yield "Gallery, the same", partial(aia_core.Gallery, descriptors)
    yield "Gallery.add, one row", partial(gallery.add, descriptors[:1])


def seconds_for(call: Callable[[], object]) -> float:
    """A quick call is repeated. No command is that quick, since it starts Python."""
    seconds = seconds_of(call)
    return seconds if seconds > 0.05 else interleaved(call, seconds=0.2)[0]


@click.command()
@click.option("--preset", default="fast")
def main(preset: str) -> None:
    times: dict[str, list[str]] = {}
    images = min(DATA.glob("corel5k/images/*")), max(DATA.glob("formats/large/*"))
    for count, image in zip((SMALL, LARGE), images, strict=True):
        with tempfile.TemporaryDirectory() as work:
            os.environ.update(with_own_cache(Path(work, "cache")))
            inputs = Inputs(Path(work), count, image, preset)
            inputs.copy_photos()
            for part in commands, model_calls, classifier_calls, pixel_calls:
                for name, call in part(inputs):
                    times.setdefault(name, []).append(duration(seconds_for(call)))
    print(machine())
    header = ["Work", f"{SMALL} photos, or a thumbnail", f"{LARGE:,} photos, or a camera's JPEG"]
    print_table(header, ([name, *each] for name, each in times.items()))


if __name__ == "__main__":
    main()
