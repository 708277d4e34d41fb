"""The page of ``aia review`` in Chromium."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect
from systems import PATIENCE

from aia.xmp.document import Xmp

CARDS = "#questions figure"


@pytest.fixture
def page(browser):
    """It fails on any error of the script, and on any request that leaves the machine."""
    context = browser.new_context()
    page = context.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request))
    expect.set_options(timeout=1000 * PATIENCE)
    yield page
    context.close()
    assert faults == []


def names_shown(page):
    return [image.get_attribute("alt") for image in page.locator(f"{CARDS} img").all()]


def sidecar_of(library, name):
    (photo,) = library.folder.glob(f"*/{name}")
    return Path(f"{photo}.xmp")


def listed(library, name):
    sidecar = sidecar_of(library, name)
    return Xmp(sidecar.read_bytes()).get("dc:subject") if sidecar.exists() else []


def open_keyword(page, served, keyword):
    page.goto(f"{served.url}#keyword={keyword}")
    expect(page.locator(CARDS)).to_have_count(8)
    return names_shown(page)


def test_from_an_untagged_folder_to_a_taught_keyword_by_keyboard(page, library, serve):
    page.goto(serve(library).url)
    expect(page.locator("#keywords tr")).to_have_count(4)
    page.keyboard.press("/")
    page.keyboard.type("snow\n")
    expect(page.locator("#hits figure")).to_have_count(60)
    hits = [image.get_attribute("alt") for image in page.locator("#hits img").all()]
    assert "snow" in library.truth[hits[0]]
    for _ in range(next(place for place, name in enumerate(hits) if "night" in library.truth[name])):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("night\n")
    expect(page.locator("#progress")).to_contain_text("1 yes and 0 no. It goes to no other photo")

    for _ in range(4):
        names = names_shown(page)
        page.keyboard.type("".join("y" if "night" in library.truth[name] else "n" for name in names))
        expect(page.locator(f'{CARDS} img[alt="{names[0]}"]')).to_have_count(0)
    expect(page.locator("#progress")).to_contain_text("It would go to")

    page.get_by_role("button", name="Train").press("Enter")
    expect(page.locator("#dialog")).to_contain_text("It cannot replace the stored one")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Write keywords").press("Enter")
    expect(page.locator("#dialog")).to_contain_text("This would change")
    assert len(list(library.folder.glob("*/*.xmp"))) == 33
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#dialog")).to_contain_text("Changed")
    right = [
        ("night" in listed(library, name)) == ("night" in words) for name, words in library.truth.items()
    ]
    assert sum(right) > 93


def test_answers_outlast_undo_a_reload_and_a_kill(page, library, serve):
    served = serve(library)
    names = open_keyword(page, served, "night")
    page.locator(CARDS).nth(2).get_by_role("button", name="Yes").click()
    expect(page.locator(f"{CARDS}.yes")).to_have_count(1)
    assert listed(library, names[2]) == ["night"]
    page.keyboard.press("u")
    expect(page.locator(f"{CARDS}.yes")).to_have_count(0)
    assert not list(library.folder.glob("*/*.xmp"))

    page.keyboard.press("y")
    page.keyboard.press("Shift+N")
    expect(page.locator("#progress")).to_contain_text("1 yes and 7 no")
    page.reload()
    expect(page.locator("#progress")).to_contain_text("1 yes and 7 no")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#progress")).to_contain_text("1 yes and 0 no")
    assert names_shown(page)[:7] == names[:2] + names[3:]

    page.keyboard.press("y")
    expect(page.locator(f"{CARDS}.yes")).to_have_count(1)
    served.process.kill()
    served.process.wait()
    page.keyboard.press("n")
    expect(page.locator("#message")).to_contain_text("aia review has ended, so this was not done")
    expect(page.locator(f"{CARDS}.no")).to_have_count(0)
    page.goto(serve(library).url)
    expect(page.locator("#keywords tr").first).to_contain_text("2 yes, 0 no")


def test_a_read_only_sidecar_and_another_programs_edit(page, library, serve, monkeypatch, tmp_path):
    if os.name == "posix" and os.geteuid() == 0:  # root may write anything, so it is told what others are
        (tmp_path / "sitecustomize.py").write_text(
            "import os\nos.access = lambda path, _: os.stat(path).st_mode & 0o200"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    names = open_keyword(page, serve(library), "night")
    theirs = Xmp()
    theirs.set("dc:subject", ["theirs"])
    for name in names[:2]:
        sidecar_of(library, name).write_bytes(bytes(theirs))
    sidecar_of(library, names[0]).chmod(0o444)
    page.get_by_role("button", name="The rest: yes").click()
    expect(page.locator("#message")).to_contain_text(f"{names[0]}.xmp: is read-only")
    expect(page.locator(f"{CARDS}.yes")).to_have_count(7)
    assert sidecar_of(library, names[0]).read_bytes() == bytes(theirs)
    assert listed(library, names[1]) == ["theirs", "night"]
    page.keyboard.press("s")
    expect(page.locator("#progress")).to_contain_text("7 yes")
    assert names[0] not in names_shown(page)


def test_names_stay_text_in_a_narrow_dark_window(page, library, serve):
    markup = "<img src=x onerror=alert(1)>" + "long" * 20
    for folder in list(library.folder.iterdir()):
        folder.rename(folder.with_name(f"<b>{folder.name}" if os.name == "posix" else f"&lt;{folder.name}"))
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    page.goto(serve(library).url)
    page.get_by_label("New keyword").fill(markup)
    page.get_by_label("looks like").fill("snow")
    page.keyboard.press("Enter")
    expect(page.locator("#keyword")).to_have_text(markup)
    page.keyboard.press("Shift+Y")
    expect(page.locator("#progress")).to_contain_text("8 yes")
    for view in "#teaching", "#overview":
        expect(page.locator(view)).to_contain_text(markup)
        expect(page.locator("b, img[src=x]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_role("link", name="All keywords").click()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 28)"
