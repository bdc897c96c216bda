"""`--classes collection`, and what users do with `palette.json`."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import ifsce
from ifsce.cli.main import main
from tests.scenes import computed, masks, published, save, table

SOIL, LEAF, SAND = (95, 60, 40), (70, 150, 60), (215, 195, 150)


def plot(number, present=(1, 2, 3)):
    """Stripes of the three classes, under a light of its own, and their labels."""
    rng = np.random.default_rng(number)
    labels = np.repeat(rng.permutation(present), rng.integers(8, 24, len(present)))[None].repeat(32, axis=0)
    light = rng.uniform(0.7, 1.12) * rng.uniform(0.96, 1.04, 3)
    pixels = np.array([SOIL, LEAF, SAND])[labels - 1] * light + rng.normal(0, 4, (*labels.shape, 3))
    return pixels.clip(0, 255).astype(np.uint8), labels


PLOTS = {f"{n}.png": plot(n, {6: (1, 3), 7: (2,)}.get(n, (1, 2, 3))) for n in range(8)}


def run(photos, out, **options):
    return ifsce.run(photos, out, **{"classes": "collection", "k": 3, "workers": 0, "quiet": True} | options)


def edit(out, *changes):
    content = json.loads((out / "palette.json").read_text())
    for entry, change in zip(content["classes"], changes, strict=False):
        entry |= change
    (out / "palette.json").write_text(json.dumps(content))
    return (out / "palette.json").read_bytes()


def nothing_computed(out):
    return not any(computed(out).values())


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    for name, (pixels, _) in PLOTS.items():
        save(folder / "photos" / name, pixels)
    run(folder / "photos", folder / "out")
    return folder


@pytest.fixture
def photos(first, tmp_path):
    return shutil.copytree(first / "photos", tmp_path / "photos")


@pytest.fixture
def out(first, tmp_path):
    return shutil.copytree(first / "out", tmp_path / "out")


def test_a_label_means_the_same_under_every_light_and_an_absent_class_stays_absent(first):
    out = first / "out"
    for name, labels in masks(out).items():
        np.testing.assert_array_equal(labels, PLOTS[name][1])
    assert [row["k"] for row in table(out)] == [*"333333", "2", "1"]
    last = [(row["class"], float(row["fraction"])) for row in table(out, "areas.csv")[-3:]]
    assert last == [("1", 0), ("2", 1), ("3", 0)]
    assert len({(row["class"], row["color"]) for row in table(out, "areas.csv")}) == 3
    assert computed(out) == {"classified": 8}
    np.testing.assert_array_equal(ifsce.open_run(out)["6.png"].labels, PLOTS["6.png"][1])


def test_names_workers_and_batches_change_nothing(first, tmp_path):
    for number, (pixels, _) in enumerate(reversed(PLOTS.values())):
        save(tmp_path / "photos" / f"{number}.png", pixels)
    run(tmp_path / "photos", tmp_path / "out", workers=2, batch_size=3)
    assert (tmp_path / "out/palette.json").read_bytes() == (first / "out/palette.json").read_bytes()


def test_automatic_k_counts_the_classes_of_the_collection(photos, tmp_path):
    assert len(run(photos, tmp_path / "auto", k="auto", smooth=True).names) == 3


def test_an_edit_renames_recolours_and_merges_without_segmenting(photos, out):
    edited = edit(out, {"name": "=soil", "color": "red"}, {"name": "叶"}, {"name": " =soil"})
    result = run(photos, out)
    assert nothing_computed(out)
    assert (out / "palette.json").read_bytes() == edited
    for name, labels in masks(out).items():
        np.testing.assert_array_equal(labels, np.array([0, 1, 2, 1])[PLOTS[name][1]])
    with Image.open(out / "masks/0.png.png") as mask:
        assert mask.getpalette()[3:6] == [255, 0, 0]
    assert [row["name"] for row in table(out, "areas.csv")] == ["'=soil", "叶"] * 8
    assert list(result.areas["name"][:2]) == ifsce.open_run(out).names == ["=soil", "叶"]
    assert main(["verify", str(out)]) == 0


def test_a_new_name_alone_repaints_no_mask(photos, out):
    run(photos, out)
    stamps = [path.stat().st_ctime_ns for path in sorted((out / "masks").iterdir())]
    edit(out, {"name": "soil"})
    run(photos, out)
    assert table(out, "areas.csv")[0]["name"] == "soil"
    assert [path.stat().st_ctime_ns for path in sorted((out / "masks").iterdir())] == stamps


def test_classes_stay_fixed_as_the_folder_grows_and_a_strange_image_is_flagged(photos, out):
    edited, before = edit(out, {"name": "soil"}), masks(out)
    strange = plot(20)[0]
    strange[:16] = 30, 60, 250
    save(photos / "strange.png", strange)
    save(photos / "usual.png", plot(21)[0])
    assert run(photos, out).summary["unexplained"] == 1
    assert (out / "palette.json").read_bytes() == edited
    assert computed(out) == {"classified": 2}
    np.testing.assert_equal({name: masks(out)[name] for name in before}, before)
    flagged = {row["path"]: row["reason"] for row in table(out) if row["reason"]}
    assert flagged == {
        "7.png": "The frame is blank.",
        "strange.png": "The classes do not explain 50% of its pixels.",
    }
    assert min(table(out), key=lambda row: float(row["confidence"]))["path"] == "strange.png"

    run(photos, out, refit=True)
    assert computed(out) == {"classified": 10}
    assert [path.read_bytes() for path in (out / "replaced").glob("palette.*")] == [edited]


def test_a_refit_to_the_same_images_keeps_the_names_and_another_k_fits_again(photos, out):
    edit(out, {"name": "soil"})
    assert run(photos, out, refit=True).names[0] == "soil"
    assert run(photos, out, k=2).names == ["class 1", "class 2"]


def test_a_deleted_palette_comes_back(photos, out):
    edit(out, {"name": "soil"})
    run(photos, out)
    (out / "palette.json").unlink()
    assert run(photos, out).names[0] == "soil"
    assert json.loads((out / "palette.json").read_text())["classes"][0]["name"] == "soil"


def test_a_palette_outlives_its_store_and_can_be_fitted_again(photos, out):
    edited = edit(out, {"name": "soil"})
    shutil.rmtree(out / "store.zarr")
    assert run(photos, out).names[0] == "soil"
    assert run(photos, out, k=2).names == ["class 1", "class 2"]
    assert [path.read_bytes() for path in (out / "replaced").glob("palette.*")] == [edited]


def test_a_fit_to_a_sample_stands_only_if_it_was_edited(first, photos, tmp_path):
    for name in ("plain", "edited"):
        run(photos, tmp_path / name, sample=3)
    edit(tmp_path / "edited", {"name": "soil"})
    run(photos, tmp_path / "plain")
    assert published(tmp_path / "plain") == published(first / "out")
    assert run(photos, tmp_path / "edited").names[0] == "soil"


def test_a_palette_serves_other_images_and_segment(out, tmp_path):
    pixels, labels = plot(30, (3, 2))
    save(tmp_path / "new/a.png", pixels)
    save(tmp_path / "new/clear.png", np.zeros((4, 4, 4), np.uint8))
    other = ifsce.run(tmp_path / "new", tmp_path / "other", palette=out / "palette.json", workers=0)
    np.testing.assert_array_equal(other["a.png"].labels, labels)
    np.testing.assert_array_equal(ifsce.segment(pixels, palette=out / "palette.json").labels, labels)
    assert list(other.images["status"]) == ["ok", "empty"]
    assert (tmp_path / "other/palette.json").read_bytes() == (out / "palette.json").read_bytes()


def test_a_dark_16_bit_frame_keeps_the_scale_of_its_collection(tmp_path):
    frames = {
        "dark.tif": np.array([[800] * 8]),
        **{f"{n}.tif": np.array([[800] * n + [3300] * 4]) for n in (2, 3)},
    }
    for name, values in frames.items():
        save(tmp_path / "frames" / name, values.astype(np.uint16))
    result = run(tmp_path / "frames", tmp_path / "out", k=2)
    assert [result[name].pixels.tolist() for name in frames] == [[8, 0], [2, 4], [3, 4]]
    alone = ifsce.segment(frames["dark.tif"].astype(np.uint16), palette=tmp_path / "out/palette.json")
    assert alone.pixels.tolist() == [8, 0]


def test_a_broken_palette_stops_the_run_and_changes_nothing(photos, out):
    before = published(out)
    (out / "palette.json").write_text(
        text := (out / "palette.json").read_text().replace('"class 1"', "“soil”")
    )
    with pytest.raises(ifsce.UsageError, match="line 5, column 15"):
        run(photos, out)
    assert (published(out), (out / "palette.json").read_text()) == (before, text)


def test_somebody_else_s_palette_is_left_alone(photos, tmp_path):
    (theirs := tmp_path / "palette.json").write_text('["red"]')
    for options, message in ({}, "cannot be used as a palette"), ({"refit": True}, "in the way"):
        with pytest.raises(ifsce.UsageError, match=message):
            run(photos, tmp_path, **options)
    assert theirs.read_text() == '["red"]'


def test_files_that_cannot_be_read_are_reported_with_or_without_others(photos, tmp_path):
    (photos / "cut.png").write_bytes((photos / "0.png").read_bytes()[:200])
    assert list(run(photos, tmp_path / "some").failures) == ["cut.png"]
    assert list(run(photos / "cut.png", tmp_path / "none").failures) == ["cut.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "kmeans"}, "has no collection classes"),
        ({"k": 33}, "at most 32"),
        ({"classes": "image", "refit": True}, "refit is for collection"),
        ({"palette": "missing.json"}, "There is no file missing.json"),
        ({"palette": "out/palette.json", "k": 5}, "has 3 classes, not 5"),
        ({"palette": "out/palette.json", "refit": True}, "A palette fixes"),
    ],
)
def test_settings_that_disagree_are_refused(first, monkeypatch, options, message):
    monkeypatch.chdir(first)
    with pytest.raises(ifsce.UsageError, match=message):
        run("photos", "refused", **options)
    assert not (first / "refused").exists()


def test_names_given_to_a_sample_s_classes_outlive_the_file(photos, tmp_path):
    out, other = tmp_path / "named", tmp_path / "other"
    run(photos, out, sample=3)
    edit(out, {"name": "soil"})
    run(photos, out)
    (out / "palette.json").unlink()
    assert run(photos, out).names[0] == "soil"
    run(photos, other, palette=out / "palette.json")
    assert run(photos, other).names[0] == "soil"

    assert run(photos, out, k=2).names[0] == "class 1"
    (kept,) = (out / "replaced").glob("palette.*")
    assert json.loads(kept.read_text())["classes"][0]["name"] == "soil"


def test_an_edited_palette_that_is_moved_back_is_kept_again(photos, out):
    edited = edit(out, {"color": "red"})
    for _ in range(2):
        run(photos, out, k=2)
        (kept,) = (out / "replaced").glob("palette.*")
        assert kept.read_bytes() == edited
        kept.replace(out / "palette.json")


def test_the_closing_lines_name_the_palette_whose_edits_count(first, tmp_path, capsys):
    given = first / "out/palette.json"
    main(["run", str(first / "photos"), "--out", str(tmp_path), "--palette", str(given), "--workers", "0"])
    assert f"or in {given}." in capsys.readouterr().out


@pytest.mark.parametrize("k", [3, "auto"])
def test_a_blank_first_frame_does_not_fix_the_classes(photos, tmp_path, k):
    save(tmp_path / "growing/blank.png", np.full((8, 8, 3), SOIL, np.uint8))
    assert len(run(tmp_path / "growing", tmp_path / "out", k=k).names) == 1
    shutil.copytree(photos, tmp_path / "growing", dirs_exist_ok=True)
    np.testing.assert_array_equal(
        run(tmp_path / "growing", tmp_path / "out", k=k)["0.png"].labels, PLOTS["0.png"][1]
    )


def test_a_damaged_summary_is_named(out):
    (out / "run.json").write_text("{")
    with pytest.raises(ifsce.StoreError, match=r"run\.json is damaged"):
        ifsce.open_run(out)


def test_an_ignored_class_is_left_out_without_segmenting(photos, out):
    edit(out, {"ignore": True})
    result = run(photos, out)
    assert nothing_computed(out)
    for name, labels in masks(out).items():
        np.testing.assert_array_equal(labels, np.array([0, 0, 2, 3])[PLOTS[name][1]])
    counts = np.bincount(PLOTS["0.png"][1].ravel())[2:]
    np.testing.assert_allclose(result["0.png"].fractions, [0, *counts / counts.sum()])
    assert {row["class"] for row in table(out, "areas.csv")} == {"2", "3"}


def test_notes_survive_every_rewrite(photos, out, tmp_path):
    content = json.loads(edit(out, {"note": "by the gate"}, {"note": {"seen": [1, 2]}})) | {"note": "June"}
    (out / "palette.json").write_text(json.dumps(content))
    run(photos, tmp_path / "other", palette=out / "palette.json")
    run(photos, out, classes="image")
    run(photos, out)
    (out / "palette.json").unlink()
    run(photos, out, refit=True)
    for folder in out, tmp_path / "other":
        assert json.loads((folder / "palette.json").read_text()) == content


@pytest.mark.parametrize("is_named", [False, True])
def test_classes_are_fitted_again_as_the_folder_outgrows_them_unless_edited(first, tmp_path, is_named):
    photos, out = tmp_path / "photos", tmp_path / "out"
    # As a file that is half copied is read: grey below the last row that has arrived.
    save(photos / "0.png", np.vstack([PLOTS["0.png"][0][:4], np.full_like(PLOTS["0.png"][0], 128)]))
    run(photos, out)
    before = edit(out, {"name": "soil"}) if is_named else (first / "out/palette.json").read_bytes()
    shutil.copytree(first / "photos", photos, dirs_exist_ok=True)
    assert any("outgrown the 1 image" in each for each in run(photos, out).summary["notices"]) != is_named
    assert (out / "palette.json").read_bytes() == before

    save(photos / "8.png", plot(8)[0])
    assert (run(photos, out).summary["notices"], computed(out)) == ([], {"classified": 1})


def test_a_given_palette_is_not_outgrown(first, tmp_path):
    for number in range(3):
        save(tmp_path / f"new/{number}.png", plot(40 + number)[0])
        run(tmp_path / "new", tmp_path / "out", palette=None if number else first / "out/palette.json")
    assert (tmp_path / "out/palette.json").read_bytes() == (first / "out/palette.json").read_bytes()


def test_empty_frames_stay_out_of_the_fit_and_are_flagged(first, photos, tmp_path):
    day, noise = PLOTS["0.png"][0], np.random.default_rng(0).normal(0, 2, PLOTS["0.png"][0].shape)
    stamped = day // 16
    stamped[:2, :12] = 255
    frames = {
        "black.night.png": day // 12,
        "black.stamped.png": stamped,
        "black.cap.png": 0 * day,
        "burnt out.png": 255 - (255 - day) // 20,
        "blank.png": (128 + noise).astype(np.uint8),
    }
    for name, pixels in frames.items():
        save(photos / name, pixels)
    run(photos, out := tmp_path / "out")
    assert (out / "palette.json").read_bytes() == (first / "out/palette.json").read_bytes()
    reasons = {row["path"]: row["reason"] for row in table(out) if row["path"] in frames}
    assert reasons == {name: f"The frame is {name.split('.')[0]}." for name in frames}


def deep(number, gain=1.0):
    rng = np.random.default_rng(number)
    labels = 1 + (rng.random((8, 8)) < 0.2).repeat(8, axis=0).repeat(8, axis=1)
    return (32768 + gain * rng.normal(labels * 300, 15)).astype(np.uint16), labels


def test_a_hot_pixel_does_not_set_the_scale_and_a_frame_beyond_it_is_flagged(tmp_path):
    for number in range(3):
        pixels = deep(number)[0]
        pixels[5, 5] = 65535
        save(tmp_path / f"frames/{number}.tif", pixels)
    result = run(tmp_path / "frames", tmp_path / "out", k=2)
    assert all((result[f"{n}.tif"].labels != deep(n)[1]).sum() <= 1 for n in range(3))
    assert result.summary["flagged"] == 0
    save(tmp_path / "frames/lit.tif", deep(3, gain=4)[0])
    assert run(tmp_path / "frames", tmp_path / "out", k=2).summary["flagged"] == 1
