from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from ifsce import ImageError
from ifsce.storage.inputs.labels import decode_labels, decode_mask, open_labels
from ifsce.storage.inputs.sources import Window
from tests import samples
from tests.samples import UTM, geotiff, jpeg, patches, png, saved, tiff

STRIPES = samples.stripes()
KEEP = STRIPES > 0
CODES = np.array([0x283282, 0xC83C32, 0x78C86E])[STRIPES]


def labels(data):
    return decode_labels(data, max_pixels=10_000)


def indexed(indices, palette, kind="PNG", **options):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    return saved(image, kind, optimize=False, **options)


def matlab(**variables):
    file = BytesIO()
    savemat(file, variables)
    return file.getvalue()


def cells(*values):
    array = np.empty((1, len(values)), object)
    for place, value in enumerate(values):
        array[0, place] = value
    return array


TWO_ALIKE = [255, 0, 0, 9, 9, 9, 9, 9, 9]
TURNED = Image.Exif()
TURNED[274] = 6

REFERENCES = {
    **{f"indexed {k}": (indexed(STRIPES, TWO_ALIKE, k), STRIPES) for k in ("PNG", "GIF", "BMP", "TIFF")},
    "indexed, with a clear index": (indexed(STRIPES, TWO_ALIKE, transparency=1), STRIPES),
    "indexed and turned": (indexed(np.rot90(STRIPES), TWO_ALIKE, exif=TURNED), STRIPES),
    "grey": (png(STRIPES * 100), STRIPES * 100),
    "grey as RGB": (png(np.dstack([STRIPES * 100] * 3)), STRIPES * 100),
    "grey and turned": (samples.oriented(STRIPES, 6, "TIFF"), STRIPES),
    "16-bit": (png(STRIPES.astype(np.uint16) + 1000), STRIPES + np.uint16(1000)),
    "32-bit": (tiff(STRIPES.astype(np.int32)), STRIPES),
    "1-bit": (saved(KEEP), KEEP * 255),
    "1-bit, white is zero": (tiff(~KEEP, photometric="miniswhite"), KEEP),
    "signed": (tiff(STRIPES.astype(np.int32) - 1), STRIPES.astype(int) - 1),
    "beyond 16 bits": (tiff(STRIPES * np.uint32(70_000)), STRIPES * np.uint32(70_000)),
    "colours": (png(patches()), CODES),
    "colours with a profile": (saved(patches(), icc_profile=samples.adobe_profile()), CODES),
    "colours and alpha": (png(np.dstack([patches(), KEEP * np.uint8(255)])), np.where(KEEP, CODES, -1)),
    "lossless WebP": (saved(patches(), "WEBP", lossless=True), CODES),
    "a MATLAB array": (matlab(labels=STRIPES.astype(float), scale=0.5), STRIPES),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_references(name):
    data, expected = REFERENCES[name]
    np.testing.assert_array_equal(labels(data), [expected])


def test_a_bsds_file_gives_each_annotator_and_no_boundaries():
    drawn = [{"Segmentation": STRIPES + n, "Boundaries": KEEP} for n in (1, 2)]
    np.testing.assert_array_equal(labels(matlab(groundTruth=cells(*drawn))), [STRIPES + 1, STRIPES + 2])


@pytest.mark.parametrize(
    "data",
    [
        saved(KEEP),
        png(STRIPES),
        png(KEEP[..., None] * np.uint8([0, 0, 1])),
        png(np.dstack([0 * STRIPES, KEEP * np.uint8(255)])),
        indexed(STRIPES, [255] * 3 + [0] * 6),
        jpeg(KEEP * np.uint8(255), quality=30),
        jpeg(KEEP[..., None] * np.uint8([120, 0, 0])),
        saved(KEEP * np.uint8(255), "WEBP", quality=30),
        tiff(KEEP, metadata={}),
        matlab(mask=KEEP),
    ],
    ids=[
        "1-bit",
        "grey",
        "colour",
        "alpha",
        "indexed",
        "JPEG",
        "dark JPEG",
        "lossy WebP",
        "booleans in TIFF",
        "MATLAB",
    ],
)
def test_masks(data):
    np.testing.assert_array_equal(decode_mask(data, max_pixels=10_000), KEEP, strict=True)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("WEBP", {"icc_profile": samples.adobe_profile()}), ("TIFF", {"compression": "jpeg"})],
)
def test_the_ripples_along_a_lossy_mask_s_edge_are_not_kept(kind, options):
    keep = np.tri(32, 48, dtype=bool)
    data = saved(keep * np.uint8(255), kind, quality=80, **options)
    np.testing.assert_array_equal(decode_mask(data, max_pixels=10_000), keep)


@pytest.mark.parametrize(
    ("read", "data", "cause"),
    [
        (decode_labels, jpeg(patches()), "blurs labels"),
        (decode_labels, saved(patches(), "WEBP"), "lossy WebP"),
        (decode_labels, saved(patches(), "TIFF", compression="jpeg"), "lossy TIFF"),
        (decode_labels, png(samples.noise(32, 48)), "photograph"),
        (decode_labels, samples.first_half(indexed(STRIPES, TWO_ALIKE)), "cut short"),
        (decode_labels, samples.claiming_size(200, 200), "max_pixels"),
        (decode_labels, matlab(labels=STRIPES)[:200], "damaged"),
        (decode_labels, matlab(edges=STRIPES / 3), "no array of whole numbers"),
        (decode_mask, matlab(a=KEEP, b=KEEP), "several masks"),
        (decode_mask, jpeg(STRIPES), "too dark"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, data, cause):
    with pytest.raises(ImageError, match=cause):
        read(data, max_pixels=10_000)


def test_a_window_of_labels_is_that_part_of_the_whole():
    colored = np.dstack([samples.GREYS[samples.stripes()]] * 3 + [np.full((32, 48), 255, np.uint8)])
    colored[:8, :8, :3], colored[-1, -1], colored[-1, -2] = 0, (9, 0, 0, 255), 0
    for data in tiff(colored, tile=(16, 16)), samples.png(colored), samples.saved(samples.paletted(), "TIFF"):
        labels, keep = decode_labels(data, max_pixels=2000)[0], decode_mask(data, max_pixels=2000)
        for window in Window(0, 0, 16, 16), Window(20, 30, 12, 18):
            with open_labels(None, "", data=data) as file:
                assert np.array_equal(file.labels(window), labels[window.slices])
                assert np.array_equal(file.keep(window), keep[window.slices])
                assert file.is_colored == (labels.max() > 255)


def test_nodata_in_labels_is_unknown_unless_it_is_zero():
    labels = np.uint8([[0, 1, 255]])[..., None]
    assert decode_labels(geotiff(labels, **UTM, nodata=255), max_pixels=9)[0].tolist() == [[0, 1, -1]]
    assert decode_mask(geotiff(labels, **UTM, nodata=255), max_pixels=9).tolist() == [[False, True, False]]
    assert decode_labels(geotiff(labels, **UTM, nodata=0), max_pixels=9)[0].tolist() == [[0, 1, 255]]
