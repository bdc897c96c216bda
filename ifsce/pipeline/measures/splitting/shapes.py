"""The two things by which a parting is judged: notches in an outline, and how well an ellipse fits."""

import math

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Out
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.regions.graph import Ids2

NOTCH = 0.64
"""The least share of a disc around a notch that the piece fills. At a straight side it fills half."""
ELLIPSE, ROUND = 0.05, 0.025
"""The most `misfit` of what passes for an ellipse, and of what is hardly one by chance."""
LEAST_RADIUS = 2.1  # in pixels, of an object that can be told from a ragged outline

_REACH, _LEAST_REACH = 0.7, 5.5  # that disc's radius: as a share of the object's, and in pixels


@helper
def notch(ids: Ids2, image: Ints1, row: int, column: int, y: float, x: float, radius: float) -> float:
    """The share that a pixel's piece fills of the disc whose centre is (y, x) away from that pixel.

    All beyond the image counts as filled, since a notch may lie there unseen.
    """
    reach, inside, total = max(_LEAST_REACH, _REACH * radius), 0, 0
    stride = 1 + int(reach) // 16
    for dr in range(math.ceil(y - reach), math.floor(y + reach) + 1, stride):
        for dc in range(math.ceil(x - reach), math.floor(x + reach) + 1, stride):
            if (dr - y) ** 2 + (dc - x) ** 2 <= reach**2:
                total += 1
                r, c = row + dr, column + dc
                is_seen = image[0] <= r < image[2] and image[1] <= c < image[3]
                inside += not is_seen or holds(ids, ids[row, column], r, c)
    return inside / total


@helper
def holds(ids: Ids2, piece: int, row: int, column: int) -> bool:
    return bool(0 <= row < len(ids) and 0 <= column < ids.shape[1] and ids[row, column] == piece)


def sum_shapes(numbers: Ids2, count: int) -> Doubles2:
    """(count + 1, 6): the sums of `add_pixel` for each number."""
    sums = np.zeros((count + 1, 6))
    _sum(numbers, sums)
    return sums


@rare_kernel
def _sum(numbers: Ids2, sums: Out[Doubles2]) -> None:
    for row in range(len(numbers)):
        for column in range(numbers.shape[1]):
            if numbers[row, column]:
                add_pixel(sums[numbers[row, column]], row, column)


@helper
def add_pixel(sums: Out[Doubles1], r: int, c: int) -> None:
    for place, term in enumerate((1, r, c, r * r, c * c, r * c)):
        sums[place] += term


@helper
def misfit(sums: Doubles1) -> float:
    """The share by which the ellipse with a shape's moments is larger than it: 0 for ellipses alone."""
    n = float(sums[0])
    r, c = sums[1] / n, sums[2] / n
    rr, cc = sums[3] / n - r * r + 1 / 12, sums[4] / n - c * c + 1 / 12  # a pixel is a square, and no point
    return 4 * math.pi * math.sqrt(rr * cc - (sums[5] / n - r * c) ** 2) / n - 1
