"""Headless Chromium, and a made-up run for it to show."""

import base64
import io
import json
import re
import shutil
import zlib
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from ifsce.settings import RunSettings
from ifsce.storage.store.catalog import Catalog, Item, Outcome

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = int(
    __import__("os").environ.get("P", 180_000)
)  # milliseconds; it only ends a test that has failed
DISTINCT = np.array([(0, 0, 0), (59, 111, 224), (245, 158, 11), (16, 185, 129), (236, 72, 153)])  # by label


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


def settle(page):
    """Wait until the marks are read and the pictures drawn. Playwright would look only twice a second."""
    page.evaluate(
        """async (patience) => {
          await new Promise((resolve) => requestAnimationFrame(resolve));
          for (const end = Date.now() + patience; document.querySelector("[aria-busy=true]"); ) {
            if (Date.now() > end) throw new Error("The page stays busy.");
            await new Promise((resolve) => setTimeout(resolve, 10));
          }
          await new Promise((resolve) => requestAnimationFrame(resolve));
        }""",
        PATIENCE,
    )


def listed(page):
    return page.locator(".tile .name").all_text_contents()


def show(page, name):
    page.fill("#search", name)
    page.locator(".tile").first.click()
    settle(page)
    assert page.text_content("#view-name") == name


def staged(page, shape=None):
    """What the viewer shows: all of it, or the middle of each of the image's pixels."""
    settle(page)
    shot = page.screenshot(clip=page.locator("#stage canvas").bounding_box())
    image = Image.open(io.BytesIO(shot)).convert("RGB")
    return np.array(image.resize(shape[::-1], Image.Resampling.NEAREST) if shape else image, int)


def point(page, x, y, shape):
    """Move the mouse to a pixel of an image that is shown whole."""
    box = page.locator("#stage canvas").bounding_box()
    page.mouse.move(
        box["x"] + box["width"] * (x + 0.5) / shape[1], box["y"] + box["height"] * (y + 0.5) / shape[0]
    )


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.suggested_filename, Path(download.value.path()).read_text("utf-8")


def unpacked(grid):
    values = zlib.decompress(base64.b64decode(grid["data"]))
    size = len(values) // (grid["width"] * grid["height"])
    return np.frombuffer(values, f"<u{size}").reshape(grid["height"], grid["width"])


def photo_in(sheet):
    return np.array(Image.open(io.BytesIO(base64.b64decode(sheet["photo"].partition(",")[2]))))


@contextmanager
def client_of(address):
    """An HTTP client that asks as the served page does."""
    with httpx.Client(trust_env=False, timeout=PATIENCE / 1000) as client:
        served = json.loads(re.search(r"^const LIVE = (.*);$", client.get(address).text, re.M)[1])
        client.base_url, _, token = address.partition("?token=")
        client.params = {"token": token, "run": served["run"]}
        yield client


def field(seed, shape=(96, 160)):
    """Dark on the left and light on the right, with a patch of a third colour in the light."""
    image = np.where(np.arange(shape[1])[:, None] < shape[1] // 2, (40, 90, 40), (200, 180, 150)) * np.ones(
        (shape[0], 1, 1)
    )
    image[10:40, -50:-10] = (150, 60, 40)
    return np.random.default_rng(seed).normal(image, 4).clip(0, 255).astype(np.uint8)


def made_up(count, root, k=4):
    """A catalog and its summary, with every figure that a run can have. One image in a hundred fails."""
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(k, 3), count)
    pixels = rng.multinomial(481 * 321, shares).tolist()
    bounds = np.stack([shares * 0.9, np.minimum(shares * 1.1, 1)], axis=2).tolist()
    colors = np.sort(rng.integers(0, 2**24, (count, k))).tolist()
    items = []
    for number, (confidence, *figures) in enumerate(rng.beta(12, 2, (count, 8)).tolist()):
        outcome = Outcome("ok", "", 481, 321, confidence, dict(zip(("mxb", "mpbm"), figures, strict=False)))
        outcome.pixels, outcome.bounds = pixels[number], bounds[number]
        outcome.colors = [f"#{color:06x}" for color in colors[number]]
        outcome.scores = dict(zip(("accuracy", "miou", "pri", "voi", "covering"), figures[2:], strict=True))
        item = Item(
            f"plot {number // 1000:03}/IMG_{number % 1000:03}.jpg", id=f"{number:032x}", outcome=outcome
        )
        if number % 100 == 99:
            item.fail("The JPEG file is cut short.")
        items.append(item)
    catalog = Catalog(RunSettings(k=k).as_dict(), str(root), {"classes": "classes/0"}, items)
    summary = {
        "started": "2027-01-01T12:00:00+00:00",
        "input": catalog.root,
        "settings": catalog.settings,
        "versions": {"ifsce": "0"},
        "timings": {"plan": 0.0, "total": count / 500},
        "images": {"ok": count - count // 100, "empty": 0, "failed": count // 100},
        "passed_over": 0,
        "stages": {"classes": {"computed": 0, "reused": count - count // 100}},
    }
    return catalog, summary
