"""Channels, stacks and maps through a run."""

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

import ifsce
from ifsce.cli.main import main
from ifsce.flows import driver
from ifsce.flows.discovery import listing
from ifsce.flows.jobs import headers
from ifsce.storage.backends import disk
from ifsce.storage.inputs.sources import tiff_samples
from tests.samples import UTM, geotiff, noise
from tests.scenes import collection, computed, masks, save, scene, table

SHAPE = (48, 64)


def run(inputs, out, **options):
    return ifsce.run(inputs, out, **{"k": 2, "workers": 0, "quiet": True} | options)


def square(left):
    truth = np.zeros(SHAPE, bool)
    truth[10:30, left : left + 16] = True
    return truth


def frame(truth, seed=0, height=2000):
    return np.random.default_rng(seed).normal(1000 + height * truth, 30).astype(np.uint16)


def stack(path, planes, axes, **metadata):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, np.array(planes), imagej=True, metadata={"axes": axes, **metadata})
    return path.parent


@pytest.fixture
def movie(tmp_path):
    planes = [[frame(square(4 * t + 20 * z), t + z) for z in range(2)] for t in range(3)]
    return stack(tmp_path / "in/cells.tif", planes, "TZYX")


def test_each_plane_is_an_image(movie, out):
    save(movie / "plain.png", scene(0))
    result = run(movie, out, batch_size=2)
    paths = [f"cells.tif/t0{t}z0{z}" for t in range(3) for z in range(2)]
    assert list(result) == list(masks(out)) == [*paths, "plain.png"]
    for row in table(out)[:-1]:
        t, z = int(row["t"]), int(row["z"])
        np.testing.assert_array_equal(np.array(Image.open(out / row["mask"])), square(4 * t + 20 * z) + 1)
        np.testing.assert_array_equal(result[row["path"]].labels, square(4 * t + 20 * z) + 1)
    assert table(out)[-1]["t"] == ""
    assert not any(computed(run(movie, out).out).values())
    assert main(["verify", str(out)]) == 0


def test_a_projection_keeps_time_apart_and_needs_no_prune(movie, out):
    run(movie, out)
    for planes in ("max", "mean"):
        run(movie, out, planes=planes)
        expected = {f"cells.tif/t0{t}": (square(4 * t) | square(4 * t + 20)) + 1 for t in range(3)}
        np.testing.assert_equal(masks(out), expected)
        assert computed(out)["histogram"] == 3


def test_a_sample_counts_planes(movie, out):
    assert [len(run(movie, out, sample=size)) for size in (2, 4, 1, None)] == [2, 4, 4, 6]


def test_planes_are_dropped_like_any_images(movie, out):
    run(movie, out)
    with pytest.raises(ifsce.UsageError, match=r"4 images.*on a sample"):
        run(movie, out, sample=2, k=3)
    with pytest.raises(ifsce.UsageError, match=r"6 images.*has no channel 2"):
        run(movie, out, channels="2")
    moved = movie.rename(movie.with_name("moved"))
    assert len(run(moved, out, sample=1)) == 6
    stack(moved / "cells.tif", [[frame(square(0))] * 2] * 2, "TZYX")
    assert "Dropped the results of 2 images" in run(moved, out).summary["notices"][0]


def test_the_planes_of_a_file_share_one_scale(tmp_path, out):
    result = run(
        stack(tmp_path / "in/a.tif", [frame(square(8), 0, 2000), frame(square(8), 1, 500)], "TYX"), out
    )
    bright, faint = (each.colors[:, 0].astype(int) for each in result.values())
    assert np.ptp(bright) == pytest.approx(4 * np.ptp(faint), rel=0.1)


def test_planes_are_scored_against_references_of_their_names(movie, out, tmp_path):
    save(tmp_path / "truth/cells/t01z00.png", square(4).astype(np.uint8))
    assert run(movie, out, truth=tmp_path / "truth").images["miou"].dropna().to_dict() == {2: 1.0}


def test_channels_are_chosen_by_number_or_name(tmp_path, out):
    pixels = np.array([frame(square(left), left) for left in (0, 16, 32, 48)])
    (folder := tmp_path / "in").mkdir()
    names = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP", "RFP", "Cy5"]}}
    tifffile.imwrite(folder / "a.ome.tif", pixels, photometric="minisblack", metadata=names)
    for channels, left in ("4", 48), ("gfp", 16):
        np.testing.assert_array_equal(
            run(folder, out, channels=channels)["a.ome.tif"].labels, square(left) + 1
        )
    assert "1 (DAPI), 2 (GFP)" in run(folder, out, channels="5").failures["a.ome.tif"]


def test_a_signal_in_one_band_of_many_is_found_by_one_projection_that_stays(tmp_path, out):
    def add(number):
        bands = [frame(square(8 * number) * (band == 5), 10 * number + band, 300) for band in range(7)]
        return stack(tmp_path / f"in/{number}.tif", bands, "CYX")

    for number in range(3):
        run(folder := add(number), out) if number else add(number)
    assert computed(out)["histogram"] == 1
    assert computed(run(folder.rename(tmp_path / "moved"), out).out)["histogram"] == 0
    (tmp_path / "moved").rename(folder)
    assert "doubled" in run(add(3), out).summary["notices"][0]
    for number, result in enumerate(run(folder, out).values()):
        assert max(np.mean((result.labels == label) == square(8 * number)) for label in (1, 2)) > 0.99


def test_three_channels_of_shared_classes_have_a_range_each(tmp_path, out):
    for number in range(3):
        bright = np.random.default_rng(number).normal(30_000, 4000, SHAPE).astype(np.uint16)
        dim = [frame(square(8 * number) * has, number + has, 300) for has in (0, 1)]
        folder = stack(tmp_path / f"in/{number}.tif", [bright, *dim], "CYX")
    for number, result in enumerate(run(folder, out, classes="collection").values()):
        assert max(np.mean((result.labels == label) == square(8 * number)) for label in (1, 2)) > 0.99


def test_a_stack_keeps_its_classes_when_it_gains_a_frame_and_mixes_with_photographs(tmp_path, out):
    for frames in (6, 7):
        folder = stack(tmp_path / "in/a.tif", [frame(square(4 * t), t) for t in range(frames)], "TYX")
        assert run(folder, out, classes="collection").summary["notices"] == []
    run(collection(folder, 4), out, classes="collection", refit=True)
    assert ifsce.open_run(out)["000.png"].k == 2


def test_a_map_s_mask_lies_in_place(tmp_path, out):
    place = {"crs": "EPSG:32615", "transform": rasterio.Affine(0.05, 0, 5e5, 0, -0.05, 43e5)}
    values = np.where(np.indices(SHAPE)[0] < 40, frame(square(8)), 0)
    with rasterio.open(
        tmp_path / "map.tif", "w", "GTiff", 64, 48, 1, dtype="uint16", nodata=0, **place
    ) as file:
        file.write(values, 1)
    run(tmp_path / "map.tif", out)
    with rasterio.open(out / table(out)[0]["mask"]) as mask:
        assert (mask.name[-11:], mask.crs, mask.transform, mask.nodata) == ("map.tif.tif", *place.values(), 0)
        np.testing.assert_array_equal(mask.read(1), (square(8) + 1) * (values > 0))
    assert main(["verify", str(out)]) == 0


def test_one_mask_and_a_crop_serve_every_image(movie, out):
    save(movie / "rig.png", np.indices(SHAPE)[1] < 50)  # among the images, and no input
    run(movie, out, mask=movie / "rig.png", crop="0,0,8,0")
    expected = np.zeros(SHAPE, bool)
    expected[:40, :50] = True
    assert [np.array_equal(mask > 0, expected) for mask in masks(out).values()] == [True] * 6


def test_a_negative_range_and_a_reference_without_ome(tmp_path, out):
    tifffile.imwrite(tmp_path / "a.ome.tif", frame(square(8)).astype(np.int16) - 2000)
    save(tmp_path / "truth/a.png", square(8).astype(np.uint8))
    flags = ["--range", "-1000,1000", "--truth", tmp_path / "truth", "-k", 2, "--workers", 0, "--out", out]
    assert main(["run", *map(str, [tmp_path / "a.ome.tif", *flags])]) == 0
    assert (ifsce.open_run(out).settings.range, table(out)[0]["miou"]) == ((-1000, 1000), "1.0")


def test_a_file_is_described_again_by_a_release_that_reads_it_otherwise(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.tif").write_bytes(geotiff(noise(channels=4), **UTM))
    monkeypatch.setattr(disk, "_CLOCK_STEP_NS", 0)  # so that the catalog is believed at once
    with monkeypatch.context() as earlier:
        earlier.setattr(tiff_samples, "_is_measured", lambda band: False)
        for module in headers, listing, driver:
            earlier.setattr(module, "DECODING", 2)
        assert not run(tmp_path / "in", tmp_path / "out")["a.tif"].labels.all()
    assert run(tmp_path / "in", tmp_path / "out")["a.tif"].labels.all()


def test_a_lone_image_of_many_bands_is_segmented_once(tmp_path):
    inputs = stack(tmp_path / "in/a.tif", [frame(square(4 * band), band) for band in range(5)], "CYX")
    run(inputs, tmp_path / "out")
    run(inputs, tmp_path / "out")
    assert not any(computed(tmp_path / "out").values())
