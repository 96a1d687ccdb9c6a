"""Takes the README's picture, from a running `calibrev serve`: python3 scripts/screenshot.py http://127.0.0.1:8765"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
INSTRUCTION = "Fix the bug in `median`. For an even number of values, it returns the mean of the two middle ones."

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(sys.argv[1])
    page.get_by_label("Code").fill((ROOT / "examples" / "median.py").read_text())
    page.get_by_label("Instruction").fill(INSTRUCTION)
    page.get_by_label("Language").fill("python")
    page.get_by_label("Candidates").fill("1")
    page.get_by_role("button", name="Revise").click()
    expect(page.locator("#status")).to_contain_text("Done", timeout=300_000)
    page.locator("article").screenshot(path=ROOT / "docs" / "revision.png")
