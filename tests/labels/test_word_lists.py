import pytest

import aia
from aia.labels.word_lists import read_words, split_words

WORDS = ["dog", "sandy beach", "café"]


@pytest.mark.parametrize(
    "content",
    [
        "dog\nsandy beach\ncafé\n".encode(),
        "dog\r\n\r\n  sandy beach \r\ncafé".encode("utf-8-sig"),
        "dog\rsandy beach\rcafé".encode("utf-16"),
        "```text\ndog\nsandy beach\ncafé\n```\n".encode(),
        "dog, sandy beach; café,,\n".encode(),
        "dog，sandy beach；café、\n".encode(),
        'My list\n\nKeywords;\n"dog";\n"sandy beach";\ncafé;\n'.encode(),
        "# pets\n- dog\n# places\n1. sandy beach\n* café\n".encode(),
    ],
)
def test_as_people_save_it(tmp_path, content):
    (tmp_path / "w.txt").write_bytes(content)
    assert list(read_words(tmp_path / "w.txt")) == WORDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n# none\n", "holds no keyword"),
        ("café".encode("cp1252"), "line 1 is not UTF-8"),
        (b"keyword,count\ndog,3\n", "has the columns keyword, count"),
        (b"image,keywords\na.jpg,dog\n", "has the columns image, keywords"),
        (b'["dog"]', "plain text"),
        (b'[\n  "dog"\n]', "plain text"),
        (b"[Animals]\n", "holds no keyword"),
    ],
)
def test_what_is_no_list_is_named(tmp_path, content, message):
    (tmp_path / "w.txt").write_bytes(content)
    with pytest.raises(aia.InputError, match=rf"w\.txt: .*{message}"):
        read_words(tmp_path / "w.txt")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('vinyl 12"', ['vinyl 12"']),
        ('vinyl 12", vinyl 7";dog', ['vinyl 12"', 'vinyl 7"', "dog"]),
        ('12" vinyl,dog', ['12" vinyl', "dog"]),
        ('"vinyl 12""",dog', ['vinyl 12"', "dog"]),
        ('"vinyl 12"",dog', ['vinyl 12"', "dog"]),
        ('"12"", mono",dog', ['12", mono', "dog"]),
        ('the "Duke", "Weird Al" Yankovic', ['the "Duke"', '"Weird Al" Yankovic']),
        ("sandy\xa0beach", ["sandy beach"]),
        ('"Paris, TX", dog', ["Paris, TX", "dog"]),
        ('"dog" "sandy beach"', ["dog", "sandy beach"]),
        ('"dog, cat', ["dog", "cat"]),
        ('dog, "", cat', ["dog", "cat"]),
        ("猫，狗；鸟、鱼", ["猫", "狗", "鸟", "鱼"]),
        ("ネコ､イヌ，\u3000トリ", ["ネコ", "イヌ", "トリ"]),
        ("قط، كلب؛ طير", ["قط", "كلب", "طير"]),
        ('"东京，日本"、猫', ["东京，日本", "猫"]),
    ],
)
def test_words_as_people_type_them(tmp_path, text, words):
    assert split_words(text) == words
    (tmp_path / "w.txt").write_text(text, "utf-8")
    assert list(read_words(tmp_path / "w.txt")) == words


LIGHTROOM = (
    "[Animals]\n\tDogs\n\t\t{hound}\n\t\t{canine}\n\t\tBoxer\n\tCats\nSports\n\tBoxer\n\t\t{pugilist}\n"
)


@pytest.mark.parametrize(
    "content",
    [
        LIGHTROOM.encode(),
        LIGHTROOM.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LIGHTROOM.replace("\n", "\r").encode("utf-16"),
        LIGHTROOM.replace("\n", "\t\n").encode(),
        f"# exported\nKeywords\n{LIGHTROOM}".encode(),
    ],
)
def test_lightrooms_list_gives_paths_with_synonyms(tmp_path, content):
    (tmp_path / "w.txt").write_bytes(content)
    assert read_words(tmp_path / "w.txt") == {
        "Animals|Dogs": ["hound", "canine"],
        "Animals|Dogs|Boxer": [],
        "Animals|Cats": [],
        "Sports": [],
        "Sports|Boxer": ["pugilist"],
    }
