import pytest
from playwright.sync_api import expect
from systems import PATIENCE

import aia

expect.set_options(timeout=1000 * PATIENCE)

DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.querySelector("#drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page = context.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def test_dropped_photo_shows_keywords_and_region(page, server, model, photo):
    messages = []
    page.on("console", lambda message: messages.append(message.text))
    page.goto(server.url)
    page.evaluate(DROP, ["photo.jpg", list(photo)])
    expect(page.locator("#keywords td:first-child")).to_have_text([k for k, _ in model.annotate(photo, 8)])
    frame = page.locator("#frame")
    assert page.locator("#region").bounding_box() == page.locator("#photo").bounding_box()
    dimmed = frame.screenshot()
    page.uncheck("#show")
    assert frame.screenshot() != dimmed
    assert messages == []


def test_bad_file_replaces_the_result_with_its_reason(page, server, photo):
    page.goto(server.url)
    page.set_input_files("#file", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photo})
    expect(page.locator("#result")).to_be_visible()
    page.evaluate(DROP, ["<b>notes</b>", list(b"words")])
    expect(page.locator("#status")).to_contain_text("<b>notes</b>: not an image")
    expect(page.locator("#result")).to_be_hidden()


def test_token_is_asked_for_and_keywords_stay_text(page, start, scenes, photo, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    aia.Annotator().fit(scenes[0][:20], [[markup], ["plain"]] * 10).save(tmp_path / "model")
    page.goto(start(model=tmp_path / "model", environment={"AIA_TOKEN": "secret"}).url)
    page.evaluate(DROP, ["photo.jpg", list(photo)])
    page.fill("#token", "secret")
    page.press("#token", "Enter")
    expect(page.locator("#keywords")).to_contain_text(markup)


def test_page_of_another_origin_cannot_post(page, server, strict):
    page.goto(f"{strict.url}/health")
    post = "url => fetch(url, {method: 'POST', body: 'x', mode: 'no-cors'}).catch(() => {})"
    refusals = 'aia_requests_total{path="/annotate",status="403"}'
    before = server.metric(refusals)
    page.evaluate(post, f"{server.url}/annotate")
    assert server.metric(refusals) == before + 1
