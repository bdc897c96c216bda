"""Planes, levels and windows, against the arrays that were written and against GDAL and OpenSlide."""

import json
import pickle
from io import BytesIO

import imagecodecs
import numpy as np
import openslide
import pytest
import rasterio
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from ifsce.errors import ImageError
from ifsce.storage.backends.locations import open_folder, split
from ifsce.storage.inputs.images import decode
from ifsce.storage.inputs.sources import Plane, Window, open_source, source_id
from ifsce.storage.store.checksums import digest
from tests import samples
from tests.samples import (
    PLACES,
    UTM,
    geotiff,
    microscope_tiff,
    noise,
    patches,
    tiff,
    tiff_pages,
    whole,
    written,
)

approx = pytest.approx


def opened(data, **options):
    return open_source(None, "", data=data, **options)


@st.composite
def windows(draw, rows, columns):
    top, left = draw(st.integers(0, rows - 1)), draw(st.integers(0, columns - 1))
    return Window(top, left, draw(st.integers(1, rows - top)), draw(st.integers(1, columns - left)))


LAYOUTS = [
    {},
    {"rowsperstrip": 7},
    {"rowsperstrip": 7, "compression": "lzw", "predictor": True},
    {"tile": (16, 32)},
    {"tile": (32, 16), "compression": "zstd"},
]


@given(
    windows(45, 70),
    st.sampled_from(LAYOUTS),
    st.sampled_from(["u1", "u2", "i2", "f4"]),
    st.sampled_from([1, 3, 5]),
    st.sampled_from("<>"),
    st.integers(1, 8),
    st.booleans(),
)
def test_a_window_is_that_part_of_the_picture(window, layout, dtype, channels, order, orientation, planar):
    picture = noise(45, 70, channels).astype(dtype)
    stored = samples.STORED[orientation](picture)
    stored = stored[..., 0] if channels == 1 else np.moveaxis(stored, 2, 0) if planar else stored
    data = written(
        stored,
        photometric="minisblack",
        planarconfig=None if channels == 1 else "separate" if planar else "contig",
        byteorder=order,
        extratags=[(274, "H", 1, orientation)],
        **layout,
    )
    with opened(data) as source:
        (scene,) = source.scenes
        values, valid = source.read(window=window)
    assert (scene.levels, len(scene.channels), scene.is_windowed) == (((45, 70),), channels, True)
    assert (values.dtype, values.flags.c_contiguous, valid) == (np.dtype(dtype), True, None)
    assert np.array_equal(values, picture[window.slices])


@pytest.mark.parametrize("name", [*samples.SAME_PICTURE, *samples.READABLE])
def test_the_header_describes_what_is_read(name):
    data = (samples.SAME_PICTURE.get(name) or samples.READABLE[name][0])()
    scene, values, valid = whole(data)
    image = decode(data)
    assert (values.shape, values.dtype) == ((scene.rows, scene.columns, len(scene.channels)), scene.dtype)
    assert np.array_equal(np.broadcast_to(values, image[..., :3].shape), image[..., :3])
    assert (valid is None) if image.shape[2] == 3 else np.array_equal(valid, image[..., 3] >= 128)
    assert pickle.loads(pickle.dumps(scene)) == scene
    window = Window(scene.rows // 2, scene.columns // 3, -(-scene.rows // 2), -(-scene.columns // 3))
    with opened(data) as source:
        assert np.array_equal(source.read(window=window)[0], values[window.slices])


def test_a_window_of_a_deep_picture_is_on_the_scale_of_the_whole():
    grey = np.dstack([samples.ramp(12), np.full((8, 256), 4095, np.uint16)])
    grey[0, -1, 1] = 0
    data = tiff(grey, photometric="miniswhite", extrasamples=["unassalpha"])
    with opened(data) as source:
        assert np.array_equal(source.read(window=Window(0, 0, 8, 4))[0][..., 0], 4095 - grey[:, :4, 0])
        assert not source.read(window=Window(0, 255, 1, 1))[1].any()


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TZCYX", {"imagej": True}),
        ("TZCYX", {"imagej": True, "truncate": True, "byteorder": ">"}),
        ("TZCYX", {"imagej": True, "compression": "zlib"}),
        ("CTZYX", {"ome": True, "tile": (16, 16)}),
        ("ZCTYX", {"ome": True}),
        ("TCZYX", {}),
    ],
)
def test_every_plane_of_a_stack(axes, options):
    stack = noise(2 * 3 * 4 * 20, 30, 1, np.uint16).reshape(2, 3, 4, 20, 30)
    stored = stack.transpose(["TZCYX".index(axis) for axis in axes])
    with opened(microscope_tiff(stored, axes, photometric="minisblack", **options)) as source:
        assert source.planes == [Plane(0, t, z) for t in range(2) for z in range(3)]
        for plane in source.planes:
            values, _ = source.read(plane, window=Window(3, 5, 17, 9))
            assert np.array_equal(values, np.moveaxis(stack[plane.t, plane.z, :, 3:, 5:14], 0, 2))


def test_unnamed_pages_and_volumes_are_slices():
    stack = noise(5 * 32, 48, 1).reshape(5, 32, 48)
    volume = written(stack, volumetric=True, tile=(2, 16, 16), photometric="minisblack")
    for data in tiff_pages(*((page, {}) for page in stack)), written(stack), volume:
        with opened(data) as source:
            assert (source.scenes[0].times, source.scenes[0].depths) == (1, 5)
            assert np.array_equal([source.read(plane)[0][..., 0] for plane in source.planes], stack)


def test_an_array_with_its_channels_last_is_not_a_stack_of_slivers():
    bands = noise(40, 50, 6, np.uint16)
    for data in written(bands), written(bands, metadata={"axes": "YXC"}):
        scene, values, _ = whole(data)
        assert (scene.depths, scene.times) == (1, 1)
        assert np.array_equal(values, bands)


def test_scenes_names_and_sizes_of_an_ome_tiff():
    file = BytesIO()
    with tifffile.TiffWriter(file, ome=True) as writer:
        about = {
            "axes": "CYX",
            "Channel": {"Name": ["DAPI", "GFP"]},
            "PhysicalSizeX": 0.5,
            "PhysicalSizeY": 0.25,
        }
        writer.write(np.ones((2, 64, 64), np.uint16), metadata=about, subifds=1, tile=(16, 16))
        writer.write(np.full((2, 32, 32), 2, np.uint16), subfiletype=1, tile=(16, 16))
        in_nm = {
            f"PhysicalSize{axis}{end}": value for axis in "XY" for end, value in (("", 80), ("Unit", "nm"))
        }
        writer.write(patches(10, 12), metadata=in_nm)
        writer.write(patches(20, 20), metadata={"Name": "label image"})
    with opened(file.getvalue()) as source:
        first, second = source.scenes
        assert (first.channels, first.levels, first.is_photo) == (
            ("DAPI", "GFP"),
            ((64, 64), (32, 32)),
            False,
        )
        assert (first.pixel_size, first.pixel_size_at(1)) == (approx((2.5e-7, 5e-7)), approx((5e-7, 1e-6)))
        assert (second.is_photo, second.pixel_size) == (True, approx((8e-8, 8e-8)))
        assert (source.read(level=1)[0] == 2).all()
        assert np.array_equal(source.read(Plane(1))[0], patches(10, 12))
        with pytest.raises(ImageError, match="no level 2: it has 2 levels"):
            source.read(level=2)


@pytest.mark.parametrize("own", [0, 1])
def test_a_file_of_an_ome_set_gives_its_own_planes_and_opens_no_other(own, tmp_path, monkeypatch):
    parts = "".join(
        f'<TiffData FirstT="{t}" FirstC="{c}" IFD="{c}" PlaneCount="1">'
        f'<UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(2)
        for c in range(2)
    )
    for t in range(2):
        xml = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{t}"><Image>'
            '<Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="6" SizeY="5" SizeC="2" SizeZ="1" SizeT="2">'
            f'<Channel Name="a"/><Channel Name="b"/>{parts}</Pixels></Image></OME>'
        )
        pages = [
            (np.full((5, 6), 10 * t + c, np.uint8), {"description": None if c else xml}) for c in range(2)
        ]
        (tmp_path / f"{t}.ome.tif").write_bytes(tiff_pages(*pages))
    monkeypatch.chdir(tmp_path)
    with open_source(open_folder(tmp_path), f"{own}.ome.tif") as source:
        assert (source.planes, source.scenes[0].channels) == ([Plane()], ("a", "b"))
        assert source.read()[0][0, 0].tolist() == [10 * own, 10 * own + 1]


@pytest.mark.parametrize(
    ("unit", "size"), [("micron", 2.5e-7), ("\\u00B5m", 2.5e-7), ("inch", None), ("px", None)]
)
def test_imagej_calibration(unit, size):
    data = written(samples.stripes(), imagej=True, resolution=(4, 4), metadata={"unit": unit})
    assert whole(data)[0].pixel_size == (size and approx((size, size)))


def test_a_dpi_is_no_pixel_size():
    for data in samples.jpeg(patches(), dpi=(300, 300)), tiff(patches(), resolution=(9, 9), resolutionunit=3):
        assert whole(data)[0].pixel_size is None


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_microscope_file_gives_values_and_not_display_colors(kind):
    grey, table = noise(channels=1)[..., 0], noise(3, 256, 1, np.uint16)[..., 0]
    data = written(grey, colormap=table, photometric="palette", **{kind: True})
    assert np.array_equal(whole(data)[1][..., 0], grey)


@pytest.mark.parametrize("thumbnail", [patches(8, 12), patches(10, 10)[..., 0]])
def test_a_thumbnail_with_no_flag_is_passed_over(thumbnail):
    for pages in [patches(), thumbnail], [thumbnail, patches()]:
        assert np.array_equal(decode(tiff_pages(*((page, {}) for page in pages))), patches())


def test_other_numbers_are_kept():
    for values in np.int16([[-5, 900]]), np.float32([[0.5, 37.25]]), np.uint32([[1, 2**31]]):
        assert np.array_equal(whole(tiff(values))[1][..., 0], values)
        assert np.array_equal(decode(tiff(values)), np.dstack([values] * 3))
    gaps = np.float32([[-3, np.nan, np.inf]])
    assert whole(tiff(gaps))[2].tolist() == [[True, False, False]]
    assert np.isnan(decode(tiff(gaps))[0, :, 0]).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("dtype", "bands", "nodata"),
    [
        ("u1", 3, 0),
        ("u2", 5, 65535),
        ("i2", 1, -9999),
        ("f4", 5, -10000),
        ("f4", 1, np.nan),
        ("f4", 1, -3.40282e38),
    ],
)
def test_nodata_agrees_with_gdal(dtype, bands, nodata):
    image = noise(40, 50, bands).astype(dtype)
    image[10:20, 5:30] = np.finfo("f4").min if nodata < -1e38 else nodata
    data = geotiff(image, **UTM, nodata=nodata, tiled=True, blockxsize=16, blockysize=16, sparse_ok=True)
    _, values, valid = whole(data)
    with rasterio.open(BytesIO(data)) as theirs:
        assert np.array_equal(valid, theirs.dataset_mask() > 0)
    assert np.array_equal(values[valid], image[valid])
    assert (~valid).sum() == 250


def test_a_cog_with_its_overviews_mask_and_band_names():
    image, shown = patches(600, 700), np.tri(600, 700, dtype=bool)
    data = geotiff(image, **UTM, mask=shown, driver="COG", blocksize=256, compress="jpeg", quality=95)
    with opened(data) as source:
        (scene,) = source.scenes
        assert len(scene.levels) == 3
        for level in range(3):
            with rasterio.open(BytesIO(data), **{"overview_level": level - 1} if level else {}) as theirs:
                values, valid = source.read(level=level)
                assert np.abs(values - np.moveaxis(theirs.read(), 0, 2).astype(int)).mean() < 1
                assert np.array_equal(valid, theirs.dataset_mask() > 0)
                assert scene.georeference_at(level).transform == approx(theirs.transform[:6])
    named = geotiff(noise(channels=5, dtype=np.uint16), **UTM, names=["b", "g", "r", "edge", "nir"])
    assert whole(named)[0].channels == ("b", "g", "r", "edge", "nir")


def test_a_fourth_band_is_alpha_only_if_it_says_so_or_is_a_stencil():
    image = noise(channels=4)
    assert np.array_equal(whole(tiff(image, photometric="rgb", extrasamples=[0]))[1], image)
    image[..., 3] = np.tri(64) * 255
    _, values, valid = whole(tiff(image, photometric="rgb", extrasamples=[0]))
    assert np.array_equal(values, image[..., :3])
    assert np.array_equal(valid, np.tri(64))


@pytest.mark.parametrize("name", PLACES)
def test_the_place_and_the_size_on_the_ground_agree_with_proj(name):
    from rasterio.warp import transform

    data = geotiff(patches(), **PLACES[name])
    scene = whole(data)[0]
    with rasterio.open(BytesIO(data)) as theirs:
        assert scene.georeference.transform == approx(theirs.transform[:6], abs=1e-9)
        assert scene.georeference.crs == ("" if name == "no-code" else PLACES[name]["crs"])
        points = zip(*(theirs.xy(*pixel) for pixel in ((16, 24), (17, 24), (16, 25))), strict=True)
        east, north = transform(theirs.crs, "EPSG:4326", *points)
    x, y = np.array(transform("EPSG:4326", f"+proj=aeqd +lon_0={east[0]} +lat_0={north[0]}", east, north))
    assert scene.pixel_size == approx(np.hypot(x, y)[1:], rel=1e-3)


def aperio(compression, skipped=()):
    """Laid out as the scanner does: the slide, a thumbnail, a smaller level, and the label."""
    image = patches(512, 768)
    about = "Aperio Image Library v10\r\n768x512 (256x256) |AppMag = 20|MPP = 0.4990"
    file = BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for level in image, image[::4, ::4]:
            shared = {"description": about, "metadata": None, "photometric": "rgb"}
            stored = level
            if compression == 33003:
                stored = np.array(samples.Image.fromarray(level).convert("YCbCr"))
            padded = np.pad(stored, [(0, 256), (0, 256), (0, 0)])
            corners = [(y, x) for y in range(0, len(level), 256) for x in range(0, level.shape[1], 256)]
            tiles = (
                imagecodecs.jpeg2k_encode(padded[y : y + 256, x : x + 256], codecformat="j2k", mct=False)
                * ((y, x) not in skipped)
                for y, x in corners
            )
            shape = {"shape": level.shape, "dtype": np.uint8, "tile": (256, 256)}
            writer.write(tiles, compression=compression, **shape, **shared)
            if level is image:
                writer.write(image[::8, ::8], **shared)
        writer.write(noise(), subfiletype=1, description="Aperio\r\nlabel", metadata=None)
    return file.getvalue()


def agrees_with_openslide(path, tolerance):
    with open_source(*split(str(path))) as source, openslide.OpenSlide(path) as slide:
        (scene,) = source.scenes
        assert scene.levels == tuple(size[::-1] for size in slide.level_dimensions)
        assert scene.pixel_size == approx((float(slide.properties["openslide.mpp-y"]) * 1e-6,) * 2)
        for level, (rows, columns) in enumerate(scene.levels):
            window = Window(rows // 4, columns // 4, rows // 2, columns // 2)
            corner = [round(side * slide.level_downsamples[level]) for side in (window.left, window.top)]
            theirs = np.array(slide.read_region(corner, level, (window.columns, window.rows)))[..., :3]
            assert np.abs(source.read(level=level, window=window)[0] - theirs.astype(int)).max() <= tolerance


@pytest.mark.parametrize("compression", [33003, 33005])
def test_a_jpeg_2000_slide_agrees_with_openslide(compression, tmp_path):
    (tmp_path / "a.svs").write_bytes(aperio(compression))
    agrees_with_openslide(tmp_path / "a.svs", 2)


def test_what_a_scanner_skipped_is_left_out(tmp_path):
    (tmp_path / "a.svs").write_bytes(data := aperio(33005, skipped=[(256, 512)]))
    with opened(data) as source, openslide.OpenSlide(tmp_path / "a.svs") as slide:
        valid = source.read(window=Window(200, 500, 100, 50))[1]
        assert np.array_equal(valid, np.array(slide.read_region((500, 200), 0, (50, 100)))[..., 3] > 0)
        assert source.read(window=Window(0, 0, 300, 512))[1] is None


def test_a_real_slide_agrees_with_openslide(data):
    agrees_with_openslide(data / "science/slides/cmu-1-small-region.svs", 0)


@pytest.mark.parametrize("name", ["rgb.tif", "615.tif"])
def test_real_mosaics_agree_with_gdal(data, name):
    scene, values, valid = whole((data / "science/geo" / name).read_bytes())
    with rasterio.open(data / "science/geo" / name) as theirs:
        bands = np.moveaxis(theirs.read(), 0, 2)
        assert (scene.georeference.crs, scene.pixel_size) == (theirs.crs, approx(theirs.res[::-1]))
        assert np.array_equal(valid, bands[..., 3] > 0 if name == "rgb.tif" else theirs.dataset_mask() > 0)
    assert np.array_equal(values, bands[..., :3] if name == "rgb.tif" else bands)


def test_real_microscope_files_agree_with_tifffile(data):
    files = [*data.glob("science/stacks/*.tif"), *data.glob("science/fluorescence/*.tif")]
    assert len(files) == 13
    for file in files:
        with open_source(*split(str(file))) as source:
            planes = [np.moveaxis(source.read(plane)[0], 2, 0) for plane in source.planes]
        assert np.array_equal(np.squeeze(planes), tifffile.imread(file)), file.name


def test_a_window_reads_little_of_the_file(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", noise(2048, 2048), tile=(128, 128))
    folder, lengths = open_folder(tmp_path), []

    class Counted(BytesIO):
        def read(self, size=-1):
            lengths.append(len(data := super().read(size)))
            return data

    monkeypatch.setattr(type(folder), "open", lambda self, path: Counted(self.read(path)))
    with open_source(folder, "a.tif") as source:
        source.read(window=Window(1000, 1000, 100, 100))
    assert 4 * 128 * 128 * 3 <= sum(lengths) < 5 * 128 * 128 * 3


def test_the_id_is_the_hash_of_the_content(tmp_path):
    (tmp_path / "a").write_bytes(data := noise(700, 700).tobytes())
    assert source_id(open_folder(tmp_path), "a") == digest(data)


def sparse(rows, columns, tile):
    empty = (b"" for _ in range(-(-rows // tile) * -(-columns // tile)))
    return written(empty, shape=(rows, columns), dtype=np.uint8, tile=(tile, tile), compression="zlib")


def test_a_file_that_is_read_by_window_may_be_larger_than_any_slide():
    with opened(data := sparse(200_000, 300_000, 4096)) as source:
        assert source.read(window=Window(199_990, 299_990, 10, 10))[0].shape == (10, 10, 1)
        with pytest.raises(ImageError, match="max_pixels"):
            source.read()
    with pytest.raises(ImageError, match="max_pixels"), opened(data, max_pixels=10**6):
        pass


def claiming(description):
    return tiff(samples.stripes(), description=description)


def ome_claiming(**sizes):
    sizes = " ".join(
        f'Size{axis}="{size}"' for axis, size in ({"X": 48, "Y": 32, "C": 1, "Z": 1, "T": 1} | sizes).items()
    )
    return claiming(
        f'<OME><Image><Pixels DimensionOrder="XYCZT" Type="uint8" {sizes}><TiffData/></Pixels></Image></OME>'
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: sparse(2**20, 2**20, 2**13), "1,099,511,627,776 pixels"),
        (lambda: claiming("ImageJ=1\nimages=4000000000\nslices=4000000000"), "4,000,000,000 planes"),
        (lambda: claiming("ImageJ=1\nimages=9\nslices=9"), "cut short"),
        (lambda: ome_claiming(T=10**5, Z=10**5), "planes"),
        (lambda: ome_claiming(C=10**9), "channels"),
        (
            lambda: tiff(np.zeros((2, 2, 3000), np.uint8), photometric=1, planarconfig="contig"),
            "3,000 channels",
        ),
        (lambda: claiming(json.dumps({"shape": [10**9, 32, 48], "truncated": True})), "planes"),
        (lambda: microscope_tiff(noise(9, 20, 20), "ZYX", imagej=True, truncate=True)[:-99], "cut short"),
        (lambda: written(noise(9, 20, 20), truncate=True)[:-99], "cut short"),
        (lambda: geotiff(noise(600, 600), **UTM, driver="COG")[:-99], "cut short"),
    ],
)
def test_refused_from_the_header(make, cause):
    with pytest.raises(ImageError, match=cause), opened(make()):
        pass
