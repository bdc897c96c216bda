"""Take the README's picture of the review page. Arguments: the run of `make demo`, and the JPEG to write."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1120, "height": 610})
    page.goto(Path(sys.argv[1], "report/index.html").resolve().as_uri())
    page.locator("[aria-busy=true]").wait_for(state="detached")
    page.screenshot(path=sys.argv[2], quality=88)
