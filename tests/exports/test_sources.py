"""What is exported when the masks, the originals or the run are not as the run left them."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

import ifsce
from ifsce.cli.main import main
from ifsce.flows.export import export
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs.exports import FORMATS
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.commits import Store
from tests.exports import readers
from tests.exports.runs import files, painted, speckle
from tests.scenes import COMMAND, collection, save, scene


def run(photos, out, **options):
    return ifsce.run(photos, out, **{"k": 3, "workers": 0, "quiet": True} | options)


def examples(remarks):
    return [remark.examples for remark in remarks.values()]


def test_masks_that_are_not_the_runs_give_way_to_its_checkpoints(photos, out, tmp_path):
    run(photos, out, k=2)
    stale = (out / "masks/003.png.png").read_bytes()
    run(photos, out)
    for format in FORMATS:
        export(out, format, tmp_path / "before" / format)

    with Image.open(out / "masks/000.png.png") as image:
        image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(out / "masks/000.png.png")
    os.truncate(out / "masks/001.png.png", 60)
    (out / "masks/002.png.png").unlink()
    (out / "masks/003.png.png").write_bytes(stale)
    left = files(out)
    for format in FORMATS:
        exported = export(out, format, tmp_path / "after" / format)
        assert (examples(exported.remarks), exported.left_out) == ([[f"00{n}.png" for n in range(4)]], {})
    assert files(tmp_path / "after") == files(tmp_path / "before")
    assert files(out) == left


def test_a_copy_of_out_needs_no_checkpoints_but_a_lost_mask_does(photos, out, tmp_path):
    run(photos, out)
    export(out, "coco", tmp_path / "whole.json")
    copy = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns("data", "001.png.png"))
    exported = export(copy, "coco", tmp_path / "copy.json")
    assert (examples(exported.left_out), exported.remarks) == ([["001.png"]], {})
    whole = readers.coco(tmp_path / "whole.json")
    del whole["001.png"]
    assert readers.coco(tmp_path / "copy.json") == whole


def test_a_run_that_overtakes_an_export_stops_it(photos, out, tmp_path, monkeypatch):
    run(photos, out)
    stream = Catalog.stream

    def overtaken(store):
        monkeypatch.undo()
        catalog, items = stream(store)
        items = list(items)
        run(photos, out, k=2)
        return catalog, iter(items)

    monkeypatch.setattr(Catalog, "stream", overtaken)
    with pytest.raises(ifsce.IfsceError, match="A run changed"):
        export(out, "coco", tmp_path / "coco.json")
    assert not (tmp_path / "coco.json").exists()


def test_an_unfinished_run_is_refused(tmp_path):
    out = painted(tmp_path, {"1.png": speckle(1), "2.png": speckle(2)})
    catalog = Catalog.load(store := Store(open_folder(out)))
    catalog.items[1].outcome = None
    catalog.save(store)
    with pytest.raises(ifsce.UsageError, match="has not finished"):
        export(out, "voc", tmp_path / "voc")
    assert not (tmp_path / "voc").exists()


@pytest.mark.parametrize("format", FORMATS)
def test_a_changed_original_is_left_out_and_a_touched_one_is_not(tmp_path, format):
    out = painted(tmp_path, {"1.png": speckle(1), "2.png": speckle(2)})
    (tmp_path / "photos/1.png").touch()
    save(tmp_path / "photos/2.png", speckle(3).astype(np.uint8))
    exported = export(out, format, tmp_path / "export")
    assert (exported.images, examples(exported.left_out)) == (1, [["2.png"]])
    assert "has changed" in next(iter(exported.left_out))


def test_inputs_with_masks_are_checked_with_them(photos, out, tmp_path):
    for number in range(5):
        save(tmp_path / f"keep/{number:03}.png", np.tril(np.full((24, 36), 255, np.uint8), 20))
    run(photos, out, mask=tmp_path / "keep")
    save(photos / "000.png", scene(9))
    save(tmp_path / "keep/001.png", np.full((24, 36), 255, np.uint8))
    (tmp_path / "keep/002.png").unlink()
    exported = export(out, "ome-zarr", tmp_path / "zarr")
    assert (examples(exported.left_out), examples(exported.remarks)) == (
        [["000.png", "001.png"]],
        [["002.png"]],
    )


def test_originals_that_have_moved(tmp_path):
    out = painted(tmp_path, {"1.png": speckle(1)})
    export(out, "ome-zarr", tmp_path / "zarr")
    before = files(tmp_path / "zarr")
    moved = (tmp_path / "photos").rename(tmp_path / "moved")
    exported = export(out, "coco", tmp_path / "coco.json")
    assert (exported.images, examples(exported.remarks)) == (1, [["1.png"]])
    with pytest.raises(ifsce.IfsceError, match=r"No image can be exported.*--images"):
        export(out, "ome-zarr", tmp_path / "zarr")
    assert files(tmp_path / "zarr") == before
    assert export(out, "ome-zarr", tmp_path / "again", images=moved).remarks == {}
    assert files(tmp_path / "again") == before


@pytest.mark.parametrize(
    ("format", "name"), [("coco", "\udcff.png"), ("voc", "two\nlines.png"), ("ome-zarr", "x" * 246 + ".png")]
)
def test_a_name_that_a_format_cannot_hold_costs_only_its_image(tmp_path, format, name):
    exported = export(painted(tmp_path, {"1.png": speckle(1), name: speckle(2)}), format, tmp_path / "export")
    assert (exported.images, examples(exported.left_out)) == (1, [[name]])


def test_an_export_among_the_inputs_is_not_input(photos, out):
    run(photos, out)
    for format in FORMATS:
        export(out, format, photos / "exports" / format)
        export(out, format, out / format)
    again = run(photos, out)
    assert (len(again), again.failures) == (5, {})


def test_the_command_says_what_it_did_and_what_comes_next(tmp_path, out, capsys):
    photos = collection(tmp_path / "photos", 2)
    run(photos, out)
    call = ["export", str(out), "--format", "label-studio", "--to", str(tmp_path / "tasks.json")]
    assert main(call) == 0
    shown = capsys.readouterr()
    assert shown.out.startswith(f"Exported 2 images to {tmp_path / 'tasks.json'}.\n")
    assert '<Label value="class 3"' in shown.out
    assert "Exporting: 0 of 2 images" in shown.err

    for number in range(12):
        (photos / f"\x1b{number:02}.png").write_text("no image")
    run(photos, out)
    assert main([*call, "--quiet"]) == 1
    shown = capsys.readouterr()
    assert "Not exported, 12 images: The run has no result" in shown.out
    assert "  \\x1b09.png\n  and 2 more\n" in shown.out
    assert shown.err == ""


def test_it_warns_of_classes_that_do_not_compare_or_are_not_yet_the_palettes(photos, out, tmp_path):
    def cautions():
        return export(out, "coco", tmp_path / "coco.json").advice[:-2]

    run(photos, out)
    assert "classes of its own" in cautions()[0]
    run(photos, out, classes="collection")
    assert cautions() == []
    (out / "palette.json").write_text((out / "palette.json").read_text().replace("class 2", "leaf"))
    assert "repeat the run" in cautions()[0]
    run(photos, out, classes="collection")
    assert cautions() == []
    assert "leaf" in readers.coco(tmp_path / "coco.json")["000.png"]


def test_a_wrong_call_gets_one_line(tmp_path, capsys):
    out = painted(tmp_path, {"1.png": speckle(1)})
    before = files(tmp_path)
    for source, format, *more in [
        (out, "yolo"),
        (tmp_path, "coco"),
        (out, "coco", "--images", "nowhere"),
        (out, "coco", "--image-url", "photos/"),
        (out, "ome-zarr", "--to", str(tmp_path / "new.zip")),
    ]:
        assert main(["export", str(source), "--format", format, "--to", str(tmp_path / "new"), *more]) == 2
        assert len(capsys.readouterr().err.splitlines()) == 1
    assert files(tmp_path) == before


def test_help_lists_the_formats_without_loading_them():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "export", "-h"], capture_output=True
    )
    assert b"{coco,geojson,label-studio,ome-zarr,voc}" in done.stdout
    assert b"numpy" not in done.stderr


def test_an_image_of_floats_keeps_them(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", (scene(0) / 255).astype("f4"), photometric="rgb")
    ifsce.run(tmp_path / "a.tif", tmp_path / "out", k=3, quiet=True)
    export(tmp_path / "out", "ome-zarr", tmp_path / "zarr", quiet=True)
    planes = zarr.open_array(tmp_path / "zarr/a.tif.ome.zarr/0", mode="r")[:]
    np.testing.assert_array_equal(planes, np.moveaxis(scene(0) / 255, 2, 0).astype("f4"))
