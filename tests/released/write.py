"""Writes an archive of what users store, with the aia that is installed:  python write.py 0.2.0.tar.xz

Run it once for each release. Later versions must open all of it, and give the results in expected.json.
0.1.0-dinov2.npz holds one more model of 0.1.0, on its real backbone, and its scores.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

import aia
from aia.labels.sources import read_labels
from aia.scenes import draw_scenes

ON_NEIGHBOURS = "tagprop", "tagprop-ml", "tagprop-sd", "tagprop-rk", "jec", "lasso"
ON_SEGMENTS = "blobs", "translation", "cmrm", "crm", "mbrm", "mlboost"
FEW_FEATURES = {"preset": "paper", "features": ["rgb", "lab", "haar"]}
# name: (training images, options). Few images keep the files small.
ON_IMAGES = {
    "fast": (36, {}),
    "fast-grid": (12, {"regions": ["roi"], "roi": "grid", "sharpness": 2.0}),
    "accurate": (12, {"preset": "accurate", "backbone": "backbone.onnx", "regions": ["whole"]}),
    "paper": (4, {"preset": "paper"}),
    **{method: (36, {"method": method, **FEW_FEATURES}) for method in ON_NEIGHBOURS},
    **{method: (36, {"method": method}) for method in ON_SEGMENTS},
}
ON_FEATURES = {
    "own-ridge": (300, {}),
    "own-landmarks": (5200, {"landmarks": 400}),
    "own-cmrm": (300, {"method": "cmrm"}),
    "own-accurate-jec": (300, {"preset": "accurate", "method": "jec"}),
}
WORDS = ["tree", "house", "night", "a boat on the sea", "Nature|mountain"]
# name: (tagged images of 36, options). These need the published networks.
ON_NETWORKS = {
    "balanced": (36, {"preset": "balanced"}),
    "siglip": (36, {"preset": "accurate"}),
    "siglip-regions": (36, {"preset": "accurate", "regions": ["whole"]}),
    "siglip-jec": (36, {"preset": "accurate", "method": "jec"}),
    "dinov2": (12, {"preset": "accurate", "backbone": "facebook/dinov2-small", "regions": ["whole"]}),
    "words": (0, {"words": WORDS}),
    "words-corrected": (4, {"words": WORDS}),
    "words-and-examples": (30, {"words": WORDS}),
    "taught": (24, {"preset": "balanced", "words": WORDS, "regions": ["whole"]}),
}
BACKBONE = """<ir_version: 8, opset_import: ["" : 17]>
g (float[1, 3, 32, 32] x) => (float[] y) {
    pooled = AveragePool<kernel_shape=[8, 8], strides=[8, 8]>(x)
    y = Flatten(pooled)
}"""


def own_features(count, seed):
    rng = np.random.default_rng(seed)
    rows = rng.random((count, 24)).astype(np.float32)
    present = rows[:, :5] + rng.normal(0, 0.1, (count, 5)) > [0.5, 0.6, 0.8, 0.9, 1.1]
    features = aia.Features({"a": rows[:, :4], "b": rows[:, 4:]}, {"a": "chi2"})
    return features, [[f"word {number}" for number in np.flatnonzero(row)] for row in present]


def record(name, model, unseen):
    model.save(f"models/{name}.aia")
    return {
        "vocabulary": model.vocabulary,
        "fingerprint": model.fingerprint,
        "quality": model.quality,
        "scores": model.scores(unseen).tolist(),
    }


def write_models(photos):
    (images, keywords), expected = draw_scenes(36, seed=10), {}
    onnx.save(onnx.parser.parse_model(BACKBONE), "backbone.onnx")
    for name, (count, options) in ON_IMAGES.items():
        model = aia.Annotator(**options).fit(images[:count], keywords[:count])
        expected[name] = record(name, model, photos)
        if name in ("fast", "accurate", "paper", "crm", "mbrm"):
            np.savez(f"features/{name}.npz", **model.features(photos[:2]).arrays)
        if name in ("fast", "tagprop", "crm"):
            expected[name]["explained"] = model.explain(photos[0], model.annotate(photos[0], 1)[0][0])
    unseen = own_features(40, seed=1)[0]
    np.savez("unseen.npz", **unseen.arrays)
    for name, (count, options) in ON_FEATURES.items():
        expected[name] = record(name, aia.Annotator(**options).fit(*own_features(count, 0)), unseen)
    return expected


def write_network_models(photos):
    images, keywords = draw_scenes(36, seed=10)
    expected = {}
    for name, (count, options) in ON_NETWORKS.items():
        tags = keywords[:count] + [None] * (len(images) - count)
        model = aia.Annotator(**options, cache=False).fit(images, tags)
        expected[name] = record(name, model, photos)
        expected[name]["embedding_space"] = model.info()["embedding_space"]
        if count > 20:
            expected[name]["cut_offs"] = model.cut_offs(0.6).tolist()
        features = model.features(photos)
        beside = {"traits": features.traits, "embedding": model.embed(photos)}
        if features.views is not None:
            beside["views"] = features.views
        np.savez(f"features/{name}.npz", **features.arrays, **beside)
    return expected


def exiftool(*arguments):
    subprocess.run(["exiftool", "-q", "-overwrite_original", *arguments], check=True)


def command(*arguments):
    return subprocess.check_output([sys.executable, "-m", "aia", *arguments])


def annotate(folder):
    lines = command("annotate", "models/fast.aia", folder, "--top", "3", "--write-xmp", "--format", "jsonl")
    return [[found["keyword"] for found in json.loads(line)["keywords"]] for line in lines.splitlines()]


def write_sidecars():
    """0 is as aia left it. The user added to 1 and deleted from 2; 3 has metadata of its own."""
    for number, image in enumerate(draw_scenes(4, seed=12)[0]):
        image.save(f"library/{number}.jpg")
    exiftool("library/3.jpg", "-Subject=Rex", "-HierarchicalSubject=Pets|Rex", "-Rating=5", "-Title=A walk")
    given = annotate("library")
    exiftool("library/1.jpg.xmp", "-Subject+=holiday")
    exiftool("library/2.jpg.xmp", f"-Subject-={given[2][0]}")
    annotate("library")
    return {"given": given, "users": [[], ["holiday"], [], ["Pets|Rex"]], "rejected": given[2][0]}


def taggings(folder):
    """What training would learn of each photo of a folder that has any keyword of the user's."""
    labels = read_labels(folder, by_folder=False)
    found = {}
    for path, tags in zip(labels.images, labels.keywords, strict=True):
        if isinstance(tags, list):
            tags = aia.PartlyTagged(tags, others="absent")
        found[path.name] = {
            "present": sorted(tags.present),
            "absent": sorted(tags.absent),
            "unknown": sorted(tags.unknown),
            "others": tags.others,
        }
    return found


def subjects(folder):
    """The keywords in each sidecar of a folder, as ExifTool reads them."""
    output = subprocess.check_output(["exiftool", "-q", "-j", "-struct", "-ext", "xmp", "-Subject", folder])
    sidecars = json.loads(output, parse_int=str)
    return {Path(each["SourceFile"]).name: sorted(each.get("Subject", [])) for each in sidecars}


def write_states():
    """A photo for each state of a keyword. Those named "unseen" were edited after aia's last run."""
    single = ["accepted", "added", "deleted", "embedded", "machine", "unseen-added", "unseen-deleted"]
    bulk = [f"bulk-{number}" for number in range(8)]
    names = sorted(single + bulk)
    for name, image in zip(names, draw_scenes(len(names), seed=13)[0], strict=True):
        image.save(f"states/{name}.jpg", quality=40)
    exiftool("states/embedded.jpg", "-Subject=Rex", "-HierarchicalSubject=Pets|Rex")
    given = dict(zip(names, annotate("states"), strict=True))
    command("accept", "states/accepted.jpg")
    exiftool("states/added.jpg.xmp", "-Subject+=holiday")
    exiftool("states/deleted.jpg.xmp", f"-Subject-={given['deleted'][0]}")
    exiftool(*(f"states/{name}.jpg.xmp" for name in bulk), "-Subject+=2024")
    annotate("states")
    exiftool("states/unseen-added.jpg.xmp", "-Subject+=picnic")
    exiftool("states/unseen-deleted.jpg.xmp", f"-Subject-={given['unseen-deleted'][0]}")
    with tempfile.TemporaryDirectory() as scratch:
        untagged = shutil.copytree("states", Path(scratch, "states"))
        command("untag", untagged)
        return {"taggings": taggings("states"), "tagged": subjects("states"), "untagged": subjects(untagged)}


def main(archive):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["AIA_CACHE"] = "cache"
        for folder in "models", "features", "photos", "library", "states":
            Path(folder).mkdir()
        photos = [f"photos/{number}.png" for number in range(6)]
        for path, image in zip(photos, draw_scenes(6, seed=11)[0], strict=True):
            image.save(path)
        expected = {"models": write_models(photos), "sidecars": write_sidecars()}
        expected["states"] = write_states()
        expected["networks"] = write_network_models(photos)
        shutil.rmtree("cache/backbones", ignore_errors=True)
        Path("expected.json").write_text(json.dumps(expected))
        with tarfile.open(archive, "w:xz", preset=9) as tar:
            tar.add(".")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
