"""The page's list of images, its address and its layout."""

import re
import shlex

from playwright.sync_api import expect

from tests.browser import listed, made_up, settle, show
from tests.pages import BROKEN, NAMES, publish, run
from tests.scenes import table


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
