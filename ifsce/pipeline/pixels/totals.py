"""Reading the pixels of a flat RGB array, and adding them up by unit."""

from typing import Any

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes1, Ints2, Shorts1
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.compiled.simd import add_pixel

BLOCK = 512
"""Pixels whose arithmetic is done in one loop, which vectorises, ahead of their look-ups, which do not."""
# So many pixels, or squares of bytes, can be summed in 31 bits.
_PIXELS, _SQUARES = 2**23, 2**15
# Neighbours mostly share a unit. They add to different copies of its sums, so that none waits for the last.
_COPIES = 8


@helper
def color_at(rgb: Bytes1, pixel: int) -> tuple[Any, Any, Any]:
    """One pixel of a flat RGB array. Unsigned indices spare numba's check for negative ones."""
    red, green, blue = np.uint64(3 * pixel), np.uint64(3 * pixel + 1), np.uint64(3 * pixel + 2)
    return np.int64(rgb[red]), np.int64(rgb[green]), np.int64(rgb[blue])


@kernel
def unit_totals(rgb: Bytes1, index: Shorts1, units: int) -> tuple[Ints2, int]:
    """For each unit its sums of red, green and blue and its count, (units, 4); and the sum of all squares.

    `rgb` is (3n,). `index` is (n,): the unit of each pixel from 1, or 0 to pass it over.
    """
    totals, squares = np.zeros((units + 1, 4), np.int64), 0
    # `add_pixel` reads a byte beyond its pixel, so it never gets the last.
    together = max(len(index) - 1, 0) // _COPIES * _COPIES
    for start in range(0, together, _PIXELS):
        sums = np.zeros(((units + 1) * _COPIES, 4), np.int32)
        for first in range(start, min(start + _PIXELS, together), _COPIES):
            for copy in range(_COPIES):
                unit = np.int64(index[np.uint64(first + copy)])
                add_pixel(sums, unit * _COPIES + copy, rgb, 3 * (first + copy))
        for row in range(len(sums)):
            for field in range(4):
                totals[np.uint64(row // _COPIES), field] += sums[row, field]
    for pixel in range(together, len(index)):
        for field in range(4):
            totals[index[pixel], field] += rgb[3 * pixel + field] if field < 3 else 1

    for start in range(0, len(rgb), _SQUARES):
        values, some = rgb[start : start + _SQUARES], np.int32(0)
        for place in range(len(values)):
            some = np.int32(some + np.int32(values[place]) * np.int32(values[place]))
        squares += int(some)
    for pixel in range(len(index) if totals[0, 3] else 0):
        red, green, blue = color_at(rgb, pixel)
        squares -= 0 if index[pixel] else red * red + green * green + blue * blue
    return totals[1:], squares
