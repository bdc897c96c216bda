"""A table from colour to code, on a fine lattice. The swatches vote on a cell when a pixel first falls in it.

The lattice is in YCoCg, with 256 lightnesses, so that every grey has a cell, and 128 steps of each chroma.
"""

from typing import Any

import numpy as np

from ifsce.pipeline.collection.codes import BORDERS, STEPS
from ifsce.pipeline.collection.swatches import Swatches
from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.arrays import Bytes1, Ints1, Out, Shorts1, Singles2
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.compiled.simd import Lanes
from ifsce.pipeline.pixels.color_lanes import LINEAR, lab_lanes
from ifsce.pipeline.pixels.totals import BLOCK, color_at

_CHROMAS, _GREY = 129, 64
_SURE = len(STEPS) - 1
_TINY = float(np.finfo(np.float32).tiny)


class Lookup:
    """No class explains a colour that is farther than `reach` from every swatch.

    Threads may share a table, since any that fill the same cell write the same code.
    """

    def __init__(self, swatches: Swatches, reach: float) -> None:
        rows = np.column_stack([swatches.points / swatches.width, swatches.weights]).astype(np.float32)
        firsts = swatches.owners.searchsorted(np.arange(swatches.owners[-1] + 2)).astype(np.int64)
        self._voters = rows, firsts, swatches.space == "lab", float(swatches.width), reach / swatches.width
        self._table = np.zeros(256 * _CHROMAS**2, np.uint16)

    def __call__(self, rgb: Bytes1) -> Shorts1:
        """(n,): the code of each pixel of a flat RGB array."""
        codes = np.empty(len(rgb) // 3, np.uint16)
        _look_up(rgb, self._table, codes, *self._voters)
        return codes


@helper
def _cell(rgb: Bytes1, pixel: int) -> Any:
    r, g, b = color_at(rgb, pixel)
    orange, green = (r - b + 4 * _GREY + 2) >> 2, (2 * g - r - b + 8 * _GREY + 4) >> 3
    return np.uint32((orange * _CHROMAS + green) * 256 + ((r + 2 * g + b + 2) >> 2))


@helper
def _points(first: int, is_lab: bool, spare: Singles2) -> tuple[Lanes, Lanes, Lanes]:
    """Those of a run of cells, which differ only in lightness."""
    orange, green = 2 * (first // 256 // _CHROMAS - _GREY), 2 * (first // 256 % _CHROMAS - _GREY)
    for channel in range(3):
        darkest = first % 256 + (green if channel == 1 else (1 - channel) * orange - green)
        for lane in range(simd.WIDTH):
            level = min(max(darkest + lane, 0), 255)
            spare[channel, lane] = LINEAR[level] if is_lab else level
    x, y, z = simd.load(spare, (0,)), simd.load(spare, (1,)), simd.load(spare, (2,))
    return lab_lanes(x, y, z) if is_lab else (x, y, z)


@helper
def _vote(x: Lanes, y: Lanes, z: Lanes, swatches: Singles2, firsts: Ints1, reach: float) -> Lanes:
    """The codes of these points. All lengths are in widths, and a swatch is a point and its weight."""
    k, nearest = len(firsts) - 1, simd.spread(np.inf)
    label, rival, most, second = simd.spread(0), simd.spread(0), simd.spread(0), simd.spread(0)
    for each in range(k):
        support = simd.spread(0)
        for swatch in range(firsts[each], firsts[each + 1]):
            dx, dy, dz = x - swatches[swatch, 0], y - swatches[swatch, 1], z - swatches[swatch, 2]
            squared = dx * dx + dy * dy + dz * dz
            nearness = 1.0 / ((1.0 + squared) * (1.0 + squared))
            support = support + swatches[swatch, 3] * nearness * nearness
            nearest = simd.lesser(nearest, squared)
        rival = simd.where(most < support, label, simd.where(second < support, each, rival))
        label = simd.where(most < support, each, label)
        most, second = simd.greater(most, support), simd.greater(second, simd.lesser(most, support))
    share, step = most / simd.greater(most + second, simd.spread(_TINY)), simd.spread(1)
    for border in range(len(BORDERS)):
        step = simd.where(BORDERS[border] < share, step + 1.0, step)
    step = simd.where(reach * reach < nearest, 0, step)
    rival = simd.where(step * (_SURE - step) < 1.0, label, rival)  # a sure or unexplained colour has none
    return 1.0 + (label * k + rival) * len(STEPS) + step


@rare_kernel
def _look_up(
    rgb: Bytes1,
    table: Out[Shorts1],
    codes: Out[Shorts1],
    swatches: Singles2,
    firsts: Ints1,
    is_lab: bool,
    width: float,
    reach: float,
) -> None:
    cells, spare = np.empty(BLOCK, np.uint32), np.empty((3, simd.WIDTH), np.float32)
    for start in range(0, len(codes), BLOCK):
        values, found = rgb[3 * start : 3 * (start + BLOCK)], codes[start : start + BLOCK]
        for pixel in range(len(found)):
            cells[pixel] = _cell(values, pixel)
        least = np.uint16(1)
        for pixel in range(len(found)):
            found[pixel] = table[cells[pixel]]
        for pixel in range(len(found)):
            least = min(least, found[pixel])
        for pixel in range(len(found) * (least == 0)):
            if table[cells[pixel]] == 0:
                first: Any = np.int64(cells[pixel]) // simd.WIDTH * simd.WIDTH
                x, y, z = _points(first, is_lab, spare)
                simd.store(spare, (0,), _vote(x / width, y / width, z / width, swatches, firsts, reach))
                for lane in range(simd.WIDTH):
                    table[first + lane] = spare[0, lane]
            found[pixel] = table[cells[pixel]]
