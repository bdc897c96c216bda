"""How often the units of a histogram lie near each other in the image."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes2, Ints1, Shorts1
from ifsce.pipeline.compiled.kernels import helper, kernel

# The two pixels of a pair lie this share of the image's side from the spot between them.
_REACH = 0.015
_SPOTS = 16_000
_MOST = 2**16 - 1


def contacts(index: Bytes2, units: int, kept: int) -> Shorts1:
    """The pairs of pixels in each pair of different units, in the order of `np.tril_indices(units, -1)`.

    A last entry counts the pairs within units. `index` counts units from 1, and has `kept` pixels that are
    not 0. Pairs straddle the spots of a grid that is the same when the image is turned or flipped.
    """
    step = max(math.sqrt(kept / _SPOTS), 1.0)
    rows, columns = (_mirrored(length, math.ceil(length / step / 2)) for length in index.shape)
    return _count(index, rows, columns, max(round(math.sqrt(kept) * _REACH), 1), units)


@lru_cache(maxsize=64)
def _mirrored(length: int, half: int) -> Ints1:
    """Evenly spread places, `half` of them counted from each end."""
    first = (2 * np.arange(half) + 1) * length // (4 * half)
    return np.union1d(first, length - 1 - first)


@helper
def _place(one: Any, other: Any) -> Any:
    """Of a pair, in a lower triangle with its diagonal."""
    high, low = np.int64(max(one, other)), np.int64(min(one, other))
    return np.uint64((high * (high + 1) >> 1) + low)


@kernel
def _count(index: Bytes2, rows: Ints1, columns: Ints1, reach: int, units: int) -> Shorts1:
    height, width = index.shape
    table = np.zeros((units + 1) * (units + 2) // 2, np.uint32)
    for row in rows:
        if reach <= row < height - reach:
            above, below = index[row - reach], index[row + reach]
            for column in columns:
                table[_place(above[np.uint64(column)], below[np.uint64(column)])] += 1
        line = index[row]
        for column in columns:
            if reach <= column < width - reach:
                table[_place(line[np.uint64(column - reach)], line[np.uint64(column + reach)])] += 1
    packed, within = np.empty(units * (units - 1) // 2 + 1, np.uint16), 0
    for unit in range(units):
        source, target = table[(unit + 1) * (unit + 2) // 2 + 1 :], packed[unit * (unit - 1) // 2 :]
        for other in range(unit):
            target[other] = min(source[other], _MOST)
        within += source[unit]
    packed[-1] = min(within, _MOST)
    return packed
