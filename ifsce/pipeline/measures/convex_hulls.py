"""The pixels within each piece's convex hull, counted in whole numbers and without painting it."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Ints1, Ints2
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.measures.pieces import Pieces

_EMPTY = -(2**62)  # a row in which a piece has no pixel


def hull_pixels(pieces: Pieces) -> Ints1:
    """As in scikit-image, the hull is that of the middles of the pixels' sides, and includes its border."""
    piece, row, first, last = pieces.extents.T
    starts = np.concatenate([[0], np.cumsum(pieces.box[:, 2] - pieces.box[:, 0])])
    place = starts[piece] + row - pieces.box[piece, 0]
    # The left side, mirrored, is one more right side.
    sides = np.full((2, starts[-1]), _EMPTY)
    np.maximum.at(sides[0], place, -first)
    np.maximum.at(sides[1], place, last)
    return np.asarray(_count(sides, starts) + np.diff(starts))


@rare_kernel
def _count(sides: Ints2, starts: Ints1) -> Ints1:
    """For each piece, the sum over its rows and both sides of the last column within the hull."""
    totals = np.zeros(len(starts) - 1, np.int64)
    tallest = 0
    for piece in range(len(totals)):
        tallest = max(tallest, starts[piece + 1] - starts[piece])
    hull = np.empty((3 * tallest, 2), np.int64)  # in half pixels
    for piece in range(len(totals)):
        for side in range(2):
            size = 0
            for row in range(starts[piece], starts[piece + 1]):
                for half in range(-1, 2 if sides[side, row] != _EMPTY else -1):
                    size = _extend(hull, size, 2 * row + half, 2 * sides[side, row] + (half == 0))
            corner = 0
            for row in range(starts[piece], starts[piece + 1]):
                while hull[corner + 1, 0] <= 2 * row:
                    corner += 1
                y, x = hull[corner, 0], hull[corner, 1]
                dy, dx = hull[corner + 1, 0] - y, hull[corner + 1, 1] - x
                totals[piece] += (x * dy + (2 * row - y) * dx) // (2 * dy)
    return totals


@helper
def _extend(hull: Ints2, size: int, y: int, x: int) -> int:
    """Add a point to a chain that runs down and bulges to the right, and return the chain's new size."""
    if size and hull[size - 1, 0] == y:
        if hull[size - 1, 1] >= x:
            return size
        size -= 1
    while size > 1:
        y0, x0 = hull[size - 2, 0], hull[size - 2, 1]
        if (hull[size - 1, 1] - x0) * (y - y0) > (x - x0) * (hull[size - 1, 0] - y0):
            break
        size -= 1
    hull[size, 0], hull[size, 1] = y, x
    return size + 1
