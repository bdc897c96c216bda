"""The distinct colours of an image, with their counts: its pixels exactly, at a fraction of their number.

One bit stands for each colour of the RGB cube. A colour's number is the count of the set bits before its own.
"""

from typing import Any, NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes1, Bytes2, Counts, Ints1, Out
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.totals import color_at

# The low 32 bits of a word mark 32 colours, and the high ones count the colours in the words before it.
_WORDS = 2**24 // 32


class Distinct(NamedTuple):
    colors: Bytes2
    """(n, 3): the RGB of the kept pixels, sorted."""
    counts: Counts
    """(n,): pixels."""
    words: Ints1

    def paint(self, picture: Picture, per_color: Bytes1) -> Bytes2:
        """(rows, columns): each kept pixel's value in `per_color`, (n,), and 0 for the others."""
        painted = picture.keep.astype(np.uint8, order="C")
        _paint(picture.rgb.reshape(-1), self.words, per_color, painted.reshape(-1))
        return painted


def distinct(picture: Picture) -> Distinct:
    return Distinct(*_census(picture.rgb.reshape(-1), picture.keep.astype(np.uint8, order="C").reshape(-1)))


@helper
def _place(rgb: Bytes1, pixel: int) -> tuple[Any, int]:
    """The word of a pixel's colour, and its bit."""
    red, green, blue = color_at(rgb, pixel)
    return np.uint64((red << 11) + (green << 3) + (blue >> 5)), 1 << (blue & 31)


@helper
def _ones(word: int) -> int:
    """The set bits among the low 32."""
    bits = word & 0xFFFFFFFF
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return ((((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24) & 0xFF


@helper
def _number(rgb: Bytes1, pixel: int, words: Ints1) -> Any:
    word, bit = _place(rgb, pixel)
    return np.uint64((words[word] >> 32) + _ones(words[word] & (bit - 1)))


@kernel
def _census(rgb: Bytes1, keep: Bytes1) -> tuple[Bytes2, Counts, Ints1]:
    words, found = np.zeros(_WORDS, np.int64), 0
    for pixel in range(len(keep)):
        if keep[pixel]:
            word, bit = _place(rgb, pixel)
            words[word] |= bit
    for each in range(_WORDS):
        if words[each]:
            words[each] |= found << 32
            found += _ones(words[each])
    colors, counts = np.empty((found, 3), np.uint8), np.zeros(found, np.int32)
    for pixel in range(len(keep)):
        if keep[pixel]:
            number = _number(rgb, pixel, words)
            colors[number, 0], colors[number, 1], colors[number, 2] = color_at(rgb, pixel)
            counts[number] += 1
    return colors, counts, words


@kernel
def _paint(rgb: Bytes1, words: Ints1, per_color: Bytes1, painted: Out[Bytes1]) -> None:
    for pixel in range(len(painted)):
        if painted[pixel]:
            painted[pixel] = per_color[_number(rgb, pixel, words)]
