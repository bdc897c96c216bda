"""Reading the pixels of a flat RGB array, and adding them up by unit."""

from typing import Any

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes1, Ints1, Ints2, Shorts1
from ifsce.pipeline.compiled.kernels import helper, kernel

BLOCK = 512
"""Pixels whose arithmetic is done in one loop, which vectorises, ahead of their look-ups, which do not."""
# Sums of up to 2**9 pixels fit in one word: 17 bits for each channel, then the count.
_FIELD, _FULL = 17, 2**9
# Neighbours mostly share a unit. They add to different words, so that none waits for the last.
_WORDS = 4


@helper
def color_at(rgb: Bytes1, pixel: int) -> tuple[Any, Any, Any]:
    """One pixel of a flat RGB array. Unsigned indices spare numba's check for negative ones."""
    red, green, blue = np.uint64(3 * pixel), np.uint64(3 * pixel + 1), np.uint64(3 * pixel + 2)
    return np.int64(rgb[red]), np.int64(rgb[green]), np.int64(rgb[blue])


@helper
def _unpack(packed: Ints1, word: Any, totals: Ints2) -> None:
    for field in range(4):
        totals[word // _WORDS, field] += (packed[word] >> field * _FIELD) & (2**_FIELD - 1)
    packed[word] = 0


@kernel
def unit_totals(rgb: Bytes1, index: Shorts1, units: int) -> tuple[Ints2, int]:
    """For each unit its sums of red, green and blue and its count, (units, 4); and the sum of all squares.

    `rgb` is (3n,). `index` is (n,): the unit of each pixel from 1, or 0 to pass it over.
    """
    totals, packed = np.zeros((units + 1, 4), np.int64), np.zeros((units + 1) * _WORDS, np.int64)
    terms, words, squares = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.uint32), 0
    for start in range(0, len(index), BLOCK):
        values, numbers = rgb[3 * start : 3 * (start + BLOCK)], index[start : start + BLOCK]
        for pixel in range(len(numbers)):
            red, green, blue = color_at(values, pixel)
            squares += red * red + green * green + blue * blue if numbers[pixel] else 0
            terms[pixel] = red + (green << _FIELD) + (blue << 2 * _FIELD) + (1 << 3 * _FIELD)
            words[pixel] = np.int64(numbers[pixel]) * _WORDS + pixel % _WORDS
        for pixel in range(len(numbers)):
            word = words[pixel]
            packed[word] += terms[pixel]
            if packed[word] >= _FULL << 3 * _FIELD:
                _unpack(packed, word, totals)
    for each in range(len(packed)):
        _unpack(packed, np.uint32(each), totals)
    return totals[1:], squares
