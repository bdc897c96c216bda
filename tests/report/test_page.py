"""The review page on disk, in a real browser."""

import io
import json
import os
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import ifsce
from ifsce.cli.main import main
from ifsce.flows.steps import reporting
from ifsce.report.page import Page
from ifsce.report.picture_files import PictureFiles
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs.masks import encode_mask
from tests.browser import DISTINCT, listed, made_up, point, saved, settle, show, staged
from tests.scenes import masks, save, scene, table

NAMES = [
    "<b>&#1.png",
    "100% a%20b?.png",
    '"it\'s" $data ${1}.png',
    "a</script><!--<script>.png",
    "葉 🌿/été \\.png",
]
BROKEN = "<img src=x onerror=alert(1)>.png"
SHAPE = (48, 72)
WRONG = np.s_[5:15, :3]  # where one reference differs from the mask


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
    """A run with all its pictures, and with truth for two images, whose classes have other numbers."""
    for seed in (0, 2):
        labels = ifsce.segment(scene(seed, SHAPE), 3, method="ifsce-paper").labels
        if seed:
            labels[WRONG] = 3
        save(photos.parent / "truth" / NAMES[seed], np.array([0, 200, 0, 7], np.uint8)[labels])
    return run(photos, photos.parent / "drawn", truth=photos.parent / "truth")


@pytest.fixture(scope="module")
def shared(photos):
    return run(photos, photos.parent / "shared", method="ifsce", classes="collection")


@pytest.fixture(scope="module")
def undrawn(photos):
    return run(photos, photos.parent / "undrawn", pictured=False)


def publish(out, catalog, summary):
    """The page of a made-up run, which has no originals, and a mask of one pixel for each image."""
    folder = open_folder(out)
    for item in catalog.items:
        mask = encode_mask(np.ones((1, 1), np.uint8), np.zeros((1, 3)))
        folder.replace(item.mask_path, mask, durable=False)
    folder.replace("report/index.html", Page(folder, catalog, summary).render(PictureFiles("")))
    return out


def test_names_stay_text_and_figures_match_the_tables(visit, photos, drawn):
    page, rows = visit(drawn), {row["path"]: row for row in table(drawn)}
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
    assert "Scores of 2 images" in page.text_content("#run")
    used = page.locator(".card", has_text="The settings that were used").locator("dt").all_text_contents()
    assert {"k", "threshold", "space", "seed", "fuzzifiers"} < set(used)
    assert not {"max_k", "sigma", "detail", "workers", "batch_size"} & set(used)
    assert "auto" not in page.locator("#run .copyable p").text_content().replace("automatic", "")
    assert shlex.split(page.text_content("#run pre"))[:5] == [
        "ifsce",
        "run",
        str(photos),
        "--out",
        str(drawn),
    ]
    page.get_by_role("tab", name="Classes").click()
    expect(page.locator(".stacks .areas")).to_have_count(len(NAMES))
    page.locator(".stacks .areas").first.click()
    expect(page.locator("#view-place")).to_have_text(f"1 of {len(NAMES)}")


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


def test_a_review_by_keyboard_ends_in_a_list_that_a_run_takes(visit, drawn, tmp_path):
    page = visit(drawn)
    order = listed(page)
    for key in ("ArrowRight", "ArrowRight", "x", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#view-name")).to_have_text(order[1])
    for key in ("ArrowRight", "ArrowRight", "x", "3"):
        page.keyboard.press(key)
    expect(page.locator("#view-name")).to_have_text(order[3])
    expect(page.locator("#layers [aria-pressed=true]")).to_have_text("Borders")
    page.keyboard.press(".")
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

    visit(drawn).select_option("#only", "Marked")
    assert listed(page) == [order[1], order[3]]
    name, text = saved(page, "Save the list of 2 marked")
    (tmp_path / name).write_text(text, "utf-8")
    again = [row["path"] for row in table(run(tmp_path / name, tmp_path / "again"))]
    assert sorted(Path(path).name for path in again) == sorted(Path(order[at]).name for at in (1, 3))


def test_marks_survive_a_slow_browser_another_tab_and_a_run_that_lacks_their_image(visit, out):
    def marked(page):
        page.select_option("#only", "Marked")
        return sorted(listed(page))

    def mark(page, path):
        page.get_by_title(path).press("x")

    # Now and then, Chromium never saves the storage of a page that uses it while its scripts first run.
    visit.context.add_init_script(
        """const read = Storage.prototype.getItem;
        Storage.prototype.getItem = function (key) {
          if (document.currentScript) console.error("Storage is used too early.");
          return read.call(this, key);
        }"""
    )
    paths = [item.path for item in made_up(3, "s3://bucket/photos")[0].items]
    first = visit(publish(out, *made_up(3, "s3://bucket/photos")))
    second = visit(out, visit.context.new_page())
    mark(second, paths[2])
    expect(first.locator(".marked .name")).to_have_text(paths[2:])
    second.close()
    mark(visit(publish(out, *made_up(2, "s3://bucket/photos"))), paths[0])
    assert marked(first) == paths[:1]
    assert marked(visit(publish(out, *made_up(3, "s3://bucket/photos")))) == paths[::2]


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


def test_sorting_filtering_and_paging(visit, out):
    catalog, summary = made_up(150, "s3://bucket/photos", k=40)
    done = {item.path: item.outcome for item in catalog.items if item.has_result}
    summary["settings"] |= {"method": "regions", "k": "auto", "detail": 0.9}
    done[flagged := catalog.items[7].path].reason = "Look <here>."
    page = visit(publish(out, catalog, summary))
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


def test_the_palette_is_renamed_recoloured_merged_and_saved_with_its_other_keys(visit, out):
    catalog, summary = made_up(6, "s3://bucket/photos", k=3)
    names = ["soil", "</script>", "soil", "sky"]
    entries = [
        {"id": n, "color": f"#00000{n}", "name": name, "ignore": False, "note": f"<i>{n}"}
        for n, name in enumerate(names)
    ]
    catalog.palette = {"9": 2**70, "classes": entries, "1": "$& é"}
    catalog.names = ["soil", "</script>", "sky"]
    page = visit(publish(out, catalog, summary))
    page.get_by_role("tab", name="Classes").click()
    assert saved(page, "Save palette.json") == ("palette.json", json.dumps(catalog.palette, indent=2) + "\n")
    page.get_by_label("Name of class 1").fill(' 土 "$1" ')
    page.keyboard.press("Tab")
    page.get_by_label("Colour of class 2").fill("#11aa33")
    page.get_by_label("Merge class 4").select_option("with </script>")
    expect(page.locator("#classes [role=status]")).to_have_text("2 classes, not saved yet")
    expect(page.locator(".stacks .areas span").nth(1)).to_have_css("background-color", "rgb(17, 170, 51)")
    entries[0]["name"] = entries[2]["name"] = '土 "$1"'
    entries[1]["color"], entries[3]["name"] = "#11aa33", "</script>"
    assert repr(json.loads(saved(page, "Save palette.json")[1])) == repr(catalog.palette)
    assert page.locator(".remark").all_text_contents() == [entry["note"] for entry in entries]
    page.get_by_label("Merge class 3").select_option("Keep apart")
    expect(page.locator("#classes [role=status]")).to_have_text("3 classes, not saved yet")
    page.get_by_role("button", name="Undo all").click()
    assert [field.input_value() for field in page.locator(".palette [type=text]").all()] == names


def shown(page, fields):
    return page.locator(fields).evaluate_all("(all) => all.map((each) => each.text ?? each.value)")


def rename(page, number, text):
    page.get_by_label(f"Name of class {number}").fill(text)
    page.keyboard.press("Tab")


def test_names_outlast_merging_parting_a_click_and_a_reload(visit, shared):
    def names():
        return shown(page, ".palette [type=text]")

    page = visit(shared)
    page.get_by_role("tab", name="Classes").click()
    for parted in (1, 3):
        page.get_by_label("Merge class 1").select_option("with class 3")
        assert shown(page, ".palette option:checked") == ["with class 3", "Keep apart", "with class 3"]
        page.get_by_label(f"Merge class {parted}").select_option("Keep apart")
        assert names() == ["class 1", "class 2", "class 3"]
    rename(page, 2, "leaf")
    page.get_by_label("Merge class 2").select_option("with class 1")
    assert names() == ["leaf", "leaf", "class 3"]
    page.get_by_label("Merge class 2").select_option("Keep apart")
    assert names() == ["class 1", "leaf", "class 3"]
    rename(page, 1, "stem")
    page.get_by_label("Merge class 2").select_option("with stem")
    rename(page, 2, "plant")
    assert names() == ["plant", "plant", "class 3"]
    page.get_by_label("Merge class 2").select_option("Keep apart")
    assert names() == ["plant", "leaf", "class 3"]

    page.get_by_label("Name of class 3").press_sequentially("!")
    page.reload()
    settle(page)
    assert names() == ["plant", "leaf", "!class 3"]
    column = page.locator(".stacks .areas").first
    column.scroll_into_view_if_needed()
    page.get_by_label("Name of class 3").fill("soil")
    column.click(delay=50)
    expect(page.locator(".shares .name")).to_have_text(["plant", "leaf", "soil"])


def test_each_class_has_samples_and_merged_areas_add_up(visit, shared):
    page, areas = visit(shared), ifsce.open_run(shared).areas
    page.get_by_role("tab", name="Classes").click()
    settle(page)
    for samples, band in zip(page.locator(".palette .patches").all(), (20, 100, 190), strict=True):
        brightness = np.array(Image.open(io.BytesIO(samples.locator("canvas").first.screenshot()))).mean()
        assert band - 5 < brightness < band + 60
    assert page.locator(".ticks").text_content() == "".join(name[-22:] for name in sorted(NAMES))
    page.get_by_label("Merge class 3").select_option("with class 1")
    page.get_by_role("tab", name="Images").click()
    assert [text for text in shown(page, "#sort option") if "Area" in text] == [
        "Area of class 1",
        "Area of class 2",
    ]
    page.select_option("#sort", "Area of class 1")
    sums = areas[areas["class"] != 2].groupby("path").fraction.sum().sort_values(ascending=False)
    assert page.locator(".caption b").all_text_contents()[:-1] == [f"{share:.1%}" for share in sums]


def test_the_page_s_advice_applies_edits_even_in_a_run_with_a_given_palette(visit, photos, shared, out):
    page = visit(run(photos, out, method="ifsce", palette=shared / "palette.json"))
    page.get_by_role("tab", name="Classes").click()
    rename(page, 1, "dry  e\u0301pi")
    rename(page, 2, "\u200b")
    rename(page, 3, "Dry Épi")
    assert shown(page, ".palette [type=text]") == ["dry épi", "class 2", "dry épi"]
    page.get_by_label("Ignore class 2").check()
    page.get_by_label("Colour of class 1").fill("#ff0000")
    name, text = saved(page, "Save palette.json")
    (out / name).write_text(text, "utf-8")
    main(shlex.split(page.text_content("#classes pre"))[1:])
    assert {area["name"] for area in table(out, "areas.csv")} == {"dry épi"}
    assert not list(out.glob("replaced/palette.????????.json"))
    page.reload()
    settle(page)
    expect(page.get_by_label("Ignore class 2")).to_be_checked()
    expect(page.locator("#pending")).to_be_hidden()
    show(visit(out), NAMES[0])
    expect(page.locator(".shares .swatch")).to_have_css("background-color", "rgb(255, 0, 0)")
    assert page.locator(".shares li").all_text_contents()[0].endswith("100.0%")
    assert page.locator(".shares .name").all_text_contents() == ["dry épi"]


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


def test_the_address_holds_the_view(visit, drawn):
    def view():
        settle(page)
        is_open = page.is_visible("#viewer")
        parts = ("#view-name", "#view-place", "#zoom", "#layers [aria-pressed=true]") if is_open else ()
        controls = [page.input_value(control) for control in ("#search", "#sort", "#show")]
        return listed(page), controls, [page.text_content(part) for part in parts]

    page = visit(drawn)
    page.select_option("#sort", "Largest class")
    page.select_option("#show", "Masks")
    page.click("#direction")
    page.fill("#search", "a")
    gallery = view()
    assert 1 < len(gallery[0]) < 6
    page.locator(".tile").nth(1).click()
    settle(page)
    for key in "3++":
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("look="))
    image = view()
    page.go_back()
    assert view() == gallery
    page.go_forward()
    assert view() == image
    page = visit(page.url, visit.context.new_page())
    assert view() == image
    page = visit(
        page.url.partition("#")[0] + "#tab=viewer&sort=constructor&bars=9&page=x&image=none&look=1", page
    )
    assert len(view()[0]) == 6


def test_the_mouse_marks_and_marks_move_with_the_output(visit, tmp_path):
    names = [os.fsdecode(b"caf\xe9.png"), "a.png", "b.png"]
    for seed, name in enumerate(names):
        save(tmp_path / "in" / name, scene(seed))
    page = visit(run(tmp_path / "in", tmp_path / "out"))
    page.select_option("#sort", "Path")
    show(page, "b.png")
    page.keyboard.press("Escape")
    page.fill("#search", "")
    page.locator(".tile").nth(1).focus()
    page.locator(".tile").first.hover()
    page.keyboard.press("x")
    page.locator(".tick").last.click()
    (tmp_path / "out").rename(tmp_path / "moved")
    assert main(["report", str(tmp_path / "moved")]) == 0
    visit(tmp_path / "moved").select_option("#only", "Marked")
    assert page.text_content("#found b") == "2 of 3 images"
    name, text = saved(page, "Save the list")
    assert "the list lacks" in page.text_content("#unlisted")
    (tmp_path / name).write_text(text, "utf-8")
    assert [row["path"] for row in table(run(tmp_path / name, tmp_path / "again"))] == ["a.png"]
    page.locator(".tick").first.click()
    assert page.text_content("#found b") == "1 of 3 images"


def test_nothing_overflows_a_phone_and_the_theme_switches(visit, drawn):
    page = visit(drawn)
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


def test_a_run_in_which_everything_fails_opens_on_the_failures(visit, photos, out):
    page = visit(run(photos / BROKEN, out))
    expect(page.locator("#failures td").first).to_have_text(BROKEN)
    for tab in ("Classes", "Images"):
        page.get_by_role("tab", name=tab).click()
        expect(page.locator(".nothing:visible")).to_have_count(1)
