import pytest
from xmp.managers import ExifTool, new_photo


@pytest.fixture
def exiftool(program):
    return ExifTool(program("exiftool"))


@pytest.fixture
def photo(tmp_path):
    return new_photo(tmp_path / "a.jpg")
