"""Writes an archive of what users store, with the aia that is installed:  python write.py 0.1.0.tar.xz

Run it once for each release. Later versions must open all of it, and give the results in expected.json.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

import aia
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


def write_sidecars():
    """0 is as aia left it. The user added to 1 and deleted from 2; 3 has metadata of its own."""

    def exiftool(*arguments):
        subprocess.run(["exiftool", "-q", "-overwrite_original", *arguments], check=True)

    def annotate():
        command = "annotate", "models/fast.aia", "library", "--top", "3", "--write-xmp", "--format", "jsonl"
        lines = subprocess.check_output([sys.executable, "-m", "aia", *command]).splitlines()
        return [[found["keyword"] for found in json.loads(line)["keywords"]] for line in lines]

    for number, image in enumerate(draw_scenes(4, seed=12)[0]):
        image.save(f"library/{number}.jpg")
    exiftool("library/3.jpg", "-Subject=Rex", "-HierarchicalSubject=Pets|Rex", "-Rating=5", "-Title=A walk")
    given = annotate()
    exiftool("library/1.jpg.xmp", "-Subject+=holiday")
    exiftool("library/2.jpg.xmp", f"-Subject-={given[2][0]}")
    annotate()
    return {"given": given, "users": [[], ["holiday"], [], ["Pets|Rex"]], "rejected": given[2][0]}


def write_dinov2(file):
    """The preset accurate of 0.1.0 on its real backbone, whose file is not kept."""
    images, keywords = draw_scenes(36, seed=10)
    model = aia.Annotator("accurate", regions=["whole"]).fit(images[:24], keywords[:24])
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "m.aia"))
        np.savez_compressed(file, model=np.fromfile(path, np.uint8), scores=model.scores(images[24:]))


def main(archive):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["AIA_CACHE"] = "cache"
        for folder in "models", "features", "photos", "library":
            Path(folder).mkdir()
        photos = [f"photos/{number}.png" for number in range(6)]
        for path, image in zip(photos, draw_scenes(6, seed=11)[0], strict=True):
            image.save(path)
        expected = {"models": write_models(photos), "sidecars": write_sidecars()}
        Path("expected.json").write_text(json.dumps(expected))
        with tarfile.open(archive, "w:xz", preset=9) as tar:
            tar.add(".")


if __name__ == "__main__":
    (write_dinov2 if sys.argv[1].endswith(".npz") else main)(Path(sys.argv[1]).absolute())
