"""Exports of maps, planes, many channels and tiled images."""

import json

import numpy as np
import pytest
import rasterio.features
import shapely
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy import ndimage
from shapely.geometry import shape

import ifsce
from ifsce.flows.export import export
from ifsce.flows.jobs import headers
from ifsce.storage.outputs.exports import FORMATS, geojson
from ifsce.storage.outputs.exports._pyramid import halved
from tests import samples
from tests.exports import readers
from tests.exports.runs import files, painted, speckle
from tests.paintings import painting


def run(inputs, out, **options):
    return ifsce.run(inputs, out, **{"k": 3, "workers": 0, "quiet": True} | options)


def drawn(path, size, transform=(1, 0, 0, 0, 1, 0)):
    """The labels that GDAL draws from a file, whose shapes must be valid and must not overlap."""
    features = json.loads(path.read_text())["features"]
    assert all(shape(feature["geometry"]).is_valid for feature in features)
    pairs = [(feature["geometry"], feature["properties"]["class"]) for feature in features]
    adding = {"merge_alg": rasterio.enums.MergeAlg.add, "transform": rasterio.Affine(*transform[:6])}
    return rasterio.features.rasterize(pairs, size, dtype="uint16", **adding)


@given(arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9)), fill=st.nothing()).filter(np.any))
def test_outlines_are_valid_and_exact(inside):
    polygons = geojson._polygons(inside, (0, 0), np.eye(2, 3, dtype=int))
    found = shape({"type": "MultiPolygon", "coordinates": polygons})
    rows, columns = np.nonzero(inside)
    assert found.is_valid
    assert found.equals(shapely.union_all(shapely.box(columns, rows, columns + 1, rows + 1)))
    assert len(polygons) == ndimage.label(inside)[1]
    assert all(
        part.exterior.is_ccw and not any(hole.is_ccw for hole in part.interiors) for part in found.geoms
    )


@pytest.mark.parametrize("most", [40, 400_000])
def test_outlines_give_back_the_labels_however_they_are_cut(most, tmp_path, monkeypatch):
    monkeypatch.setattr(geojson, "_MOST_STEPS", most)
    labels = speckle(1, 3, (30, 41))
    exported = export(painted(tmp_path, {"a/1.png": labels}, ["x", 'y "', "z"]), "geojson", tmp_path / "to")
    file = tmp_path / "to/a/1.png.geojson"
    assert np.array_equal(drawn(file, labels.shape), labels)
    features = json.loads(file.read_text())["features"]
    assert (len(features) > 3) == bool(exported.remarks) == (most == 40)
    assert {each["properties"]["classification"]["name"] for each in features} == {"x", 'y "', "z"}
    assert all(each["properties"]["pixels"] == shape(each["geometry"]).area for each in features)


@pytest.mark.parametrize("name", ["utm", "degrees", "turned", "no-code"])
def test_a_map_is_exported_in_place(name, tmp_path):
    place = samples.PLACES[name]
    (tmp_path / "a.tif").write_bytes(samples.geotiff(painting(1, 3, shape=(40, 60))[0], **place))
    labels = run(tmp_path / "a.tif", out := tmp_path / "out")["a.tif"].labels
    exported = export(out, "geojson", tmp_path / "to")
    file = tmp_path / "to/a.tif.geojson"
    assert np.array_equal(drawn(file, (40, 60), place["transform"]), labels)
    document = json.loads(file.read_text())
    assert shape(document["features"][0]["geometry"]).geoms[0].exterior.is_ccw
    if name == "no-code":
        assert "no EPSG code" in next(iter(exported.remarks))
    else:
        named = rasterio.CRS.from_user_input(document["crs"]["properties"]["name"])
        assert named.to_string() == ("OGC:CRS84" if name == "degrees" else place["crs"])
    export(out, "voc", tmp_path / "voc")
    with Image.open(tmp_path / "voc/SegmentationClass/a.png") as mask:
        assert np.array_equal(mask, labels)


def test_planes_of_many_channels(tmp_path):
    truth = painting(2, 3, shape=(40, 50))[1]
    stack = (truth * np.arange(1, 11).reshape(2, 5, 1, 1) * 300 + samples.noise(40, 50, 1)[..., 0]).astype(
        "u2"
    )
    about = {"axes": "TCYX", "Channel": {"Name": list("abcde")}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25}
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata=about)
    results = run(tmp_path / "a.ome.tif", out := tmp_path / "out", channels="a,c")
    for format in FORMATS:
        exported = export(out, format, tmp_path / format)
        assert (exported.images, exported.left_out) == (2, {})
        assert bool(exported.remarks) == (format not in ("geojson", "ome-zarr"))
    assert readers.coco(tmp_path / "coco") == readers.ome_zarr(tmp_path / "ome-zarr")

    group = zarr.open_group(tmp_path / "ome-zarr/a.ome.tif/t01.ome.zarr", mode="r")
    assert np.array_equal(group["0"][:], stack[1])
    assert [channel["label"] for channel in group.attrs["ome"]["omero"]["channels"]] == list("abcde")
    for described in group, group["labels/classes"]:
        (scales,) = described.attrs["ome"]["multiscales"]
        assert scales["datasets"][0]["coordinateTransformations"][0]["scale"][-2:] == [0.25, 0.5]
        assert [axis["unit"] for axis in scales["axes"][-2:]] == ["micrometer"] * 2

    file = tmp_path / "geojson/a.ome.tif/t01.geojson"
    assert np.array_equal(drawn(file, (40, 50)), results["a.ome.tif/t01"].labels)
    assert json.loads(file.read_text())["features"][0]["geometry"]["plane"] == {"c": -1, "z": 0, "t": 1}


def test_an_exported_ome_zarr_can_be_segmented_and_exported_again(tmp_path):
    (tmp_path / "a.png").write_bytes(samples.png(painting(1, 3, shape=(40, 60))[0]))
    first = run(tmp_path / "a.png", tmp_path / "out")["a.png"]
    export(tmp_path / "out", "ome-zarr", tmp_path / "to")
    second = run(tmp_path / "to/a.png.ome.zarr", tmp_path / "again")["a.png.ome.zarr"]
    assert np.array_equal(first.labels, second.labels)
    assert export(tmp_path / "again", "ome-zarr", tmp_path / "twice").remarks == {}


@pytest.fixture
def slide(tmp_path, monkeypatch):
    monkeypatch.setattr(headers, "LARGE", 500_000)
    image = painting(3, 3, shape=(1100, 2300))[0]
    with tifffile.TiffWriter(tmp_path / "slide.tif") as file:
        file.write(image, tile=(256, 256), subifds=1)
        file.write(image[::4, ::4], tile=(256, 256), subfiletype=1)
    return image


def test_a_tiled_image_is_exported_in_parts(slide, tmp_path, monkeypatch):
    monkeypatch.setattr(geojson, "_SIDE", 1000)
    run(tmp_path / "slide.tif", out := tmp_path / "out")
    labels = tifffile.imread(out / "masks/slide.tif.tif")
    for format in "geojson", "ome-zarr", "coco":
        export(out, format, tmp_path / format)
    assert np.array_equal(drawn(tmp_path / "geojson/slide.tif.geojson", labels.shape), labels)
    assert readers.coco(tmp_path / "coco") == readers.ome_zarr(tmp_path / "ome-zarr")
    group, planes = (
        zarr.open_group(tmp_path / "ome-zarr/slide.tif.ome.zarr", mode="r"),
        np.moveaxis(slide, 2, 0),
    )
    for level in range(3):
        assert np.array_equal(group[f"labels/classes/{level}"][:], labels[:: 2**level, :: 2**level])
        assert np.array_equal(group[str(level)][:], planes)
        planes = halved(planes)

    (out / "masks/slide.tif.tif").write_bytes(b"lost")
    assert export(out, "geojson", tmp_path / "repainted").remarks
    assert files(tmp_path / "repainted") == files(tmp_path / "geojson")


def test_formats_that_hold_a_mask_whole_refuse_a_huge_one(slide, tmp_path, monkeypatch):
    monkeypatch.setattr(ifsce.settings.RunSettings, "max_pixels", 2_400_000)
    run(tmp_path / "slide.tif", out := tmp_path / "out", max_pixels=2_400_000, tile_size=512)
    for format in "coco", "voc", "label-studio":
        with pytest.raises(ifsce.IfsceError, match="export it as geojson or ome-zarr"):
            export(out, format, tmp_path / format)
    assert export(out, "ome-zarr", tmp_path / "zarr").images == 1


def test_a_level_is_exported_in_the_measures_of_the_full_size(slide, tmp_path):
    labels = run(tmp_path / "slide.tif", tmp_path / "out", level=1, pixel_size="0.5x0.25mm")[
        "slide.tif"
    ].labels
    export(tmp_path / "out", "geojson", tmp_path / "to")
    assert np.array_equal(drawn(tmp_path / "to/slide.tif.geojson", labels.shape, (4, 0, 0, 0, 4, 0)), labels)
    export(tmp_path / "out", "ome-zarr", tmp_path / "zarr")
    about = zarr.open_group(tmp_path / "zarr/slide.tif.ome.zarr", mode="r").attrs["ome"]["multiscales"][0]
    assert about["datasets"][0]["coordinateTransformations"][0]["scale"] == [1, 1000, 2000]


def test_an_ignored_class_is_in_no_export(photos, out, tmp_path):
    run(photos, out, classes="collection")
    palette = json.loads((out / "palette.json").read_text())
    palette["classes"][0] |= {"name": "backdrop", "ignore": True}
    (out / "palette.json").write_text(json.dumps(palette))
    run(photos, out, classes="collection")
    for format in "coco", "geojson", "label-studio", "ome-zarr":
        advice = export(out, format, tmp_path / format).advice
        content = b"".join(files(tmp_path / format).values()) + "".join(advice).encode()
        assert (b"class 3" in content, b"backdrop" in content) == (True, False)
    assert [each["id"] for each in json.loads((tmp_path / "coco").read_text())["categories"]] == [2, 3]
