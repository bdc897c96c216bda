"""Every kind of input, through the command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ifsce
from ifsce.cli.main import main
from ifsce.settings import METHODS
from ifsce.storage.backends import disk
from ifsce.storage.inputs.formats import IMAGE_SUFFIXES
from ifsce.storage.inputs.sources import pictures
from tests import naive, samples
from tests.scenes import collection, computed, masks, published, save, scene, table

STRIPES = samples.stripes()


def run(*inputs, out, options=("-k", 3)):
    return main(list(map(str, ["run", *inputs, "--out", out, "--workers", 0, "--quiet", *options])))


def rows(out):
    return {row["path"]: row for row in table(out)}


def areas(out, path, column):
    return [row[column] for row in table(out, "areas.csv") if row["path"] == path]


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    makers = samples.SAME_PICTURE | {n: make for n, (make, _) in (samples.READABLE | samples.REFUSED).items()}
    makers["other-hidden-colors.png"] = lambda: samples.png(samples.half_transparent(seed=1))
    for name, make in makers.items():
        (folder / name).write_bytes(make())
    return folder


@pytest.mark.parametrize("method", METHODS)
def test_every_kind_of_file_under_every_method(every_kind, out, method):
    assert run(every_kind, out=out, options=["-k", 3, "--method", method]) == 1
    found, painted = rows(out), masks(out)
    assert set(found) == {file.name for file in every_kind.iterdir()}
    assert set(painted) == set(found) - set(samples.REFUSED)
    for name, (_, cause) in samples.REFUSED.items():
        assert (found[name]["status"], cause in found[name]["reason"]) == ("failed", True), name
    for name, (_, shape) in samples.READABLE.items():
        assert painted[name].shape == (int(found[name]["height"]), int(found[name]["width"])) == shape
    assert "nan" not in {cell.lower() for name in painted for cell in found[name].values()}

    for name in *samples.SAME_PICTURE, "grey.png", "grey.jpg":
        assert np.mean(painted[name] == STRIPES + 1) > 0.99, name
    for name in samples.SAME_PICTURE:
        colors = [list(bytes.fromhex(color[1:])) for color in areas(out, name, "color")]
        np.testing.assert_allclose(colors, samples.COLORS, atol=4, err_msg=name)

    np.testing.assert_array_equal(painted["12-in-16-bit.tif"], painted["16-bit-ramp.png"])
    assert found["16-bit-ramp.png"]["k"] == found["dim.tif"]["k"] == "3"

    cut_out = painted["half-transparent.png"]
    np.testing.assert_array_equal(cut_out, painted["other-hidden-colors.png"])
    np.testing.assert_array_equal(cut_out == 0, samples.half_transparent()[..., 3] == 0)
    np.testing.assert_array_equal(cut_out == 1, (samples.half_transparent() == (0, 0, 0, 255)).all(axis=2))
    assert sum(map(float, areas(out, "half-transparent.png", "fraction"))) == pytest.approx(1)
    assert (found["transparent.png"]["status"], painted["transparent.png"].any()) == ("empty", False)

    if method != "regions":  # which parts what is not connected
        few = {
            "1x1.png": "1",
            "one-color.png": "1",
            "two-colors.png": "2",
            "1-bit.png": "2",
            "1-bit.tif": "2",
        }
        assert {name: found[name]["k"] for name in few} == few


@pytest.mark.parametrize("method", METHODS)
def test_automatic_k_on_a_blank_tile_and_on_two_colours(method):
    assert ifsce.segment(samples.blank_tile(), method=method).k == 1
    assert ifsce.segment(samples.red_and_green(), method=method).k == 2


def test_public_samples_are_segmented(data, out):
    assert run(data / "formats", out=out) == 0
    files = sum(file.suffix in IMAGE_SUFFIXES for file in (data / "formats").rglob("*"))
    assert sum(path.startswith("pillow/multipage.tiff/") for path in rows(out)) == 3
    assert len(rows(out)) == files + 2 > 200
    assert int(areas(out, "pillow/12in16bit.tif", "color")[-1][1:3], 16) > 48


def test_equal_names_and_copies_get_a_result_each_and_the_rest_is_counted(tmp_path, out, capsys):
    names = ["x/a/1.jpg", "x/a/1.png", "x/b/1.png", "x/2.JPG", "x/3.jpeg", "x/4.TIF", "y/1.png", "x/1.png"]
    for seed, name in enumerate(names):
        save(tmp_path / name, scene(seed % 7))
    shutil.copy(tmp_path / "y/1.png", tmp_path / "y/copy.png")
    for name in "._a.tif", ".DS_Store", "Thumbs.db", "notes.txt":
        (tmp_path / "x" / name).write_text("no image")
    (tmp_path / "x/a/loop").symlink_to("..")
    assert run(tmp_path / "x", tmp_path / "y", out=out) == 0
    assert list(rows(out)) == list(masks(out)) == sorted([*names, "y/copy.png"])
    assert "Passed over, as not images: 4 files." in capsys.readouterr().out


def test_every_form_of_input_gives_the_same_run(photos, tmp_path):
    files = sorted(photos.iterdir())
    listed = tmp_path / "paths.txt"
    listed.write_text("".join(f' "photos\\{file.name}"\n\n' for file in files), "utf-8-sig", newline="\r\n")
    results = []
    for number, inputs in enumerate([[photos], files, [photos / "*.png"], [listed]]):
        assert run(*inputs, out=tmp_path / str(number)) == 0
        results.append(published(tmp_path / str(number)))
    assert len(results[0]) == 5 + 2
    assert results[1:] == results[:1] * 3


def test_results_masks_and_truth_inside_the_input_are_not_input(photos):
    for folder in "keep", "truth":
        for number in range(5):
            save(photos / folder / f"{number:03}.png", np.ones((24, 36), np.uint8))
    options = ["-k", 3, "--mask", photos / "keep", "--truth", photos / "truth"]
    for inputs in lambda: [photos], lambda: [photos], lambda: photos.rglob("*.png"):
        assert run(*inputs(), out=photos / "out", options=options) == 0
        assert list(rows(photos / "out")) == [f"{number:03}.png" for number in range(5)]


def test_masked_pixels_leave_the_fit_and_the_fractions(tmp_path, out):
    keep = samples.half_transparent()[..., 3]
    for name in "good", "none", "small", "broken":
        save(tmp_path / "in" / f"{name}.png", samples.half_transparent()[..., :3])
    save(tmp_path / "keep/good_mask.png", keep)
    save(tmp_path / "keep/small.png", keep[1:])
    (tmp_path / "keep/broken.png").write_text("no image")
    options = ["-k", 2, "--mask", tmp_path / "keep"]
    assert run(tmp_path / "in", out=out, options=options) == 1
    reasons = {path: row["reason"] for path, row in rows(out).items()}
    assert "no mask" in reasons["none.png"]
    assert "48 x 31" in reasons["small.png"]
    assert "mask broken.png cannot be used" in reasons["broken.png"]
    np.testing.assert_array_equal(masks(out)["good.png"] > 0, keep > 0)
    assert areas(out, "good.png", "color") == ["#000000", "#c83c32"]
    assert areas(out, "good.png", "fraction") == ["0.25", "0.75"]

    keep[:4] = 0
    save(tmp_path / "keep/good_mask.png", keep)
    run(tmp_path / "in", out=out, options=options)
    np.testing.assert_array_equal(masks(out)["good.png"] > 0, keep > 0)


def test_an_ignored_colour_and_its_tolerance(tmp_path, out):
    image = samples.patches(32, 48)
    image[:8], image[8:16] = (0, 177, 64), (0, 177, 94)
    options = ["-k", 3, "--ignore-color", "#00b140"]
    for more, hidden in ([], 8), (["--ignore-tolerance", 30], 16):
        assert run(save(tmp_path / "leaf.png", image), out=out, options=options + more) == 0
        np.testing.assert_array_equal(masks(out)["leaf.png"] > 0, np.indices((32, 48))[0] >= hidden)
    assert naive.same_partition(masks(out)["leaf.png"][16:], STRIPES[16:])
    assert list(map(float, areas(out, "leaf.png", "fraction"))) == pytest.approx([1 / 3] * 3)


def test_larger_samples_and_the_full_run_reuse_a_sample(tmp_path, out):
    photos, taken = collection(tmp_path / "photos", 12), set()
    for sample, size in (["--sample", 3], 3), (["--sample", 5], 5), ([], 12), (["--sample", 99], 12):
        assert run(photos, out=out, options=["-k", 3, *sample]) == 0
        assert computed(out)["histogram"] == size - len(taken)
        assert taken <= set(rows(out))
        assert len(taken := set(masks(out))) == size


def test_python_takes_paths_and_names_what_is_none(photos, out):
    done = ifsce.run(photos / "000.png", out, k=3, workers=0, quiet=True)
    assert [key in done for key in (Path("000.png"), "./000.png", 0)] == [True, True, False]
    with pytest.raises(ifsce.UsageError, match="not ndarray"):
        ifsce.run([samples.patches()], out)
    with pytest.raises(ifsce.UsageError, match="max_pixels must be"):
        ifsce.read_image(photos / "000.png", max_pixels="many")


def test_flags_override_a_config_file(photos, out, tmp_path):
    config = tmp_path / "study.toml"
    config.write_text('k = 2\n\n  method = "kmeans" \nseed = 5\n', "utf-8-sig", newline="\r\n")
    assert run(photos, out=out, options=["--config", config, "-k", 3]) == 0
    settings = json.loads((out / "run.json").read_text())["settings"]
    assert (settings["k"], settings["method"], settings["seed"]) == (3, "kmeans", 5)


@pytest.mark.parametrize(
    ("line", "named"),
    [("treshold = 9", "treshold"), ("k = 0", "k must be"), ("fuzzifiers = [1, 2]", "fuzzi")],
)
def test_a_bad_config_stops_the_command_before_any_work(photos, out, tmp_path, capsys, line, named):
    (tmp_path / "study.toml").write_text(line)
    assert run(photos, out=out, options=["--config", tmp_path / "study.toml"]) == 2
    assert named in capsys.readouterr().err
    assert not out.exists()


def test_a_huge_file_is_refused_without_being_read(tmp_path, out, monkeypatch):
    files = {
        "mosaic.png": (samples.claiming_size(20_000, 20_000), "max_pixels"),
        "slide.tif": (samples.tiff(samples.patches()), "max_pixels"),
        "stack.tif": (samples.tiff(samples.stripes(), description="ImageJ=1\nslices=9000000"), "planes"),
        "slide.czi": (samples.REFUSED["slide.czi"][0](), "CZI"),
    }
    (folder := tmp_path / "in").mkdir()
    for name, (data, _) in files.items():
        with (folder / name).open("wb") as file:
            file.write(data)
            file.truncate(2**28)  # a hole, which takes no space
    read, opened = disk.Disk.read, []
    monkeypatch.setattr(disk.Disk, "read", lambda self, path: opened.append(path) or read(self, path))
    assert run(folder, out=out, options=["--max-pixels", 1000]) == 1
    for name, (_, cause) in files.items():
        assert cause in rows(out)[name]["reason"]
        with pytest.raises(ifsce.ImageError, match=cause):
            ifsce.read_image(folder / name, max_pixels=1000)
    assert not set(opened) & set(files)


@pytest.mark.parametrize("name", ["rgb.png", "rgb.jpg", "rgb.webp", "pyramid.tif"])
@pytest.mark.parametrize("head", [40, 2**17])
def test_a_huge_file_within_the_limit_is_read_however_long_its_header(tmp_path, monkeypatch, name, head):
    monkeypatch.setattr(pictures, "_LARGE_FILE", 0)
    monkeypatch.setattr(pictures, "_HEAD", head)
    (tmp_path / name).write_bytes(samples.SAME_PICTURE[name]())
    np.testing.assert_allclose(ifsce.read_image(tmp_path / name), samples.patches(), atol=4)
