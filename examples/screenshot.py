"""Retake the manual's pictures, by doing each job in a browser: `python -m examples.screenshot`."""

import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from examples.jobs import IGNORED, NAMES, ROOT, SAMPLES, follow

SHOWN = {
    "cover": "plot2.jpg",
    "disease": "leaf2.jpg",
    "pots": "wt_day20.jpg",
    "counting": "large.jpg",
    "slide": "colon.ome.tif",
    "orthomosaic": "trial.tif",
}


@contextmanager
def served(out):
    with subprocess.Popen([sys.executable, "-m", "ifsce", "review", out], stdout=subprocess.PIPE) as server:
        try:
            yield server.stdout.readline().split()[-1].decode()
        finally:
            server.terminate()


def shoot(page, name, height=630):
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)
    expect(page.locator("[aria-busy=true]")).to_have_count(0, timeout=120_000)
    page.screenshot(
        path=ROOT / "docs" / name, quality=75, clip={"x": 0, "y": 0, "width": 1100, "height": height}
    )


def name_classes(page, job):
    page.get_by_role("tab", name="Classes").click()
    for number, name in enumerate(NAMES[job], 1):
        page.get_by_label(f"Name of class {number}").fill(name)
        page.keyboard.press("Tab")
        page.get_by_label(f"Ignore class {number}").set_checked(name == IGNORED)
    if job == "cover":
        shoot(page, "jobs/classes.jpg", 390)
    page.locator("#classes").get_by_role("button", name="Apply to all images").click()
    with page.expect_event("load", timeout=120_000):
        page.get_by_role("button", name="Start", exact=True).click()


def take_pictures(page, job, address):
    page.goto(address)
    if job == "pots":
        shoot(page, "report.jpg")
    if NAMES[job]:
        name_classes(page, job)
    page.get_by_role("tab", name="Images").click()
    page.locator("#tiles").get_by_text(SHOWN[job]).click()
    layer = {"disease": "Paint", "counting": "Overlay"}.get(job, "Borders")
    page.get_by_role("button", name=layer, exact=True).click()
    if layer == "Borders":
        page.get_by_label("Opacity").fill("100")
    shoot(page, f"jobs/{job}.jpg")


with TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
    shutil.copytree(SAMPLES, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("results"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for job in sys.argv[1:] or SHOWN:
        with served(follow(job)[1]) as address:
            take_pictures(browser.new_page(viewport={"width": 1100, "height": 630}), job, address)
