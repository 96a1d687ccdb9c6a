import json
import subprocess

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
    best = int(page.locator(".best .confidence").inner_text().strip("underov %"))
    assert len(confidences) == 2 and best == max(confidences)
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
    expect(cards).to_have_count(2)
    assert page.evaluate("window.ran") is None and not faults and all(one.startswith(url) for one in fetched)


def test_it_scores_an_edit_whose_patch_applies_and_recalls_its_verdict(page, url, tmp_path):
    edited = CODE.replace("a - b", "b + a").rstrip()
    page.goto(url, wait_until="networkidle")
    page.get_by_label("Code").fill(CODE)
    page.get_by_label("File", exact=True).fill("src/sum.py")
    page.get_by_label("Lines").fill("All")
    page.get_by_text("Judge an edit of your own").click()
    expect(page.get_by_label("after your edit")).to_have_value(CODE)
    page.get_by_label("after your edit").fill(edited)
    page.get_by_role("button", name="Score my edit").click()
    expect(page.locator(".confidence")).to_contain_text("%")

    def downloaded(kind):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {kind}").click()
        return download.value.suggested_filename, download.value.path()

    (tmp_path / "src").mkdir()
    (tmp_path / "src/sum.py").write_text(CODE)
    (code_name, code), (patch_name, patch) = downloaded("code"), downloaded("patch")
    subprocess.run(["git", "apply", patch], cwd=tmp_path, check=True)
    assert (code_name, patch_name) == ("sum.py", "sum.py.patch")
    assert (tmp_path / "src/sum.py").read_text() == code.read_text() == edited

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy patch").click()
    expect(page.locator(".saved")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == patch.read_text()

    page.get_by_role("button", name="It was right").click()
    expect(page.locator(".saved")).to_contain_text("Saved")
    page.get_by_role("button", name="Score my edit").click()
    expect(page.locator(".history").last).to_contain_text("turned out right")
    expect(page.locator("article")).to_have_count(2)


def revision(rank=1, **fields):
    plain = {"rank": rank, "status": "changed", "text": "b\n", "diff": "--- a\n+++ a\n@@ -1 +1 @@\n-a\n+b\n"}
    return plain | {"confidence": None, "decision": None, "calibrator": None, "tokens": [], "warnings": []} | fields


def revise(page, url, found, result):
    """Without a `result`, the stream ends early."""
    events = [("revision", one) for one in found] + ([("result", result)] if result else [])
    body = "".join(f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in events)
    page.route("**/v1/revise", lambda route: route.fulfill(body=body, content_type="text/event-stream"))
    page.goto(url, wait_until="networkidle")
    page.get_by_role("button", name="Revise").press("Enter")
    expect(page.locator("article")).to_have_count(len(found))
    expect(page.locator("#stop")).to_be_disabled()
    expect(page.locator("#revise")).to_be_focused()


def test_it_shows_a_revision_that_has_no_tokens(page, url):
    revise(page, url, [revision()], {"revisions": [revision()], "warnings": []})
    expect(page.locator(".added")).to_have_text("+b")
    expect(page.locator(".meaning")).to_contain_text("no probabilities")
    expect(page.locator("article details")).to_be_hidden()


def test_undo_and_a_button_each_bring_back_the_code(page, url):
    revise(page, url, [revision()], None)
    code = page.get_by_label("Code")
    code.press_sequentially("# typed\n")
    original = code.input_value()
    for go_back in (lambda: code.press("ControlOrMeta+z"), page.get_by_role("button", name="Bring back").click):
        page.get_by_role("button", name="Use as the code").click()
        assert code.input_value() == "b\n"
        go_back()
        assert code.input_value() == original
        expect(page.locator("#restore")).to_be_hidden()


def test_a_warning_shows_once_and_without_the_result(page, url):
    revise(page, url, [revision(1, warnings=["far out"]), revision(2, warnings=["far out", "long"])], None)
    assert page.locator(".cautions").all_inner_texts() == ["far out", "long"]


def test_cards_keep_their_places_and_the_best_is_named(page, url):
    calibrator = {"name": "c", "label": "correct", "route": "global"}
    found = [revision(rank, confidence=rank / 4, calibrator=calibrator) for rank in (1, 2)]
    revise(page, url, found, {"revisions": found[::-1], "warnings": []})
    assert page.locator(".confidence").all_inner_texts() == ["25%", "50%"]
    expect(page.locator(".best .confidence")).to_have_text("50%")
    expect(page.locator("#status")).to_contain_text("Candidate 2 is the most confident")


def test_a_dark_phone_shows_the_result_and_keys_reach_each_rival(page, url):
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    tokens = [
        {"bytes": [98], "logprob": -2, "rival": "c", "rival_logprob": -1},
        {"bytes": [10], "logprob": -0.1, "rival": ";", "rival_logprob": -3},
    ]
    revise(page, url, [revision(tokens=tokens)], {"revisions": [revision()], "warnings": []})
    expect(page.locator(".confidence")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator(".token")).to_contain_text('for "c"')
    page.locator(".tokens").press("ArrowRight")
    expect(page.locator(".token")).to_contain_text('for ";"')
