"""One image on the page: its original, its layers and the zoom."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import ifsce
from tests.browser import DISTINCT, point, settle, show, staged
from tests.pages import NAMES, SHAPE, WRONG, run
from tests.scenes import masks, save, scene


@pytest.mark.parametrize("kind", ["drawn", "undrawn"])
def test_the_layers_show_the_image_and_its_mask(visit, request, kind):
    out = request.getfixturevalue(kind)
    page, original, labels = visit(out), scene(1, SHAPE), masks(out)[NAMES[1]]
    colors = np.array(Image.open(out / f"masks/{NAMES[1]}.png").convert("RGB"))
    show(page, NAMES[1])
    page.fill("#opacity", "100")
    np.testing.assert_array_equal(staged(page, SHAPE), DISTINCT[labels])
    page.uncheck("#distinct")
    np.testing.assert_array_equal(staged(page, SHAPE), colors)
    page.get_by_role("button", name="Original").click()
    assert 0 < np.abs(staged(page, SHAPE) - colors).mean() < 8
    assert np.abs(staged(page, SHAPE) - original).mean() < 6
    page.get_by_role("button", name="Borders").click()
    yellow, black = ((staged(page)[..., None, :] == [(255, 230, 0), (0, 0, 0)]).all(axis=3)).transpose(
        2, 0, 1
    )
    lines = np.flatnonzero(yellow.mean(axis=0) > 0.9) * SHAPE[1] / yellow.shape[1]
    assert lines == pytest.approx(np.flatnonzero(np.diff(labels[0].astype(int))) + 1, abs=0.3)
    assert yellow.mean() < 0.01
    assert black[:, 1:][yellow[:, :-1]].mean() > 0.9  # so that a line shows on a yellow image too
    page.fill("#opacity", "0")
    assert np.abs(staged(page, SHAPE) - original).mean() < 6
    assert not (staged(page) == (255, 230, 0)).all(axis=2).any()
    assert page.is_enabled("#layers [value=confidence]") == (kind == "drawn")


def test_confidence_and_members_are_those_of_the_store(visit, tmp_path):
    save(tmp_path / "ramp.png", np.tile(np.arange(0, 256, 4, np.uint8), (40, 1)))
    page = visit(run(tmp_path / "ramp.png", tmp_path / "out"))
    result = ifsce.open_run(tmp_path / "out")["ramp.png"]
    show(page, "ramp.png")
    page.keyboard.press("4")
    brightness = staged(page, (40, 64)).sum(axis=2)
    assert np.corrcoef(brightness.ravel(), result.confidence.ravel())[0, 1] < -0.9
    point(page, 40, 9, (40, 64))
    expect(page.locator("#readout")).to_contain_text("x 40, y 9")
    *words, confidence = page.text_content("#readout").split()
    assert " ".join(words) == f"x 40, y 9 · class {result.labels[9, 40]} · confidence"
    assert float(confidence) == pytest.approx(result.confidence[9, 40], abs=0.026)
    assert page.locator(".member b").all_text_contents() == [f"({a:g}, {b:g})" for a, b in result.members]
    agreements = [f"{(member == result.labels).mean():.0%} agree" for member in result.members.values()]
    assert page.locator(".member span").all_text_contents() == agreements
    page.keyboard.press("m")
    expect(page.locator(".member").first).to_have_attribute("aria-pressed", "true")


def test_originals_are_found_by_any_name_and_lie_as_their_masks_do(visit, tmp_path):
    stored, exif = scene(2, (40, 64)), Image.Exif()
    stored[:12] = 255
    names = [os.fsdecode(b"caf\xe9.bmp")]
    save(tmp_path / "in" / names[0], stored)
    for suffix, orientation in ("jpg", 6), ("jpeg", 3), ("png", 8), ("avif", 3), ("webp", 3), ("tif", 1):
        exif[0x0112] = orientation
        names.append(save(tmp_path / "in" / f"{suffix}-turned.{suffix}", stored, exif=exif).name)
    page = visit(run(tmp_path / "in", tmp_path / "out", pictured=False))
    page.select_option("#sort", "Path")
    page.locator(".tile").first.click()
    page.keyboard.press("1")
    for name in sorted(names):
        settle(page)
        if name.endswith((".webp", ".tif")):
            assert "only the mask" in page.text_content("#details")
            assert page.text_content("#layers [aria-pressed=true]") == "Overlay"
        else:
            upright = ifsce.read_image(tmp_path / "in" / name)
            assert np.abs(staged(page, upright.shape[:2]) - upright).mean() < 6, name
        page.keyboard.press("ArrowRight")


def test_moved_folders(visit, tmp_path):
    save(tmp_path / "old/in/a.png", scene(0))
    run(tmp_path / "old/in", tmp_path / "old/out", pictured=False)
    run(tmp_path / "old/in", tmp_path / "old/whole")
    shutil.move(tmp_path / "old", tmp_path / "new")
    shutil.move(tmp_path / "new/whole/report", tmp_path / "sent/report")
    page = visit(tmp_path / "sent")
    expect(page.locator(".tile canvas")).to_have_count(2)
    assert not visit.problems
    show(page, "a.png")
    assert page.locator("#details a").count() == 0

    show(visit(tmp_path / "new/out"), "a.png")
    assert Path(unquote(urlparse(page.locator("#details a").evaluate("a => a.href")).path)).is_file()
    assert "only the original and its mask" in page.text_content("#details")
    shutil.rmtree(tmp_path / "new/in")
    show(visit(tmp_path / "new/out"), "a.png")
    assert "only the mask" in page.text_content("#details")
    visit.expected.add("Failed to load resource: net::ERR_FILE_NOT_FOUND")


def test_zoom_and_pan_reach_every_pixel_and_are_kept_across_layers(visit, tmp_path):
    def pointed():
        page.mouse.move(300, 300)
        page.mouse.move(301, 300)
        return np.array(re.findall(r"\d+", page.text_content("#readout"))[:2], int)

    image = scene(3, (481, 1300))
    image[200:202, 500:600:2] = 255  # finer than the page's own picture
    save(tmp_path / "in/a.png", image)
    page = visit(run(tmp_path / "in", tmp_path / "out"))
    show(page, "a.png")
    assert page.locator("#stage").bounding_box()["height"] >= 481
    pointed()
    page.mouse.wheel(0, -200)
    settle(page)
    before = pointed()
    page.mouse.dblclick(301, 300)
    settle(page)
    assert page.text_content("#zoom") == f"{714 / 1300 * 2 ** (1 + 200 / 240):.0%}"
    assert pointed() == pytest.approx(before, abs=1)
    page.click("#zoom")
    page.click("#zoom")
    start = pointed()
    page.mouse.down()
    page.mouse.move(341, 300)
    page.mouse.up()
    page.keyboard.press("Shift+ArrowLeft")
    page.keyboard.press("1")
    assert pointed().tolist() == [start[0] - 160, start[1]]
    left = (1300 - 714) // 2 - 160
    np.testing.assert_array_equal(staged(page), image[:, left : left + 714])
    page.keyboard.press("2")
    page.fill("#opacity", "100")
    labels = masks(tmp_path / "out")["a.png"]
    np.testing.assert_array_equal(staged(page), DISTINCT[labels[:, left : left + 714]])
    members = ifsce.open_run(tmp_path / "out")["a.png"].members.values()
    agreements = [int(text.partition("%")[0]) for text in page.locator(".member span").all_text_contents()]
    assert agreements == pytest.approx([100 * (member == labels).mean() for member in members], abs=1.5)


def test_the_truth_and_the_errors_are_shown(visit, drawn):
    page, labels = visit(drawn), masks(drawn)[NAMES[2]]
    page.select_option("#sort", "mIoU")
    page.locator(".tile").first.click()
    page.fill("#opacity", "100")
    page.get_by_role("button", name="Truth").click()
    truth = labels.copy()
    truth[WRONG] = 3
    np.testing.assert_array_equal(staged(page, SHAPE), DISTINCT[truth])
    page.get_by_role("button", name="Errors").click()
    np.testing.assert_array_equal(staged(page, SHAPE)[..., 0] == 255, truth != labels)
