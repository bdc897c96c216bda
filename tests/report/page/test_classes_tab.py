"""Editing the classes on the page."""

import io
import json
import shlex

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import ifsce
from ifsce.cli.main import main
from tests.browser import made_up, saved, settle, show
from tests.pages import NAMES, publish, run
from tests.scenes import table


def shown(page, fields):
    return page.locator(fields).evaluate_all("(all) => all.map((each) => each.text ?? each.value)")


def rename(page, number, text):
    page.get_by_label(f"Name of class {number}").fill(text)
    page.keyboard.press("Tab")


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
