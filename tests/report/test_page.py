"""The review page in a real browser. Every test also fails on a console error or a network request."""

import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import ifsce
from ifsce.flows import reporting
from ifsce.report.page import Page
from ifsce.report.picture_files import PictureFiles
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs.masks import encode_mask, mask_path
from tests.browser import CHROMIUM, PATIENCE, chromium, made_up, settle
from tests.scenes import masks, save, scene, table

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

NAMES = [
    "<b>&#1.png",
    "100% a%20b?.png",
    '"it\'s" $data ${1}.png',
    "a</script><!--<script>.png",
    "葉 🌿/été \\.png",
]
BROKEN = "<img src=x onerror=alert(1)>.png"
SHAPE = (48, 72)
expect.set_options(timeout=PATIENCE)


def run(photos, out, pictured=True, **options):
    with pytest.MonkeyPatch.context() as patch:
        if not pictured:
            patch.setattr(reporting._Report, "missing", lambda *_: [])
        ifsce.run(photos, out, **{"k": 3, "method": "ifsce-paper", "workers": 0} | options)
    return out


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home") / "my #photos 100%"
    for seed, name in enumerate(NAMES):
        save(folder / name, scene(seed, SHAPE))
    save(folder / "clear.png", np.zeros((8, 8, 4), np.uint8))
    (folder / BROKEN).write_text("text")
    return folder


@pytest.fixture(scope="module")
def drawn(photos):
    """A run with all its pictures, and with truth for one image."""
    save(photos.parent / "truth" / NAMES[0], ifsce.segment(scene(0, SHAPE), 3, method="ifsce-paper").labels)
    return run(photos, photos.parent / "drawn", truth=photos.parent / "truth")


@pytest.fixture(scope="module")
def undrawn(photos):
    return run(photos, photos.parent / "undrawn", pictured=False)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def batch(browser):
    context = browser.new_context(viewport={"width": 1100, "height": 640})
    context.set_default_timeout(PATIENCE)
    page, problems, local = context.new_page(), set(), ("file:", "data:", "blob:")
    context.on("console", lambda message: problems.add(message.text))
    context.on("weberror", lambda raised: problems.add(raised.error.stack))
    context.on("request", lambda sent: sent.url.startswith(local) or problems.add(sent.url))

    def batch(out, page=page):
        page.goto((out / "report/index.html").as_uri())
        settle(page)
        return page

    batch.context, batch.problems, batch.expected = context, problems, set()
    yield batch
    context.close()
    assert problems == batch.expected


def listed(page):
    return page.locator(".tile .name").all_text_contents()


def show(page, name):
    page.fill("#search", name)
    page.locator(".tile").first.click()
    settle(page)
    assert page.text_content("#view-name") == name


def staged(page, shape=None):
    """What the viewer shows: all of it, or the middle of each of the image's pixels."""
    shot = Image.open(io.BytesIO(page.locator("#stage canvas").screenshot())).convert("RGB")
    return np.array(shot.resize(shape[::-1], Image.Resampling.NEAREST) if shape else shot, int)


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.suggested_filename, Path(download.value.path()).read_text("utf-8")


def publish(out, catalog, summary):
    """The page of a made-up run, which has no originals, and a mask of one pixel for each image."""
    folder = open_folder(out)
    for item in catalog.items:
        mask = encode_mask(np.ones((1, 1), np.uint8), np.zeros((1, 3)))
        folder.replace(mask_path(item.path), mask, durable=False)
    folder.replace("report/index.html", Page(folder, catalog, summary).render(PictureFiles("")))
    return out


def test_names_stay_text_and_figures_match_the_tables(batch, drawn):
    page, rows = batch(drawn), {row["path"]: row for row in table(drawn)}
    *ranked, empty = listed(page)
    assert (set(ranked), empty) == (set(NAMES), "clear.png")
    for name in NAMES:
        show(page, name)
        areas = [float(area["fraction"]) for area in table(drawn, "areas.csv") if area["path"] == name]
        assert page.locator(".shares b").all_text_contents() == [f"{area:.1%}" for area in areas]
        details = page.text_content("#details")
        assert f"Confidence{float(rows[name]['confidence']):.3f}" in details
        assert ("Accuracy1.000" if name == NAMES[0] else rows[name]["reason"]) in details
        page.keyboard.press("Escape")
    page.get_by_role("tab", name="Failures").click()
    assert page.locator("#failures td").all_text_contents() == [BROKEN, rows[BROKEN]["reason"]]
    page.get_by_role("tab", name="Run").click()
    assert "methodifsce-paper" in page.text_content("#run")
    assert "Scores of 1 image" in page.text_content("#run")
    page.get_by_role("tab", name="Classes").click()
    expect(page.locator(".stacks .areas")).to_have_count(len(NAMES))
    page.locator(".stacks .areas").first.click()
    expect(page.locator("#view-place")).to_have_text(f"1 of {len(NAMES)}")


@pytest.mark.parametrize("kind", ["drawn", "undrawn"])
def test_the_layers_show_the_image_and_its_mask(batch, request, kind):
    out = request.getfixturevalue(kind)
    page, original, labels = batch(out), scene(1, SHAPE), masks(out)[NAMES[1]]
    colors = np.array(Image.open(out / mask_path(NAMES[1])).convert("RGB"))
    show(page, NAMES[1])
    if kind == "drawn":
        page.uncheck("#vivid")
    page.fill("#opacity", "100")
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
    assert page.is_enabled("#layers [value=confidence]") == (kind == "drawn")


def test_confidence_and_members_are_those_of_the_store(batch, tmp_path):
    save(tmp_path / "ramp.png", np.tile(np.arange(0, 256, 4, np.uint8), (40, 1)))
    page = batch(run(tmp_path / "ramp.png", tmp_path / "out"))
    result = ifsce.open_run(tmp_path / "out")["ramp.png"]
    show(page, "ramp.png")
    page.keyboard.press("4")
    brightness = staged(page, (40, 64)).sum(axis=2)
    assert np.corrcoef(brightness.ravel(), result.confidence.ravel())[0, 1] < -0.9
    box = page.locator("#stage canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 40.5 / 64, box["y"] + box["height"] * 9.5 / 40)
    expect(page.locator("#readout")).to_contain_text("x 40, y 9")
    *words, confidence = page.text_content("#readout").split()
    assert " ".join(words) == f"x 40, y 9 · class {result.labels[9, 40]} · confidence"
    assert float(confidence) == pytest.approx(result.confidence[9, 40], abs=0.026)
    assert page.locator(".member b").all_text_contents() == [f"({a:g}, {b:g})" for a, b in result.members]
    agreements = [f"{(member == result.labels).mean():.0%} agree" for member in result.members.values()]
    assert page.locator(".member span").all_text_contents() == agreements
    page.keyboard.press("m")
    expect(page.locator(".member").first).to_have_attribute("aria-pressed", "true")


def test_a_review_by_keyboard_ends_in_a_list_that_a_run_takes(batch, drawn, tmp_path):
    page = batch(drawn)
    order = listed(page)
    for key in ("ArrowRight", "ArrowRight", "x", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#view-name")).to_have_text(order[1])
    for key in ("ArrowRight", "ArrowRight", "x", "3"):
        page.keyboard.press(key)
    expect(page.locator("#view-name")).to_have_text(order[3])
    expect(page.locator("#layers [aria-pressed=true]")).to_have_text("Borders")
    page.keyboard.press("+")
    expect(page.locator("#opacity")).to_have_value("70")
    # The focus is back before the next key can arrive.
    escape = (
        "document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape', bubbles: true}))"
    )
    assert page.evaluate(f"{escape}; document.activeElement.title") == order[3]
    page.keyboard.press("/")
    page.keyboard.type("ÉTÉ 葉")
    assert listed(page) == [NAMES[4]]
    page.get_by_role("tab", name="Images").press("ArrowLeft")
    expect(page.locator("#run")).to_be_visible()
    page.keyboard.press("?")
    expect(page.locator("#keys")).to_be_visible()

    batch(drawn).select_option("#only", "Marked")
    assert listed(page) == [order[1], order[3]]
    name, text = saved(page, "Save the list of 2 marked")
    (tmp_path / name).write_text(text, "utf-8")
    again = [row["path"] for row in table(run(tmp_path / name, tmp_path / "again"))]
    assert sorted(Path(path).name for path in again) == sorted(Path(order[at]).name for at in (1, 3))


def test_marks_survive_a_slow_browser_another_tab_and_a_run_that_lacks_their_image(batch, out):
    def marked(page):
        page.select_option("#only", "Marked")
        return sorted(listed(page))

    def mark(page, path):
        page.get_by_title(path).press("x")

    # Now and then, Chromium never saves the storage of a page that uses it while its scripts first run.
    batch.context.add_init_script(
        """const read = Storage.prototype.getItem;
        Storage.prototype.getItem = function (key) {
          if (document.currentScript) console.error("Storage is used too early.");
          return read.call(this, key);
        }"""
    )
    paths = [item.path for item in made_up(3, "s3://bucket/photos")[0].items]
    first = batch(publish(out, *made_up(3, "s3://bucket/photos")))
    second = batch(out, batch.context.new_page())
    mark(second, paths[2])
    expect(first.locator(".marked .name")).to_have_text(paths[2:])
    second.close()
    mark(batch(publish(out, *made_up(2, "s3://bucket/photos"))), paths[0])
    assert marked(first) == paths[:1]
    assert marked(batch(publish(out, *made_up(3, "s3://bucket/photos")))) == paths[::2]


def test_originals_are_found_by_any_name_and_lie_as_their_masks_do(batch, tmp_path):
    stored, exif = scene(2, (40, 64)), Image.Exif()
    stored[:12] = 255
    names = [os.fsdecode(b"caf\xe9.bmp")]
    save(tmp_path / "in" / names[0], stored)
    for suffix, orientation in ("jpg", 6), ("jpeg", 3), ("png", 8), ("avif", 3), ("webp", 3), ("tif", 1):
        exif[0x0112] = orientation
        names.append(save(tmp_path / "in" / f"{suffix}-turned.{suffix}", stored, exif=exif).name)
    page = batch(run(tmp_path / "in", tmp_path / "out", pictured=False))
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


def test_moved_folders(batch, tmp_path):
    save(tmp_path / "old/in/a.png", scene(0))
    run(tmp_path / "old/in", tmp_path / "old/out", pictured=False)
    run(tmp_path / "old/in", tmp_path / "old/whole")
    shutil.move(tmp_path / "old", tmp_path / "new")
    shutil.move(tmp_path / "new/whole/report", tmp_path / "sent/report")
    page = batch(tmp_path / "sent")
    expect(page.locator(".tile canvas")).to_have_count(2)
    assert not batch.problems

    show(batch(tmp_path / "new/out"), "a.png")
    assert "only the original and its mask" in page.text_content("#details")
    shutil.rmtree(tmp_path / "new/in")
    show(batch(tmp_path / "new/out"), "a.png")
    assert "only the mask" in page.text_content("#details")
    batch.expected.add("Failed to load resource: net::ERR_FILE_NOT_FOUND")


def test_sorting_filtering_and_paging(batch, out):
    catalog, summary = made_up(150, "s3://bucket/photos", k=40)
    done = {item.path: item.outcome for item in catalog.items if item.has_result}
    summary["settings"] |= {"method": "regions", "k": "auto", "detail": 0.9}
    done[flagged := catalog.items[7].path].reason = "Look <here>."
    page = batch(publish(out, catalog, summary))
    order = sorted(done, key=lambda path: done[path].confidence)
    assert listed(page) == order[:60]
    page.keyboard.press("n")
    assert listed(page) == order[60:120]
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".tile").last).to_be_focused()
    page.get_by_role("navigation", name="Pages of images").get_by_label("Page").fill("9")
    page.keyboard.press("Enter")
    assert listed(page) == order[120:]
    page.locator("#spread button").first.click()
    low, high = done[order[0]].confidence, done[order[-1]].confidence
    assert listed(page) == [path for path in order if done[path].confidence < low + (high - low) / 40]
    page.locator("#spread button").last.click(modifiers=["Shift"])
    expect(page.locator("#found b")).to_have_text("149 of 149 images")
    page.select_option("#sort", "VoI")
    assert listed(page) == sorted(done, key=lambda path: -done[path].scores["voi"])[:60]
    page.click("#direction")
    assert listed(page) == sorted(done, key=lambda path: done[path].scores["voi"])[:60]
    page.select_option("#only", "Flagged")
    assert listed(page) == [flagged]
    show(page, flagged)
    largest = sorted(enumerate(done[flagged].pixels, 1), key=lambda pair: -pair[1])[:16]
    assert page.locator(".shares .name").all_text_contents() == [f"class {label}" for label, _ in largest]
    assert "Look <here>." in page.text_content("#details")
    assert "and 24 smaller" in page.text_content("#details")
    assert page.locator(".shares").bounding_box()["height"] < 300  # the figures come after it
    assert page.text_content("#gist").startswith("regions · detail 0.9 · ")
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Classes").click()
    assert "beyond an image's 16 largest" in page.text_content("#classes")
    assert "--classes collection" not in page.text_content("#classes")


def test_the_palette_is_renamed_recoloured_merged_and_saved_with_its_other_keys(batch, out):
    catalog, summary = made_up(6, "s3://bucket/photos", k=3)
    names = ["soil", "</script>", "soil", "sky"]
    entries = [{"center": [1.0, n], "color": f"#00000{n}", "name": name} for n, name in enumerate(names)]
    catalog.palette = {"9": 2**70, "classes": entries, "1": "$& é"}
    catalog.names = ["soil", "</script>", "sky"]
    page = batch(publish(out, catalog, summary))
    page.get_by_role("tab", name="Classes").click()
    assert saved(page, "Save palette.json") == ("palette.json", json.dumps(catalog.palette, indent=2) + "\n")
    page.get_by_label("Name of class 1").fill(' 土 "$1" ')
    page.keyboard.press("Tab")
    page.get_by_label("Colour of class 2").fill("#11aa33")
    page.get_by_label("Merge class 4").select_option("with </script>")
    expect(page.locator("#classes [role=status]")).to_have_text("2 classes, not saved yet")
    expect(page.locator(".stacks .areas span").nth(2)).to_have_css("background-color", "rgb(17, 170, 51)")
    entries[0]["name"] = entries[2]["name"] = '土 "$1"'
    entries[1]["color"], entries[3]["name"] = "#11aa33", "</script>"
    assert repr(json.loads(saved(page, "Save palette.json")[1])) == repr(catalog.palette)
    page.get_by_label("Merge class 3").select_option("Keep apart")
    expect(page.locator("#classes [role=status]")).to_have_text("3 classes, not saved yet")
    page.get_by_role("button", name="Undo all").click()
    assert [field.input_value() for field in page.locator(".palette [type=text]").all()] == names


def test_a_run_takes_the_palette_as_the_page_shows_it(batch, photos, out):
    def rename(number, text):
        page.get_by_label(f"Name of class {number}").fill(text)
        page.keyboard.press("Tab")

    def shown(fields):
        return page.locator(fields).evaluate_all("(all) => all.map((each) => each.text ?? each.value)")

    page = batch(run(photos, out, method="ifsce", classes="collection"))
    page.get_by_role("tab", name="Classes").click()
    for parted in (1, 3):
        page.get_by_label("Merge class 1").select_option("with class 3")
        assert shown(".palette option:checked") == ["with class 3", "Keep apart", "with class 3"]
        page.get_by_label(f"Merge class {parted}").select_option("Keep apart")
        assert shown(".palette [type=text]") == ["class 1", "class 2", "class 3"]
    rename(1, "dry  e\u0301pi")
    rename(2, "\u200b")
    rename(3, "Dry Épi")
    assert shown(".palette [type=text]") == ["dry épi", "class 2", "dry épi"]
    assert "Area of dry épi" in shown("#sort option")
    name, text = saved(page, "Save palette.json")
    (out / name).write_text(text, "utf-8")
    run(photos, out, method="ifsce", classes="collection")
    assert {area["name"] for area in table(out, "areas.csv")} == {"dry épi", "class 2"}


def test_nothing_overflows_a_phone_and_the_theme_switches(batch, drawn):
    page = batch(drawn)
    page.set_viewport_size({"width": 360, "height": 700})
    for tab in ("Classes", "Failures", "Run", "Images"):
        page.get_by_role("tab", name=tab).click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, tab
    for choice in ("Borders", "Masks", "Images"):
        page.select_option("#show", choice)
        page.locator(".tile").last.scroll_into_view_if_needed()
        expect(page.locator(".tile").last.locator("canvas")).to_have_count(1)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 20, 23)")
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 244)")
    show(page, "clear.png")
    assert page.evaluate("document.getElementById('viewer').scrollWidth") <= 360


def test_a_run_in_which_everything_fails_opens_on_the_failures(batch, photos, out):
    page = batch(run(photos / BROKEN, out))
    expect(page.locator("#failures td").first).to_have_text(BROKEN)
    for tab in ("Classes", "Images"):
        page.get_by_role("tab", name=tab).click()
        expect(page.locator(".nothing:visible")).to_have_count(1)
