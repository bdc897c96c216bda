"""A picture at falling sizes, down to the one size at which its regions are found."""

import math
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes2, Bytes3, Flags2, Out, Singles3
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.sampling import keeps_all
from ifsce.pipeline.regions.graph import Ids1
from ifsce.pipeline.regions.planes import opponent

WORKING_PIXELS = 481 * 321
"""Larger pictures are reduced to this many pixels, the size at which the merge cost was fitted."""


class Level(NamedTuple):
    picture: Picture
    rows: Ids1
    """For each row of the picture, the row of the next smaller one that covers it."""
    columns: Ids1


class Pyramid(NamedTuple):
    larger: list[Level]
    """From the full size down; empty if that is the working size."""
    colors: Singles3
    """`opponent` at the working size. A pixel that is left out has the colour of the nearest that is kept."""
    keep: Flags2


def pyramid(picture: Picture) -> Pyramid:
    """A reduced pixel is kept if any that it covers is. Some pixel must be kept."""
    larger = []
    while picture.keep.size > 4 * WORKING_PIXELS:
        rows, columns = (np.arange(side, dtype=np.int32) // 2 for side in picture.keep.shape)
        larger.append(Level(picture, rows, columns))
        picture = _halved(picture)
    rgb, keep = _filled(picture), picture.keep
    if keep.size > WORKING_PIXELS:
        from PIL import Image

        height, width = _working_shape(*keep.shape)
        rows, columns = covering(keep.shape[0], height), covering(keep.shape[1], width)
        larger.append(Level(picture, rows, columns))
        rgb = np.asarray(Image.fromarray(rgb).resize((width, height), Image.Resampling.LANCZOS))
        for axis, cells in enumerate((rows, columns)):
            keep = np.logical_or.reduceat(keep, np.flatnonzero(np.diff(cells, prepend=-1)), axis)
    return Pyramid(larger, opponent(rgb), keep)


def _working_shape(rows: int, columns: int) -> tuple[int, int]:
    height = min(max(round(math.sqrt(WORKING_PIXELS * rows / columns)), 1), WORKING_PIXELS)
    return height, min(WORKING_PIXELS // height, columns)


def covering(pixels: int, others: int) -> Ids1:
    """For each of so many pixels along a side, which one holds its centre when the side has `others`."""
    return ((2 * np.arange(pixels) + 1) * others // (2 * pixels)).astype(np.int32)


def _filled(picture: Picture) -> Bytes3:
    """Filters then find no edge along a mask, and never see what it hides."""
    if keeps_all(picture.keep):
        return picture.rgb
    from scipy.ndimage import distance_transform_edt

    rows, columns = distance_transform_edt(~picture.keep, return_distances=False, return_indices=True)
    return np.asarray(picture.rgb.reshape(-1, 3).take(rows * picture.keep.shape[1] + columns, axis=0))


def _halved(picture: Picture) -> Picture:
    rows, columns = picture.keep.shape
    keep = np.empty(((rows + 1) // 2, (columns + 1) // 2), bool)
    rgb = np.empty((*keep.shape, 3), np.uint8)
    _halve(picture.rgb.reshape(rows, -1), np.ascontiguousarray(picture.keep), rgb, keep)
    return Picture(rgb, keep)


@kernel
def _halve(rgb: Bytes2, keep: Flags2, means: Out[Bytes3], any_kept: Out[Flags2]) -> None:
    """The mean of the kept pixels in each block of 2 x 2. An odd last row or column repeats."""
    for row in range(len(means)):
        last = min(2 * row + 1, len(keep) - 1)
        upper, lower, upper_kept, lower_kept = rgb[2 * row], rgb[last], keep[2 * row], keep[last]
        for column in range(means.shape[1]):
            left, right = 2 * column, min(2 * column + 1, keep.shape[1] - 1)
            a, b, c, d = upper_kept[left], upper_kept[right], lower_kept[left], lower_kept[right]
            count = int(a) + int(b) + int(c) + int(d)
            any_kept[row, column], share = count > 0, 1 / max(count, 1)
            for channel in range(3):
                total = a * upper[3 * left + channel] + b * upper[3 * right + channel]
                total += c * lower[3 * left + channel] + d * lower[3 * right + channel]
                means[row, column, channel] = total * share + 0.5
