"""Tables that can be read in more than one way, and what aia suggests for them."""

import json
import re
import shlex

import pytest

from aia.errors import InputError
from aia.labels.columns import Choices
from aia.labels.sources import read_labels

LABEL_STUDIO_TASK = {
    "id": 1,
    "annotations": [{"id": 1, "result": [{"type": "choices", "value": {"choices": ["cat"]}}]}],
    "file_upload": "8e9f1a2b-a.jpg",
    "data": {"image": "/data/upload/1/8e9f1a2b-a.jpg"},
    "created_at": "2024-05-01T10:00:00Z",
    "total_annotations": 1,
}


@pytest.fixture
def read(tmp_path):
    """Returns each image's keywords, under the options as they would be typed."""

    def read(content, options=""):
        words = shlex.split(options)
        pairs = list(zip(words[::2], words[1::2], strict=True))
        choices = Choices(
            image_column=dict(pairs).get("--image-column"),
            keyword_columns=[value for option, value in pairs if option == "--keyword-column"],
            separator=dict(pairs).get("--separator"),
        )
        (tmp_path / "labels.csv").write_text(content, "utf-8")
        return read_labels(tmp_path / "labels.csv", choices=choices).keywords

    return read


def table(header, *rows):
    return "\n".join([f"image,{header}", *(f"{number}.jpg,{row}" for number, row in enumerate(rows))])


def refusal(read, content):
    with pytest.raises(InputError) as caught:
        read(content)
    return str(caught.value)


def offers(read, content):
    """Map each option that the refusal suggests to the keywords that it gives."""
    suggested = re.findall(r"  (--.+?)(?=  |$)", refusal(read, content))
    return {options: read(content, options) for options in suggested}


@pytest.mark.parametrize("mark", "；、，､،؛")
@pytest.mark.parametrize("heading", ["keywords", "label"])
def test_the_marks_of_other_scripts_separate(read, heading, mark):
    assert read(table(heading, f"猫{mark}狗", f"鸟{mark} 猫{mark}")) == [["猫", "狗"], ["鸟", "猫"]]


def test_such_marks_may_be_mixed(read):
    content = table("keywords", "猫，狗；鸟", "猫;鱼、狗", "[猫，狗]")
    assert read(content) == [["猫", "狗", "鸟"], ["猫", "鱼", "狗"], ["猫", "狗"]]


@pytest.mark.parametrize("options", ["--separator ；", "--separator ';'"])
def test_a_chosen_semicolon_leaves_such_commas_alone(read, options):
    assert read(table("keywords", "东京，日本；猫"), options) == [["东京，日本", "猫"]]


@pytest.mark.parametrize(
    ("heading", "values"),
    [("subject", ["A day out", "Our trip", "Home"]), ("subject", ["101", "102", "103"]), ("Label", "abc")],
)
def test_a_column_that_differs_in_every_row_does_not_win_over_flags(read, heading, values):
    rows = [f"{value},{flags}" for value, flags in zip(values, ["1,0", "1,1", "0,1"], strict=True)]
    assert offers(read, table(f"{heading},sky,sea", *rows)) == {
        f"--keyword-column {heading}": [[value] for value in values],
        "--keyword-column sky --keyword-column sea": [["sky"], ["sky", "sea"], ["sea"]],
    }


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("keywords", ["a", "b", "c"]), ("tags", ["a;b", "b", "a"]), ("subject", ["a", "b", "a"])],
)
def test_keywords_beside_a_flag_are_read_unasked(read, heading, cells):
    rows = [f"{cell},{flag}" for cell, flag in zip(cells, "101", strict=True)]
    assert read(table(f"{heading},favourite", *rows)) == [cell.split(";") for cell in cells]


@pytest.mark.parametrize(
    ("between", "separator"),
    [(" ", " "), ("\u3000", " "), ("|", "|"), (" / ", "/"), (" & ", "&"), ("+", "+")],
)
@pytest.mark.parametrize("heading", ["keywords", "label"])
def test_pairs_of_words_that_also_stand_alone_are_asked_about(read, heading, between, separator):
    pairs = f"sun{between}sea", f"Rock{between}tree"
    singles = [["sun"], ["sea"], ["rock"], ["tree"]]
    assert offers(read, table(heading, "sun", "sea", "rock", "tree", *pairs)) == {
        "--separator ';'": [*singles, [pairs[0]], [pairs[1]]],
        f"--separator {shlex.quote(separator)}": [*singles, ["sun", "sea"], ["Rock", "tree"]],
    }


def test_one_name_made_of_two_others_is_no_list(read):
    names = ["sea", "lion", "sea lion", "polar bear", "bear", "tennis court"]
    assert read(table("label", *names)) == [[name] for name in names]


@pytest.mark.parametrize("heading", ["score", "Value", "positive", "confidence"])
def test_a_rating_of_0_erases_no_keywords(read, heading):
    content = table(f"keywords,{heading}", "sky;sea,0", "sky,4")
    assert read(content) == [["sky", "sea"], ["sky"]]


@pytest.mark.parametrize("heading", ["score", "value", "positive"])
def test_a_column_of_0_and_1_that_may_say_absent_is_asked_about(read, heading):
    content = table(f"label,{heading}", "sky,0", "sea,1")
    assert offers(read, content) == {"--keyword-column label": [["sky"], ["sea"]]}
    assert "rename the column to present" in refusal(read, content)
    assert read(content.replace(heading, "present")) == [[], ["sea"]]


def test_label_studios_full_export_is_sent_to_one_that_can_be_read(read):
    message = refusal(read, json.dumps([LABEL_STUDIO_TASK]))
    assert "export the project as JSON-MIN or CSV" in message
    assert " --" not in message


@pytest.mark.parametrize(
    "labelled",
    [
        {"choice": {"choices": ["cat", "dog"]}},
        {"label": [{"x": 1.5, "rectanglelabels": ["cat"]}, {"x": 9, "rectanglelabels": ["dog"]}]},
    ],
)
def test_label_studios_short_exports_are_read(read, labelled):
    task = {"image": "/data/upload/1/a.jpg", "id": 1, "annotator": 1, "lead_time": 2.5}
    assert read(json.dumps([task | labelled])) == [["cat", "dog"]]
    ((heading, value),) = labelled.items()
    cell = json.dumps(value).replace('"', '""')
    assert read(table(f"{heading},annotator", f'"{cell}",1')) == [["cat", "dog"]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '{"image": "a.jpg", "boxes": [{"x": 1}], "animal": "cat", "place": "home"}',
            {"--keyword-column animal": [["cat"]], "--keyword-column place": [["home"]]},
        ),
        (
            table("animal,place,empty,blurred", "cat,home,,0", "cat,park,,0"),
            {"--keyword-column animal": [["cat"], ["cat"]], "--keyword-column place": [["home"], ["park"]]},
        ),
        (
            "left,right,mask,tags\na.jpg,b.jpg,c.png,x\nd.jpg,e.jpg,,y",
            {"--image-column left": [["x"], ["y"]], "--image-column right": [["x"], ["y"]]},
        ),
        ("what,keywords\na,x\nb,y", {"--image-column what": [["x"], ["y"]]}),
        (
            table("tags", '"sky, sea"', "sun;sea"),
            {
                "--separator ';'": [["sky, sea"], ["sun", "sea"]],
                "--separator ';,'": [["sky", "sea"], ["sun", "sea"]],
            },
        ),
    ],
)
def test_only_what_works_is_offered(read, content, expected):
    assert offers(read, content) == expected


@pytest.mark.parametrize(
    "content",
    [
        '{"image": "a.jpg", "boxes": [{"x": 1}], "more": {"a": 1, "b": 2}}',
        '{"image": "a.jpg"}',
        '{"file": {"a": 1, "b": 2}, "keywords": ["x"]}',
        '{"what": {"a": 1, "b": 2}, "keywords": ["x"]}',
        "image\na.jpg\nb.jpg",
        "image keywords\na.jpg sky",
        "sky,a.jpg\nsea,b.jpg",
    ],
)
def test_where_no_option_helps_none_is_named(read, content):
    assert " --" not in refusal(read, content)
