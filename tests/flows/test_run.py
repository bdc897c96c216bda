"""What a run writes, and what a later run reuses."""

import json
import os
import shutil

import numpy as np
import pytest
import zarr
from PIL import Image

import ifsce
from ifsce.flows import fan_out
from ifsce.storage.backends import disk
from tests.scenes import collection, computed, masks, published, save, scene, table

STAGES = ["histogram", "memberships", "nystrom", "members", "ensemble"]


def run(inputs, out, **options):
    return ifsce.run(inputs, out, **{"k": 3, "method": "ifsce-paper", "workers": 0} | options)


@pytest.fixture(autouse=True)
def _trust_new_stamps(monkeypatch):
    """Otherwise files this young would always be read again, and stamps would go untested."""
    monkeypatch.setattr(disk, "_CLOCK_STEP_NS", 0)


def test_masks_and_tables_agree_with_segment(photos, out):
    run(photos, out)
    rows, areas = table(out), table(out, "areas.csv")
    assert [row["path"] for row in rows] == [f"{n:03}.png" for n in range(5)]
    for row in rows:
        pixels = ifsce.read_image(photos / row["path"])
        labels = masks(out)[row["path"]]
        np.testing.assert_array_equal(labels, ifsce.segment(pixels, k=3, method="ifsce-paper").labels)
        assert (row["status"], row["width"], row["height"], row["k"]) == ("ok", "36", "24", "3")
        with Image.open(out / "masks" / f"{row['path']}.png") as mask:
            painted = np.array(mask.convert("RGB"))
        own = [area for area in areas if area["path"] == row["path"]]
        assert [area["class"] for area in own] == ["1", "2", "3"]
        for area in own:
            inside = labels == int(area["class"])
            color = list(bytes.fromhex(area["color"][1:]))
            assert int(area["pixels"]) == inside.sum()
            assert float(area["fraction"]) == pytest.approx(inside.mean())
            assert color == pytest.approx(pixels[inside].mean(axis=0), abs=0.51)
            assert (painted[inside] == color).all()


def test_the_summary(photos, out):
    (photos / "notes.txt").write_text("plot 7")
    returned = run(photos, out).summary
    summary = json.loads((out / "run.json").read_text())
    assert summary == returned == ifsce.open_run(out).summary
    assert summary["images"] == {"ok": 5, "empty": 0, "failed": 0}
    assert summary["stages"] == {name: {"computed": 5, "reused": 0} for name in STAGES}
    assert (summary["settings"]["k"], summary["passed_over"]) == (3, 1)


def test_every_checkpoint_reads_back(photos, out):
    run(photos, out, batch_size=2)
    stored = ifsce.open_run(out)["003.png"]
    fresh = ifsce.segment(scene(3), k=3, method="ifsce-paper")
    np.testing.assert_equal(vars(stored.histogram), vars(fresh.histogram))
    np.testing.assert_equal(stored.confidence, fresh.confidence)
    assert len(stored.memberships) == 36
    for name in ("memberships", "nystrom", "members"):
        assert list(getattr(stored, name)) == list(getattr(fresh, name)) != []
        for pair in getattr(fresh, name):
            np.testing.assert_equal(getattr(stored, name)[pair], getattr(fresh, name)[pair])


def test_a_batch_is_a_plain_zarr_group(photos, out):
    run(photos, out)
    (path,) = out.glob("store.zarr/histogram/*/data/*-*")
    group = zarr.open_group(path, mode="r")
    assert group.metadata.zarr_format == 3
    assert group["counts"][:].sum() == group["index"].size == 5 * 24 * 36


def test_a_second_run_computes_and_rewrites_nothing(photos, out):
    run(photos, out)
    stamps = {name: (out / name).stat().st_mtime_ns for name in published(out)}
    assert run(photos, out).summary["stages"] == {name: {"computed": 0, "reused": 5} for name in STAGES}
    assert stamps == {name: (out / name).stat().st_mtime_ns for name in published(out)}


def test_a_replaced_file_recomputes_only_itself(photos, out):
    path = save(photos / "plot.bmp", scene(50))
    run(photos, out)
    before = path.stat()
    save(path, scene(51))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    run(photos, out)
    assert computed(out) == dict.fromkeys(STAGES, 1)
    expected = ifsce.segment(scene(51), k=3, method="ifsce-paper").labels
    np.testing.assert_array_equal(masks(out)["plot.bmp"], expected)


@pytest.mark.parametrize(
    ("change", "reused"),
    [({"k": 2}, 1), ({"best_pairs": 2}, 2), ({"threshold": 500}, 0), ({"batch_size": 1}, 5)],
)
def test_a_new_setting_reuses_the_stages_before_it(photos, out, tmp_path, change, reused):
    run(photos, out)
    first = published(out)
    run(photos, out, **change)
    assert list(computed(out).values()) == [0] * reused + [5] * (5 - reused)
    run(photos, tmp_path / "fresh", **change)
    assert published(out) == published(tmp_path / "fresh")
    run(photos, out)
    assert not any(computed(out).values())
    assert published(out) == first


def test_renamed_copied_and_removed_files_leave_nothing_stale(photos, out, tmp_path):
    save(photos / "old" / "deep" / "x.png", scene(9))
    run(photos, out)
    (photos / "old").rename(photos / "new")
    (photos / "001.png").unlink()
    shutil.copy(photos / "000.png", photos / "copy.png")
    run(photos, out)
    assert not any(computed(out).values())
    run(photos, tmp_path / "fresh")
    assert published(out) == published(tmp_path / "fresh")
    assert computed(tmp_path / "fresh")["histogram"] == 5  # of six files
    assert not (out / "masks" / "old").exists()


def test_bad_files_fail_alone_and_are_tried_again(photos, out):
    whole = save(photos / "half.jpg", scene(7, (96, 96))).read_bytes()
    run(photos, out)
    (photos / "half.jpg").write_bytes(whole[: len(whole) // 2])
    (photos / "empty.png").touch()
    (photos / "text.png").write_text("not an image")
    (photos / "link.png").symlink_to("nowhere.png")
    (photos / ("n" * 250 + ".png")).write_bytes((photos / "000.png").read_bytes())
    result = run(photos, out)
    failed = {row["path"]: row["reason"] for row in table(out) if row["status"] == "failed"}
    assert failed == result.failures
    assert len(failed) == len(set(failed.values())) == 5
    assert list(result) == list(masks(out)) == [f"{n:03}.png" for n in range(5)]
    with pytest.raises(KeyError, match="broken"):
        result["link.png"]
    (photos / "half.jpg").write_bytes(whole)
    assert "half.jpg" in run(photos, out)


def test_a_transparent_image_is_empty(tmp_path, out):
    run(save(tmp_path / "clear.png", np.zeros((4, 6, 4), np.uint8)), out)
    assert [(row["status"], row["k"]) for row in table(out)] == [("empty", "0")]
    np.testing.assert_array_equal(masks(out)["clear.png"], np.zeros((4, 6)))
    assert table(out, "areas.csv") == []


def test_a_file_that_changes_mid_run_is_not_stored_under_its_old_id(photos, out, monkeypatch):
    batches = fan_out.plan.batches

    def change_then_plan(*arguments):
        save(photos / "002.png", scene(99))
        return batches(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(fan_out.plan, "batches", change_then_plan)
        assert "changed" in run(photos, out).failures["002.png"]
    save(photos / "002.png", scene(2))
    run(photos, out)
    assert computed(out)["histogram"] == 1
    expected = ifsce.segment(scene(2), k=3, method="ifsce-paper").labels
    np.testing.assert_array_equal(masks(out)["002.png"], expected)


def test_awkward_names_stay_text(tmp_path, out):
    names = ["a b.png", "é 葉.png", 'a,"b".png', "<b>&#1%20.png", "[1].png", "=1+1.png", "-x.png", "a\nb.png"]
    for name in names:
        save(tmp_path / "in [1]" / name, scene(0))
    result = run(tmp_path / "in [1]", out)
    paths = [row["path"] for row in table(out)]
    assert paths == [f"./{name}" if name[0] in "=-" else name for name in sorted(names)]
    assert set(masks(out)) == set(names)
    assert all(result[path].k == 3 for path in paths)


def test_a_name_that_is_not_utf8(photos, out):
    save(photos / os.fsdecode(b"caf\xe9.png"), scene(8))
    assert len(run(photos, out)) == len(table(out)) == len(masks(out)) == 6


@pytest.mark.parametrize("damage", ["delete", "truncate", "flip"])
@pytest.mark.parametrize(
    "target", ["histogram/*/data/*/index/c*", "ensemble/*/done/[!z]*.json", "runs/catalog.json"]
)
def test_damage_is_never_read_and_is_repaired(photos, out, damage, target):
    run(photos, out)
    expected = published(out)
    (path,) = out.glob(f"store.zarr/{target}")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    if damage == "delete":
        path.unlink()
    else:
        path.write_bytes(data if damage == "flip" else data[: len(data) // 2])
    with pytest.raises(ifsce.StoreError):
        ifsce.open_run(out)["000.png"].labels.sum()
    (out / "masks" / "000.png.png").unlink()
    run(photos, out)
    assert published(out) == expected
    np.testing.assert_array_equal(ifsce.open_run(out)["000.png"].labels, masks(out)["000.png"])


def test_files_of_others_are_never_touched(photos, out):
    run(photos, out)
    theirs = {
        out / "notes.txt": b"mine",
        out / "masks" / "kept.png": (out / "masks/000.png.png").read_bytes(),
    }
    for path, data in theirs.items():
        path.write_bytes(data)
    run(photos, out, k=2)
    assert {path: path.read_bytes() for path in theirs} == theirs


@pytest.mark.parametrize("name", ["images.csv", "run.json", "masks/001.png.png"])
def test_a_file_in_the_way_stops_the_run(photos, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    for _ in range(2):
        with pytest.raises(ifsce.UsageError, match=name):
            run(photos, out)
    assert (out / name).read_text() == "mine"


@pytest.mark.parametrize("k", [2, 3])
def test_edited_results_are_set_aside(photos, out, tmp_path, k):
    run(photos, out)
    save(out / "masks" / "001.png.png", np.ones((24, 36), np.uint8))
    (out / "areas.csv").write_text("my notes")
    edits = {(out / name).read_bytes() for name in ("masks/001.png.png", "areas.csv")}
    run(photos, out, k=k)
    run(photos, tmp_path / "fresh", k=k)
    assert published(out) == published(tmp_path / "fresh")
    assert {path.read_bytes() for path in (out / "replaced").rglob("*.????????.*")} == edits


def test_with_the_store_gone_no_mask_of_other_settings_stays(photos, out):
    run(photos, out)
    shutil.rmtree(out / "store.zarr")
    (photos / "001.png").unlink()
    gone = shutil.copy(out / "masks/001.png.png", out / "masks/mine.png").read_bytes()
    run(photos, out, k=2)
    assert set(masks(out)) == {"000.png", "002.png", "003.png", "004.png", "mine"}
    assert [path.read_bytes() for path in (out / "replaced/masks").iterdir()] == [gone]


@pytest.mark.parametrize("below", ["", "a", "a/b"])
def test_a_file_cannot_be_the_output_folder(photos, below):
    with pytest.raises(ifsce.UsageError, match=r"000\.png is not a folder"):
        run(photos, photos / "000.png" / below)


def test_a_newer_store_is_refused(photos, out):
    run(photos, out)
    root = out / "store.zarr" / "zarr.json"
    root.write_text(root.read_text().replace('"ifsce_format": 2', '"ifsce_format": 99'))
    for call in (lambda: run(photos, out), lambda: ifsce.open_run(out)):
        with pytest.raises(ifsce.UsageError, match="format 99"):
            call()


def test_a_moved_output_still_opens_and_resumes(photos, out, tmp_path):
    run(photos, out)
    moved = shutil.move(out, tmp_path / "moved")
    assert ifsce.open_run(moved)["000.png"].k == 3
    run(collection(tmp_path / "elsewhere", 5), moved)
    assert not any(computed(moved).values())


@pytest.mark.parametrize("method", ["ifsce", "ifsce-paper"])
def test_the_store_is_small(data, out, method):
    ifsce.run(data / "bsds500/val/images", out, k=4, method=method, workers=2)
    sizes = [path.stat().st_size for path in (out / "store.zarr").rglob("*") if path.is_file()]
    assert len(sizes) < 2 * 100
    assert sum(sizes) < 100 * 481 * 321
