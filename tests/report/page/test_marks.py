"""Marking images on the page."""

import os
from pathlib import Path

from playwright.sync_api import expect

from ifsce.cli.main import main
from tests.browser import listed, made_up, saved, show
from tests.pages import NAMES, publish, run
from tests.scenes import save, scene, table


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
