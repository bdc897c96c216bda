"""What a TIFF's tags and descriptions mean, in the files that GDAL, ImageJ and tifffile really write."""

from io import BytesIO

import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.enums import ColorInterp, Resampling
from rasterio.io import MemoryFile

from ifsce.storage.inputs.labels import decode_labels, decode_mask
from ifsce.storage.inputs.sources import open_source
from tests.samples import STORED, UTM, geotiff, noise, patches, stripes, tiff, tiff_pages, whole, written

approx = pytest.approx
SHOWN = np.tri(64, dtype=bool)


def updated(data, change):
    """A GeoTIFF after GDAL has opened it for `change`."""
    with MemoryFile() as memory:
        memory.write(data)
        with rasterio.open(memory.name, "r+") as file:
            change(file)
        return bytes(memory.getbuffer())


def keyed(keys, scale=(2, 3, 0), ties=(0, 0, 0, 1e6, 2e5, 0), image=None, tags=()):
    directory = [1, 1, 0, len(keys), *(each for key, value in keys.items() for each in (key, 0, 1, value))]
    tags = [
        (33550, "d", 3, scale),
        (33922, "d", len(ties), ties),
        (34735, "H", len(directory), directory),
        *tags,
    ]
    return tiff(patches() if image is None else image, extratags=tags)


@pytest.mark.parametrize(
    "options", [{"scale": (2, -3, 0)}, {"ties": (4, 2, 0, 1e6, 2e5, 0, 6, 2, 0, 1e6 + 4, 2e5, 0)}]
)
def test_odd_tags_give_the_place_that_gdal_does(options):
    data = keyed({1024: 1, 3072: 32633}, **options)
    with rasterio.open(BytesIO(data)) as theirs:
        assert whole(data)[0].georeference.transform == approx(theirs.transform[:6])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_picture_keeps_each_pixel_in_its_place(orientation):
    picture = np.zeros((5, 7), np.uint8)
    picture[1, 2] = 255
    stored = np.ascontiguousarray(STORED[orientation](picture[..., None])[..., 0])
    data = keyed({1024: 1, 3072: 32633}, image=stored, tags=[(274, "H", 1, orientation)])
    (row, column), scene = np.argwhere(stored)[0], whole(data)[0]
    ours = rasterio.Affine(*scene.georeference.transform) @ (2.5, 1.5)
    assert ours == approx((1e6 + 2 * (column + 0.5), 2e5 - 3 * (row + 0.5)))
    assert scene.pixel_size == ((3, 2) if orientation < 5 else (2, 3))


@pytest.mark.parametrize(
    ("code", "unit", "crs"),
    [(32118, 9003, ""), (2263, 9001, ""), (32633, 9002, ""), (2263, 9003, "EPSG:2263")],
)
def test_a_code_does_not_name_a_system_whose_unit_is_overridden(code, unit, crs):
    data = keyed({1024: 1, 3072: code, 3076: unit})
    with rasterio.open(BytesIO(data)) as theirs:
        assert (theirs.crs.linear_units == "metre") == (unit == 9001)
    assert whole(data)[0].georeference.crs == crs


@pytest.mark.parametrize(("dtype", "nodata"), [("i2", 32767), ("f4", float(np.finfo("f4").min)), ("u1", 255)])
def test_tiles_that_gdal_does_not_write_have_no_data(dtype, nodata):
    image = (noise(channels=1) // 2).astype(dtype)
    image[:32, :32] = nodata
    data = geotiff(image, **UTM, nodata=nodata, tiled=True, blockxsize=16, blockysize=16, sparse_ok=True)
    assert np.array_equal(whole(data)[2], image[..., 0] != nodata)
    data = updated(data, lambda file: file.build_overviews([2], Resampling.nearest))
    with open_source(None, "", data=data) as source:
        assert np.array_equal(source.read(level=1)[1], image[::2, ::2, 0] != nodata)


def test_a_measured_fourth_band_is_kept_although_its_writer_calls_it_alpha():
    image = noise(channels=4)
    planar = {"photometric": "rgb", "planarconfig": "separate"}  # tifffile's choice for four planes
    for data in (
        geotiff(image, **UTM),
        written(np.moveaxis(image, 2, 0), **planar),
        written(np.moveaxis(image, 2, 0), ome=True, **planar),
    ):
        assert tifffile.TiffFile(BytesIO(data)).pages.first.extrasamples == (2,)
        _, values, valid = whole(data)
        assert (np.array_equal(values, image), valid) == (True, None)


def test_a_fourth_band_with_a_black_collar_is_still_measured():
    image = noise(200, 200, 4)
    image[:, :80] = image[:60] = 0
    assert np.array_equal(whole(geotiff(image, **UTM))[1], image)


def test_a_faint_middle_does_not_make_alpha_a_band():
    image = noise(200, 200, 4)
    image[:60, :, 3] = image[140:, :, 3] = 255
    assert np.array_equal(whole(geotiff(image, **UTM))[2], image[..., 3] >= 128)


def test_the_soft_edge_of_a_mosaic_is_alpha():
    image = noise(channels=4)
    image[..., 3] = np.clip(np.arange(64) * 20 - 600, 0, 255)
    _, values, valid = whole(geotiff(image, **UTM))
    assert np.array_equal(values, image[..., :3])
    assert np.array_equal(valid, image[..., 3] >= 128)


def test_alpha_need_not_be_the_last_band():
    image = noise(channels=5)
    image[..., 3] = SHOWN * 255
    data = geotiff(image, **UTM, photometric="rgb", alpha="yes", names=["r", "g", "b", "shown", "nir"])
    scene, values, valid = whole(data)
    assert scene.channels == ("r", "g", "b", "nir")
    assert np.array_equal(values, image[..., [0, 1, 2, 4]])
    assert np.array_equal(valid, SHOWN)
    photoshop = tiff(image, photometric="rgb", extrasamples=[2, 0], extratags=[(34377, "B", 4, b"8BIM")])
    _, values, valid = whole(photoshop)
    assert np.array_equal(values, image[..., :3])
    assert np.array_equal(valid, SHOWN)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize(
    ("names", "channels"),
    [
        (["NIR", "Red", "Green"], ("NIR", "Red", "Green")),
        (["Red", "Green", "Blue"], ("red", "green", "blue")),
    ],
)
def test_three_bands_keep_their_names(names, channels, dtype):
    scene, values, _ = whole(geotiff(image := noise().astype(dtype), **UTM, names=names))
    assert scene.channels == channels
    assert np.array_equal(values, image)


def test_bands_are_named_by_their_colours_and_a_number_is_no_name():
    def reverse(file):
        file.colorinterp = ColorInterp.blue, ColorInterp.green, ColorInterp.red

    assert whole(updated(geotiff(patches(), **UTM), reverse))[0].channels == ("blue", "green", "red")
    for names in ["Band_1", "Band_2", "Band_3"], ["vis-red", "vis-green", "vis-blue"], ["pair", "tired", "c"]:
        scene = whole(geotiff(patches(), **UTM, names=names))[0]
        assert (scene.channels, scene.is_photo) == (("red", "green", "blue"), True)


def test_nodata_in_indexed_labels_is_unknown():
    data = geotiff(np.uint8([[0, 1, 255]])[..., None], **UTM, nodata=255)
    data = updated(data, lambda file: file.write_colormap(1, {0: (0, 0, 0), 1: (0, 200, 0)}))
    assert decode_labels(data, max_pixels=9)[0].tolist() == [[0, 1, -1]]
    assert decode_mask(data, max_pixels=9).tolist() == [[False, True, False]]


@pytest.mark.parametrize(
    ("lines", "tag_unit", "size"),
    [
        ("unit=mm\nyunit=\\u00B5m", 1, (2.5e-7, 2.5e-4)),
        ("unit=\\u00C5", 1, (2.5e-11, 2.5e-11)),
        ("unit=um", 3, (2.5e-3, 2.5e-3)),
        ("unit=cm", 3, (2.5e-3, 2.5e-3)),
    ],
)
def test_units_are_those_that_imagej_shows(lines, tag_unit, size):
    data = tiff(stripes(), description=f"ImageJ=1.54\n{lines}\n", resolution=(4, 4), resolutionunit=tag_unit)
    assert whole(data)[0].pixel_size == approx(size, rel=1e-9, abs=0)


def test_an_ome_image_with_no_pixels_lends_nothing_to_the_next():
    images = (
        '<Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="48" SizeY="32" SizeC="1" '
        f'SizeZ="1" SizeT="1" PhysicalSizeX="{size}" PhysicalSizeY="{size}">'
        f'<Channel Name="{name}"/>{data}</Pixels></Image>'
        for size, name, data in ((9, "DAPI", "<MetadataOnly/>"), (2, "GFP", "<TiffData/>"))
    )
    scene = whole(tiff_pages((stripes(), {"description": f"<OME>{''.join(images)}</OME>"})))[0]
    assert (scene.channels, scene.pixel_size) == (("GFP",), approx((2e-6, 2e-6)))
