"""YCbCr to RGB, by the tags of TIFF 6.0, sections 20 and 21."""

from typing import TYPE_CHECKING

import numpy as np

from ifsce.storage.inputs.decoding.raster import Pixels, unreadable

if TYPE_CHECKING:
    from tifffile import TiffPage

# What libtiff takes when a tag is absent.
_WEIGHTS = np.array([0.299, 0.587, 0.114])
_CODES = np.array([0, 255, 128, 255, 128, 255])


def from_ycbcr(samples: Pixels, page: TiffPage) -> Pixels:
    """(rows, columns, 3) uint8 to the same. A tag that makes no sense counts as absent.

    ReferenceBlackWhite has the codes of 0 and 255 for Y, and of 0 and 127 for Cb and Cr. With the weights
    of YCbCrCoefficients, Y = r R + g G + b B, Cb = (B - Y) / (2 - 2 b), and Cr = (R - Y) / (2 - 2 r).
    """
    from PIL import Image

    if samples.dtype != np.uint8 or samples.shape[2] != 3:
        raise unreadable("a YCbCr TIFF with alpha or more than 8 bits")
    weights, codes = _numbers(page, "YCbCrCoefficients"), _numbers(page, "ReferenceBlackWhite")
    if len(weights) != 3 or not ((weights > 0) & (weights < 1)).all():
        weights = _WEIGHTS
    if len(codes) != 6 or not np.isfinite(codes).all() or (codes[::2] == codes[1::2]).any():
        codes = _CODES

    red, green, blue = weights
    to_red, to_blue = np.array([1, 0, 2 - 2 * red]), np.array([1, 2 - 2 * blue, 0])
    to_green = (np.array([1, 0, 0]) - red * to_red - blue * to_blue) / green
    gains = np.array([to_red, to_green, to_blue]) * (255, 127, 127) / (codes[1::2] - codes[::2])
    affine = np.column_stack([gains, -gains @ codes[::2]])
    return np.array(Image.fromarray(samples).convert("RGB", tuple(affine.flat)))


def _numbers(page: TiffPage, name: str) -> Pixels:
    """tifffile gives a fraction as two numbers. Old files have whole numbers in these tags."""
    if (tag := page.tags.get(name)) is None or isinstance(tag.value, str | bytes):
        return np.empty(0)
    values = np.array(tag.value, float).ravel()
    with np.errstate(all="ignore"):
        return values[::2] / values[1::2] if len(values) == 2 * tag.count else values
