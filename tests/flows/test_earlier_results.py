"""No finished result is lost or replaced without the user's knowledge."""

import errno
import json
import shutil

import numpy as np
import pytest
import zarr

import ifsce
from ifsce.cli.main import main
from ifsce.flows.driver import Driver
from ifsce.flows.recording.display import tick_line
from ifsce.storage.backends import disk
from tests.scenes import computed, masks, published, save, scene, table


def run(inputs, out, **options):
    return ifsce.run(inputs, out, **{"k": 3, "workers": 0, "quiet": True} | options)


def fill(folder, seeds):
    for number, seed in enumerate(seeds):
        save(folder / f"{number}.png", scene(seed))
    return folder


def visible(out):
    files = (path for path in out.rglob("*") if path.is_file() and "runs" not in path.parts)
    return {path: path.read_bytes() for path in files}


def kept(out, name):
    return [path.read_bytes() for path in (out / "replaced").glob(name.replace(".", ".*."))]


def status(out, capsys):
    capsys.readouterr()
    main(["status", str(out)])
    return capsys.readouterr().out


@pytest.fixture
def photos(tmp_path, out):
    fill(tmp_path / "drive/a", range(2))
    fill(tmp_path / "drive/b", range(5))  # two of which are copies
    run(tmp_path / "drive", out)
    return tmp_path / "drive"


@pytest.mark.parametrize("prune", [False, True])
def test_a_drive_that_is_away_changes_nothing(photos, out, tmp_path, prune):
    (link := tmp_path / "link").symlink_to(photos)
    run(link, out)
    before = visible(out)
    photos.rename(tmp_path / "away")
    with pytest.raises(ifsce.IfsceError, match="drive is connected"):
        run(link, out, prune=prune)
    assert visible(out) == before


@pytest.mark.parametrize("folder", ["", "/a"])
def test_a_folder_that_cannot_be_listed_changes_nothing(photos, out, monkeypatch, folder):
    def children(path, real=disk._children):
        if path.endswith(f"drive{folder}"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    before = visible(out)
    monkeypatch.setattr(disk, "_children", children)
    with pytest.raises(ifsce.IfsceError, match="Nothing was changed"):
        run(photos, out)
    assert visible(out) == before


def test_a_drive_that_goes_during_a_run_fails_no_image(photos, out, tmp_path, monkeypatch):
    def segment(driver, real=Driver.segment):
        (photos / "c").rename(tmp_path / "away")
        (photos / "c").mkdir()
        real(driver)

    fill(photos / "c", [20, 21])
    with monkeypatch.context() as patch:
        patch.setattr(Driver, "segment", segment)
        with pytest.raises(ifsce.IfsceError, match="c have gone"):
            run(photos, out)
    assert ifsce.open_run(out).failures == {}
    assert len(masks(out)) == 7


def an_empty_mount_point(photos):
    shutil.rmtree(photos / "a")
    (photos / "a").mkdir()
    return photos, 2


def most_files(photos):
    for name in ("a/0", "b/0", "b/1", "b/2"):
        (photos / f"{name}.png").unlink()
    return photos, 4


def links_to_a_drive(photos):
    for path in (photos / "a").iterdir():
        path.unlink()
        path.symlink_to("away")
    return photos, 2


def other_images_of_the_same_names(photos):
    fill(photos.parent / "other/a", range(10, 12))
    return fill(photos.parent / "other/b", range(12, 17)).parent, 7


@pytest.mark.parametrize(
    "mishap", [an_empty_mount_point, most_files, links_to_a_drive, other_images_of_the_same_names]
)
def test_many_results_are_dropped_only_on_request(photos, out, capsys, mishap):
    before = visible(out)
    inputs, lost = mishap(photos)
    with pytest.raises(ifsce.UsageError, match=rf"results of {lost} images.*--prune"):
        run(inputs, out)
    assert main(["clean", str(out)]) == 0
    assert visible(out) == before
    assert (said := status(out, capsys)).startswith("Finished")
    assert "changed nothing" in said
    run(inputs, out, prune=True)
    assert f"Dropped the results of {lost} images" in capsys.readouterr().err
    assert kept(out, "areas.csv") == [before[out / "areas.csv"]]


def test_a_few_results_are_dropped_with_a_word_and_moved_ones_with_none(photos, out, capsys):
    (photos / "b/4.png").unlink()
    run(photos, out)
    assert capsys.readouterr().err == "Dropped the results of 1 image, b/4.png.\n"
    (photos / "a").rename(photos / "c")
    run(photos.rename(photos.with_name("moved")), out)
    assert capsys.readouterr().err == ""
    assert not (out / "replaced").exists()


@pytest.mark.parametrize("classes", ["image", "collection"])
def test_a_sample_removes_nothing(photos, out, classes):
    run(photos, out, classes=classes)
    before = published(out)
    run(photos, out, classes=classes, sample=2)
    assert published(out) == before
    with pytest.raises(ifsce.UsageError, match=r"on a sample.*--prune"):
        run(photos, out, sample=2, k=2)
    assert published(out) == before


def test_one_trial_may_follow_another(photos, tmp_path):
    for size, k, rows in (5, 3, 5), (2, 3, 5), (2, 2, 2):
        assert len(run(photos, tmp_path / "trial", sample=size, k=k)) == rows


def test_a_forgotten_flag_is_named_and_the_previous_tables_are_kept(photos, out, capsys):
    run(photos, out, ignore_color="white", smooth=True)
    shutil.rmtree(out / "replaced")
    before = visible(out)
    capsys.readouterr()
    (notice,) = run(photos, out, batch_size=2).summary["notices"]
    assert "--ignore-color was 255,255,255 and is now not given; --smooth was on and is now off." in notice
    assert capsys.readouterr().err == f"{notice}\n"
    for name in ("areas.csv", "images.csv", "run.json"):
        assert kept(out, name) == [before[out / name]]
    assert run(photos, out).summary["notices"] == []
    assert notice in status(out, capsys)


def test_a_forgotten_palette_leaves_out_and_comes_back_with_its_names(photos, out):
    run(photos, out, classes="collection")
    (file := out / "palette.json").write_text(file.read_text().replace("class 1", "soil"))
    run(photos, out, classes="collection")
    before, edited = published(out), file.read_bytes()
    for _ in range(2):
        run(photos, out)
        assert not file.exists()
    assert kept(out, "palette.json") == [edited]
    run(photos, out, classes="collection")
    assert published(out) == before
    assert not any(computed(out).values())


def test_corrections_are_named_wherever_a_run_reports(photos, out, capsys):
    for _ in range(2):  # the second time, `replaced/` has the same files already
        save(out / "masks/a/1.png.png", np.ones((24, 36), np.uint8))
        (out / "areas.csv").write_text("corrected")
        summary = run(photos, out).summary
        for said in capsys.readouterr().err, tick_line(summary), status(out, capsys):
            assert "replaced/, as edited or unknown to ifsce: areas.csv, masks/a/1.png.png." in said
    assert run(photos, out).summary["notices"] == []


def test_a_resumed_run_says_what_the_stopped_one_did(photos, out, capsys, monkeypatch):
    def publish(driver):
        raise KeyboardInterrupt

    save(out / "masks/a/1.png.png", np.ones((24, 36), np.uint8))
    with monkeypatch.context() as patch:
        patch.setattr(Driver, "publish", publish)
        with pytest.raises(KeyboardInterrupt):
            run(photos, out, k=2)
    capsys.readouterr()
    run(photos, out, k=2)
    changed, moved = capsys.readouterr().err.splitlines()
    assert "-k was 3 and is now 2" in changed
    assert "masks/a/1.png.png" in moved


def test_flagged_images_are_counted_wherever_a_run_reports(photos, out, capsys):
    run(photos, out, classes="collection")
    save(
        photos / "blue.png", np.where(np.indices((24, 36, 1))[0] < 12, [0, 0, 255], scene(0)).astype(np.uint8)
    )
    main(
        [
            "run",
            str(photos),
            "--out",
            str(out),
            "-k",
            "3",
            "--classes",
            "collection",
            "--quiet",
            "--workers",
            "0",
        ]
    )
    summary = json.loads((out / "run.json").read_text())
    assert "blue.png" in (flagged := [row["path"] for row in table(out) if row["reason"]])
    for said in capsys.readouterr().out, tick_line(summary), status(out, capsys):
        assert f"Flagged for a look: {len(flagged)} image" in said


def test_a_refused_palette_leaves_the_run_finished(photos, out, capsys):
    run(photos, out, classes="collection")
    (out / "palette.json").write_text("{")
    with pytest.raises(ifsce.UsageError):
        run(photos, out, classes="collection")
    assert status(out, capsys).startswith("Finished")


def test_zarr_browses_the_store_from_its_root(photos, out):
    run(photos, out, k=2)
    for _ in range(2):
        members = dict(zarr.open_group(out / "store.zarr", mode="r").members(max_depth=None))
        arrays = {path.parent.relative_to(out / "store.zarr").as_posix() for path in out.rglob("c.0")}
        assert {name for name, node in members.items() if isinstance(node, zarr.Array)} >= arrays != set()
        main(["clean", str(out)])
    assert len(list(out.glob("store.zarr/ensemble/*/zarr.json"))) == 1
