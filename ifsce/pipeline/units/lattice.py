"""Cut an image's colours into a few boxes of one fixed lattice, which are smaller where pixels are many.

The lattice is a cube in YCoCg, halved along each axis in turn. A box is a prefix of the colours' Morton
codes, so it holds a run of them in sorted order. Only counts decide which boxes are halved, and two images
that are nearly alike share most of their borders.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes1, Counts, Ints1, Out, Shorts1
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.pixels.paint import renumber
from ifsce.pipeline.pixels.totals import BLOCK, color_at

# Grey lies a third of the way along each chroma axis, so that no halving runs through it.
_GREY = 171
# A cell is 8 steps wide. So many span the lightness and each chroma, which starts at this cell.
_LIGHTS, _CHROMAS, _FIRST_CHROMA = 32, 33, 5
_CELLS = _LIGHTS * _CHROMAS**2
# Within a cell, three bits for each axis and two more tell any colours apart.
_FINE_BITS = 11
# Fewer cells than this are divided into single colours. Their parts still number under 2**16.
_FEW_CELLS = 32
_PARTS = 4096
_STREAMS = 8


def boxes(rgb: Bytes1, index: Shorts1, most: int) -> Shorts1:
    """Find `most` boxes, or at least 32, or else one for each colour.

    `rgb` is (3n,), and `index` (n,) is 1 for the pixels that count and 0 for the others. Each 1 is replaced
    by the pixel's box, from 1. Returns for each box the number of the halving that parted it from the box
    before.

    Pixels are counted in the cells of a coarse grid, and again in *parts* of cells. Boxes are runs of parts.
    """
    pixels = _count_cells(rgb, index)
    cells = (pixels[1:] > 0).nonzero()[0]
    keys = np.sort(_cell_keys().take(cells))
    box_of, halvings = _halve(*_count_parts(rgb, index, pixels, keys), most)
    renumber(index, box_of)
    return halvings


@cache
def _cell_keys() -> Ints1:
    """For each cell, its Morton code, above 16 bits for its number from 1."""
    light, orange, green = np.ogrid[:_LIGHTS, :_CHROMAS, :_CHROMAS]
    axes = green + _FIRST_CHROMA, orange + _FIRST_CHROMA, light
    codes = sum((axes[bit % 3] >> bit // 3 & 1) << bit for bit in range(18))
    return np.ravel(codes) << 16 | np.arange(1, 1 + _CELLS)


@helper
def _spaced(value: Any) -> Any:
    """The last three bits, with two zeros between each."""
    return value & 1 | (value & 2) << 2 | (value & 4) << 4


@helper
def _coordinates(rgb: Bytes1, pixel: int) -> tuple[Any, Any, Any]:
    """4 x Y, then Co and Cg from the lattice's corner."""
    r, g, b = color_at(rgb, pixel)
    return (
        np.uint16(r + 2 * g + b),
        np.uint16(r - b + 2 * _GREY) >> 1,
        np.uint16(2 * g - r - b + 4 * _GREY) >> 2,
    )


@helper
def _fine_code(rgb: Bytes1, pixel: int) -> Any:
    """The Morton code within a cell. The casts keep the compiler to 16 bits, which is three times as fast."""
    total, orange, green = _coordinates(rgb, pixel)
    y, co, cg = np.uint16(_spaced(total >> 2)), np.uint16(_spaced(orange)), np.uint16(_spaced(green))
    return y << 4 | co << 3 | cg << 2 | total & 3


@helper
def _tally(index: Shorts1, values: int) -> Counts:
    """Neighbours mostly share a value. Distant pixels, taken in turn, do not wait for each other's counts."""
    counts, stride = np.zeros(values, np.int32), len(index) // _STREAMS
    for pixel in range(stride):
        for stream in range(_STREAMS):
            counts[index[np.uint64(pixel + stream * stride)]] += 1
    for pixel in range(_STREAMS * stride, len(index)):
        counts[index[pixel]] += 1
    return counts


@kernel
def _count_cells(rgb: Bytes1, index: Out[Shorts1]) -> Counts:
    """Multiply `index` by each pixel's cell, from 1. Return the pixels of cell 0 and of each of those."""
    for pixel in range(len(index)):
        total, orange, green = _coordinates(rgb, pixel)
        cell = ((total >> 5) * _CHROMAS + (orange >> 3) - _FIRST_CHROMA) * _CHROMAS + (green >> 3)
        index[pixel] *= np.uint16(cell + 1 - _FIRST_CHROMA)
    return _tally(index, 1 + _CELLS)


@kernel
def _count_parts(rgb: Bytes1, index: Out[Shorts1], pixels: Counts, keys: Ints1) -> tuple[Ints1, Counts]:
    """Divide the cells that have these sorted keys into parts, and replace each in `index` by the pixel's.

    Returns the first code and the pixels of each part from 1. Part 0 is cell 0. Half of the parts go to the
    cells by their pixels, and half in equal shares.
    """
    kept, occupied, parts = len(index) - pixels[0], len(keys), 1
    # A cell's rule is its first part, above four bits for how many bits of the fine code its parts ignore.
    rules, codes = np.empty(1 + _CELLS, np.uint32), np.empty(2**16, np.int64)
    rules[0] = _FINE_BITS
    for key in keys:
        code, cell = key >> 16, key & 0xFFFF
        share, bits = _PARTS * (pixels[cell] / kept + 1 / occupied), 0
        while bits < _FINE_BITS and (occupied < _FEW_CELLS or 2 << bits <= share):
            bits += 1
        rules[cell] = parts << 4 | _FINE_BITS - bits
        for part in range(1 << bits):
            codes[np.uint64(parts + part)] = (code << _FINE_BITS) + (part << _FINE_BITS - bits)
        parts += 1 << bits

    fine, rule = np.empty(BLOCK, np.uint16), np.empty(BLOCK, np.uint32)
    for start in range(0, len(index), BLOCK):
        values, numbers = rgb[3 * start : 3 * (start + BLOCK)], index[start : start + BLOCK]
        for pixel in range(len(numbers)):
            fine[pixel] = _fine_code(values, pixel)
        for pixel in range(len(numbers)):
            rule[pixel] = rules[numbers[pixel]]
        for pixel in range(len(numbers)):
            numbers[pixel] = (rule[pixel] >> 4) + (np.uint32(fine[pixel]) >> (rule[pixel] & 15))
    return codes[1:parts], _tally(index, parts)[1:]


@helper
def _highest_bit(value: int) -> int:
    """Its place, from 0, or -1 for none."""
    return math.frexp(float(value))[1] - 1


@helper
def _first_with(bit: int, codes: Ints1, start: int, stop: int) -> int:
    """Where a bit turns on, among sorted codes that agree above it."""
    low, high = start, stop - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if codes[middle] >> bit & 1 else (middle, high)
    return high


@kernel
def _halve(part_codes: Ints1, counts: Counts, most: int) -> tuple[Shorts1, Shorts1]:
    """The box of part 0 and of each of these, and the halving that began each box.

    The next to be halved has the most side^2 x pixels^0.4.
    """
    # The codes of the n parts that have pixels, and the pixels before each.
    codes, before, n = np.empty(len(counts) + 1, np.int64), np.zeros(len(counts) + 1, np.int64), 0
    for part in range(len(counts)):
        codes[n], before[n + 1] = part_codes[part], before[n] + counts[part]
        n += counts[part] > 0

    # Each box is codes[start:stop], which first differ in one bit. Halving number `new` makes box `new`.
    starts, stops, bits = np.zeros(most, np.int64), np.zeros(most, np.int64), np.zeros(most, np.int64)
    urgency, opens = np.zeros(most, np.int64), np.zeros(n + 1, np.uint16)
    stops[0], opens[0], box = n, 1, 0
    for new in range(1, most if n > 1 else 0):
        for half in box, new - 1:
            bits[half] = bit = _highest_bit(codes[starts[half]] ^ codes[stops[half] - 1])
            need = float(before[stops[half]] - before[starts[half]]) ** 0.4 * (1 << (bit + 1) // 3 * 2)
            # With the box's number in it, a plain maximum finds the box.
            urgency[half] = int(need * 16) * most + half if bit >= 0 else 0
        top = 0
        for other in range(new):
            top = max(top, urgency[other])
        if top == 0:
            break
        box = top % most
        cut = _first_with(bits[box], codes, starts[box], stops[box])
        starts[new], stops[new], stops[box], opens[cut] = cut, stops[box], cut, 1 + new

    box_of, halvings, box, n = np.zeros(1 + len(counts), np.uint16), np.empty(most, np.uint16), 0, 0
    for part in range(len(counts)):
        if (counts[part] > 0) & (opens[n] > 0):
            halvings[box], box = opens[n] - 1, box + 1
        n += counts[part] > 0
        box_of[1 + part] = box
    return box_of, halvings[:box]
