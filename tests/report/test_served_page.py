"""The page that `ifsce review` serves, in a real browser."""

import json
import shlex

import numpy as np
from playwright.sync_api import expect

import ifsce
from ifsce.flows.steps import reporting
from tests.browser import DISTINCT, field, listed, point, settle, show, staged
from tests.scenes import masks, save, scene, table


def run(inputs, out, **options):
    ifsce.run(inputs, out, **{"k": 3, "workers": 0, "quiet": True} | options)
    return out


def test_an_undrawn_image_is_shown_pixel_for_pixel_and_marks_outlast_the_server(
    visit, serve, tmp_path, out, monkeypatch
):
    monkeypatch.setattr(reporting._Report, "missing", lambda *_: [])
    image = scene(3, (481, 1300))
    save(tmp_path / "in/a.tif", image)
    page = visit(serve(run(tmp_path / "in", out)))
    expect(page.locator(".tile canvas")).to_have_count(2)
    show(page, "a.tif")
    page.click("#zoom")
    page.fill("#opacity", "100")
    middle = np.s_[:, 293:1007]
    np.testing.assert_array_equal(staged(page), DISTINCT[masks(out)["a.tif"][middle]])
    page.keyboard.press("1")
    np.testing.assert_array_equal(staged(page), image[middle])
    page.keyboard.press("x")
    settle(page)
    visit(serve(out)).select_option("#only", "Marked")
    assert listed(page) == ["a.tif"]


def test_edits_are_saved_in_place_and_one_button_applies_them(visit, serve, photos, out, tmp_path):
    given = run(photos, tmp_path / "first", classes="collection") / "palette.json"
    original = given.read_bytes()
    page = visit(serve(run(photos, out, palette=given, sample=2)))
    page.get_by_role("tab", name="Classes").click()
    page.get_by_label("Name of class 1").fill("leaf")
    page.get_by_label("Ignore class 3").check()
    page.get_by_label("Merge class 2").select_option("with leaf")
    expect(page.locator("#classes [role=status]")).to_have_text("2 classes, saved in palette.json")
    saved = json.loads((out / "palette.json").read_text())["classes"]
    assert [(each["name"], each["ignore"]) for each in saved] == [("leaf", False)] * 2 + [("class 3", True)]
    page.get_by_role("button", name="Apply to all").click()
    assert shlex.split(page.text_content("#same-command pre"))[:3] == ["ifsce", "run", str(photos)]
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#run-progress")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#run-state")).to_contain_text("Stopped")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#image-count")).to_have_text("5")
    settle(page)
    expect(page.locator("#pending")).to_be_hidden()
    assert [(row["name"], float(row["fraction"])) for row in table(out, "areas.csv")] == [("leaf", 1)] * 5
    assert given.read_bytes() == original


def test_strokes_are_painted_learned_undone_and_applied(visit, serve, tmp_path, out):
    def drag(start, end):
        point(page, *start, shape)
        page.mouse.down()
        point(page, *end, shape)
        page.mouse.up()

    def classes_at(*places):
        shown = staged(page, shape)
        return [DISTINCT.tolist().index(shown[y, x].tolist()) for x, y in places]

    shape, places = (96, 160), [(30, 60), (100, 85), (140, 33)]
    for seed in range(2):
        save(tmp_path / f"in/{seed}.png", field(seed))
    page = visit(serve(run(tmp_path / "in", out)))
    show(page, "0.png")
    page.fill("#opacity", "100")
    page.keyboard.press("b")
    page.get_by_label("Name of painted class 1").fill("leaf")
    drag((10, 20), (60, 30))
    page.keyboard.press("ArrowDown")
    drag((90, 60), (150, 70))
    page.get_by_role("button", name="Add a class").click()
    expect(page.get_by_label("Name of painted class 3")).to_be_focused()
    page.keyboard.type("rust")
    drag((115, 20), (145, 20))
    assert classes_at(*places) == [1, 2, 3]
    page.keyboard.press("e")
    drag((110, 20), (150, 20))
    page.fill("#brush-size", "40")
    drag((110, 20), (150, 20))
    assert classes_at(places[2]) != [3]
    assert "rust" in page.text_content("#teaching-state")
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    page.keyboard.press("n")
    expect(page.locator("#view-name")).to_have_text("1.png")
    assert classes_at(*places) == [1, 2, 3]
    page.get_by_role("button", name="Apply to all").click()
    expect(page.locator("#same-command")).to_contain_text("--examples")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator(".shares .name")).to_have_text(["leaf", "class 2", "rust"])
    assert [masks(out)["1.png"][y, x] for x, y in places] == [1, 2, 3]


def test_painting_takes_the_colours_that_the_rest_of_the_page_shows(visit, serve, tmp_path, out):
    def shown():
        swatch = page.get_by_label("Paint class 2").evaluate("(each) => each.style.background")
        return swatch, *staged(page, (96, 160))[[70, 90], 120].tolist()  # on a stroke, and beside it

    save(tmp_path / "in/a.png", field(0))
    layer = np.zeros((96, 160, 3), np.uint8)
    layer[60:80, 10:60], layer[60:80, 100:150] = (255, 0, 0), (0, 0, 255)
    save(tmp_path / "given/a.png", layer)
    page = visit(serve(run(tmp_path / "in", out, k=None, examples=tmp_path / "given")))
    show(page, "a.png")
    page.fill("#opacity", "100")
    page.get_by_role("button", name="Paint").click()
    settle(page)
    assert shown() == ("rgb(0, 0, 255)", [0, 0, 255], [0, 0, 255])
    page.keyboard.press("c")
    assert shown() == ("rgb(245, 158, 11)", *DISTINCT[[2, 2]].tolist())
