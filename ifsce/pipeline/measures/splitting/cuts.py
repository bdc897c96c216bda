"""Cutting apart long objects that lie side by side, and so have no neck between them."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Ints2, Out
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.measures.splitting.shapes import (
    ELLIPSE,
    LEAST_RADIUS,
    NOTCH,
    add_pixel,
    holds,
    misfit,
    notch,
)
from ifsce.pipeline.regions.graph import Ids2

_GAIN = 0.65  # a cut must leave less than this share of the misfit
_LEAST_SIDE, _FEW_OBJECTS = 1.5, 60  # areas, in squares of a part's radius: of one side, and of the whole
_MOST_NOTCHES = 8


def cut_parts(ids: Ids2, parts: Ids2, radii: list[float]) -> None:
    """In place. New parts get the next numbers."""
    from scipy.ndimage import find_objects

    count = len(radii)
    for part, (box, radius) in enumerate(zip(find_objects(parts), radii, strict=True), 1):
        if box is None or radius < LEAST_RADIUS:
            continue
        frame, waiting = np.array([(side.start, side.stop) for side in box], np.int64), [part]
        while waiting:
            if _cut(ids, parts, frame, waiting[-1], count + 1, radius):
                waiting.append(count := count + 1)
            else:
                waiting.pop()


@rare_kernel
def _cut(ids: Ids2, parts: Out[Ids2], frame: Ints2, part: int, new: int, radius: float) -> bool:
    """Give one side of a part to `new`, if a line through two notches cuts off an ellipse.

    `frame` has the range of rows and that of columns in which the part lies.
    """
    pixels = np.empty((int(_FEW_OBJECTS * radius**2), 2), np.int64)
    count, top, left = 0, frame[0, 0], frame[1, 0]
    for row in range(top, frame[0, 1]):
        for column in range(left, frame[1, 1]):
            if parts[row, column] == part:
                if count == len(pixels):
                    return False
                pixels[count, 0], pixels[count, 1] = row - top, column - left
                count += 1
    pixels = pixels[:count]
    sums, line, best = np.zeros((2, 6)), np.zeros(4, np.int64), np.zeros(4, np.int64)
    _sum_sides(pixels, line, sums)
    least = _GAIN * misfit(sums[0]) * count
    if misfit(sums[0]) < ELLIPSE:
        return False
    notches = _notches(ids, pixels, top, left, radius)
    for one in range(len(notches)):
        for other in range(one):
            for axis in range(2):
                line[axis] = pixels[notches[one], axis]
                line[2 + axis] = pixels[notches[other], axis] - line[axis]
            _sum_sides(pixels, line, sums)
            if min(sums[0, 0], sums[1, 0]) < _LEAST_SIDE * radius**2:
                continue
            first, second = misfit(sums[0]), misfit(sums[1])
            total = first * sums[0, 0] + second * sums[1, 0]
            if total < least and min(first, second) < ELLIPSE:
                least, best = total, line.copy()
    for index in range(count):
        if _side(pixels[index], best):
            parts[top + pixels[index, 0], left + pixels[index, 1]] = new
    return bool(best[2] or best[3])


@helper
def _notches(ids: Ids2, pixels: Ints2, top: int, left: int, radius: float) -> Ints1:
    """Which of a part's pixels are at the deepest notches of its piece."""
    depths, everywhere = np.zeros(len(pixels)), np.array([-1, -1, 1, 1]) * 2**30
    for index in range(len(pixels)):
        row, column = top + pixels[index, 0], left + pixels[index, 1]
        for near in range(1, 9, 2):
            dr, dc = near // 3 - 1, near % 3 - 1
            if not holds(ids, ids[row, column], row + dr, column + dc):
                filled = notch(ids, everywhere, row, column, dr / 2, dc / 2, radius)
                depths[index] = max(depths[index], filled)
    found, count = np.empty(_MOST_NOTCHES, np.int64), 0
    while count < _MOST_NOTCHES and depths.max() >= NOTCH:
        deepest = found[count] = depths.argmax()
        count += 1
        for index in range(len(pixels)):
            dr, dc = pixels[index, 0] - pixels[deepest, 0], pixels[index, 1] - pixels[deepest, 1]
            if dr * dr + dc * dc <= radius**2:
                depths[index] = 0
    return found[:count]


@helper
def _side(pixel: Ints1, line: Ints1) -> int:
    """0 or 1. A line is a row and a column, and the way that it runs from there."""
    return int((pixel[0] - line[0]) * line[3] > (pixel[1] - line[1]) * line[2])


@helper
def _sum_sides(pixels: Ints2, line: Ints1, sums: Out[Doubles2]) -> None:
    sums[:] = 0
    for index in range(len(pixels)):
        add_pixel(sums[_side(pixels[index], line)], pixels[index, 0], pixels[index, 1])
