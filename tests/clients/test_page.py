import json

import pytest
from conftest import program
from playwright.sync_api import expect, sync_playwright

CODE = 'def add(a, b):\n    return a - b  # <img src=x onerror="window.ran = 1"> 😊\n'
expect.set_options(timeout=120_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser.new_page(http_credentials={"username": "anyone", "password": "sesame"})


def test_it_shows_diffs_confidences_and_doubt_and_takes_feedback(page, url):
    fetched, faults = [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(url)
    page.get_by_label("Code").fill(CODE)
    page.get_by_label("Instruction").fill("`add` must return a + b. Keep the comment.")
    page.get_by_label("Candidates").fill("2")
    page.get_by_role("button", name="Revise").click()
    expect(page.locator("#status")).to_contain_text("Done")

    cards = page.locator("article")
    confidences = [int(text.strip("underov %")) for text in cards.locator(".confidence").all_inner_texts()]
    assert len(confidences) == 2 and confidences == sorted(confidences, reverse=True)
    assert "<img src=x" in cards.first.locator(".diff").inner_text() and cards.first.locator(".added").count() > 0
    shades = cards.last.locator(".tokens span").evaluate_all(
        "all => all.map(one => getComputedStyle(one).backgroundColor)"
    )
    assert len(set(shades)) > 2

    shown = cards.first.locator(".tokens").text_content()
    cards.first.get_by_role("button", name="It was right").click()
    expect(cards.first.locator(".saved")).to_contain_text("Saved")
    expect(cards.first.locator(".range")).to_contain_text("The true rate here")
    expect(page.locator("#record tbody")).to_contain_text("% to ")
    cards.first.get_by_role("button", name="Use as the code").click()
    assert page.get_by_label("Code").input_value().strip() == shown.strip()

    page.get_by_label("Lines").fill("90:99")
    page.get_by_role("button", name="Revise").click()
    expect(page.get_by_role("alert")).to_contain_text("do not exist")
    assert page.evaluate("window.ran") is None and not faults and all(one.startswith(url) for one in fetched)


def test_it_shows_a_revision_that_has_no_tokens(page, url):
    revision = {"rank": 1, "status": "changed", "text": "b\n", "diff": "--- a\n+++ a\n@@ -1 +1 @@\n-a\n+b\n"}
    revision |= {"confidence": None, "decision": None, "calibrator": None, "scores": {}, "tokens": []}
    events = [("revision", revision), ("result", {"revisions": [revision], "warnings": []})]
    body = "".join(f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in events)
    page.route("**/v1/revise", lambda route: route.fulfill(body=body, content_type="text/event-stream"))
    page.goto(url, wait_until="networkidle")
    page.get_by_role("button", name="Revise").click()
    expect(page.locator("#status")).to_contain_text("Done")
    expect(page.locator(".added")).to_have_text("+b")
    expect(page.locator(".meaning")).to_contain_text("no probabilities")
    expect(page.locator("article details")).to_be_hidden()
