from itertools import product

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import Affine

from ifsce.storage.backends.locations import open_folder
from ifsce.storage.inputs.sources import open_source
from ifsce.storage.outputs import mask_files
from ifsce.storage.outputs.masks import encode_mask, is_untouched, read_mask
from ifsce.storage.outputs.tiff_masks import Layout, MaskWriter, encode_block, encode_tiff_mask
from tests.samples import COLORS, PLACES, geotiff, patches


def painted(rows, columns, k=3):
    coarse = np.random.default_rng(0).integers(0, k + 1, (rows // 7 + 1, columns // 5 + 1), np.uint16)
    return coarse.repeat(7, 0).repeat(5, 1)[:rows, :columns]


def place_of(data):
    with open_source(None, "", data=data) as source:
        return source.scenes[0].georeference


@settings(max_examples=12, deadline=None)
@given(st.integers(1, 1300), st.integers(1, 1300), st.sampled_from([300, 512, 1024]), st.randoms())
def test_the_file_does_not_depend_on_the_blocks_or_their_order(rows, columns, side, random):
    labels, layout = painted(rows, columns), Layout(rows, columns, 3)
    corners = list(product(range(0, rows, side), range(0, columns, side)))
    random.shuffle(corners)
    with MaskWriter(layout) as writer:
        for top, left in corners + corners[:1]:
            writer.add(encode_block(labels[top : top + side, left : left + side], top, left, layout))
        assert b"".join(writer.chunks(COLORS)) == encode_tiff_mask(labels, COLORS)


def test_a_mask_with_a_block_missing_is_not_written(tmp_path):
    with MaskWriter(layout := Layout(600, 600, 3)) as writer:
        writer.add(encode_block(painted(512, 600), 0, 0, layout))
        with pytest.raises(ValueError, match="cover"):
            open_folder(tmp_path).replace("a.tif", writer.chunks(COLORS))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", PLACES)
def test_gdal_opens_it_in_place(name, tmp_path):
    (tmp_path / "image.tif").write_bytes(image := geotiff(patches(), **PLACES[name]))
    labels = painted(700, 1100)
    (tmp_path / "mask.tif").write_bytes(encode_tiff_mask(labels, COLORS, place_of(image)))
    with rasterio.open(tmp_path / "image.tif") as original, rasterio.open(tmp_path / "mask.tif") as mask:
        assert mask.crs == original.crs
        assert mask.transform.almost_equals(original.transform, 1e-9)
        assert (mask.nodata, mask.overviews(1), mask.block_shapes) == (0, [2, 4], [(512, 512)])
        assert [mask.colormap(1)[label][:3] for label in (1, 2, 3)] == list(map(tuple, COLORS))
        assert np.array_equal(mask.read(1), labels)
        assert np.array_equal(mask.read_masks(1) > 0, labels > 0)
    with rasterio.open(tmp_path / "mask.tif", overview_level=1) as overview:
        assert np.array_equal(overview.read(1), labels[::4, ::4])


@pytest.mark.parametrize("encode", [encode_mask, encode_tiff_mask])
@pytest.mark.parametrize("k", [3, 300])
def test_any_window_of_any_level_reads_back(encode, k, tmp_path):
    labels = painted(601, 1203, k)
    (tmp_path / "mask").write_bytes(encode(labels, np.zeros((k, 3), np.uint8)))
    out = open_folder(tmp_path)
    for level in range(5):
        expected = labels[:: 2**level, :: 2**level]
        assert np.array_equal(read_mask(out, "mask", level=level), expected)
        window = (5, 30, len(expected) - 5, 40)
        assert np.array_equal(read_mask(out, "mask", window, level), expected[5:, 30:70])


def test_an_edit_or_damage_shows_however_the_file_is_cut_into_chunks():
    data = encode_tiff_mask(painted(40, 50), COLORS)
    for size in 1, 35, 36, 1000:
        assert is_untouched(data[at : at + size] for at in range(0, len(data), size))
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(0, len(data), 97)]
    assert not any(map(is_untouched, [b"", data[:-1], data + b"\0", *flipped]))


def test_a_mask_that_was_edited_in_a_gis_is_set_aside(tmp_path):
    place = place_of(geotiff(patches(), crs="EPSG:32633", transform=Affine(1, 0, 5, 0, -1, 9)))
    out, data = open_folder(tmp_path), encode_tiff_mask(painted(40, 50), COLORS, place)
    for _ in range(2):
        mask_files.write_mask(out, "masks/a.tif", [data], lambda: None)
    assert not (tmp_path / "replaced").exists()
    with rasterio.open(tmp_path / "masks/a.tif", "r+") as mask:
        mask.write(np.ones((40, 50), np.uint8), 1)
    edited = out.read("masks/a.tif")
    mask_files.write_mask(out, "masks/a.tif", [data], lambda: None)
    assert [file.read_bytes() for file in tmp_path.glob("replaced/masks/*")] == [edited]
    assert mask_files.is_untouched(out, "masks/a.tif")
