"""Zones and objects, drawn over the image."""

import numpy as np
import pytest
import tifffile

import ifsce
from ifsce.flows.jobs import headers
from tests.browser import client_of, show, staged, unpacked
from tests.scenes import save

SHAPE = (100, 140)


def seeds(shape=SHAPE):
    """Two bright discs that touch at column 35, and a speck."""
    y, x = np.indices(shape)
    inside = (
        (np.hypot(y - 25, x - 24) < 12) | (np.hypot(y - 25, x - 45) < 12) | (np.hypot(y - 75, x - 100) < 3)
    )
    return np.where(inside[..., None], np.uint8([200, 160, 60]), np.uint8([30, 30, 60]))


def run(inputs, out, **options):
    ifsce.run(inputs, out, k=2, classes="collection", workers=0, quiet=True, **options)
    return out


def places(page, color):
    """The rows and columns, in the image's pixels, where the viewer shows a colour."""
    shown = staged(page)
    return np.argwhere((np.abs(shown - color) < 30).all(axis=2)) * SHAPE[1] / shown.shape[1]


def test_a_grid_and_split_objects_are_drawn_and_follow_their_settings(visit, tmp_path, out):
    save(tmp_path / "in/a.png", seeds())
    page = visit(run(tmp_path / "in", out, zones="grid:2x2", objects="2", min_area=60))
    show(page, "a.png")
    page.fill("#opacity", "0")
    rows, columns = places(page, (255, 255, 255)).T
    assert columns[(rows > 60) & (rows < 95) & (abs(columns - 70) < 60)] == pytest.approx(70, abs=0.5)
    assert np.isclose(rows, 50, atol=0.5).sum() > 500

    def is_parted():
        outlines = places(page, (0, 240, 255))
        assert 0 < outlines[:, 0].max() < 40  # the speck is too small to be an object
        return (np.abs(outlines - (25, 35)).max(axis=1) < 2).any()

    page.fill("#opacity", "5")
    page.keyboard.press("z")
    assert not is_parted()
    assert not len(places(page, (255, 255, 255)))
    show(visit(run(tmp_path / "in", out, objects="2", min_area=60, split=True)), "a.png")
    assert is_parted()
    page.keyboard.press("o")
    assert not len(places(page, (0, 240, 255)))


@pytest.mark.parametrize("is_tiled", [False, True])
def test_a_label_image_s_zones_have_no_edge_between_tiles(serve, tmp_path, out, monkeypatch, is_tiled):
    if is_tiled:
        monkeypatch.setattr(headers, "LARGE", 500_000)
    zones = np.zeros((600, 1100), np.uint8)
    zones[100:200, 400:700] = 7
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in/a.tif", seeds(zones.shape), tile=(256, 256))
    run(tmp_path / "in", out, zones=save(tmp_path / "zones.png", zones), objects="2")
    with client_of(serve(out)) as client:
        asked = [{"row": 0, "step": 1, "down": 0, "across": across} for across in (0, 1)]
        tiles = [client.get("sheet", params=each).json() for each in asked]
        view = client.get("pictures", params={"row": 0, "kind": "view"}).json()
    edges, objects = (np.hstack([unpacked(tile[name]) for tile in tiles]) for name in ("zoning", "objects"))
    zones[101:199, 401:699] = 0
    np.testing.assert_array_equal(edges, zones[:512, :1024] > 0)
    assert len(np.unique(objects)) == 3
    assert view["zones"] == [{"name": "7", "rings": [], "corner": [400, 100]}]
