"""The brush's strokes, and the files that they are saved in."""

import json
import shlex

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree

import ifsce
from ifsce.cli.main import main
from ifsce.flows.jobs import headers
from ifsce.report.layers import Patch
from ifsce.review.strokes import Strokes
from ifsce.storage.backends.disk import Disk
from tests.browser import client_of, field, unpacked
from tests.scenes import masks, save, table

SHAPE = (300, 520)


def run(inputs, out, **options):
    ifsce.run(inputs, out, **{"workers": 0, "quiet": True} | options)
    return out


@pytest.fixture
def fields(tmp_path):
    for seed in range(3):
        save(tmp_path / f"in/{seed}.png", field(seed))
    return tmp_path / "in"


def edit(client, kind, **details):
    answer = client.post("examples", json={"edit": kind} | details)
    return answer.json() if answer.is_success else answer.text


def stroke(client, label, *points, row=0, radius=3):
    return edit(client, "stroke", row=row, label=label, radius=radius, points=points)


def taught(client, name="labels", row=0, step=1, down=0, across=0):
    sheet = client.get("taught", params={"row": row, "step": step, "down": down, "across": across}).json()
    return unpacked(sheet[name]) if name in sheet else None


@given(
    st.lists(st.tuples(st.floats(-50, 350), st.floats(-50, 570)), min_size=1, max_size=3),
    st.floats(0.5, 40),
    st.sampled_from([1, 2, 8]),
)
def test_a_line_covers_the_pixels_within_its_radius_at_any_reduction(points, radius, step):
    line = Strokes(SHAPE).line(np.array(points), radius)
    covered = line.within(Patch(0, 0, *SHAPE)) > 0
    along = np.concatenate(
        [np.linspace(a, b, 4000) for a, b in zip(points, [*points[1:], points[-1]], strict=True)]
    )
    some = np.indices(SHAPE).reshape(2, -1).T[::7]
    distances = KDTree(along).query(some + 0.5, distance_upper_bound=radius + 1)[0]
    clear = np.abs(distances - radius) > 0.1
    np.testing.assert_array_equal(covered.ravel()[::7][clear], distances[clear] < radius)
    part = Patch(40, 200, 240, 304, step)
    blocks = covered[part.slices].reshape(240 // step, step, 304 // step, step)
    np.testing.assert_array_equal(line.within(part), blocks.any(axis=(1, 3)))


def test_the_live_classes_are_those_that_the_command_then_gives(serve, fields, out):
    save(fields / "odd.png", field(0)[..., [1, 2, 0]])
    with client_of(serve(run(fields, out, method="kmeans", k=2))) as client:
        stroke(client, 1, (10, 10), (60, 80))
        assert taught(client) is None
        assert "Mark two classes" in client.get("suggestion", params={"row": 0}).text
        stroke(client, 2, (90, 60), (150, 90))
        edit(client, "add")
        edit(client, "rename", label=3, name="rust <é>")
        assert "already" in edit(client, "rename", label=1, name="RUST <É>")
        assert set(taught(client).ravel()) == {1, 2}
        assert stroke(client, 3, (120, 20), (140, 30), row=1)["images"] == [0, 1]
        assert client.get("suggestion", params={"row": 0}).json() == 3
        live = taught(client, row=2)
        for points in ([], [[1, 2, 3]], [["a", 1]], [[None, 1]]):
            assert isinstance(stroke(client, 1, *points), str)
        words = shlex.split(client.get("command", params={"strokes": 1}).json())
    assert (live[50, 30], live[70, 120], live[25, 130]) == (1, 2, 3)
    assert main(words[1:]) == 0
    np.testing.assert_array_equal(masks(out)["2.png"], live)
    assert {row["name"] for row in table(out, "areas.csv")} == {"class 1", "class 2", "rust <é>"}


def test_erasing_removing_and_undoing_reach_the_files_and_a_restart_goes_on(serve, fields, out):
    def saved():
        return np.array(Image.open(out / "examples/0.png.png")), (out / "examples/classes.txt").read_text()

    with client_of(serve(run(fields, out, k=3, classes="collection"))) as client:
        assert not edit(client, None)["undoable"]
        assert not (out / "examples").exists()
        for label in (1, 2, 3):
            stroke(client, label, (40 * label, 5), (40 * label, 90))
        whole = saved()
        stroke(client, 0, (0, 50), (160, 50))
        assert (saved()[0][50].any(), saved()[0][20, [40, 80, 120]].tolist()) == (False, [1, 2, 3])
        edit(client, "remove", label=2)
        assert (saved()[0][20, [40, 80, 120]].tolist(), saved()[1]) == ([1, 0, 2], "class 1\nclass 3\n")
        assert "two classes" in edit(client, "remove", label=1)
        assert [edit(client, "undo")["undone"] for _ in range(2)] == [None, 0]
        np.testing.assert_equal(saved(), whole)
    with client_of(serve(out)) as client:
        np.testing.assert_array_equal(taught(client, "strokes"), whole[0])
        save(out / "examples/0.png.png", np.where(whole[0] == 3, 0, whole[0]))  # in another program
        theirs = (out / "examples/0.png.png").read_bytes()
        stroke(client, 3, (150, 5))
    assert (saved()[0][20, 120], saved()[0][5, 150]) == (0, 3)
    assert [file.read_bytes() for file in out.glob("replaced/examples/*")] == [theirs]


def test_a_run_s_own_examples_are_copied_and_not_changed(serve, fields, out, tmp_path):
    layer = np.zeros((96, 160, 4), np.uint8)
    layer[40:46, 10:60], layer[60:66, 100:150] = (255, 0, 0, 255), (0, 0, 255, 255)
    original = save(tmp_path / "given/1.png", layer).read_bytes()
    with client_of(serve(run(fields, out, examples=tmp_path / "given"))) as client:
        assert str(tmp_path / "given") in shlex.split(client.get("command", params={"strokes": 1}).json())
        assert stroke(client, 2, (120, 20), (140, 30))["images"] == [0, 1]
        assert main(shlex.split(client.get("command", params={"strokes": 1}).json())[1:]) == 0
    assert [file.read_bytes() for file in (tmp_path / "given").iterdir()] == [original]
    assert np.bincount(np.ravel(Image.open(out / "examples/1.png.png")))[1:].tolist() == [300, 300]
    assert masks(out)["2.png"][25, [30, 130]].tolist() == [1, 2]
    assert json.loads((out / "run.json").read_text())["settings"]["examples"] == (out / "examples").as_posix()


def test_one_stroke_corrects_the_clustered_classes(serve, fields, out):
    """With two clusters, the patch goes with the light side."""
    clustered = masks(run(fields, out, k=2, classes="collection"))["0.png"]
    assert clustered[25, 130] == 2
    with client_of(serve(out)) as client:
        edit(client, "seed", row=0, center=[0, 0])
        assert (taught(client) == clustered).mean() > 0.97
        stroke(client, 1, (120, 20), (135, 28), radius=2)
        corrected = taught(client, row=1)
    clustered[10:40, 110:150] = 1
    assert (corrected[10:40, 110:150] == 1).mean() > 0.8
    assert (corrected == clustered).mean() > 0.95


def test_a_slide_is_painted_by_tile(serve, tmp_path, out, monkeypatch):
    monkeypatch.setattr(headers, "LARGE", 500_000)
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in/slide.tif", field(0, (600, 2200)), tile=(256, 256))
    with client_of(serve(run(tmp_path / "in", out, k=2))) as client:
        stroke(client, 1, (1000, 500), (1050, 550))
        stroke(client, 2, (2100, 590), (2300, 700))
        live = np.hstack([taught(client, across=across) for across in (1, 2)])
        assert taught(client, step=16) is None
        assert set(taught(client, "strokes", step=16).ravel()) == {0, 1, 2}
        assert main(shlex.split(client.get("command", params={"strokes": 1}).json())[1:]) == 0
    marks = tifffile.imread(out / "examples/slide.tif.tif")
    assert (marks.shape, marks[525, 1025], marks[590, 2100]) == ((600, 2200), 1, 2)
    np.testing.assert_array_equal(live, tifffile.imread(out / "masks/slide.tif.tif")[:512, 512:1536])
    with client_of(serve(out)) as client:
        assert edit(client, None)["pixels"] == np.bincount(marks.ravel())[1:].tolist()


def test_an_edit_that_fails_half_way_leaves_the_files_as_they_were(serve, fields, out, monkeypatch):
    def saved():
        return {file.name: file.read_bytes() for file in (out / "examples").iterdir()}

    def locked(folder, path, *others):
        if path.endswith("1.png.png"):  # as while another program has it open on Windows
            raise PermissionError(13, "Access is denied")
        return replace(folder, path, *others)

    replace = Disk.replace
    with client_of(serve(run(fields, out, k=3, classes="collection"))) as client:
        for row in (0, 1):
            for label in (1, 2, 3):
                stroke(client, label, (40 * label, 5), row=row)
        before = saved()
        monkeypatch.setattr(Disk, "replace", locked)
        assert "Access is denied" in edit(client, "remove", label=1)
    assert saved() == before
