import json
import sys
import unicodedata

import openpyxl
import pytest
from PIL import Image

from aia.errors import InputError
from aia.labels.sources import read_labels

CLEAN = {"pics/a.jpg": ["Cão", "007"], "pics/b.jpg": ["2024"]}
SAME = {
    "plain": "image,keywords\npics/a.jpg,Cão;007\npics/b.jpg,2024\n",
    "excel": '\ufeffsep=;\r\nImage;Keywords\r\npics\\a.jpg;"Cão; 007"\r\npics\\b.jpg;2024\r\n;\r\n',
    "old mac": "image,keywords\rpics/a.jpg,Cão;007\rpics/b.jpg,2024",
    "tabs": " File name \tTAGS\npics/a.jpg\tCão;007;\n\n\npics/b.jpg\t2024\n",
    "title": "Photo, tags and more; 2024\n\nid,image,keywords\n"
    "1,pics/a.jpg,Cão;007\n2,pics/b.jpg,2024\nTotal,2,\n",
    "commas": 'keywords,image\n"Cão, 007",pics/a.jpg\n2024,pics/b.jpg\n',
    "unquoted": "image,keywords\npics/a.jpg,Cão,007\npics/b.jpg,2024\n",
    "unquoted semicolons": "image;keywords\npics/a.jpg;Cão;007\npics/b.jpg;2024\n",
    "numbered": "image,tag 1,tag 2\npics/a.jpg,Cão,007\npics/b.jpg,2024,\n",
    "long": "image,keyword\npics/a.jpg,Cão\npics/b.jpg,2024\nimage,keyword\n./pics/a.jpg,007\n",
    "flags": ",image,Cão,007,2024,note\n0,pics/a.jpg,1,1.00E+00,0,nice\n1,pics/b.jpg,FALSE,,x,\n",
    "no header": "pics/a.jpg,Cão;007\npics/b.jpg,2024\n",
    "pandas": "image,keywords\npics/a.jpg,\"['Cão', '007']\"\npics/b.jpg,['2024']\n",
    "moved": "image,keywords\nC:\\Users\\me\\pics\\a.jpg,Cão;007\nC:\\Users\\me\\pics\\B.JPG,2024\n",
    "blank": "image,keywords\npics/a.jpg,Cão;007\npics/c.jpg,\npics/b.jpg,2024\n",
    "jsonl": '{"image":"pics/a.jpg","keywords":["Cão","007"]}\n\n{"Image":"pics/b.jpg","keywords":[2024]}',
    "own output": '{"image":"pics/a.jpg","keywords":[{"keyword":"Cão"},{"keyword":"007"}]}\n'
    '{"image":"c.jpg","error":"empty"}\n{"image":"pics/b.jpg","keywords":"2024"}',
    "exiftool": '[{"SourceFile":"pics/a.jpg","Subject":["Cão","007"]},'
    '{"SourceFile":"pics/b.jpg","Subject":2024}]',
    "mapping": '{"pics/a.jpg":["Cão","007"],"pics/b.jpg":["2024"]}',
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "pics").mkdir()
    for name in CLEAN:
        (tmp_path / name).touch()

    def read(content, name="labels.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        labels = read_labels(tmp_path / name)
        read.notes = " ".join(labels.notes)
        images = [str(path.resolve().relative_to(tmp_path)) for path in labels.images]
        return dict(zip(images, labels.keywords, strict=True))

    return read


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_result(read, form):
    assert read(SAME[form]) == CLEAN


def test_excels_unicode_text(read):
    assert read(SAME["tabs"].encode("utf-16")) == CLEAN


def test_commas_separate_only_where_no_cell_uses_semicolons(read):
    read(SAME["commas"])
    assert "commas separate keywords" in read.notes
    assert read('image,keywords\na.jpg,"Paris, TX"\nb.jpg,x;y')["a.jpg"] == ["Paris, TX"]
    assert read('image,keyword\na.jpg,"Paris, TX"\na.jpg,x')["a.jpg"] == ["Paris, TX", "x"]


def test_keywords_stay_text(read):
    words = ["NA", "null", "1e5", "=1+1", "<b>", "two\nlines"]
    assert read(f'image,keywords\na.jpg,"{";".join(words)}"')["a.jpg"] == words
    assert read('{"image": "a.jpg", "keywords": [1.10, "a;b"]}')["a.jpg"] == ["1.10", "a;b"]
    assert read("image,label,split\na.jpg,0,x1\nb.jpg,1,x2") == {"a.jpg": ["0"], "b.jpg": ["1"]}
    assert read("image,label,sky\na.jpg,0,1\nb.jpg,1,0") == {"a.jpg": ["sky"], "b.jpg": ["label"]}


def test_zeros_are_negative_examples_but_blanks_are_not(read):
    assert read("image,cat\na.jpg,1\nb.jpg,0\nc.jpg,") == {"a.jpg": ["cat"], "b.jpg": []}
    assert "Left out 1" in read.notes


def test_names_match_in_either_unicode_form(read, tmp_path):
    name = unicodedata.normalize("NFD", "Cão.jpg")
    (tmp_path / name).touch()
    assert read("image,keywords\nCão.jpg,dog") == {name: ["dog"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("image,keywords\n", "empty"),
        ("image,width\na.jpg,640\n", "keywords is missing"),
        ("what,keywords\na.jpg,sky\n", "columns image and keywords"),
        ("image,keywords\na.jpg,\n", "no image has a keyword"),
        ("image,keywords\na.jpg,sky\n,sea\n", "row 3"),
        ('image,keywords\na.jpg,"sky\nb.jpg,sea\n', "line 2: a quotation mark"),
        ("image,keywords,by\na.jpg,sky,sea,me\n", "row 2: more cells"),
        ("image,sky\na.jpg,1\nb.jpg,0\nc.jpg,maybe\n", "row 4: sky must be 0 or 1"),
        ("a.jpg,1,0\nb.jpg,0,1\n", "no header"),
        ("image,keywords\na.jpg,Cão\n".encode("cp1252"), "line 2 is not UTF-8"),
        ('{"image":"a.jpg","keywords":["x"]}\n{"image":', "line 2: not valid JSON"),
        ('{"image":"a.jpg","keywords":[["x"]]}', "must be text"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        ('{"images":[],"annotations":[]}', "categories"),
        (b"PK\3\4 cut short", "not a workbook"),
        (None, "No such file"),
    ],
)
def test_bad_tables_name_the_file_and_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"labels\.csv: .*{cause}"):
        read(content)


def test_workbook(read, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Tags")
    for row in ["My photos"], [], ["Image", "Keywords"], ["pics/a.jpg", "Cão;007"], ["pics/b.jpg", 2024]:
        sheet.append([None, *row])
    book.save(tmp_path / "labels.xlsx")
    assert read(None, "labels.xlsx") == CLEAN
    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(InputError, match="'Tags' and 'Tags Copy'"):
        read(None, "labels.xlsx")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"\[xlsx\]"):
        read(None, "labels.xlsx")


def test_coco(read, tmp_path):
    (tmp_path / "annotations").mkdir()
    coco = {
        "images": [{"id": 5, "file_name": "a.jpg"}, {"id": 6, "file_name": "b.jpg"}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(["Cão", "007", "2024"])],
        "annotations": [{"image_id": i, "category_id": c} for i, c in [(5, 0), (6, 2), (5, 1), (5, 0)]],
    }
    assert read(json.dumps(coco, indent=1), "annotations/instances_pics.json") == CLEAN


def test_a_folder_per_class(read, tmp_path):
    for name in "set/007/a.png", "set/cat/old/b.png", "set/loose.png":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    assert read(None, "set") == {"set/007/a.png": ["007"], "set/cat/old/b.png": ["cat"]}
    assert "subfolder's name" in read.notes
    with pytest.raises(InputError, match="no folder per class"):
        read(None, "set/cat")


def test_keywords_inside_real_photos(data):
    labels = read_labels(data / "formats/keywords")
    found = {path.stem: words for path, words in zip(labels.images, labels.keywords, strict=True)}
    assert found["picasa"] == ["Frost", "Yard"]
    assert found["xmp_subject"] == ["Max", "Spaß", "Yanik"]
    assert found["BlueSquare"] == ["XMP", "Blue Square", "test file", "Photoshop", ".jpg"]
    assert found["prairie_falcon"][:2] == ["Other Keywords|SFAN", "PINN"]
    assert len(found["prairie_falcon"]) == 7
    assert {"Fall 2023", "Overlook"} < set(found["tanners_ridge"])


def test_corel(data):
    labels = read_labels(data / "corel5k/test.csv")
    assert len(labels.images) == 499 and all(path.is_file() for path in labels.images)
