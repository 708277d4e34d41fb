import pytest


@pytest.fixture(scope="module")
def picture(scenes):
    return scenes[0][0].convert("RGB").resize((384, 256))
