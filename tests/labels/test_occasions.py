from pathlib import Path

import pytest
from PIL import Image

from aia.labels.occasions import occasions_of
from aia.labels.sources import read_labels

SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:MP="http://ns.microsoft.com/photo/1.2/" xmlns:MPReg="http://ns.microsoft.com/photo/1.2/t/Region#"
 xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">
<dc:subject><rdf:Bag><rdf:li>Anna</rdf:li></rdf:Bag></dc:subject>{}
</rdf:Description></rdf:RDF></x:xmpmeta>"""


@pytest.mark.parametrize(
    "field",
    [
        '<mwg-rs:Regions rdf:parseType="Resource"><mwg-rs:RegionList><rdf:Bag><rdf:li>'
        '<rdf:Description mwg-rs:Name="Anna" mwg-rs:Type="Face"/>'
        "</rdf:li></rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions>",
        '<MP:RegionInfo rdf:parseType="Resource"><MPReg:PersonDisplayName>Anna</MPReg:PersonDisplayName>'
        "</MP:RegionInfo>",
        "<ext:PersonInImage><rdf:Bag><rdf:li>Anna</rdf:li></rdf:Bag></ext:PersonInImage>",
    ],
)
def test_names_in_regions_and_the_cameras_day(tmp_path, field):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2021:03:04 05:06:07"
    Image.new("RGB", (20, 20)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.jpg.xmp").write_text(SIDECAR.format(field))
    circumstances = read_labels(tmp_path).library.circumstances
    assert circumstances.names == ["Anna"]
    assert circumstances.occasions == {tmp_path / "a.jpg": "2021-03-04"}


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ({"a/1": "", "a/2": "", "b/3": "2020-01-01"}, [None, None, "2020-01-01"]),
        ({"a/1": "", "a/2": "", "b/3": ""}, ["a/0", "a/0", "b/0"]),
        ({"a/1": "2020-01-01", "b/2": "2020-01-01"}, ["2020-01-01", "2020-01-01"]),
    ],
)
def test_the_day_goes_before_the_folder(days, expected):
    assert list(occasions_of({Path(name): day for name, day in days.items()}).values()) == expected
