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

    Pixels are counted in the cells of a coarse grid. If some cell is due to be halved, they are counted again
    in *parts* of cells. Boxes are runs of cells, or of parts.
    """
    keys, pixels = _count_cells(rgb, index, _cell_keys())
    keys.sort()
    box_of, halvings = _halve(keys, pixels, most, _FINE_BITS)
    if not len(halvings):
        box_of, halvings = _halve(*_count_parts(rgb, index, keys, pixels), most, 0)
    renumber(index, box_of)
    return halvings


@cache
def _cell_keys() -> Ints1:
    """The *key* of a cell or a part is its first Morton code, above 16 bits for its number from 1."""
    light, orange, green = np.ogrid[:_LIGHTS, :_CHROMAS, :_CHROMAS]
    axes = green + _FIRST_CHROMA, orange + _FIRST_CHROMA, light
    codes = sum((axes[bit % 3] >> bit // 3 & 1) << bit for bit in range(18))
    return np.ravel(codes) << _FINE_BITS + 16 | np.arange(1, 1 + _CELLS)


@helper
def _number(key: int) -> Any:
    return np.uint64(key & 0xFFFF)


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
def _count_cells(rgb: Bytes1, index: Out[Shorts1], all_keys: Ints1) -> tuple[Ints1, Counts]:
    """Multiply `index` by each pixel's cell. Return the keys of those that occur, and pixels by number."""
    for pixel in range(len(index)):
        total, orange, green = _coordinates(rgb, pixel)
        cell = ((total >> 5) * _CHROMAS + (orange >> 3) - _FIRST_CHROMA) * _CHROMAS + (green >> 3)
        index[pixel] *= np.uint16(cell + 1 - _FIRST_CHROMA)
    keys, pixels, occupied = np.empty(min(len(index), _CELLS), np.int64), _tally(index, 1 + _CELLS), 0
    for cell in range(_CELLS):
        if pixels[1 + cell]:
            keys[occupied], occupied = all_keys[cell], occupied + 1
    return keys[:occupied], pixels


@kernel
def _count_parts(rgb: Bytes1, index: Out[Shorts1], keys: Ints1, pixels: Counts) -> tuple[Ints1, Counts]:
    """Divide the cells that have these sorted keys into parts, and replace each in `index` by the pixel's.

    Returns the parts' keys, and pixels by number. Part 0 is cell 0. Half of the parts go to the cells by
    their pixels, and half in equal shares.
    """
    kept, occupied, parts = len(index) - pixels[0], len(keys), 1
    # A cell's rule is its first part, above four bits for how many bits of the fine code its parts ignore.
    rules, part_keys = np.empty(1 + _CELLS, np.uint32), np.empty(2**16, np.int64)
    rules[0] = _FINE_BITS
    for key in keys:
        code, cell = key >> 16, _number(key)
        share, bits = _PARTS * (pixels[cell] / kept + 1 / occupied), 0
        while bits < _FINE_BITS and (occupied < _FEW_CELLS or 2 << bits <= share):
            bits += 1
        rules[cell] = parts << 4 | _FINE_BITS - bits
        for part in range(1 << bits):
            part_keys[np.uint64(parts + part)] = code + (part << _FINE_BITS - bits) << 16 | parts + part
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
    return part_keys[1:parts], _tally(index, parts)


@helper
def _highest_bit(value: int) -> int:
    """Its place, from 0, or -1 for none."""
    return math.frexp(float(value))[1] - 1


@helper
def _first_with(bit: int, keys: Ints1, start: int, stop: int) -> int:
    """Where a bit turns on, among sorted keys that agree above it."""
    low, high = start, stop - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if keys[middle] >> bit & 1 else (middle, high)
    return high


@kernel
def _halve(keys: Ints1, pixels: Counts, most: int, unknown_bits: int) -> tuple[Shorts1, Shorts1]:
    """The box of each cell or part by its number, and the halving that began each box.

    The next to be halved has the most side^2 x pixels^0.4. There are no halvings if that could be a box whose
    colours differ only in the last `unknown_bits` of their codes.
    """
    box_of, halvings = np.zeros(len(pixels), np.uint16), np.empty(most, np.uint16)
    if unknown_bits and len(keys) < most:
        return box_of, halvings[:0]
    # The n keys that have pixels, and the pixels before each.
    used, before, n = np.empty(len(keys) + 1, np.int64), np.zeros(len(keys) + 1, np.int64), 0
    for key in keys:
        used[n], before[n + 1] = key, before[n] + pixels[_number(key)]
        n += pixels[_number(key)] > 0

    # Each box is used[start:stop], whose codes first differ in one bit. Halving `new` makes box `new`.
    starts, stops, bits = np.zeros(most, np.int64), np.zeros(most, np.int64), np.zeros(most, np.int64)
    urgency, opens = np.zeros(most, np.int64), np.zeros(n + 1, np.uint16)
    stops[0], opens[0], box = n, 1, 0
    for new in range(1, most if n > 1 else 0):
        for half in box, new - 1:
            differences = (used[starts[half]] ^ used[stops[half] - 1]) >> 16
            bits[half] = bit = max(_highest_bit(differences), unknown_bits - 1)
            need = float(before[stops[half]] - before[starts[half]]) ** 0.4 * (1 << (bit + 1) // 3 * 2)
            # With the box's number in it, a plain maximum finds the box.
            urgency[half] = int(need * 16) * most + half if bit >= 0 else 0
        top = 0
        for other in range(new):
            top = max(top, urgency[other])
        if top == 0:
            break
        box = top % most
        if bits[box] < unknown_bits:
            return box_of, halvings[:0]
        cut = _first_with(bits[box] + 16, used, starts[box], stops[box])
        starts[new], stops[new], stops[box], opens[cut] = cut, stops[box], cut, 1 + new

    box = 0
    for place in range(n):
        if opens[place]:
            halvings[box], box = opens[place] - 1, box + 1
        box_of[_number(used[place])] = box
    return box_of, halvings[:box]
