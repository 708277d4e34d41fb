import json
import re
import shutil
import sys
import unicodedata

import openpyxl
import pytest
from PIL import Image
from systems import NO_SUCH_FILE

import aia
from aia.errors import InputError
from aia.labels.columns import Choices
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
    "presence": "image,label,confidence\npics/a.jpg,Cão,1\n"
    "pics/a.jpg,007,1\npics/a.jpg,x,0\npics/b.jpg,2024,1\n",
    "codes beside names": "image,label,label_name\npics/a.jpg,1;2,Cão;007\npics/b.jpg,3,2024\n",
    "numpy": "image,keywords\npics/a.jpg,['Cão' '007']\npics/b.jpg,[2024]\n",
    "tuples": "image,keywords\npics/a.jpg,\"('Cão', '007')\"\npics/b.jpg,\"('2024',)\"\n",
    "postgres": 'image,keywords\npics/a.jpg,"{Cão,007}"\npics/b.jpg,{2024}\n',
    "line breaks": 'image,keywords\npics/a.jpg,"Cão\n007"\npics/b.jpg,2024\npics/c.jpg,NA\n',
    "label studio": 'annotator,choice,id,image\n1,"{""choices"": [""Cão"", ""007""]}",4,pics/a.jpg\n'
    "1,2024,5,pics/b.jpg\n",
    "pandas index": "Unnamed: 0,image,Cão,007,2024,is_train\n0,pics/a.jpg,1,1,0,1\n1,pics/b.jpg,0,0,1,0\n",
    "moved home": "image,keywords\n/home/me/pics/a.jpg,Cão;007\n/home/me/pics/b.jpg,2024\n",
    "folder and extension left out": "image_name,tags\na,Cão;007\nb,2024\n",
    "other heading": "what,keywords\npics/a.jpg,Cão;007\npics/b.jpg,2024\n",
    "mapping": '{"pics/a.jpg":["Cão","007"],"pics/b.jpg":["2024"]}',
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "pics").mkdir()
    for name in CLEAN:
        (tmp_path / name).touch()

    def read(content, name="labels.csv", by_folder=None, **choices):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        labels = read_labels(tmp_path / name, by_folder=by_folder, choices=Choices(**choices))
        read.notes = " ".join(labels.notes)
        images = [path.resolve().relative_to(tmp_path).as_posix() for path in labels.images]
        return dict(zip(images, labels.keywords, strict=True))

    return read


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_result(read, form):
    assert read(SAME[form]) == CLEAN


def test_excels_unicode_text(read):
    assert read(SAME["tabs"].encode("utf-16")) == CLEAN


def test_commas_separate_only_where_no_cell_uses_semicolons(read):
    read(SAME["commas"])
    assert "separated by ','" in read.notes
    assert read('image,keywords\np.jpg,"Paris, TX"\nq.jpg,x;y', separator=";")["p.jpg"] == ["Paris, TX"]
    assert read('image,keyword\np.jpg,"Paris, TX"\np.jpg,x')["p.jpg"] == ["Paris, TX", "x"]


def test_a_no_break_space_is_a_space_in_keywords_but_not_in_file_names(read):
    assert read("image,keywords\np\xa01.jpg,sandy\xa0beach") == {"p\xa01.jpg": ["sandy beach"]}


def test_keywords_that_look_like_headings_do_not_make_a_header(read):
    assert read("image,keywords\np.jpg,class1;class2;class3;class4") == {
        "p.jpg": ["class1", "class2", "class3", "class4"]
    }


def test_keywords_stay_text(read):
    words = ["NA", "null", "1e5", "=1+1", "<b>"]
    assert read(f'image,keywords\np.jpg,"{";".join(words)}"')["p.jpg"] == words
    assert read('{"image": "p.jpg", "keywords": [1.10, "a;b"]}')["p.jpg"] == ["1.10", "a;b"]
    assert read("image,label,split\np.jpg,0,x1\nq.jpg,1,x2") == {"p.jpg": ["0"], "q.jpg": ["1"]}
    assert read("image,label,sky\np.jpg,0,1\nq.jpg,1,0", keyword_columns=["label", "sky"]) == {
        "p.jpg": ["sky"],
        "q.jpg": ["label"],
    }


@pytest.mark.parametrize(
    ("content", "offer", "choices", "first"),
    [
        (
            "image,label,is_train\np.jpg,0,1\nq.jpg,1,0",
            "--keyword-column label",
            {"keyword_columns": ["label"]},
            ["0"],
        ),
        (
            "image,tags,category\np.jpg,x,y",
            "--keyword-column category",
            {"keyword_columns": ["Category"]},
            ["y"],
        ),
        (
            "image,species,seen\np.jpg,owl,1\nq.jpg,tit,0",
            "--keyword-column species",
            {"keyword_columns": ["species"]},
            ["owl"],
        ),
        (
            "image,tags\np1,haze forest\np2,clear forest water",
            "--separator ' '",
            {"separator": " "},
            ["haze", "forest"],
        ),
        ("image,tags\np1,sky|sea\np2,sea|sand", "--separator '|'", {"separator": "|"}, ["sky", "sea"]),
        (
            'image,tags\np.jpg,"sky, sea"\nq.jpg,"sun; sea"',
            "--separator ';,'",
            {"separator": ";,"},
            ["sky", "sea"],
        ),
        ("left,right,tags\np.jpg,q.jpg,x", "--image-column right", {"image_column": "right"}, ["x"]),
    ],
)
def test_where_no_reading_is_plain_the_options_are_offered(read, content, offer, choices, first):
    with pytest.raises(InputError, match=f"not plain.*{re.escape(offer)}"):
        read(content)
    assert next(iter(read(content, **choices).values())) == first


def test_names_and_hierarchies_are_not_taken_for_lists(read):
    for heading, words in [
        ("label", ["tennis court", "squash court"]),
        ("keywords", ["Birds|Owl", "Birds|Tit", "bare soil"]),
    ]:
        rows = "".join(f"{number}.jpg,{word}\n" for number, word in enumerate(words))
        assert list(read(f"image,{heading}\n{rows}").values()) == [[word] for word in words]


def test_the_reading_is_shown(read):
    assert read("image,category,sky,sea\np.jpg,outdoor,1,0") == {"p.jpg": ["outdoor"]}
    assert re.search("column image; keywords from category.*left out: sky, sea.*'outdoor'", read.notes)
    assert read('image,labels\np.jpg,"[1, 5]"\nq.jpg,[2 3]') == {"p.jpg": ["1", "5"], "q.jpg": ["2", "3"]}


def test_a_missing_flag_is_unknown(read):
    assert read("image,sky,sea\np.jpg,1,NA\nq.jpg,0,1")["p.jpg"] == aia.PartlyTagged(
        ["sky"], [], ["sea"], "absent"
    )


def test_images_in_one_of_several_folders_are_not_guessed(read, tmp_path):
    shutil.copytree(tmp_path / "pics", tmp_path / "masks")
    with pytest.raises(InputError, match=r"masks or .*pics"):
        read("image,keywords\na.jpg,x")
    (tmp_path / "pics").rename(tmp_path / "images")
    assert read("image,keywords\na.jpg,x") == {"images/a.jpg": ["x"]}


def make_photos(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(root / name)


@pytest.mark.parametrize(
    ("folders", "advice"),
    [
        (["train/sea", "train/sand", "val/sea", "val/sand"], r"name one, such as .*set[/\\]train"),
        (["2023", "2024"], "--by-folder.*name a table"),
        (["2023-05 Rome", "Family"], "--by-folder"),
        (["100CANON", "101CANON"], "--by-folder"),
    ],
)
def test_folders_that_are_no_classes_are_not_learned_unasked(read, tmp_path, folders, advice):
    make_photos(tmp_path / "set", *(f"{folder}/a.png" for folder in folders))
    with pytest.raises(InputError, match=advice):
        read(None, "set")
    assert len(read(None, "set", by_folder=True)) == len(folders)


def test_a_stray_keyword_among_class_folders_asks(read, tmp_path, data):
    make_photos(
        tmp_path / "set", *(f"{name}/{number}.png" for name in ("car", "bus", "train") for number in (1, 2))
    )
    assert len(read(None, "set")) == 6
    shutil.copy(data / "formats/keywords/picasa.jpg", tmp_path / "set/car")
    with pytest.raises(InputError, match=r"only 1 of 7.*--by-folder  or  --no-by-folder"):
        read(None, "set")
    assert len(read(None, "set", by_folder=True)) == 7
    assert len(read(None, "set", by_folder=False)) == 1


def test_zeros_are_negative_examples_but_blanks_are_not(read):
    assert read("image,cat\np.jpg,1\nq.jpg,0\nc.jpg,") == {"p.jpg": ["cat"], "q.jpg": []}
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
        ("what,which\na.jpg,sky\n", "columns image and keywords"),
        ("image,keywords\na.jpg,\n", "no image has a keyword"),
        ("image,keywords\na.jpg,sky\n,sea\n", "row 3"),
        ('image,keywords\na.jpg,"sky\nb.jpg,sea\n', "line 2: a quotation mark"),
        ("image,keywords,by\na.jpg,sky,sea,me\n", "row 2: more cells"),
        ("image,sky\na.jpg,1\nb.jpg,0\nc.jpg,maybe\n", "row 4: sky must be 0 or 1"),
        ("a.jpg,1,0\nb.jpg,0,1\n", "no header"),
        ("image,keywords\na.jpg,Cão\n".encode("cp1252"), "line 2 is not UTF-8"),
        ('{"image":"a.jpg","keywords":["x"]}\n{"image":', "line 2: not valid JSON"),
        ('{"image":"a.jpg","keywords":[["x"]]}', "must be text"),
        ('```json\n{"image":"a.jpg","keywords":["x"]}\n```', "line 1: not valid JSON"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        ('{"images":[],"annotations":[]}', "categories"),
        (b"PK\3\4 cut short", "not a workbook"),
        (None, NO_SUCH_FILE),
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
    assert len(labels.images) == 499
    assert all(path.is_file() for path in labels.images)
