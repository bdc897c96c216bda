"""Which pictures are made, kept and removed."""

import base64
import json
import re
import shutil
import tarfile
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ifsce
from ifsce.cli.main import main
from ifsce.flows import driver
from ifsce.flows.jobs import drawing
from ifsce.flows.steps import reporting
from ifsce.pipeline.pixels.picture import picture
from ifsce.report.layers import WholeImage, photo_of
from ifsce.report.pictures import draw
from ifsce.storage.backends import disk
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.commits import Store
from tests.browser import photo_in, unpacked
from tests.scenes import collection, masks, save, scene, table


def run(inputs, out, **options):
    return ifsce.run(inputs, out, **{"k": 3, "method": "ifsce-paper", "workers": 0} | options)


def report(out, *arguments):
    return main(["report", str(out), "--workers", "0", *arguments])


def shown(out):
    """The labels in the page's pictures, by path. Every script of ours must be one that the page uses."""
    page = (out / "report/index.html").read_text()
    data, album = (json.loads(text) for text in re.findall(r"^const (?:DATA|ALBUM) = (.*);$", page, re.M))
    views = [json.loads((out / "report" / view).read_text().partition("\n")[2]) for _, view in album["packs"]]
    places = np.frombuffer(base64.b64decode(album["places"]), "<i4").reshape(-1, 2).tolist()
    found = {path: place for path, place in zip(data["paths"], places, strict=True) if place[0] >= 0}
    assert sum(map(len, views)) == len({tuple(place) for place in found.values()})
    return {path: unpacked(views[pack][position]["labels"]) for path, (pack, position) in found.items()}


def files(out):
    paths = (path for path in (out / "report").rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def least_confident(out):
    return [row["path"] for row in sorted(table(out), key=lambda row: float(row["confidence"]))]


@pytest.fixture(autouse=True)
def _trust_new_stamps(monkeypatch):
    monkeypatch.setattr(disk, "_CLOCK_STEP_NS", 0)


@pytest.fixture
def drawn(monkeypatch):
    """The results that are drawn, as they are."""
    results = []
    monkeypatch.setattr(drawing, "draw", lambda subject: results.append(subject) or draw(subject))
    return results


@pytest.fixture
def hurried(monkeypatch):
    """A run has time for only two images."""
    monkeypatch.setattr(reporting, "ALWAYS", 2)
    monkeypatch.setattr(reporting, "_SHARE", 0)


def test_a_small_run_is_complete_and_a_repeat_touches_nothing(photos, out, drawn):
    shutil.copy(photos / "000.png", photos / "copy.png")
    run(photos, out)
    np.testing.assert_equal(shown(out), masks(out))
    before = files(out)
    run(photos, out)
    assert (files(out), len(drawn)) == (before, 5)
    (out / "report/index.html").unlink()
    run(photos, out)
    assert (len(shown(out)), len(drawn)) == (6, 5)


@pytest.mark.usefixtures("hurried")
def test_the_least_confident_come_first_and_the_command_makes_the_rest(photos, out, drawn, capsys):
    run(photos, out)
    assert set(shown(out)) == set(least_confident(out)[:2])
    assert report(out, "--pictures", "3") == 0
    assert set(shown(out)) == set(least_confident(out)[:3])
    assert report(out) == 0
    assert f"pictures of 5 of 5 images: {out}/report/index.html" in capsys.readouterr().out
    run(photos, out)
    np.testing.assert_equal(shown(out), masks(out))
    assert len(drawn) == 5


def test_workers_draw_too(photos, out, drawn, monkeypatch):
    run(photos, out)
    shutil.rmtree(out / "report")
    monkeypatch.setattr(reporting, "_SLIGHT_PIXELS", 0)
    assert report(out, "--workers", "1") == 0
    np.testing.assert_equal(shown(out), masks(out))
    assert len(drawn) == 5  # in this process


def test_a_run_draws_for_as_long_as_its_share_lasts(tmp_path, out, drawn, monkeypatch):
    """By this clock a picture takes a second, and the run's share is twelve."""
    monkeypatch.setattr(reporting, "ALWAYS", 2)
    monkeypatch.setattr(reporting, "time", SimpleNamespace(monotonic=lambda: len(drawn)))
    timings = {"timings": {"plan": 0, "total": 12 / reporting._SHARE}}
    monkeypatch.setattr(
        driver, "report_run", lambda *given: reporting.report_run(*given[:2], given[2] | timings, given[3])
    )
    run(collection(tmp_path / "photos", 36), out)
    assert 8 <= len(drawn) <= 12
    assert set(shown(out)) == set(least_confident(out)[: len(drawn)])


def test_only_new_content_is_drawn_and_stale_pictures_go(photos, out, drawn):
    run(photos, out)
    (photos / "001.png").unlink()
    (photos / "002.png").rename(photos / "renamed.png")
    save(photos / "003.png", scene(9))
    run(photos, out)
    np.testing.assert_equal(shown(out), masks(out))
    assert (len(drawn), len(files(out))) == (6, 5)
    run(photos, out, k=2)
    np.testing.assert_equal(shown(out), masks(out))
    assert len(files(out)) == 3


def test_a_stopped_run_leaves_no_page_of_older_settings(photos, out, monkeypatch):
    run(photos, out)
    monkeypatch.setattr(driver.Driver, "segment", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(photos, out, k=2)
    assert not (out / "report/index.html").exists()
    assert report(out) == 2


def test_only_edits_that_change_labels_outdate_pictures(photos, out, drawn):
    def drawn_after(position, **edit):
        palette = json.loads((out / "palette.json").read_text())
        palette["classes"][position] |= edit
        (out / "palette.json").write_text(json.dumps(palette))
        drawn.clear()
        run(photos, out, method="ifsce", classes="collection")
        np.testing.assert_equal(shown(out), masks(out))
        return len(drawn)

    run(photos, out, method="ifsce", classes="collection")
    assert drawn_after(0, name="soil", color="#ffffff") == 0
    assert drawn_after(1, name="soil") == 5
    assert drawn_after(2, ignore=True) == 5


def test_other_people_s_files_are_kept(photos, out):
    theirs = [out / "report/notes.txt", out / "report/pictures" / f"{'0' * 32}.js"]
    theirs[1].parent.mkdir(parents=True)
    for path in (*theirs, out / "report/index.html"):
        path.write_text("mine")
    with pytest.raises(ifsce.UsageError, match=r"index\.html was not written by ifsce"):
        run(photos, out)
    (out / "report/index.html").unlink()
    run(photos, out)
    theirs.append(next(path for path in theirs[1].parent.iterdir() if path not in theirs))
    for path in (theirs[-1], out / "report/index.html"):
        path.write_text("mine")
    for k in (3, 2):
        run(photos, out, k=k)
        np.testing.assert_equal(shown(out), masks(out))
        assert [path.read_text() for path in (*theirs, *out.glob("replaced/report/*"))] == ["mine"] * 4


def test_a_copied_output_keeps_its_pictures_and_a_lost_one_is_made_again(photos, out, tmp_path, drawn):
    run(photos, out)
    copy = shutil.copytree(out, tmp_path / "copy")
    assert (report(copy), len(drawn)) == (0, 5)
    next(copy.glob("report/pictures/*")).write_bytes(b"")  # as a power cut leaves it
    run(photos, copy)
    assert (len(drawn), len(shown(copy)), len(files(copy))) == (10, 5, 3)


def test_a_fault_costs_one_image_its_pictures_and_no_more(photos, out, monkeypatch, capsys):
    calls = count()
    monkeypatch.setattr(drawing, "draw", lambda *given: draw(*given) if next(calls) not in (1, 5) else 1 / 0)
    assert not run(photos, out).failures
    (missing,) = set(masks(out)) - set(shown(out))
    assert report(out) == 1
    assert f"{missing}: ZeroDivisionError" in capsys.readouterr().out
    assert (report(out), len(shown(out))) == (0, 5)


@pytest.mark.usefixtures("hurried")
def test_an_interrupted_command_keeps_what_it_drew(photos, out, drawn, monkeypatch):
    def stop_at_the_fourth(*given):
        if len(drawn) == 3:
            raise KeyboardInterrupt
        return counted(*given)

    run(photos, out)
    counted = drawing.draw
    monkeypatch.setattr(reporting, "_PACK_IMAGES", 1)
    monkeypatch.setattr(drawing, "draw", stop_at_the_fourth)
    assert (report(out), len(shown(out))) == (130, 3)


@pytest.mark.usefixtures("hurried")
def test_the_command_says_what_is_wrong(photos, out, tmp_path, capsys):
    assert report(out) == 2
    assert "There is no run" in capsys.readouterr().err
    run(photos, out)
    assert report(out, "--pictures", "-1") == 2
    save(photos / least_confident(out)[-1], scene(9))
    assert (report(out), len(shown(out))) == (1, 4)
    assert "changed" in capsys.readouterr().out
    photos.rename(tmp_path / "moved")
    assert report(out) == 2
    assert "no longer in" in capsys.readouterr().err
    for text in ("{", "[]"):
        (out / "run.json").write_text(text)
        assert report(out) == 1
        assert "run.json is damaged" in capsys.readouterr().err


def test_a_large_deep_image_is_shrunk_in_step_with_its_labels_and_hides_what_is_transparent():
    image = np.zeros((30, 2501, 4), np.uint16)
    image[:, 900:, :3], image[:, :2100, 3] = 4095, 65535
    view = draw(
        WholeImage(
            photo_of(picture(image).shown, picture(image).keep), ifsce.segment(image, 2, method="ifsce-paper")
        )
    ).view
    photo, labels = photo_in(view), unpacked(view["labels"])
    assert photo.shape[:2] == labels.shape == (10, 834)
    assert np.bincount(labels[0]).tolist() == [134, 300, 400]
    assert [np.median(photo[labels == label]) for label in range(3)] == [230, 0, 255]


@pytest.mark.parametrize("name", ["default", "kmeans", "regions", "named-smooth"])
def test_a_run_of_the_first_release_gets_a_page_of_its_own_labels(tmp_path, name):
    with tarfile.open(Path(__file__).parents[1] / "storage/store/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    store = Store.open(open_folder(out := tmp_path / name))
    replace(Catalog.load(store), root=(tmp_path / "images").as_posix()).save(store)
    assert report(out) == 0
    np.testing.assert_equal(shown(out), masks(out))
