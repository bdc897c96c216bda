"""Runs that end in zones, objects and real units."""

import codecs
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage import measure

import ifsce
from ifsce.cli.main import main
from ifsce.flows import plan
from ifsce.flows.jobs import headers, measuring
from ifsce.flows.jobs.overlay import overlay
from ifsce.flows.jobs.reading import Reader
from ifsce.pipeline.measures import tiles
from ifsce.storage.backends import outages
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs import csv_files
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.commits import Store
from tests.desktops import held_open
from tests.earth import ground_area
from tests.heaps import heaps
from tests.samples import PLACES, geotiff
from tests.scenes import computed, published, save, table

COLORS = np.array([[40, 30, 20], [60, 200, 70], [250, 240, 230]], np.uint8)


def tray(side=6):
    """2 x 3 pots of 20 x 20 pixels. Pot n, from 1, has a plant of `side` x n pixels; the last has none."""
    labels = np.zeros((40, 60), int)
    for pot in range(5):
        labels[pot // 3 * 20 + 5 :, pot % 3 * 20 + 5 :][:side, : pot + 1] = 1
    return COLORS[labels]


def run(inputs, out, **options):
    return ifsce.run(inputs, out, **{"k": 2, "workers": 0, "quiet": True} | options)


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def geojson(path, zones, **members):
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": "Polygon", "coordinates": rings},
        }
        for name, rings in zones.items()
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


def plants(frame, column="pixels"):
    return frame[frame["class"] == 2][column].tolist()


@pytest.fixture
def trays(tmp_path):
    save(tmp_path / "in/wt_01.png", tray(), dpi=(300, 300))
    save(tmp_path / "in/mut_02.png", tray(4))
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_pots_in_square_millimetres_by_genotype(trays, out, capsys):
    save(trays / "spare.png", tray())
    done = run(trays, out, zones="grid:2x3", pixel_size="0,5 mm", names="{genotype}_{day}", objects=2)
    assert "1 path does not match {genotype}_{day}, such as spare.png" in capsys.readouterr().err
    zones = done.zones[done.zones["genotype"] == "wt"]
    assert plants(zones, "zone") == ["A1", "A2", "A3", "B1", "B2", "B3"]
    assert plants(zones, "area") == [1.5, 3, 4.5, 6, 7.5, 0]
    assert plants(zones, "fraction") == pytest.approx(np.array([6, 12, 18, 24, 30, 0]) / 400)
    assert done.objects["zone"].tolist()[:5] == ["A1", "A2", "A3", "B1", "B2"]
    assert set(done.objects["color"]) == {"#3cc846"}
    assert plants(done.areas, "area") == [15, 22.5, 22.5]
    assert [row["objects"] for row in table(out, "areas.csv")] == ["", "5"] * 3
    assert list(done.zones) == "path zone class name pixels fraction area unit genotype day".split()  # noqa: SIM905
    assert ",".join(done.objects) == (
        "path,object,class,name,zone,pixels,area,unit,row,column,length,width,perimeter,solidity,color,on_edge,"
        "genotype,day"
    )
    for name in "images", "areas", "zones", "objects":
        frame = getattr(ifsce.open_run(out), name)
        texts = list(frame.select_dtypes("string"))
        read = pd.read_csv(out / f"{name}.csv", dtype=frame.dtypes.to_dict()).fillna(dict.fromkeys(texts, ""))
        pd.testing.assert_frame_equal(read, frame, rtol=1e-9)
        assert set(frame["day"]) == {"01", "02", ""}


def test_only_a_true_calibration_gives_a_unit(trays, out):
    stated = {"unit": "micron", "axes": "TYX"}
    tifffile.imwrite(
        trays / "cells.tif", np.stack([tray()[..., 1]] * 2), imagej=True, resolution=(2, 4), metadata=stated
    )
    for options in {}, {"objects": 2, "min_area": 13}:
        areas = run(trays, out, **options).areas
        assert plants(areas, "unit") == ["um", "um", "px", "px"]
        assert plants(areas, "area") == [90 / 8, 90 / 8, 60, 90]
    assert plants(areas, "objects") == [3, 3, 2, 3]
    assert (
        main(["run", str(trays), "--out", str(out), "-k", "2", "--objects", "2", "--min-area", "3um2"]) == 1
    )
    assert [row["objects"] for row in table(out, "areas.csv")][1::2] == ["2", "2", "", ""]
    assert table(out)[-1]["reason"].endswith("which a least area of 3um2 needs; give a pixel size.")


def test_changes_segment_nothing_and_a_rerun_measures_nothing(trays, out, tmp_path, monkeypatch):
    plots = geojson(tmp_path / "plots.geojson", {"left": [box(0, 0, 20, 40)]})
    assert plants(run(trays, out, zones=plots, objects=2).zones) == [20, 30]
    geojson(plots, {"left": [box(0, 0, 20, 20)]})
    for options, measured in ({}, 2), ({"pixel_size": "2mm"}, 2), ({"names": "{a}_{b}"}, 0), ({}, 0):
        assert plants(run(trays, out, zones=plots, objects=2, **options).zones) == [4, 6]
        counts = computed(out)
        assert (counts.pop("measures"), set(counts.values())) == (measured, {0})
    before = published(out)
    monkeypatch.setattr(measuring.Measuring, "__call__", None)
    monkeypatch.setattr(csv_files, "_block_lines", None)
    assert main(["clean", str(out)]) == main(["verify", str(out)]) == 0
    assert len(list(out.glob("store.zarr/objects/*/done/[!z]*.json"))) == 1
    assert len(run(trays, out, zones=plots, objects=2).objects) == 10
    assert published(out) == before


def test_a_table_goes_with_its_setting_and_no_edit_is_lost(trays, out):
    run(trays, out)
    (out / "objects.csv").write_text("my own")
    run(trays, out, zones="grid:2x3")
    (out / "zones.csv").write_text("edited")
    run(trays, out, zones="grid:2x3")
    assert len(table(out, "zones.csv")) == 24
    with pytest.raises(ifsce.UsageError, match="no zones"):
        _ = run(trays, out).zones
    assert not (out / "zones.csv").exists()
    assert (out / "objects.csv").read_text() == "my own"
    assert sorted(len(file.read_text().splitlines()) for file in out.glob("replaced/zones.*")) == [1, 25]
    assert main(["verify", str(out)]) == 0


def test_lost_and_damaged_measurements_are_made_again(trays, out):
    options = {"zones": "grid:2x3", "objects": 2}
    before = published(run(trays, out, **options).out)
    for pattern, harm in [
        ("store.zarr/objects/*/data/*/area/c.0", lambda file: file.write_bytes(b"0")),
        ("store.zarr/cover/*/done/[!z]*.json", lambda file: file.unlink()),
        ("objects.csv", lambda file: file.unlink()),
    ]:
        harm(next(out.glob(pattern)))
        assert main(["verify", str(out)]) == 1
        assert len(run(trays, out, **options).objects) == 10
        assert published(out) == before


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot fork")
def test_a_kill_at_any_write_loses_nothing(tmp_path):
    program = [sys.executable, "-m", "tests.flows.kill_while_measuring", tmp_path]
    done = subprocess.run(program, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 50


def test_a_table_that_is_open_in_excel_stops_no_run(trays, out, capsys, monkeypatch):
    monkeypatch.setattr(outages, "_FIRST_PAUSE", 0.001)
    run(trays, out, zones="grid:1x1", objects=2)
    with held_open(out / "objects.csv"):
        run(trays, out, zones="grid:1x1")
    with held_open(out / "zones.csv"):
        run(trays, out, zones="grid:2x3")
    told = capsys.readouterr().err
    assert "zones.csv is open in another program" in told
    assert "objects.csv is an earlier run's" in told
    assert len(expected := table(out, "zones.new.csv")) == 24
    run(trays, out, zones="grid:2x3")
    assert table(out, "zones.csv") == expected
    assert {file.name for file in out.glob("*.csv")} == {"images.csv", "areas.csv", "zones.csv"}


def test_a_lesion_is_a_share_of_its_leaf(tmp_path, out):
    for name, spot in ("a", 4), ("b", 10):
        labels = np.full((40, 60), 2)
        labels[10:30, 10:50] = 1
        labels[12:20, 15 : 15 + spot] = 0
        save(tmp_path / f"in/{name}.png", COLORS[labels])
    (tmp_path / "in/c.png").write_bytes(b"no image")
    run(tmp_path / "in", out, k=3, classes="collection")
    palette = json.loads((out / "palette.json").read_text())
    for entry, name in zip(palette["classes"], ["=lésion", "leaf", "paper"], strict=True):
        entry.update(name=name, ignore=name == "paper")
    (out / "palette.json").write_text(json.dumps(palette))
    done = run(tmp_path / "in", out, k=3, classes="collection", objects="=LÉSION", zones="grid:1x1")
    assert [list(row.values()) for row in table(out, "fractions.csv")] == [
        ["a.png", "0.04", "0.96"],
        ["b.png", "0.1", "0.9"],
        ["c.png", "", ""],
    ]
    assert list(table(out, "fractions.csv")[0]) == ["path", "'=lésion", "leaf"]
    assert done.fractions["=lésion"].tolist()[:2] == done.zones["fraction"].tolist()[::2] == [0.04, 0.1]
    assert [(row["name"], row["pixels"]) for row in table(out, "objects.csv")] == [
        ("'=lésion", "32"),
        ("'=lésion", "80"),
    ]
    assert (out / "objects.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"path,")


def test_outlines_may_overlap_have_holes_or_miss(tmp_path, out):
    save(tmp_path / "in/-5%d, a.png", tray())
    zones = {
        "ring": [box(0, 0, 60, 40), box(20, 0, 40, 40)],
        '@"half",\nout': [box(-50, -50, 20, 20)],
        "off": [box(100, 100, 120, 120)],
    }
    done = run(tmp_path / "in", out, zones=geojson(tmp_path / "in/zones.geojson", zones), objects=2)
    assert plants(done.zones) == [6 + 18 + 24, 6, 0]
    assert done.objects["zone"].tolist() == ["ring", "", "ring", "ring", ""]
    rows = table(out, "zones.csv")[1::2]
    assert [(row["zone"], row["fraction"]) for row in rows] == [
        ("ring", "0.03"),
        ('\'@"half",\nout', "0.015"),
        ("off", ""),
    ]
    assert rows[0]["path"] == "./-5%d, a.png"
    assert (out / "zones.csv").read_bytes().startswith(b"path,")


def test_zones_for_each_image_and_one_for_all(trays, out, tmp_path, capsys):
    halves = np.repeat([3, 200], 30).astype(np.uint8) * np.ones((40, 1), np.uint8)
    done = run(trays, out, zones=save(trays / "halves.png", halves))
    assert (plants(done.zones, "zone"), plants(done.zones)) == (["3", "200"] * 2, [48, 12, 72, 18])
    (trays / "halves.png").unlink()
    for name in "lone", "small":
        save(trays / f"{name}.png", tray())
    save(trays / "zones/wt_01.png", halves)
    save(trays / "zones/small.png", halves[:9])
    geojson(trays / "zones/mut_02.geojson", {"top": [box(0, 0, 60, 20)]})
    done = run(trays, out, zones=trays / "zones")
    assert plants(done.zones) == [24, 72, 18]
    assert "Not measured: 2 images, such as lone.png. It has no file in" in capsys.readouterr().err
    assert "It is 60 x 9 pixels, but the image is 60 x 40." in done.images["reason"][2]


def test_a_grid_and_the_edge_go_by_the_crop(trays, out):
    done = run(trays / "wt_01.png", out, zones="grid:1x2", crop="5,0,15,20", objects=2)
    assert done.zones.groupby("zone")["pixels"].sum().tolist() == [400, 400]
    assert (done.objects["zone"].tolist(), done.objects["on_edge"].tolist()) == (["A1", "A2"], [True, True])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objects": "leaf"}, "numbered 1 to 2, from dark to light"),
        ({"zones": "absent.geojson"}, "no zones at"),
        ({"names": "{row}_{day}"}, "a column row of their own"),
    ],
)
def test_a_wrong_call_changes_nothing(trays, out, options, message):
    before = published(run(trays, out, zones="grid:2x3").out)
    with pytest.raises(ifsce.UsageError, match=message):
        run(trays, out, **options)
    assert published(out) == before


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("crs", [None, "EPSG:3857"])
def test_plots_lie_in_place_on_any_map(tmp_path, out, place, crs):
    from rasterio.warp import transform

    (tmp_path / "field.tif").write_bytes(geotiff(tray(), **PLACES[place]))
    corners = np.reshape(PLACES[place]["transform"], (2, 3)) @ np.c_[box(22, 2, 38, 38), np.ones(5)].T
    ring = np.transpose(transform(PLACES[place]["crs"], crs or "EPSG:4326", *corners)).tolist()
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    done = run(tmp_path / "field.tif", out, zones=geojson(tmp_path / "p.json", {"p": [ring]}, **named))
    assert done.zones["pixels"].tolist() == [16 * 36 - 42, 42]
    # In a projection that keeps areas, as a second way to the size on the ground.
    x, y = np.array(transform(PLACES[place]["crs"], "EPSG:6933", *corners))
    expected = abs(np.diff(x) @ (y[1:] + y[:-1] - 2 * y[0])) / 2
    assert (done.zones["area"].sum(), *set(done.zones["unit"])) == (pytest.approx(expected, rel=1e-4), "m")


def test_a_wide_map_has_true_areas_with_no_flag(tmp_path, out, monkeypatch, capsys):
    image = COLORS[np.repeat([0, 1], 20)[:, None] * np.ones(60, int)]
    (tmp_path / "land.tif").write_bytes(geotiff(image, "EPSG:4326", (0.1, 0, 5, 0, -0.5, 70)))
    expected = [ground_area(60, 70, 6), ground_area(50, 60, 6)]
    assert run(tmp_path / "land.tif", out).areas["area"].tolist() == pytest.approx(expected, rel=1e-4)
    monkeypatch.setitem(sys.modules, "rasterio.warp", None)
    rough = run(tmp_path / "land.tif", tmp_path / "bare").areas
    assert rough["area"].sum() == pytest.approx(sum(expected), rel=0.02)
    assert 'pip install "ifsce[geo]"' in capsys.readouterr().err


def test_zones_in_the_wrong_coordinates_are_told(trays, out, tmp_path, capsys):
    far = {"p": [box(5e5, 4e6, 6e5, 5e6)]}
    run(trays, out, zones=geojson(tmp_path / "p.json", far))
    assert "No zone holds a counted pixel of 2 images" in capsys.readouterr().err
    done = run(trays, out, zones=geojson(tmp_path / "p.json", far, crs="EPSG:32633"))
    assert "It is in EPSG:32633, but the image has no place on a map." in capsys.readouterr().err
    assert (len(done.zones), done.summary["unmeasured"]) == (0, 2)


@pytest.fixture(scope="module")
def seeds():
    truth = heaps(3, 90, side=760)
    truth[500:515, 20:740] = 1
    return COLORS[(truth > 0) * 1]


@pytest.mark.parametrize("split", [False, True])
def test_a_tiled_image_has_the_tables_of_a_whole_one(seeds, tmp_path, monkeypatch, split):
    tifffile.imwrite(slide := tmp_path / "slide.tif", seeds, tile=(256, 256))
    zones = tmp_path / "zones.tif"
    tifffile.imwrite(
        zones, (np.add.outer(np.arange(760), np.arange(760)) // 300).astype("u2"), tile=(256, 256)
    )
    options = {"objects": "1,2", "split": split, "min_area": 20, "zones": zones, "pixel_size": "2x3um"}
    whole = run(slide, tmp_path / "whole", **options)
    monkeypatch.setattr(headers, "LARGE", 500_000)
    monkeypatch.setattr(plan, "BATCH_PIXELS", 600_000)
    monkeypatch.setattr(tiles, "_GROUP_SIDE", 256)
    tiled = run(slide, tmp_path / "tiled", tile_size=512, **options)
    assert list((tmp_path / "tiled").glob("store.zarr/seams/*/done/[!z]*.json"))
    for name in "objects", "zones":
        pd.testing.assert_frame_equal(getattr(tiled, name), getattr(whole, name), rtol=1e-9)
    assert tiled.areas["objects"].tolist() == whole.objects.groupby("class").size().tolist()
    before = published(tiled.out)
    shutil.rmtree(next((tmp_path / "tiled/store.zarr/objects").glob("*/done")))
    assert published(run(slide, tiled.out, tile_size=512, **options).out) == before


def test_outlines_and_a_given_size_are_of_the_full_slide(tmp_path, out):
    with tifffile.TiffWriter(slide := tmp_path / "slide.tif") as file:
        file.write(tray().repeat(4, 0).repeat(4, 1), tile=(16, 16), subifds=1)
        file.write(tray(), tile=(16, 16), subfiletype=1)
    zones = geojson(tmp_path / "z.geojson", {"second": [box(80, 0, 160, 80)]})
    assert plants(run(slide, out, level=1, pixel_size="0.5um").areas, "area") == [90 * 4]
    assert plants(run(slide, out, level=1, pixel_size="0.5um", zones=zones).zones, "area") == [12 * 4]


def test_workers_and_one_result_give_the_same_objects(seeds, tmp_path, out):
    for name in "ab":
        save(tmp_path / f"in/{name}.png", seeds)
    options = {"split": True, "min_area": "0.5mm2", "pixel_size": "300dpi"}
    done = run(tmp_path / "in", out, objects=2, workers=2, batch_size=1, **options)
    alone = ifsce.segment(seeds, 2).objects(2, image=seeds, **options)
    pd.testing.assert_frame_equal(done.objects[list(alone)][: len(alone)], alone, check_dtype=False)
    assert len(done.objects) == 2 * len(alone) > 150
    areas = [region.area for region in measure.regionprops(measure.label(done["a.png"].labels == 2))]
    assert done["a.png"].objects([2])["area"].tolist() == areas


def test_the_page_gets_what_was_measured(trays, out):
    done = run(trays / "wt_01.png", out, zones="grid:2x3", objects=2, min_area=13)
    catalog = Catalog.load(Store(folder := open_folder(out)))
    arguments = Reader.at(catalog.root, done.settings), folder, catalog.items[0]
    drawn = overlay(*arguments)
    assert sorted(filter(None, np.bincount(drawn.objects.ravel())[1:])) == done.objects["pixels"].tolist()
    assert np.flatnonzero(drawn.zone_edges[10]).tolist() == [0, 19, 20, 39, 40, 59]
    assert drawn.zone_rings[1][1][0].tolist() == box(20, 0, 40, 20)[:4]
    assert overlay(*arguments, (10, 30, 30, 30), 2).zone_names == [
        ("A2", 0, 0),
        ("A3", 0, 5),
        ("B2", 5, 0),
        ("B3", 5, 5),
    ]
