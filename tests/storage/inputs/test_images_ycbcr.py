"""YCbCr TIFFs, against libtiff, to which Pillow hands a compressed file."""

from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import Image

from ifsce.storage.inputs.images import decode
from tests.samples import noise, tiff

FULL, VIDEO = (0, 255, 128, 255, 128, 255), (16, 235, 128, 240, 128, 240)
BT601, BT709 = (0.299, 0.587, 0.114), (0.2126, 0.7152, 0.0722)


def fractions(values, denominator=10_000):
    return tuple(part for value in values for part in (round(value * 10_000), denominator))


def ycbcr(samples, codes=FULL, weights=BT601, *, planar=False, denominator=10_000, whole=False):
    file = BytesIO(
        tiff(
            np.moveaxis(samples, 2, 0) if planar else samples,
            photometric="ycbcr",
            planarconfig="separate" if planar else "contig",
            subsampling=(1, 1),
            compression="zlib",
            extratags=[(529, 5, len(weights), fractions(weights, denominator))] if weights else [],
        )
    )
    with tifffile.TiffFile(file) as opened:  # tifffile always writes this tag, with the full range
        tag = opened.pages.first.tags["ReferenceBlackWhite"]
        tag.overwrite(codes if whole else fractions(codes, denominator), dtype=4 if whole else 5)
    return file.getvalue()


@pytest.mark.parametrize("options", [{}, {"planar": True}, {"whole": True}])
@pytest.mark.parametrize("weights", [None, BT601, BT709])
@pytest.mark.parametrize("codes", [FULL, VIDEO, (15, 236, 120, 230, 135, 250)])
def test_the_tags_give_the_colours_of_libtiff(codes, weights, options):
    data = ycbcr(noise(), codes, weights, **options)
    theirs = np.asarray(Image.open(BytesIO(data)).convert("RGB"), int)
    # libtiff cuts Y, Cb and Cr to whole numbers before it mixes them.
    assert np.abs(decode(data) - theirs).max() <= (1 if codes == FULL else 3)


def test_the_colour_bars_of_bt709():
    bars = np.uint8([[[16, 128, 128], [235, 128, 128], [63, 102, 240], [173, 42, 26], [32, 240, 118]]])
    expected = 255 * np.array([[[0, 0, 0], [1, 1, 1], *np.eye(3)]])
    # The codes are rounded, and half a step of Cb is a whole level of blue.
    assert np.abs(decode(ycbcr(bars, VIDEO, BT709)) - expected).max() <= 2


@pytest.mark.parametrize(
    "tags", [{"codes": [0] * 6}, {"codes": [16, 235]}, {"weights": [0] * 3}, {"denominator": 0}]
)
def test_a_broken_tag_counts_as_absent(tags):
    assert np.array_equal(decode(ycbcr(noise(), **tags)), decode(ycbcr(noise())))
