"""The brush's folder of examples: through a kill, and beside the folder that the run was given."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import ifsce
from ifsce.errors import UsageError
from ifsce.report.layers import Patch
from ifsce.review.snapshot import Snapshot
from ifsce.review.teaching import Teaching
from ifsce.storage.backends.disk import Disk
from tests.browser import field
from tests.scenes import save

SHAPE = (96, 160)
COLORS = np.array([(0, 0, 0), (255, 0, 0), (0, 200, 0), (0, 0, 255), (255, 255, 0)], np.uint8)
FIRST = {(10, 60): 1, (100, 80): 2, (130, 20): 3}  # the class of a dab at each x and y


class Job:
    def __init__(self, folder):
        self.given, self.out, self.own = folder / "given", folder / "out", folder / "out/examples"
        self.images = folder / "in"
        for seed in range(3):
            save(self.images / f"{seed}.png", field(seed))
        self.give(0, FIRST)
        self.give(1, FIRST)
        self.name("dark", "light", "rust")

    def give(self, row, dabs, colors=None):
        marks = np.zeros(SHAPE, np.uint8)
        for (x, y), label in dabs.items():
            marks[y - 2 : y + 2, x - 2 : x + 2] = label
        save(self.given / f"{row}.png", marks if colors is None else colors[marks])

    def name(self, *lines):
        (self.given / "classes.txt").write_text("\n".join(lines))

    def run(self, examples=None):
        ifsce.run(self.images, self.out, examples=examples or self.given, workers=0, quiet=True)
        return self.brush()

    def brush(self):
        return Teaching(Snapshot(Disk(self.out.as_posix())))


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def dab(brush, row, label, x, y):
    brush.stroke(row, label, 4, np.array([[x, y]], float))


def meanings(brush):
    """For each image, the name of every pixel's stroke."""
    names = np.array(["", *brush.state()["names"]])
    return np.array([names[brush.grids(row, Patch(0, 0, *SHAPE))["strokes"]] for row in range(3)])


def names_at(brush, row, *places):
    found = meanings(brush)[row]
    return [found[y, x] for x, y in places]


def moments_of(edit, folder, monkeypatch):
    """Copies of the folder as a kill would leave it, before each write or removal."""
    copies = []

    def watched(act):
        def watch(*arguments, **options):
            copies.append(folder.parents[1] / f"moment {len(copies)}")
            shutil.copytree(folder, copies[-1]) if folder.exists() else copies[-1].mkdir()
            (copies[-1] / f".{'0' * 16}.ifsce-partial").write_bytes(b"half")
            return act(*arguments, **options)

        return watch

    with monkeypatch.context() as patch:
        for name in "replace", "remove":
            patch.setattr(Disk, name, watched(getattr(Disk, name)))
        edit()
    return copies


@pytest.mark.parametrize("edit", ["first copy", "removal", "undone removal", "paint to numbers"])
def test_a_kill_at_any_moment_of_an_edit_changes_no_stroke_s_meaning(job, edit, monkeypatch):
    if edit == "paint to numbers":
        for row in 0, 1:
            job.give(row, FIRST, COLORS)
        job.given = job.given.rename(job.out.mkdir() or job.own)
    brush = job.run()
    if "removal" in edit:
        dab(brush, 2, 3, 130, 30)
    if edit == "undone removal":
        brush.remove_class(1)
    before = meanings(brush)
    act = {"removal": lambda: brush.remove_class(1), "undone removal": brush.undo}
    moments = moments_of(act.get(edit, lambda: dab(brush, 2, 1, 20, 20)), job.own, monkeypatch)
    after = meanings(brush)
    assert len(moments) > 2
    for moment in moments:
        shutil.rmtree(job.own)
        shutil.copytree(moment, job.own)
        found = meanings(job.brush())
        assert (found == before).all() or (found == after).all(), moment.name


def test_no_run_learns_from_half_an_edit_and_later_work_on_it_is_kept(job, monkeypatch):
    brush = job.run()
    dab(brush, 2, 3, 130, 30)
    moment = moments_of(lambda: brush.remove_class(1), job.own, monkeypatch)[3]
    shutil.rmtree(job.own)
    moment.rename(job.own)
    with pytest.raises(UsageError, match="unfinished edit"):
        job.run(job.own)
    theirs = save(job.own / "0.png.png", np.ones(SHAPE, np.uint8)).read_bytes()
    job.brush().state()
    assert job.run(job.own).state()["names"] == ("dark", "light", "rust")
    assert [file.read_bytes() for file in job.out.glob("replaced/examples/*")] == [theirs]


def test_the_copy_follows_the_given_folder_wherever_the_brush_has_not_been(job):
    brush = job.run()
    brush.rename(3, "lesion")
    brush.remove_class(1)
    dab(brush, 0, 0, 100, 80)
    dab(brush, 0, 1, 140, 60)
    job.give(0, FIRST | {(140, 60): 3, (120, 30): 3})
    job.give(1, {(10, 60): 1, (100, 80): 3})
    places = (10, 60), (100, 80), (130, 20), (140, 60), (120, 30)
    assert names_at(brush, 0, *places) == ["", "", "lesion", "light", "lesion"]
    assert names_at(brush, 1, *places) == ["", "lesion", "", "", ""]
    job.give(2, {(20, 20): 1})  # of the class that was removed
    assert names_at(job.run(), 2, (20, 20)) == ["dark"]
    assert Image.open(job.own / "2.png.png").getpixel((20, 20)) == 3
    dab(brush, 2, 0, 20, 20)
    assert names_at(job.brush(), 2, (20, 20)) == [""]


@pytest.mark.parametrize("change", ["lines", "hues", "our lines"])
def test_later_strokes_find_their_class_whatever_its_number_or_name(job, change):
    if change == "hues":
        (job.given / "classes.txt").unlink()
        for row in 0, 1:
            job.give(row, FIRST, COLORS)
    brush = job.run()
    dab(brush, 2, 3, 130, 30)
    brush.add_class()
    if change == "lines":
        job.name("new", "dark", "light", "brown")
        for row in 0, 1:
            job.give(row, {place: label + 1 for place, label in FIRST.items()} | {(120, 30): 4, (50, 50): 1})
        expected = ["brown"] * 3 + ["new"]
    elif change == "hues":  # yellow comes second
        job.give(1, FIRST | {(120, 30): 3, (50, 50): 4}, COLORS)
        expected = ["class 3"] * 3 + ["class 5"]
    else:
        (job.own / "classes.txt").write_text("dark\nlight\nbrown\nother\n")
        job.give(1, FIRST | {(120, 30): 3})
        expected = ["brown"] * 3 + [""]
    assert names_at(brush, 2, (130, 30)) + names_at(brush, 1, (130, 20), (120, 30), (50, 50)) == expected


def test_strokes_that_were_painted_first_are_joined_by_a_given_folder_s(job):
    ifsce.run(job.images, job.out, k=2, workers=0, quiet=True)
    brush = job.brush()
    brush.rename(1, "rust")
    dab(brush, 2, 1, 130, 30)
    dab(brush, 2, 2, 20, 20)
    brush = job.run()
    assert names_at(brush, 2, (130, 30), (20, 20)) == ["rust", "class 2"]
    assert names_at(brush, 0, *FIRST) == ["dark", "light", "rust"]


def test_a_copy_that_is_deleted_but_for_its_hidden_files_leaves_no_trace(job):
    dab(job.run(), 2, 3, 130, 30)
    for file in job.own.glob("[!.]*"):
        file.unlink()
    assert job.brush().state()["images"] == [0, 1]
    ifsce.run(job.images, job.out, k=2, workers=0, quiet=True)
    dab(job.brush(), 2, 1, 130, 30)
    assert names_at(job.run(), 0, *FIRST) == ["dark", "light", "rust"]


def test_a_class_keeps_its_colours_through_the_brush_s_edits(job):
    job.name("dark #ff0000", "light #00c800", "rust #0000ff")
    job.run()
    palette = json.loads((job.out / "palette.json").read_text())
    palette["classes"][2] |= {"color": "#10b981", "ignore": True}  # which the brush gives a third class
    (job.out / "palette.json").write_text(json.dumps(palette))
    brush = job.brush()
    brush.rename(3, "lesion")
    assert (job.own / "classes.txt").read_text() == "dark #ff0000\nlight #00c800\nlesion #0000ff\n"
    assert brush.state()["colors"] == ["#ff0000", "#00c800", "#10b981"]
    brush.remove_class(1)
    brush.add_class()
    dab(brush, 2, 3, 20, 20)
    brush.rename(3, "soil")
    job.run(job.own)
    classes = json.loads((job.out / "palette.json").read_text())["classes"]
    assert [(each["name"], each["ignore"]) for each in classes[:2]] == [("light", False), ("lesion", True)]
    assert [each["color"] for each in classes[:2]] == ["#00c800", "#10b981"]
    assert classes[2]["color"] != "#10b981"
