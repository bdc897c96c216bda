"""A table from colour to a code, on a fine lattice. A cell is worked out when a pixel first falls in it.

The lattice is in YCoCg, with 256 lightnesses, so that every grey has a cell, and 128 steps of each chroma.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes1, Counts, Doubles2, Ints1, Out, Shorts1
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.pixels.totals import BLOCK, color_at

_CHROMAS, _GREY = 129, 64
_PIECE = 2**18  # pixels that are looked up at once
_RUN = 8  # lightnesses that are worked out together, since the next image will need them
_BATCH = 2**12  # cells that are worked out at once, in the processor's cache


class Lookup:
    """`decide` gives a code from 1 to each of (n, 3) RGB colours, whatever the others are.

    So threads may share a table: any that fill the same cell write the same code.
    """

    def __init__(self, decide: Callable[[Doubles2], Ints1]) -> None:
        self._decide = decide
        self._codes = np.zeros(256 * _CHROMAS**2, np.uint16)

    def __call__(self, rgb: Bytes1) -> Shorts1:
        """(n,): the code of each pixel of a flat RGB array."""
        codes = np.empty(len(rgb) // 3, np.uint16)
        for start in range(0, len(codes), _PIECE):
            piece = codes[start : start + _PIECE]
            places, cells = _look_up(rgb[3 * start : 3 * (start + _PIECE)], self._codes, piece)
            if len(cells):
                self._fill(np.add.outer(np.unique(cells - cells % _RUN), np.arange(_RUN)).ravel())
                piece[places] = self._codes[cells]
        return codes

    def _fill(self, cells: Ints1) -> None:
        for start in range(0, len(cells), _BATCH):
            some = cells[start : start + _BATCH]
            *chromas, light = np.unravel_index(some, (_CHROMAS, _CHROMAS, 256))
            orange, green = 2.0 * (np.array(chromas) - _GREY)
            rgb = np.array([light + orange - green, light + green, light - orange - green])
            self._codes[some] = self._decide(rgb.T.clip(0, 255))


@helper
def _cell(rgb: Bytes1, pixel: int) -> Any:
    r, g, b = color_at(rgb, pixel)
    orange, green = (r - b + 4 * _GREY + 2) >> 2, (2 * g - r - b + 8 * _GREY + 4) >> 3
    return np.uint32((orange * _CHROMAS + green) * 256 + ((r + 2 * g + b + 2) >> 2))


@rare_kernel
def _look_up(rgb: Bytes1, table: Shorts1, codes: Out[Shorts1]) -> tuple[Counts, Counts]:
    """Write each pixel's code. Return the pixels whose cells have none yet, and those cells."""
    places, missing, count = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32), 0
    cells = np.empty(BLOCK, np.uint32)
    for start in range(0, len(codes), BLOCK):
        values, found = rgb[3 * start : 3 * (start + BLOCK)], codes[start : start + BLOCK]
        for pixel in range(len(found)):
            cells[pixel] = _cell(values, pixel)
        for pixel in range(len(found)):
            found[pixel] = code = table[cells[pixel]]
            if code == 0:
                places[count], missing[count] = start + pixel, cells[pixel]
                count += 1
    return places[:count], missing[:count]
