import json
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from systems import PATIENCE

import aia
from aia.scenes import draw_scenes


class Library(NamedTuple):
    folder: object
    model: object
    truth: dict  # each photo's keywords, by its name


@pytest.fixture(scope="session")
def more_scenes():
    images, keywords = draw_scenes(160)
    return images[60:], keywords[60:]


@pytest.fixture(scope="session")
def words_of_the_model():
    return ["grass", "sand", "sea", "snow"]


@pytest.fixture(scope="session")
def small_model(scenes, words_of_the_model):
    keywords = [[word for word in words if word in words_of_the_model] for words in scenes[1]]
    return aia.Annotator().fit(scenes[0], keywords)


@pytest.fixture
def library(more_scenes, small_model, tmp_path):
    """A hundred untagged photos in ten folders, and a model that has not heard of `night`."""
    truth = {}
    for number, (image, keywords) in enumerate(zip(*more_scenes, strict=True)):
        path = tmp_path / "photos" / f"trip {number % 10}" / f"{number:03}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
        truth[path.name] = keywords
    small_model.save(tmp_path / "m.aia")
    return Library(tmp_path / "photos", tmp_path / "m.aia", truth)


class Served(NamedTuple):
    process: subprocess.Popen
    url: str

    def request(self, method, path, body=None, **headers):
        """A path that starts with a slash goes without the secret."""
        address = urlsplit(self.url)
        with closing(HTTPConnection(address.netloc, timeout=PATIENCE)) as connection:
            connection.request(method, path if path.startswith("/") else address.path + path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def post(self, action, **fields):
        status, body = self.request("POST", action, json.dumps(fields))
        assert status == 200, body
        return json.loads(body)


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(library):
            command = [sys.executable, "-m", "aia", "review", library.model, library.folder, "--no-browser"]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            return Served(process, process.stdout.readline().strip())

        yield start
