"""Models of four photo managers. Each reads and writes only what its source or its documentation says.

They share no code with aia. A model reads the files afresh before each save, as the guide tells users to.
"""

import hashlib
import re
from pathlib import Path

from lxml import etree

NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "darktable": "http://darktable.sf.net/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
SUBJECT = "dc:subject"
HIERARCHY = "lr:hierarchicalSubject"
TAGS_LIST = "digiKam:TagsList"
MICROSOFT = "MicrosoftPhoto:LastKeywordXMP"
CATALOG_SETS = "mediapro:CatalogSets"
KEYWORD_LISTS = (SUBJECT, HIERARCHY, TAGS_LIST, MICROSOFT, CATALOG_SETS)

EMPTY = f'<x:xmpmeta xmlns:x="{NAMESPACES["x"]}"><rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"/></x:xmpmeta>'
XMP_SEGMENT = b"http://ns.adobe.com/xap/1.0/\0"
IPTC_SEGMENT = b"Photoshop 3.0\0"
SWAP_SEPARATORS = str.maketrans("/|", "|/")


def tag_of(name):
    prefix, local_name = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local_name}"


class Document:
    """An XMP document. What a program does not set stays, as in ExifTool, Exiv2 and Adobe's toolkit."""

    def __init__(self, content=EMPTY):
        self.root = etree.fromstring(content)

    @classmethod
    def of_file(cls, path):
        """Read a sidecar, or the XMP in a photo. A file that is missing or has none gives an empty one."""
        content = Path(path).read_bytes() if Path(path).exists() else b""
        found = re.search(rb"<x:xmpmeta.*</x:xmpmeta>|<rdf:RDF.*</rdf:RDF>", content, re.DOTALL)
        return cls(found[0]) if found else cls()

    def __bytes__(self):
        return etree.tostring(self.root, encoding="UTF-8", xml_declaration=False)

    def __contains__(self, name):
        return self.root.find(f".//{tag_of(name)}") is not None

    def __getitem__(self, name):
        items = self.root.iterfind(f".//{tag_of(name)}//{tag_of('rdf:li')}")
        return [item.text for item in items if item.text]

    def __setitem__(self, name, value):
        """Set a text or a list. An empty list removes the property."""
        for old in self.root.findall(f".//{tag_of(name)}"):
            old.getparent().remove(old)
        if value == []:
            return
        prefix = name.partition(":")[0]
        rdf = next(self.root.iter(tag_of("rdf:RDF")))
        description = etree.SubElement(rdf, tag_of("rdf:Description"), nsmap={prefix: NAMESPACES[prefix]})
        description.set(tag_of("rdf:about"), "")
        element = etree.SubElement(description, tag_of(name))
        if isinstance(value, str):
            element.text = value
            return
        container = etree.SubElement(element, tag_of("rdf:Seq" if name == TAGS_LIST else "rdf:Bag"))
        for text in value:
            etree.SubElement(container, tag_of("rdf:li")).text = text

    def sign(self, toolkit):
        if self.root.tag != tag_of("x:xmpmeta"):
            wrapper = etree.Element(tag_of("x:xmpmeta"), nsmap={"x": NAMESPACES["x"]})
            wrapper.append(self.root)
            self.root = wrapper
        self.root.set(tag_of("x:xmptk"), toolkit)


def jpeg_segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def iptc_dataset(record, number, value):
    return bytes([0x1C, record, number]) + len(value).to_bytes(2) + value


def photoshop_resource(number, value):
    return b"8BIM" + number.to_bytes(2) + b"\0\0" + len(value).to_bytes(4) + value + bytes(len(value) % 2)


def replace_metadata(jpeg, segments):
    """Replace a JPEG's segments of XMP and IPTC."""
    content = Path(jpeg).read_bytes()
    position = 2
    kept = b""
    while 0xE0 <= content[position + 1] <= 0xEF:
        end = position + 2 + int.from_bytes(content[position + 2 : position + 4])
        if not content.startswith((XMP_SEGMENT, IPTC_SEGMENT), position + 4):
            kept += content[position:end]
        position = end
    Path(jpeg).write_bytes(content[:2] + kept + b"".join(segments) + content[position:])


def embed(jpeg, document):
    """Write XMP into a JPEG, and mirror its flat keywords in IPTC, with the digest."""
    iptc = iptc_dataset(1, 90, b"\x1b%G") + iptc_dataset(2, 0, b"\0\4")
    iptc += b"".join(iptc_dataset(2, 25, name.encode()) for name in document[SUBJECT])
    resources = photoshop_resource(0x404, iptc) + photoshop_resource(0x425, hashlib.md5(iptc).digest())
    segments = [
        jpeg_segment(0xE1, XMP_SEGMENT + bytes(document)),
        jpeg_segment(0xED, IPTC_SEGMENT + resources),
    ]
    replace_metadata(jpeg, segments)


def all_levels(paths):
    return sorted({level for path in paths for level in path.split("|")})


def set_with_exiftool(sidecar, name, value):
    document = Document.of_file(sidecar)
    document[name] = value
    document.sign("Image::ExifTool 13.25")
    # ExifTool puts attributes in single quotes.
    sidecar.write_bytes(re.sub(rb'(?<=xmptk=)"(.*?)"', rb"'\1'", bytes(document)))


class Program:
    """`shown` gives the keywords that the user sees, with | between levels. `file` is what a save writes."""

    def __init__(self, photo):
        self.photo = Path(photo)
        self.full_sidecar = Path(f"{photo}.xmp")
        self.stem_sidecar = self.photo.with_suffix(".xmp")

    def __repr__(self):
        return type(self).__name__

    def save(self, add=(), delete=()):
        """Save the photo's keywords. Without any change, this is the save after a rating or an adjustment."""
        self.write(sorted(self.shown().union(add).difference(delete)))


class Lightroom(Program):
    """Lightroom Classic.

    It writes into a JPEG itself and beside a RAW file as photo.xmp, and mirrors XMP in IPTC: "Metadata basics
    and actions" in Adobe's help. The hierarchy has each keyword's path, and the flat list has the containing
    keywords too: Gene McCullagh, "Keywords and exported images", broadcast.oreilly.com, 2010.
    """

    @property
    def file(self):
        return self.photo if self.photo.suffix == ".jpg" else self.stem_sidecar

    def document(self):
        return Document.of_file(self.file if self.file.exists() else self.photo)

    def shown(self):
        document = self.document()
        paths = set(document[HIERARCHY])
        return paths | set(document[SUBJECT]).difference(all_levels(paths))

    def write(self, keywords):
        document = self.document()
        document[HIERARCHY] = keywords
        document[SUBJECT] = all_levels(keywords)
        document["xmp:CreatorTool"] = "Adobe Photoshop Lightroom Classic 13.2 (Windows)"
        document.sign("Adobe XMP Core 7.0-c000")
        if self.file == self.photo:
            embed(self.photo, document)
        else:
            self.file.write_bytes(bytes(document))


class Darktable(Program):
    """darktable, by src/common/exif.cc and image.c, and as test_darktable.py finds the real one.

    It reads the hierarchy, or else the flat list, and cuts each entry at a comma. Its own sidecar replaces
    the photo's keywords. Without one, it adds those of Lightroom's sidecar (`dt_lightroom_import`). It
    writes the hierarchy, and every level in the flat list.
    """

    @property
    def file(self):
        return self.full_sidecar

    def shown(self):
        document = Document.of_file(self.file if self.file.exists() else self.photo)
        entries = document[HIERARCHY if HIERARCHY in document else SUBJECT]
        keywords = {entry.partition(",")[0] for entry in entries}
        if not self.file.exists():
            lightrooms = Document.of_file(self.stem_sidecar)
            keywords.update(lightrooms[SUBJECT], lightrooms[HIERARCHY])
        return keywords

    def write(self, keywords):
        document = Document.of_file(self.file)
        document[HIERARCHY] = keywords
        document[SUBJECT] = all_levels(keywords)
        document["darktable:xmp_version"] = "5"
        document.sign("XMP Core 4.4.0-Exiv2")
        self.file.write_bytes(bytes(document))


class Digikam(Program):
    """digiKam, set to read and write sidecars.

    A sidecar replaces all of the photo's XMP (`MetaEngine::Private::loadSidecarData`). It reads the first
    list that is not empty, and writes all of them, with only the last level in the flat one
    (dmetadata_tags.cpp, in the order of `DMetadataSettingsContainer::defaultTagValues`).
    """

    @property
    def file(self):
        return self.full_sidecar

    def document(self):
        return Document.of_file(self.file if self.file.exists() else self.photo)

    def shown(self):
        document = self.document()
        for name in (TAGS_LIST, MICROSOFT, HIERARCHY, CATALOG_SETS, SUBJECT):
            if document[name]:
                return {entry.replace("/", "|") for entry in document[name]}
        return set()

    def write(self, keywords):
        document = self.document()
        paths = [keyword.replace("/", "|") for keyword in keywords]
        for name in (TAGS_LIST, MICROSOFT):
            document[name] = [path.replace("|", "/") for path in paths]
        for name in (HIERARCHY, CATALOG_SETS):
            document[name] = paths
        document[SUBJECT] = [path.rpartition("|")[2] for path in paths]
        document.sign("XMP Core 4.4.0-Exiv2")
        self.file.write_bytes(bytes(document))


class DigikamToBoth(Digikam):
    """digiKam, set to write to the item and its sidecar. It leaves RAW files alone."""

    def write(self, keywords):
        super().write(keywords)
        if self.photo.suffix == ".jpg":
            embed(self.photo, Document.of_file(self.file))


class Immich(Program):
    """Immich, by server/src/services/metadata.service.ts.

    It prefers photo.jpg.xmp to photo.xmp (`getSidecarCandidates`), and lays the sidecar's fields over the
    photo's (`getExifTags`). It reads TagsList, or else the hierarchy, or else the flat keywords
    (`getTagList`). It writes only TagsList (`handleSidecarWrite`), through ExifTool and with ``^=``, so that
    an empty list has one empty item (`writeTags` in metadata.repository.ts).
    """

    @property
    def file(self):
        if self.stem_sidecar.exists() and not self.full_sidecar.exists():
            return self.stem_sidecar
        return self.full_sidecar

    def shown(self):
        documents = [Document.of_file(self.file), Document.of_file(self.photo)]
        for name in (TAGS_LIST, HIERARCHY, SUBJECT):
            for document in documents:
                if name not in document:
                    continue
                if name == HIERARCHY:
                    return set(document[name])
                return {entry.translate(SWAP_SEPARATORS) for entry in document[name]}
        return set()

    def save(self, add=(), delete=()):
        if add or delete:
            super().save(add, delete)
        else:
            set_with_exiftool(self.file, "xmp:Rating", "3")

    def write(self, keywords):
        set_with_exiftool(
            self.file, TAGS_LIST, [keyword.translate(SWAP_SEPARATORS) for keyword in keywords] or [""]
        )


class FlatEditor(Program):
    """``exiftool -Subject+=word`` on a sidecar, which stands for programs that know only the flat list."""

    file = Immich.file

    def names(self):
        return Document.of_file(self.file)[SUBJECT]

    def shown(self):
        """A path is seen by its last level."""
        names = set(self.names())
        paths = Document.of_file(self.file)[HIERARCHY]
        return names | {path for path in paths if path.rpartition("|")[2] in names}

    def save(self, add=(), delete=()):
        set_with_exiftool(self.file, SUBJECT, [name for name in (*self.names(), *add) if name not in delete])
