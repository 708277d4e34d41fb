"""The tables of Sarin et al. (2 to 13) and of the survey (I and III), as Markdown.

Published figures stand in brackets, if the tables are those of Corel5K.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

import aia
import aia_core
from aia._base.arrays import Array
from aia._base.stages import Features, TrainingSet
from aia._base.words import word_matrix
from aia._base.workers import one_blas_thread
from aia.cli._figures import LINES, NAMES, shown
from aia.evaluation.metrics import harmonic_mean, measure, word_figures
from aia.evaluation.queries import query_figures, query_results
from aia.evaluation.significance import item_results, sign_test
from aia.features.extractor import ClassicExtractor, one_by_one
from aia.features.paper import PaperFeatures
from aia.features.segments import Segments, Tiles
from aia.images.picture import REGIONS, Picture
from aia.io.feature_files import read_features
from aia.propagation.jec import Jec
from aia.propagation.lasso import Lasso
from aia.propagation.search import NeighbourSearch
from aia.propagation.tagprop import TagProp, TagPropML
from aia.propagation.tagprop_fixed import TagPropRK, TagPropSD
from aia.training.duplicates import near_duplicates
from bench import published
from bench.collection import COREL, Collection, note, table_arguments
from bench.common import DATA, print_table
from bench.shared_search import SubsetSearch, confidences, share_distances

ALL = "+".join(REGIONS)
AREAS = ["+".join(some) for count in (1, 2, 3) for some in combinations(REGIONS, count)] + ["grid"]
BASELINES = {"RGB": "rgb/whole", "HSV": "hsv/whole", "Haar": "haar/whole"}
AS_PUBLISHED: dict[str, Any] = {"hubness": 0, "roots": False}
FIVE_WORDS, QUERIES = ("precision", "recall", "n_plus"), LINES["Multi-word queries"]
COUNTS = {
    "twice_worse": "2× worse",
    "worse": "Worse",
    "draw": "Draw",
    "better": "Better",
    "twice_better": "2× better",
}
SEEDS = range(3)  # for the clusterings of Table I

Rows = Mapping[str, Mapping[str, Any]]


class JointRgb(ClassicExtractor):
    """One histogram of 16 × 16 × 16 colours, where the paper preset has one of 16 bins for each channel."""

    def extract(self, picture: Picture) -> dict[str, Array]:
        counts = aia_core.joint_histogram(picture.rgb, 16).ravel()
        return {"rgb": (counts / counts.sum()).astype(np.float16)}

    def describe(self, pictures: Iterable[Picture]) -> Features:
        return one_by_one(pictures, self.extract, lambda name: "chi2")


def paper_features(collection: Collection) -> list[Features]:
    """Of the training and the test images: the 43 features, and as ``grid:NAME`` the grid's roi and bg."""
    salient = collection.fit(PaperFeatures())
    grid = copy.copy(salient)  # with the same codebooks
    vars(grid).update(vars(PaperFeatures(("roi", "bg"), "grid")))
    joined = []
    for ours, theirs in zip(collection.both(salient), collection.both(grid), strict=True):
        arrays = dict(ours.arrays) | {f"grid:{name}": rows for name, rows in theirs.arrays.items()}
        joined.append(Features(arrays, {name: ours.metrics[name.removeprefix("grid:")] for name in arrays}))
    return joined


def neighbour_systems(
    collection: Collection, train: Features, test: Features
) -> dict[tuple[str, str], Array]:
    """The test images' scores, by method and features."""
    workers, every, lasso = collection.workers, NeighbourSearch(), Lasso()
    salient = [name for name in train.arrays if not name.startswith("grid:")]
    names = {area: [name for name in salient if name.split("/")[1] in area.split("+")] for area in AREAS}
    names["grid"] = [name if name in names["whole"] else f"grid:{name}" for name in salient]
    names |= {"Lasso": salient} | {title: [name] for title, name in BASELINES.items()}

    data, bursts = {}, {}
    for title, some in names.items():
        subset = Features(
            {name: train.arrays[name] for name in some}, {name: train.metrics[name] for name in some}
        )
        bursts[title], scenes = near_duplicates(subset, workers)
        data[title] = TrainingSet(subset, collection.labels, scenes)

    every.fit(train, workers, 0)
    subsets = {title: SubsetSearch(every, some) for title, some in names.items()}
    with one_blas_thread():
        lasso.prepare(data["Lasso"], workers, 0)
        lasso.weigh_features(data["Lasso"], workers, 0)
    subsets["Lasso"].weights_ = lasso.search.weights_
    for split, features in ("train", train), ("test", test):
        share_distances(every, list(subsets.values()), split, features, workers)

    note("fitting JEC and TagProp")
    systems = {("JEC", title): Jec() for title in subsets}
    forms = {"RK": TagPropRK(), "SD": TagPropSD(), "ML": TagPropML(**AS_PUBLISHED)}
    methods = {
        **systems,
        **{("σML", area): TagProp(**AS_PUBLISHED) for area in AREAS},
        **{("default", area): TagProp() for area in AREAS},
        **{(form, ALL): method for form, method in forms.items()},
    }
    with one_blas_thread():
        scores = list(
            workers.map(
                lambda key: confidences(methods[key], subsets[key[1]], data[key[1]], bursts[key[1]]),
                list(methods),
            )
        )
    return dict(zip(methods, scores, strict=True))


class Tables:
    def __init__(self, collection: Collection, is_corel: bool) -> None:
        self.collection, self.present, self.is_corel = collection, collection.present, is_corel

    def show(
        self, title: str, columns: Sequence[str], rows: Rows, printed: Mapping[str, str] | None = None
    ) -> None:
        """`printed` has the published figures in the order of `columns`. Its other rows are quoted."""
        theirs: dict[str, dict[str, str]] = {}
        for name, text in printed.items() if printed and self.is_corel else ():
            row = theirs[name] = dict(zip(columns, text.split(), strict=False))
            if "n_plus" in row:
                row["f1"] = shown(harmonic_mean(float(row["precision"]), float(row["recall"])))
        if "n_plus" in columns:
            columns = [*columns[:2], "f1", *columns[2:]]

        def cell(name: str, column: str) -> str:
            ours, other = shown(rows[name][column]) if name in rows else "", theirs.get(name, {}).get(column)
            return f"{ours} ({other})".strip() if other else ours

        print(f"\n### {title}")
        listed = [*(name for name in theirs if name not in rows), *rows]
        header = ["", *((NAMES | COUNTS).get(column, column) for column in columns)]
        print_table(header, ([name, *(cell(name, column) for column in columns)] for name in listed))

    def sarin(self, scores: Mapping[tuple[str, str], Array]) -> None:
        figures, results = {}, {}
        for key, each in scores.items():
            by_query = query_results(each, self.present)
            figures[key] = measure(each, self.present) | query_figures(by_query)
            results[key] = item_results(each, self.present) | by_query

        def by_area(method: str) -> Rows:
            return {area: figures[method, area] for area in AREAS}

        def test(method: str, area: str, figure: str) -> dict[str, Any]:
            return sign_test(results[method, ALL][figure], results[method, area][figure])

        def tested(method: str, columns: Iterable[str]) -> Rows:
            rows = {ALL: figures[method, ALL]}
            for area in "whole", "grid":
                rows[area] = figures[method, area]
                rows[f"p against {area}"] = {
                    name: f"{test(method, area, name)['p_value']:.2g}" for name in columns
                }
            return rows

        def counts(figure: str) -> Rows:
            return {area: test("σML", area, figure) for area in AREAS if area != ALL}

        single, images = (*FIVE_WORDS, "map", "bep"), ("imap", "ibep")
        self.show("Table 2: JEC", FIVE_WORDS, by_area("JEC"), published.SARIN_2)
        self.show(
            "Tables 3 and 4: JEC, sign tests", ["map_all"], tested("JEC", ["map_all"]), published.SARIN_3_4
        )
        self.show("Table 5: TagProp", single, by_area("σML"), published.SARIN_5)
        self.show("Table 6: multi-word queries", QUERIES, by_area("σML"), published.SARIN_6)
        self.show("Tables 7 and 8: their sign tests", QUERIES, tested("σML", QUERIES), published.SARIN_7_8)
        self.show("Table 9: keywords for an image", images, by_area("σML"), published.SARIN_9)
        self.show("Tables 10 and 11: their sign tests", images, tested("σML", images), published.SARIN_10_11)
        self.show(
            f"Table 12: {ALL} against each, by keyword", list(COUNTS), counts("map"), published.SARIN_12
        )
        self.show(f"Table 13: {ALL} against each, by image", list(COUNTS), counts("imap"), published.SARIN_13)
        forms = {form: figures[form, ALL] for form in ("RK", "SD", "ML")}
        self.show(f"TagProp's other forms, on {ALL}", single, forms)
        self.show("TagProp with its default options", (*single, "map_all", "imap"), by_area("default"))

    def trained(self, method: str, features: Sequence[Features], **options: Any) -> Array:
        model = aia.Annotator(method=method, jobs=self.collection.workers.jobs, **options)
        return model.fit(features[0], self.collection.train.keywords).scores(features[1])

    def clusterings(self, segments: Sequence[Features]) -> None:
        frequent = np.argsort(-self.collection.labels.sum(0)[self.present.any(0)], kind="stable")[:20]
        rows = {}
        for table, (title, kind) in product(
            ("correlation", "cosine"), {"PTK": "kmeans", "PTS": "subspace"}.items()
        ):
            runs = [
                self.trained("blobs", segments, table=table, clustering=kind, seed=seed) for seed in SEEDS
            ]
            words = [word_figures(scores, self.present) for scores in runs]
            p = 100 * np.mean([each.precision[frequent] for each in words])
            r = 100 * np.mean([each.recall[frequent] for each in words])
            each_f1 = ", ".join(shown(measure(scores, self.present)["f1"]) for scores in runs)
            figures = {"precision": p, "recall": r, "e": 100 - harmonic_mean(p, r)}
            rows[f"SVD + {table}, {title}"] = figures | {"F1 over all words, by seed": each_f1}
        self.show(
            "Table I: the 20 most frequent words", list(next(iter(rows.values()))), rows, published.SURVEY_1
        )

    def survey(self, neighbours: Mapping[tuple[str, str], Array]) -> None:
        segments, tiles = self.collection.both(Segments()), self.collection.both(Tiles())
        note("fitting the region models")
        self.clusterings(segments)
        scores = {title: neighbours["JEC", title] for title in (*BASELINES, "Lasso")} | {
            "JEC": neighbours["JEC", ALL],
            "RGB, joint histogram": self.trained("jec", self.collection.both(JointRgb())),
            "SVD + correlation": self.trained("blobs", segments, table="correlation"),
            "MBRM": self.trained("mbrm", tiles),
            "ML-Boost": self.trained("mlboost", segments),
            "CRM": self.trained("crm", segments),
            "Five most frequent words": self.collection.frequent_words(),
            "The true keywords as scores": 1.0 * self.present,
        }
        rows = {name: measure(each, self.present) for name, each in scores.items()}
        self.show("Table III", (*FIVE_WORDS, "rp", "rp_plus"), rows, published.SURVEY_3)

        rows = {}
        for method in "translation", "cmrm", "blobs":
            rows[f"{method}, our tokens"] = measure(self.trained(method, segments), self.present)
            if self.is_corel:
                rows[f"{method}, the original tokens"] = on_original_tokens(method)
        self.show("Models of blob tokens", FIVE_WORDS, rows, published.TOKEN_MODELS)


def on_original_tokens(method: str) -> dict[str, Any]:
    train, test = (
        read_features(DATA / "corel5k_blobs" / f"Corel5k-{part}-sparse.arff") for part in ("train", "test")
    )
    model = aia.Annotator(method=method).fit(train.features, train.keywords)
    return measure(model.scores(test.features), word_matrix(test.keywords, model.vocabulary).toarray())


def main(arguments: Sequence[str] | None = None) -> None:
    chosen = table_arguments(__doc__).parse_args(arguments)
    collection = Collection(chosen.train, chosen.test, chosen.jobs)
    tables = Tables(collection, chosen.test.resolve() == (COREL / "test.csv").resolve())
    note("describing images")
    features = paper_features(collection)
    note("finding neighbours")
    scores = neighbour_systems(collection, *features)
    note("measuring")
    print("## Sarin et al.")
    tables.sarin(scores)
    note("segmenting images")
    print("\n## The survey")
    tables.survey(scores)
    note("done")


if __name__ == "__main__":
    main()
