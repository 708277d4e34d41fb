"""The pages, in headless Chromium."""

import numpy as np
import pytest

import aia.report.page
from aia.errors import InputError
from aia.images.picture import read_picture
from aia.report import write_evaluation_page, write_page

WORDS = ["sky", "</script><b>x</b>", "=1+1\n$data"]
SCORES = np.array([[0.9, 0.5, 0.1], [0.2, 0.8, 0.0], [0.6, 0.0, 0.4]])


@pytest.fixture
def show(browser):
    page = browser.new_page()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))

    def show(path):
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert trouble == []


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_filter_slider_and_salient_region(show, scenes, tmp_path):
    names = ["<img src=x>", "b", "c"]
    write_page(
        tmp_path / "a.html", title="<i>", images=scenes[0][:3], names=names, vocabulary=WORDS, scores=SCORES
    )
    page = show(tmp_path / "a.html")
    assert page.title() == "<i>"
    assert texts(page, ".name") == names
    assert page.locator("b, i").count() == 0
    assert texts(page, "figure:first-child .keyword") == ["sky0.90", f"{WORDS[1]}0.50"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 100)") == [True] * 3
    page.fill("#filter", "SKY")
    assert texts(page, ".name") == [names[0], "c"]
    page.fill("#confidence", "0.1")
    assert texts(page, ".name") == [names[0], "c", "b"]
    page.fill("#filter", "sky; script")
    assert texts(page, ".name") == [names[0], "b"]
    page.get_by_role("button", name="=1+1").click()
    assert texts(page, ".name") == ["c", names[0]]
    assert page.locator(".shade:visible").count() == 0
    page.check("#salient")
    assert page.locator(".shade:visible").count() == 2
    pixels = page.locator(".shade").last.evaluate(
        "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    )
    np.testing.assert_array_equal(np.array(pixels[3::4]) == 0, read_picture(scenes[0][0]).roi().ravel())


def test_the_evaluation_page_shows_figures_and_worst_mistakes(show, scenes, tmp_path):
    row = {
        "keyword": "sky",
        "images": np.int64(2),
        "precision": 50.0,
        "recall": 50.0,
        "average_precision": np.nan,
    }
    write_evaluation_page(
        tmp_path / "a.html",
        title="Test",
        images=[*scenes[0][:2], "gone.jpg"],
        vocabulary=WORDS,
        scores=SCORES,
        present=np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1]], bool),
        figures={"f1": 41.26, "images": 3, "method": "ridge"},
        per_keyword=[row],
    )
    page = show(tmp_path / "a.html")
    assert texts(page, "#figures div") == ["F141.3", "images3"]
    assert texts(page, "td") == ["sky", "2", "50.0", "50.0", "–"]
    assert texts(page, "#photos .missed") == ["sky"]
    page.click("tbody tr")
    assert texts(page, "#wrong .name") == ["0.60 · gone.jpg"]
    assert texts(page, "#missed .name") == ["0.20 · image 2"]


def test_five_thousand_photos_are_drawn_as_the_reader_scrolls(show, scenes, tmp_path, monkeypatch):
    thumbnail = aia.report.page.thumbnail(scenes[0][0])
    monkeypatch.setattr(aia.report.page, "thumbnail", lambda image: thumbnail)
    scores = np.tile(SCORES[:2], (2500, 1))
    write_page(tmp_path / "a.html", title="", images=["a.jpg"] * 5000, vocabulary=WORDS, scores=scores)
    page = show(tmp_path / "a.html")
    assert page.text_content("#count") == "5000 of 5000 photos"
    assert page.locator("figure").count() == 120
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.locator("figure").nth(239).wait_for()
    page.fill("#filter", "sky")
    assert page.text_content("#count") == "2500 of 5000 photos"


@pytest.mark.parametrize(("command", "words"), [("annotate", []), ("search", ["sea"])])
def test_commands_write_pages(show, run, model_file, scenes, tmp_path, command, words):
    for number in range(3):
        scenes[0][number].save(tmp_path / f"{number}.png")
    assert run(command, model_file, tmp_path, *words, "--html", tmp_path / "a.html").exit_code == 0
    assert sorted(name[-5:] for name in texts(show(tmp_path / "a.html"), ".name")) == [
        "0.png",
        "1.png",
        "2.png",
    ]


@pytest.mark.parametrize("name", ["a.jpg", "index.html"])
def test_a_page_replaces_only_a_page_of_aias(tmp_path, name):
    (tmp_path / name).write_bytes(b"<!doctype html><title>aia</title>")
    with pytest.raises(InputError, match="not a page that aia wrote"):
        write_page(tmp_path / name, title="", images=[], vocabulary=WORDS, scores=[])
    assert (tmp_path / name).read_bytes() == b"<!doctype html><title>aia</title>"
    for title in "first", "second":
        write_page(tmp_path / "own.html", title=title, images=[], vocabulary=WORDS, scores=[])
    assert "second" in (tmp_path / "own.html").read_text("utf-8")
