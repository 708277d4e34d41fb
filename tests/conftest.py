import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import aia
from aia.cli import main
from aia.scenes import draw_scenes

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=int(os.environ.get("AIA_EXAMPLES", 60)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)  # before -m selects by marks
def pytest_collection_modifyitems(items):
    for item in items:
        if "program" in item.fixturenames:
            item.add_marker("program")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(os.environ.get("AIA_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real data in {folder}; set AIA_DATA")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds a program that a test needs; CI must have it."""

    def find(name):
        return shutil.which(name) or (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{name} is missing"
        )

    return find


@pytest.fixture(scope="session")
def scenes():
    """Sixty drawn images, and their keywords."""
    return draw_scenes(60)


@pytest.fixture(scope="session")
def model_file(scenes, tmp_path_factory):
    """A model of the default preset, trained on `scenes`."""
    path = tmp_path_factory.mktemp("model") / "scenes.aia"
    aia.Annotator().fit(*scenes).save(path)
    return path


@pytest.fixture
def run():
    """Runs an aia command; the result has exit_code, stdout and stderr."""
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("AIA_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def photos(scenes, tmp_path):
    """A folder of twelve photos, in three subfolders."""
    for number, image in enumerate(scenes[0][:12]):
        path = tmp_path / "photos" / "abc"[number // 4] / f"{number:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
    return tmp_path / "photos"


@pytest.fixture
def scored(monkeypatch):
    """The images that models have really scored."""
    images, predict_batch = [], aia.Annotator.predict_batch

    def recording(model, batch, *more, **options):
        images.extend(batch)
        return predict_batch(model, batch, *more, **options)

    monkeypatch.setattr(aia.Annotator, "predict_batch", recording)
    return images


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with every network, built from the publishers' weights."""
    if find_spec("onnxruntime") is None:  # Only aia may import it, since it first turns its telemetry off.
        pytest.skip("onnxruntime has no build for this Python")
    from aia.pretrained import networks

    cache = tmp_path_factory.mktemp("built")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIA_CACHE", str(cache))
        try:
            for each in (
                *networks.SIGLIP_TEXT.parts(),
                *networks.SIGLIP2_TEXT.parts(),
                *(n.graph for n in networks.NETWORKS.values()),
                networks.COMPILED_MOBILENET.graph,
            ):
                each.file()
        except aia.InputError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return cache / "backbones"


@pytest.fixture
def pretrained(built, monkeypatch):
    """The networks are at hand, and tests share the vectors of photos and words."""
    monkeypatch.setenv("AIA_CACHE", str(built.parent))
