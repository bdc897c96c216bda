"""Images that are segmented in tiles. Here that starts at half a megapixel."""

import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import ifsce
from ifsce.cli.main import main
from ifsce.flows import plan
from ifsce.flows.jobs import headers
from ifsce.flows.jobs.mosaic import mosaic
from ifsce.flows.jobs.tiles import PaintingTiles
from ifsce.pipeline.metrics import score
from ifsce.storage.backends.disk import Disk
from ifsce.storage.inputs.sources import Window
from ifsce.storage.store import previews
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.commits import Store
from tests.paintings import painting
from tests.scenes import computed, published, save, table

SHAPE = (1100, 1300)
MASK = "masks/slide.tif.tif"


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(headers, "LARGE", 500_000)
    monkeypatch.setattr(plan, "BATCH_PIXELS", 600_000)


@pytest.fixture(scope="module")
def painted():
    return painting(3, 3, noise=22, shape=SHAPE)


@pytest.fixture
def slide(tmp_path, painted):
    (tmp_path / "in").mkdir()
    with tifffile.TiffWriter(tmp_path / "in/slide.tif") as file:
        file.write(painted[0], tile=(256, 256), subifds=1)
        file.write(painted[0][::2, ::2], tile=(256, 256), subfiletype=1)
    return tmp_path / "in"


def run(inputs, out, **options):
    return ifsce.run(inputs, out, **{"k": 3, "workers": 0, "quiet": True, "tile_size": 512} | options)


@pytest.mark.parametrize("options", [{}, {"smooth": True}, {"method": "kmeans"}, {"classes": "collection"}])
def test_tiles_leave_no_seams(slide, painted, tmp_path, options):
    small, large = (run(slide, tmp_path / str(size), tile_size=size, **options) for size in (512, 2048))
    assert published(small.out) == published(large.out)
    labels, result = tifffile.imread(tmp_path / "512" / MASK), ifsce.open_run(small.out)["slide.tif"]
    whole = ifsce.segment(painted[0], 3, **{name: options[name] for name in options.keys() - {"classes"}})
    assert score(labels, [painted[1]])["accuracy"] > score(whole.labels, [painted[1]])["accuracy"] - 0.01
    np.testing.assert_array_equal(result.labels, labels)
    assert (
        result.pixels.tolist() == np.bincount(labels.ravel())[1:].tolist() == small.areas["pixels"].tolist()
    )
    assert result.confidence.mean(dtype=float) == pytest.approx(result.mean_confidence, abs=1e-4)


def test_tiles_and_strips_get_the_labels_of_the_whole_image(slide, painted, out):
    tifffile.imwrite(slide / "strips.tif", painted[0], rowsperstrip=16, compression="zstd")
    save(slide / "small.png", painted[0][:200, :200])
    run(slide, out, classes="collection", smooth=True)
    whole = ifsce.segment(painted[0], palette=out / "palette.json", smooth=True).labels
    for name in ("slide", "strips"):
        np.testing.assert_array_equal(tifffile.imread(out / f"masks/{name}.tif.tif"), whole)


def test_a_stopped_run_resumes_within_the_image(slide, out, tmp_path, monkeypatch):
    done, commits = [], []

    def paint(job, real=PaintingTiles.__call__):
        if len(done) == 2:
            raise KeyboardInterrupt
        done.append(len(job.tiles))
        return real(job)

    with monkeypatch.context() as patch:
        patch.setattr(PaintingTiles, "__call__", paint)
        with pytest.raises(KeyboardInterrupt):
            run(slide, out)
    assert not (out / MASK).exists()
    assert main(["clean", str(out)]) == 0
    with monkeypatch.context() as patch:
        patch.setattr(
            Store, "commit", lambda *given, real=Store.commit: commits.extend(given[2]) or real(*given)
        )
        run(slide, out)
    assert len(commits) == 9 - sum(done) > 0
    assert published(out) == published(run(slide, tmp_path / "undisturbed").out)


def test_upkeep_knows_the_tiles(slide, out, capsys):
    expected = published(run(slide, out).out)
    assert main(["clean", str(out)]) == main(["verify", str(out)]) == 0
    assert "nothing to free" in capsys.readouterr().out
    damaged = bytearray(expected[MASK])
    damaged[len(damaged) // 2] ^= 1
    (out / MASK).write_bytes(damaged)
    assert main(["verify", str(out)]) == 1
    assert not any(computed(run(slide, out).out).values())
    assert published(out) == expected
    shutil.rmtree(next(out.glob("store.zarr/classified/*/done")))
    assert main(["verify", str(out)]) == 1
    run(slide, out)
    assert main(["verify", str(out)]) == 0


def test_a_preview_is_taken_as_the_tiles_pass(slide, painted, out, monkeypatch):
    monkeypatch.setattr(previews, "_SIDE", 700)
    run(slide, out)
    (item,) = Catalog.load(store := Store(Disk(str(out)))).items
    expected = np.asarray(Image.fromarray(painted[0]).reduce(2), float)
    assert np.abs(previews.load_preview(store, item) - expected).mean() < 8


@pytest.mark.parametrize("corner", [(5000, 7777), (0, 0), (39_400, 20_000)])
def test_a_small_part_of_a_huge_image_gives_its_fit_enough_pixels(corner):
    def read(window):
        rows, columns = (
            np.arange(start, start + length) - at
            for start, length, at in zip(window, window[2:], corner, strict=False)
        )
        keep = np.outer((rows >= 0) & (rows < 600), (columns >= 0) & (columns < 600))
        return np.zeros((*keep.shape, 1), np.uint8), keep

    assert mosaic(Window(0, 0, 40_000, 40_000), read)[1].sum() > 600**2 / 2


def test_a_mask_and_a_crop_are_read_by_window(slide, out, tmp_path):
    keep = np.indices(SHAPE)[1] > 600
    tifffile.imwrite(tmp_path / "keep.tif", keep.astype(np.uint8), tile=(256, 256))
    run(slide, out, mask=tmp_path / "keep.tif", crop="10,0,0,30")
    keep[:10] = keep[:, -30:] = False
    np.testing.assert_array_equal(tifffile.imread(out / MASK) > 0, keep)


@pytest.mark.parametrize("options", [{"method": "regions"}, {"light": "follow"}])
def test_what_cannot_be_tiled_names_the_level(slide, out, options):
    assert "--level" in run(slide, out, **options).failures["slide.tif"]
    run(slide, out, level=1, **options)
    assert [(row["mask"], row["width"]) for row in table(out)] == [("masks/slide.tif.png", "650")]
