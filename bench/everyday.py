"""The pretrained presets on everyday photos, from many labels, few or none. Rows end in met or MISSED."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import safetensors.numpy
from click.testing import CliRunner

import aia
import aia.cli
from aia._base.arrays import Array
from aia._base.words import word_matrix
from aia.evaluation.metrics import measure, output_figures
from aia.images.reading import read_image
from aia.pretrained import mobilenet, networks, siglip
from aia.pretrained.built import backbone_cache
from aia.pretrained.published import WEIGHTS_FILE, published_file
from aia.pretrained.runtime import open_session
from aia_core._cpu import supported_levels
from aia_core._dispatch import LEVEL
from bench.common import DATA, duration, interleaved
from bench.robustness import Cases, Photos, Row, report, shuffled

FIGURES = "map", "default_precision", "default_recall"
PRESETS = "balanced", "accurate"
EXAMPLES = 1, 3, 5, 10, 20


class Everyday(Cases):
    def __init__(self, presets: tuple[str, ...], held_out: bool) -> None:
        super().__init__("accurate", held_out)
        self.presets = presets

    def row(self, title: str, model: aia.Annotator, name: str, *least: float) -> Row:
        result = self.judge(model, name)
        return (
            title,
            str(result),
            all(result.figures[key] >= low for key, low in zip(FIGURES, least, strict=False)),
        )

    def many(self) -> Iterator[Row]:
        for name, least in {"voc": 83.5, "corel5k": 56}.items():
            yield self.row(
                f"balanced, {name}", aia.Annotator("balanced").fit(*self.split(name)[0]), name, least
            )
        yield self.row("accurate, voc", self.plain("voc"), "voc")
        result = self.judge(self.plain("corel5k"), "corel5k")
        f1 = result.figures["f1"]
        yield "accurate, corel5k", f"{result}, F1 {f1:.1f}", f1 >= 54 and result.figures["map"] >= 66

    def few(self) -> Iterator[Row]:
        photos = self.split("voc")[0]
        for seed in range(3):
            rng = np.random.default_rng(seed)
            images, keywords = photos.take(rng.permutation(len(photos.images))[:150])
            one = [[str(rng.choice(words))] for words in keywords]
            kinds: dict[str, list[Any]] = {
                "one keyword each": one,
                "the first keyword of each": [words[:1] for words in keywords],
                "one each, the others unknown": list(map(aia.PartlyTagged, one)),
            }
            for kind, tags in kinds.items():
                yield self.row(
                    f"accurate, 150 photos, {kind}", self.train(Photos(images, tags)), "voc", 87, 85, 62
                )
            for preset in "fast", "balanced":
                yield self.row(f"{preset}, one keyword each", aia.Annotator(preset).fit(images, one), "voc")

    def none(self) -> Iterator[Row]:
        for name in "voc", "corel5k", "ucmerced":
            images, keywords = self.split(name)[0]
            words = sorted({word for each in keywords for word in each})
            for preset, least in {"accurate": (84, 78, 55), "balanced": (76,)}.items():
                model = aia.Annotator(preset, words=words).fit(images)
                yield self.row(
                    f"{preset}, {name}, words alone", model, name, *(least if name == "voc" else ())
                )

    def examples(self) -> Iterator[Row]:
        """Each keyword of VOC is on so many photos, and under a code where its text must not help."""
        images, keywords = shuffled(self.split("voc")[0])
        words = sorted({word for each in keywords for word in each})
        unseen = self.split("voc")[1]
        present = word_matrix(unseen.keywords, words).toarray() > 0
        for preset, coded in ("fast", False), ("balanced", False), ("accurate", True), ("accurate", False):
            names, cells = {word: f"xq{17 * n + 3}" if coded else word for n, word in enumerate(words)}, []
            for count in EXAMPLES:
                tags: dict[int, list[str]] = {}
                for word in words:
                    for row in [r for r, each in enumerate(keywords) if word in each and r not in tags][
                        :count
                    ]:
                        tags[row] = [names[word]]
                model = aia.Annotator(preset).fit([images[row] for row in tags], tags.values())
                columns = [model.vocabulary.index(names[word]) for word in words]
                scores = model.scores(unseen.images)[:, columns]
                figures = measure(scores, present) | output_figures(scores, present)
                cells.append(" / ".join(f"{figures[name]:.0f}" for name in FIGURES))
            yield (
                f"{preset}{', under codes' if coded else ''}: MAP / P / R from {EXAMPLES} examples",
                ", ".join(cells),
                True,
            )

    def speed(self) -> Iterator[Row]:
        """Beside ONNX Runtime on the float32 network alone, with its input ready."""
        photos, gain = self.split("corel5k")[0], 2.3 if LEVEL == "avx512" else 1.4
        files = [path.read_bytes() for path in self.split("corel5k")[1].images[::25]]
        for preset, network in ("balanced", networks.MOBILENET), ("accurate", networks.SIGLIP2):
            if preset not in self.presets:
                continue
            weights = safetensors.numpy.load_file(published_file(network.graph.source, WEIGHTS_FILE, []))
            graph = (mobilenet if preset == "balanced" else siglip).image_graph(weights, False)
            inputs = [network.fit_input(read_image(file)) for file in files]
            model, session = aia.Annotator(preset).fit(*photos), open_session(graph)
            ours, peer = interleaved(
                lambda: list(map(model.annotate, files)),  # noqa: B023
                lambda: [session.run(None, {"input": each}) for each in inputs],  # noqa: B023
                seconds=8,
            )
            text = f"{duration(ours / len(files))} beside {duration(peer / len(files))}, or {ours / peer:.2f}"
            yield f"{preset}, annotate", text, ours / peer <= 1 / gain

    def again(self) -> Iterator[Row]:
        """Through the commands, once Python has started. No photo or word is known at first."""
        rows = (DATA / "voc/train.csv").read_text().replace("images/", f"{DATA}/voc/images/").splitlines()
        others = [row.split(",")[0] for row in rows[-1000:-20]]
        for preset in self.presets:
            with tempfile.TemporaryDirectory() as folder:
                commands = Commands(preset, Path(folder))
                commands.train_and_annotate(rows[:1] + rows[-20:], [rows[-1].split(",")[0]])  # the imports
                first = commands.train_and_annotate(rows[:1001], others)
                second = commands.train_and_annotate(rows[:1021], others)
            for job in first:
                text = f"{duration(first[job])}, then {duration(second[job])}"
                yield f"{preset}, {job}", text, second[job] <= first[job] / 5

    def levels(self) -> Iterator[Row]:
        """A model of `balanced` that was trained at this CPU level is used at each other one."""
        for name in "voc", "corel5k":
            photos, unseen = self.split(name)
            model = aia.Annotator("balanced").fit(*photos)
            own = self.judge(model, name)
            for level in sorted(set(supported_levels()) - {LEVEL}):
                other = measure(scores_at_level(level, model, unseen.images), own.present)["map"]
                text = f"MAP {own.figures['map']:.2f}, and at {level} {other:.2f}"
                yield f"balanced, {name}", text, other >= own.figures["map"] - 0.2


class Commands(NamedTuple):
    preset: str
    folder: Path

    def seconds(self, *arguments: object) -> float:
        runner = CliRunner(env=with_own_cache(self.folder), catch_exceptions=False)
        start = time.perf_counter()
        result = runner.invoke(aia.cli.main, list(map(str, arguments)))
        if result.exit_code:
            raise RuntimeError(result.stderr)
        return time.perf_counter() - start

    def train_and_annotate(self, table: list[str], images: list[str]) -> dict[str, float]:
        tags = self.folder / "tags.csv"
        model = self.folder / "m.aia"
        tags.write_text("\n".join(table))
        return {
            "train on 1,000, then 20 more": self.seconds("train", tags, "-o", model, "--preset", self.preset),
            "annotate 980": self.seconds("annotate", model, *images),
        }


def with_own_cache(folder: Path) -> dict[str, str]:
    """Return the variables for a run that finds the built networks, and no vectors."""
    return {"AIA_CACHE": str(folder), "AIA_BACKBONE": str(backbone_cache())}


def scores_at_level(level: str, model: aia.Annotator, images: list[Path]) -> Array:
    code = "import aia, numpy, sys; numpy.save('scores.npy', aia.load('m.aia').scores(sys.argv[1:]))"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "m.aia")
        environment = os.environ | with_own_cache(folder) | {"AIA_CPU": level}
        subprocess.run([sys.executable, "-c", code, *images], env=environment, cwd=folder, check=True)
        return np.load(folder / "scores.npy")


PARTS = "many", "few", "none", "examples", "speed", "again", "levels"


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option(
    "--held-out", is_flag=True, help="Judge on a quarter of the training images, to choose settings."
)
@click.option("--preset", type=click.Choice(PRESETS), help="Run only this one in the parts speed and again.")
def main(parts: tuple[str, ...], held_out: bool, preset: str | None) -> None:
    report(Everyday((preset,) if preset else PRESETS, held_out), parts or PARTS)


if __name__ == "__main__":
    main()
