"""Removing speckle from colour classes: a vote among similar neighbours, then a sieve for small pieces.

Colour distances count as shares of the gap between the two classes in question, so neither step depends on
the picture's exposure or contrast.
"""

from typing import Any

import numpy as np

from ifsce.pipeline.clustering.kmeans import squared_distances
from ifsce.pipeline.compiled.arrays import Bytes1, Bytes2, Bytes3, Doubles2, Ints1, Out
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.pixels.totals import color_at
from ifsce.pipeline.smoothing.small_pieces import LARGE, sift

# A table, where a condition would be a branch that could not be predicted.
_SIDES = np.array([-1.0, 1.0])
MARGIN = 2 * LARGE
"""How far from a pixel `despeckled` looks, if it is `local`."""


def despeckled(rgb: Bytes3, labels: Bytes2, means: Doubles2, *, local: bool = False) -> Bytes2:
    """`labels` is (rows, columns), and 0 where a pixel is left out. `means` is each label's RGB, from 0."""
    # The gap to a pixel's own class, and to none, is infinite.
    flat, gaps = rgb.reshape(-1), np.full((len(means), len(means)), np.inf)
    gaps[1:, 1:] = np.maximum(squared_distances(means[1:], means[1:]), 1)
    np.fill_diagonal(gaps, np.inf)

    after = labels.copy()
    _vote(flat, np.pad(labels, 1), gaps, after)
    sift(flat, after, means, gaps, local=local)
    return after


@helper
def _say(rgb: Bytes1, pixel: int, other: int, scale: float) -> Any:
    red, green, blue = color_at(rgb, pixel)
    r, g, b = color_at(rgb, other)
    return max(1 - ((r - red) ** 2 + (g - green) ** 2 + (b - blue) ** 2) * scale, 0.0) ** 2


@helper
def _bordering(lines: tuple[Bytes1, ...], unlike: Bytes1, found: Ints1) -> int:
    """List in `found` the pixels of the middle line that differ from a 4-neighbour. `unlike` is scratch."""
    above, middle, below = lines
    for x in range(len(unlike)):
        own = middle[x + 1]
        unlike[x] = above[x + 1] ^ own | below[x + 1] ^ own | middle[x] ^ own | middle[x + 2] ^ own
    # Every column is written and few are kept, since a branch here could not be predicted.
    count = 0
    for x in range(len(unlike)):
        found[np.uint64(count)] = x
        count += unlike[x] > 0
    return count


@kernel
def _vote(rgb: Bytes1, framed: Bytes2, gaps: Doubles2, voted: Out[Bytes2]) -> None:
    """Give each pixel that touches another class the class with the most say in its 3 x 3 window.

    `framed` is the labels with a zero all round. A neighbour's say is (1 - d^2 / g)^2, where d is the
    distance between the two pixels' colours and g is the least of the squared `gaps` to the classes that the
    pixel touches.
    """
    rows, columns = voted.shape
    says, window = np.empty(len(gaps)), np.empty((3, 3))
    unlike, found = np.empty(columns, np.uint8), np.empty(columns, np.int64)
    for row in range(rows):
        lines = framed[row], framed[row + 1], framed[row + 2]
        # A place in the frame has no class to speak for, so the nearest pixel's colour may stand in.
        starts = max(row - 1, 0) * columns, row * columns, min(row + 1, rows - 1) * columns
        for each in range(_bordering(lines, unlike, found)):
            column = found[each]
            near = max(column - 1, 0), column, min(column + 1, columns - 1)
            places = np.uint64(column), np.uint64(column + 1), np.uint64(column + 2)
            own, gap = lines[1][places[1]], np.inf
            for down, across in (0, 1), (1, 0), (1, 2), (2, 1):
                gap = min(gap, gaps[own, lines[down][places[across]]])
            if gap == np.inf:
                continue
            lead = 0.0
            for down in range(3):
                for across in range(3):
                    say = window[down, across] = _say(
                        rgb, starts[1] + column, starts[down] + near[across], 1 / gap
                    )
                    lead += say * _SIDES[np.uint8(lines[down][places[across]] == own)]
            # Mostly a pixel's class outvotes all the others together.
            if lead <= 0:
                voted[row, column] = _winner(framed, row, column, window, says)


@helper
def _winner(framed: Bytes2, row: int, column: int, window: Doubles2, says: Any) -> Any:
    """The class with the most say. A tie goes to the pixel's own, then to the first. `says` is scratch."""
    for label in range(len(says)):
        says[label] = 0
    for down in range(3):
        for across in range(3):
            says[framed[row + down, column + across]] += window[down, across]
    winner = np.int64(framed[row + 1, column + 1])
    for label in range(1, len(says)):
        winner = np.int64(label) if says[label] > says[winner] else winner
    return winner
