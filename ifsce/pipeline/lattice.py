"""Cut an image's colours into a few boxes of one fixed lattice, which are smaller where pixels are many.

The lattice is a cube in YCoCg, halved along each axis in turn. A box is a prefix of the colours' Morton
codes, so it holds a run of them in sorted order. Only counts decide which boxes are halved, and two images
that are nearly alike share most of their borders.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.arrays import Bytes1, Ints1, Out, Shorts1
from ifsce.pipeline.jnd import color_at
from ifsce.pipeline.kernels import helper, kernel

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


def boxes(rgb: Bytes1, index: Shorts1, most: int) -> tuple[Shorts1, Shorts1, int]:
    """Find `most` boxes, or at least 32, or else one for each colour.

    `rgb` is (3n,), and `index` (n,) is 1 for the pixels that count and 0 for the others. Each 1 is replaced
    by the pixel's part of a box. Returns the box of each part, from 1 and with 0 for 0; for each box, the
    number of the halving that parted it from the box before; and the sum of the pixels' squares.
    """
    fine = np.empty_like(index)
    squares = _encode(rgb, index, fine)
    codes, counts = _count(index, fine, *_morton_order())
    return *_halve(codes, counts, most), squares


@cache
def _morton_order() -> tuple[Ints1, Ints1]:
    """The cells, from 1, in the order of their codes, and those codes."""
    light, orange, green = np.indices((_LIGHTS, _CHROMAS, _CHROMAS)).reshape(3, -1)
    axes = green + _FIRST_CHROMA, orange + _FIRST_CHROMA, light
    codes = np.sum([(axes[bit % 3] >> bit // 3 & 1) << bit for bit in range(18)], axis=0)
    return codes.argsort() + 1, np.sort(codes)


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
def _tally(index: Shorts1, counts: NDArray[Any]) -> None:
    """Neighbours mostly share a value. Four distant pixels at a time do not wait for each other's counts."""
    quarter = len(index) // 4
    for pixel in range(quarter):
        for part in range(4):
            counts[index[np.uint64(pixel + part * quarter)]] += 1
    for pixel in range(4 * quarter, len(index)):
        counts[index[pixel]] += 1


@kernel
def _encode(rgb: Bytes1, index: Out[Shorts1], fine: Out[Shorts1]) -> int:
    """Multiply `index` by each pixel's cell, and write the rest of its code to `fine`."""
    squares = 0
    # Only loops as short as these does the compiler keep to 16 bits, which is the faster way.
    for pixel in range(len(index)):
        r, g, b = color_at(rgb, pixel)
        squares += np.int32(r * r + g * g + b * b) * index[pixel]
    for pixel in range(len(index)):
        total, orange, green = _coordinates(rgb, pixel)
        cell = ((total >> 5) * _CHROMAS + (orange >> 3) - _FIRST_CHROMA) * _CHROMAS + (green >> 3)
        index[pixel] *= np.uint16(cell + 1 - _FIRST_CHROMA)
    for pixel in range(len(index)):
        fine[pixel] = _coordinates(rgb, pixel)[2]
    for pixel in range(len(index)):
        fine[pixel] = fine[pixel] << 3 | _coordinates(rgb, pixel)[1] & 7
    for pixel in range(len(index)):
        fine[pixel] = fine[pixel] << 5 | _coordinates(rgb, pixel)[0] & 31
    for pixel in range(len(index)):
        bits = fine[pixel]
        fine[pixel] = _spaced(bits >> 2) << 4 | _spaced(bits >> 5) << 3 | _spaced(bits >> 8) << 2 | bits & 3
    return squares


@kernel
def _count(index: Out[Shorts1], fine: Shorts1, cells: Ints1, cell_codes: Ints1) -> tuple[Ints1, Ints1]:
    """Divide the cells into parts, and replace each in `index` by the pixel's part. Part 0 is cell 0.

    Returns the first code and the pixels of each part from 1. Half of the parts go to the cells by their
    pixels, and half in equal shares.
    """
    pixels, occupied = np.zeros(1 + _CELLS, np.int32), 0
    _tally(index, pixels)
    for cell in range(1, 1 + _CELLS):
        occupied += pixels[cell] > 0
    kept, parts = len(index) - pixels[0], 1
    firsts, shifts = np.empty(1 + _CELLS, np.uint16), np.empty(1 + _CELLS, np.uint8)
    codes = np.empty(2**16, np.int64)
    firsts[0], shifts[0] = 0, _FINE_BITS
    for rank in range(_CELLS):
        cell = cells[rank]
        if pixels[cell]:
            share, bits = _PARTS * (pixels[cell] / kept + 1 / occupied), 0
            while bits < _FINE_BITS and (occupied < _FEW_CELLS or 2 << bits <= share):
                bits += 1
            firsts[cell], shifts[cell] = parts, _FINE_BITS - bits
            for part in range(1 << bits):
                codes[parts] = (cell_codes[rank] << _FINE_BITS) + (part << _FINE_BITS - bits)
                parts += 1
    counts = np.zeros(parts, np.int64)
    for pixel in range(len(index)):
        index[pixel] = firsts[index[pixel]] + (fine[pixel] >> shifts[index[pixel]])
    _tally(index, counts)
    return codes[1:parts], counts[1:]


@kernel
def _halve(part_codes: Ints1, counts: Ints1, most: int) -> tuple[Shorts1, Shorts1]:
    """The box of part 0 and of each of these. The next to be halved has the most side^2 x pixels^0.4."""
    codes, before, n = np.empty(len(counts) + 1, np.int64), np.zeros(len(counts) + 1, np.int64), 0
    for part in range(len(counts)):
        codes[n], before[n + 1] = part_codes[part], before[n] + counts[part]
        n += counts[part] > 0
    starts, stops, bits = np.zeros(most, np.int64), np.zeros(most, np.int64), np.zeros(most, np.int64)
    urgency, opens = np.zeros(most, np.int64), np.zeros(n + 1, np.uint16)
    stops[0], opens[0], box = n, 1, 0
    for new in range(1, most if n > 1 else 0):
        for half in box, new - 1:
            differing, bit = codes[starts[half]] ^ codes[stops[half] - 1], -1
            while differing >> bit + 1:
                bit += 1
            need = float(before[stops[half]] - before[starts[half]]) ** 0.4 * 4.0 ** ((bit + 1) // 3)
            bits[half], urgency[half] = bit, (int(need * 16) * most + half if differing else 0)
        top = 0
        for other in range(new):
            top = max(top, urgency[other])
        if top == 0:
            break
        box = top % most
        low, high = starts[box], stops[box] - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if codes[middle] >> bits[box] & 1 else (middle, high)
        starts[new], stops[new], stops[box], opens[high] = high, stops[box], high, 1 + new
    box_of, halvings, box, n = np.zeros(1 + len(counts), np.uint16), np.empty(most, np.uint16), 0, 0
    for part in range(len(counts)):
        if counts[part]:
            if opens[n]:
                halvings[box], box = opens[n] - 1, box + 1
            n += 1
        box_of[1 + part] = box
    return box_of, halvings[:box]
