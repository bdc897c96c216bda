"""OME-Zarr, CZI, ND2, LIF and HEIC."""

import json
import shutil
import struct
import sys
import tracemalloc
from importlib.metadata import distribution
from importlib.util import find_spec

import numpy as np
import pillow_heif
import pytest
import zarr
from PIL import Image

from ifsce.errors import ImageError
from ifsce.storage.backends.locations import open_folder, split
from ifsce.storage.inputs.discovery import discover
from ifsce.storage.inputs.images import decode, read_image
from ifsce.storage.inputs.sources import Plane, Window, open_source, source_id
from tests import samples
from tests.czi_files import czi
from tests.exports.runs import files
from tests.samples import heic, noise, ome_zarr, patches

approx = pytest.approx
needs_czifile = pytest.mark.skipif(not find_spec("czifile"), reason="needs ifsce[czi]")
STACK = noise(2 * 2 * 3 * 40, 50, 1, np.uint16).reshape(2, 2, 3, 40, 50)  # t, c, z, y, x


def holds_the_stack(source, scene=0):
    about = source.scenes[scene]
    assert (about.times, about.depths, about.levels[0], about.is_photo) == (2, 3, (40, 50), False)
    for t, z in np.ndindex(2, 3):
        values, valid = source.read(Plane(scene, t, z), window=Window(3, 20, 30, 25))
        assert np.array_equal(values, np.moveaxis(STACK[t, :, z, 3:33, 20:45], 0, 2))
        assert valid is None


@pytest.mark.parametrize("options", [{"version": 2}, {"version": 3}, {"shards": (1, 1, 1, 32, 32)}])
def test_ome_zarr(options, tmp_path):
    ome_zarr(tmp_path / "a.ome.zarr", STACK, **options)
    with open_source(open_folder(tmp_path), "a.ome.zarr") as source:
        holds_the_stack(source)
        (scene,) = source.scenes
        assert (scene.channels, scene.pixel_size) == (("DAPI", "GFP"), approx((2.5e-7, 5e-7)))
        assert np.array_equal(source.read(level=1)[0][..., 1], STACK[0, 1, 0, ::2, ::2])


@pytest.mark.parametrize("shift", [None, [0, 3, 3]])
def test_ome_zarr_0_6_has_its_axes_in_a_coordinate_system(shift, tmp_path):
    from ome_zarr_models.v06.multiscales import Multiscale

    def system(name, unit):
        space = [{"name": axis, "type": "space", "unit": unit} for axis in "yx"]
        return {"name": name, "axes": [{"name": "c", "type": "channel"}, *space]}

    step = {"type": "scale", "scale": [1, 0.25, 0.5]}
    if shift:
        step = {"type": "sequence", "transformations": [step, {"type": "translation", "translation": shift}]}
    step |= {"input": {"path": "0"}, "output": {"name": "own"}}
    onward = {"type": "scale", "scale": [1, 9, 9], "input": {"name": "own"}, "output": {"name": "atlas"}}
    image = {
        "coordinateSystems": [system("atlas", "millimeter"), system("own", "micrometer")],
        "datasets": [{"path": "0", "coordinateTransformations": [step]}],
        "coordinateTransformations": [onward],
    }
    Multiscale.model_validate(image)
    group = zarr.create_group(
        tmp_path / "a.zarr", attributes={"ome": {"version": "0.6", "multiscales": [image]}}
    )
    group.create_array("0", data=STACK[0, :, 0])
    with open_source(open_folder(tmp_path), "a.zarr") as source:
        assert (source.planes, source.scenes[0].pixel_size) == ([Plane()], approx((2.5e-7, 5e-7)))
        assert np.array_equal(source.read()[0], np.moveaxis(STACK[0, :, 0], 0, 2))


@pytest.mark.parametrize("separator", "./")
def test_ome_zarr_0_2_need_not_say_that_its_chunks_are_in_folders(separator, tmp_path):
    about = {"multiscales": [{"version": "0.2", "datasets": [{"path": "0"}]}]}
    group = zarr.create_group(tmp_path / "a.zarr", zarr_format=2, attributes=about)
    group.create_array("0", data=STACK, chunk_key_encoding={"name": "v2", "separator": separator})
    described = json.loads((file := tmp_path / "a.zarr/0/.zarray").read_text())
    assert described.pop("dimension_separator") == separator
    file.write_text(json.dumps(described))
    with open_source(open_folder(tmp_path), "a.zarr") as source:
        holds_the_stack(source)


def test_a_bucket_gives_what_a_disk_does(s3, tmp_path):
    ome_zarr(tmp_path / "in/a.zarr", STACK, shards=(1, 1, 1, 32, 32))
    (tmp_path / "in/b.tif").write_bytes(samples.microscope_tiff(STACK, "TCZYX", ome=True, tile=(16, 16)))
    for path, content in files(tmp_path / "in").items():
        s3.put(f"in/{path}", content)
    listing = discover(["s3://lab/in"], None)
    assert [entry.path for entry in listing.entries] == ["a.zarr", "b.tif"]
    for entry in listing.entries:
        assert source_id(listing.root, entry.path) == source_id(open_folder(tmp_path / "in"), entry.path)
        with open_source(listing.root, entry.path) as source:
            holds_the_stack(source)


def test_a_plate_and_a_converted_file_have_a_scene_for_each_field(tmp_path):
    plate, converted = tmp_path / "plate.zarr", tmp_path / "converted.zarr"
    zarr.create_group(plate, attributes={"ome": {"plate": {"wells": [{"path": "A/1"}]}}})
    zarr.create_group(plate / "A/1", attributes={"ome": {"well": {"images": [{"path": "0"}, {"path": "1"}]}}})
    zarr.create_group(converted, attributes={"bioformats2raw.layout": 3}, zarr_format=2)
    for name, values in ("0", STACK // 2), ("1", STACK):
        ome_zarr(plate / "A/1" / name, values)
        ome_zarr(converted / name, values, version=2)
    for path in plate, converted:
        with open_source(*split(str(path))) as source:
            assert len(source.scenes) == 2
            holds_the_stack(source, 1)
    shutil.rmtree(plate / "A/1/1")
    with pytest.raises(ImageError, match="not whole"):
        read_image(plate)


def test_an_ome_zarr_is_one_input_that_changes_with_its_chunks(tmp_path):
    ome_zarr(image := tmp_path / "in/a.zarr", STACK)
    zarr.create_group(tmp_path / "in/other.zarr")
    (tmp_path / "in/b.png").write_bytes(samples.png(patches()))
    for given, paths in (
        (tmp_path / "in", ["a.zarr", "b.png"]),
        (image, ["a.zarr"]),
        (f"{image}/", ["a.zarr"]),
        (tmp_path / "in/*.zarr", ["a.zarr"]),
        (tmp_path / "in/*.png", ["b.png"]),
    ):
        assert [entry.path for entry in discover([given], None).entries] == paths
    shutil.copytree(image, tmp_path / "copy.zarr")
    before = discover([image], None).entries[0].stamp, source_id(*split(str(image)))
    assert source_id(open_folder(tmp_path), "copy.zarr") == before[1]
    zarr.open_array(image / "0", mode="r+")[1, 1, 2, 0, 0] = 7
    assert discover([image], None).entries[0].stamp != before[0]
    assert source_id(*split(str(image))) != before[1]


def czi_of_the_stack():
    tiles = [
        (STACK[t, c, z], {"X": -7, "Y": 9, "T": t + 1, "C": c, "Z": z}) for t, c, z in np.ndindex(2, 2, 3)
    ]
    return czi(tiles, ["DAPI", "GFP"], (2.5e-7, 5e-7))


@needs_czifile
def test_czi_planes_from_a_disk_and_from_a_bucket(s3, tmp_path):
    (tmp_path / "a.czi").write_bytes(czi_of_the_stack())
    s3.put("in/a.czi", czi_of_the_stack())
    for folder in tmp_path, "s3://lab/in":
        with open_source(open_folder(folder), "a.czi") as source:
            holds_the_stack(source)
            (scene,) = source.scenes
        assert (scene.channels, scene.pixel_size) == (("DAPI", "GFP"), (2.5e-7, 5e-7))


@needs_czifile
def test_a_czi_mosaic_has_gaps_and_its_later_tiles_on_top_and_keeps_to_its_scene():
    under, over, apart, other = noise(4 * 32, 48, 3).reshape(4, 32, 48, 3)
    tiles = [
        (other, {"S": 3}),
        (over, {"X": 25, "Y": 10, "M": 1, "S": 1}),
        (under, {"X": -5, "M": 0, "S": 1}),
        (apart, {"X": 55, "Y": 50, "M": 2, "S": 1}),
        (other, {"X": -5, "M": 3, "S": 1, "step": 3}),
    ]
    expected, seen = np.zeros((82, 108, 3), np.uint8), np.zeros((82, 108), bool)
    for pixels, top, left in (under, 0, 0), (over, 10, 30), (apart, 50, 60):
        expected[top : top + 32, left : left + 48], seen[top : top + 32, left : left + 48] = pixels, True
    with open_source(None, "", data=czi(tiles)) as source:
        assert [(each.levels, each.is_photo) for each in source.scenes] == [
            (((82, 108),), True),
            (((32, 48),), True),
        ]
        for window in Window(0, 0, 82, 108), Window(20, 40, 45, 33), Window(60, 0, 9, 9):
            values, valid = source.read(window=window)
            assert np.array_equal(values, expected[window.slices])
            assert np.array_equal(valid, seen[window.slices])
        assert np.array_equal(source.read(Plane(1))[0], other)


@needs_czifile
def test_czi_channels_of_different_types_keep_their_values_and_a_missing_plane_is_a_gap():
    colour, grey = patches(), STACK[0, 0, 0, :32, :48]
    tiles = [
        (colour, {"C": 0, "T": 0, "Z": 0}),
        (grey, {"C": 1, "T": 0, "Z": 0}),
        (grey, {"C": 1, "T": 1, "Z": 1}),
    ]
    with open_source(None, "", data=czi(tiles)) as source:
        assert np.array_equal(source.read()[0], np.dstack([colour, grey, grey, grey]))
        assert not source.read(Plane(z=1))[1].any()


@needs_czifile
def test_a_window_of_a_czi_takes_the_memory_of_its_own_tiles(tmp_path):
    tile = noise(256, 256, 1)
    data = czi([(tile, {"Y": 256 * y, "X": 256 * x, "M": 10 * y + x}) for y, x in np.ndindex(10, 10)])
    (tmp_path / "a.czi").write_bytes(data)
    with open_source(open_folder(tmp_path), "a.czi") as source:
        tracemalloc.start()
        try:
            for corner in range(128, 2200, 256):
                source.read(window=Window(corner, corner, 256, 256))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < len(data) / 10


@needs_czifile
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-40], "cut short"),
        (lambda data: data[: len(data) // 2].ljust(len(data), b"\0"), "cut short"),
        (lambda data: data.replace(b"ZISRAWDIRECTORY", b"DELETED".ljust(15, b"\0")), "damaged"),
        (lambda data: data.replace(b"ZISRAWSUBBLOCK", b"DELETED".ljust(14, b"\0"), 1), "damaged"),
        (lambda data: data.replace(b"DV\1\0\0\0", b"DV\x63\0\0\0"), "unknown type of pixel"),
        (
            lambda data: data.replace(*(struct.pack("<4siifi", b"T", 1, n, 0, n) for n in (1, 9))),
            "scan",
        ),
    ],
)
def test_a_czi_that_cannot_be_read_says_why(damage, message, caplog):
    data = damage(czi_of_the_stack())
    with pytest.raises(ImageError, match=message), open_source(None, "", data=data) as source:
        source.read()
    assert not caplog.records


@needs_czifile
def test_a_real_czi(data):
    path = data / "science/stacks/xyz__multiple_images.czi"
    with open_source(*split(str(path))) as source:
        assert source.planes == [Plane(scene, 0, z) for scene in range(2) for z in range(2)]
        assert source.scenes[0].pixel_size == approx((1.956e-7, 1.956e-7), rel=1e-3)
        planes = {source.read(plane)[0].tobytes() for plane in source.planes}
    assert len(planes) == 4
    assert all(plane in path.read_bytes() for plane in planes)  # the file is not compressed


def lif(stack):
    """Leica's layout: a description in UTF-16, and then a block of samples for each image."""
    t, c, z, y, x = stack.strides
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" Min="0" '
        f'Max="1" Unit="" LUTName="Red" IsLUTInverted="0" BytesInc="{at * c}" BitInc="0"/>'
        for at in range(2)
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{size}" Origin="0" '
        f'Length="{(size - 1) * 5e-7 / number}" Unit="m" BytesInc="{step}" BitInc="0"/>'
        for number, size, step in ((1, 50, x), (2, 40, y), (3, 3, z), (4, 2, t))
    )
    text = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children><Element Name="series">'
        f"<Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}</Dimensions>"
        f'</ImageDescription></Image></Data><Memory Size="{stack.nbytes}" MemoryBlockID="b"/>'
        "</Element></Children></Element></LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(text) + 5, 0x2A, len(text)) + text.encode("utf-16-le")
    return head + struct.pack("<IIBQBI", 0x70, 16, 0x2A, stack.nbytes, 0x2A, 1) + b"b\0" + stack.tobytes()


def test_lif():
    pytest.importorskip("liffile")
    with open_source(None, "", data=lif(STACK)) as source:
        holds_the_stack(source)
        assert source.scenes[0].pixel_size == approx((2.5e-7, 5e-7))
    with pytest.raises(ImageError, match="cut short"), open_source(None, "", data=lif(STACK)[:-9]) as source:
        source.read(Plane(0, 1, 2))


def test_a_real_nd2():
    nd2 = pytest.importorskip("nd2")
    path = distribution("pims-nd2").locate_file("pims_nd2/cluster.nd2")  # a sample that comes with it
    with open_source(*split(str(path))) as source:
        planes = [np.moveaxis(source.read(plane)[0], 2, 0) for plane in source.planes]
        (scene,) = source.scenes
    assert (scene.times, scene.depths, scene.pixel_size) == (3, 10, approx((1.678e-7,) * 2, rel=1e-3))
    assert np.array_equal(np.reshape(planes, (3, 10, 2, 31, 38)), nd2.imread(path))


@pytest.mark.parametrize(
    ("start", "extra", "library"),
    [
        (b"ZISRAWFILE", "czi", "czifile"),
        (b"\xda\xce\xbe\x0a", "nd2", "nd2"),
        (b"p\0\0\0....*", "lif", "liffile"),
    ],
)
def test_a_file_says_which_extra_it_needs_or_that_it_is_damaged(start, extra, library, monkeypatch):
    pytest.importorskip(library)
    with pytest.raises(ImageError, match="damaged"):
        decode(start + bytes(600))
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImageError, match=rf'pip install "ifsce\[{extra}\]"'):
        decode(start + bytes(600))


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_heic_is_upright(orientation):
    picture, exif = patches(64, 96), Image.Exif()
    picture[:16, :16], exif[274] = 250, orientation
    data = heic(np.ascontiguousarray(samples.STORED[orientation](picture)), exif=exif.tobytes())
    with open_source(None, "", data=data) as source:
        assert source.scenes[0].levels == ((64, 96),)
    assert np.abs(decode(data) - picture.astype(int)).max() <= 4


def test_deep_heic_gives_fractions():
    image = pillow_heif.from_bytes("RGB;16", (48, 32), (patches().astype("<u2") * 257).tobytes())
    image.save(file := samples.BytesIO(), quality=-1, chroma=444)
    assert np.abs(decode(file.getvalue()) * 255 - patches()).max() <= 2
