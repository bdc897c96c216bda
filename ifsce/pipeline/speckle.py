"""Removing speckle from colour classes: a vote among similar neighbours, then a sieve for small pieces.

Colour distances count as shares of the gap between the two classes in question, so neither step depends on
the picture's exposure or contrast.
"""

import numpy as np

from ifsce.pipeline.arrays import Bytes3, Doubles2, Out, Shorts2, Unsigned
from ifsce.pipeline.histogram import unit_totals
from ifsce.pipeline.kernels import kernel
from ifsce.pipeline.regions.graph import Ids2, adjacency, pieces

RADIUS = 1
REACH = 1.0
"""A neighbour's say in the vote falls to nothing at this many gaps."""
LEAST_PIECE = 16
"""In pixels, for a piece of its class's own colour. One halfway to its surroundings needs four times more."""


def despeckled(rgb: Bytes3, labels: Unsigned, k: int) -> Unsigned:
    """`labels` is (rows, columns), in 1..k, or 0 where a pixel is left out. No class loses all its pixels."""
    before = labels.astype(np.uint16)
    totals = unit_totals(rgb.reshape(-1), before.reshape(-1), k)[1:]
    means = totals[:, :3] / np.maximum(totals[:, 3:], 1)
    gaps = np.maximum(np.square(means[:, None] - means).sum(axis=2), 1)

    voted = np.subtract(labels, 1, dtype=np.int32)
    _vote(rgb, before, gaps, voted)
    after = _sifted(rgb, voted, means, gaps, labels.dtype)
    # A class that comes back can take the last pixels of another.
    while True:
        left = unit_totals(rgb.reshape(-1), after.astype(np.uint16).reshape(-1), k)[1:, 3]
        if not len(lost := np.flatnonzero((left == 0) & (totals[:, 3] > 0))):
            return after
        np.copyto(after, labels, where=np.isin(labels, lost + 1))


@kernel
def _vote(rgb: Bytes3, labels: Shorts2, gaps: Doubles2, voted: Out[Ids2]) -> None:
    """Give each pixel that touches another class the class, from 0, with the most say in its window.

    A neighbour's say is (1 - d^2 / (REACH^2 g))^2, where d is the distance between the two pixels' colours
    and g is the least of the squared `gaps` to the classes that the pixel touches.
    """
    rows, columns = labels.shape
    says = np.zeros(len(gaps) + 1)
    for row in range(rows):
        above, middle, below = labels[max(row - 1, 0)], labels[row], labels[min(row + 1, rows - 1)]
        for column in range(columns):
            own, gap = middle[column], np.inf
            left, right = middle[max(column - 1, 0)], middle[min(column + 1, columns - 1)]
            if own == 0 or (above[column] ^ own) | (below[column] ^ own) | (left ^ own) | (right ^ own) == 0:
                continue
            for other in above[column], below[column], left, right:
                if other != own and other != 0:
                    gap = min(gap, gaps[own - 1, other - 1])
            if gap == np.inf:
                continue
            scale = 1 / (REACH * REACH * gap)
            for near_row in range(max(row - RADIUS, 0), min(row + RADIUS + 1, rows)):
                for near in range(max(column - RADIUS, 0), min(column + RADIUS + 1, columns)):
                    squares = np.int64(0)
                    for channel in range(3):
                        step = np.int32(rgb[near_row, near, channel]) - np.int32(rgb[row, column, channel])
                        squares += step * step
                    says[labels[near_row, near]] += max(1 - squares * scale, 0.0) ** 2
            winner = np.int64(own)
            for label in range(1, len(says)):
                winner = np.int64(label) if says[label] > says[winner] else winner
            for label in range(len(says)):
                says[label] = 0
            voted[row, column] = winner - 1


def _sifted(rgb: Bytes3, groups: Ids2, means: Doubles2, gaps: Doubles2, dtype: np.dtype) -> Unsigned:
    """Labels from 1, where each small piece has joined the larger one that has most of its border.

    Pieces hold together across corners, so that a thin slanting line is one piece.
    """
    piece, count = pieces(groups, diagonal=True)
    group = np.empty(count + 1, np.int32)
    group[piece] = groups
    totals = _piece_totals(rgb, piece, count)
    area = totals[:, 3]

    pairs, lengths = adjacency(piece, count)
    turned = area[pairs[:, 0]] > area[pairs[:, 1]]
    order = lengths[:, 0].argsort(kind="stable")[::-1]
    smaller, larger = np.where(turned[:, None], pairs[:, ::-1], pairs)[order].T
    smaller, longest = np.unique(smaller, return_index=True)
    larger = larger[longest]

    squares = np.square(totals[smaller, :3] / area[smaller, None] - means[group[larger]]).sum(axis=1)
    contrast = (squares / gaps[group[smaller], group[larger]]).clip(0.25, 1)
    weak = area[smaller] * contrast < LEAST_PIECE
    goes_to = np.arange(count + 1)
    goes_to[smaller[weak]] = larger[weak]
    while not np.array_equal(further := goes_to[goes_to], goes_to):
        goes_to = further
    group[-1] = -1
    labels: Unsigned = (group[goes_to] + 1).astype(dtype)[piece]
    return labels


@kernel
def _piece_totals(rgb: Bytes3, piece: Ids2, count: int) -> Doubles2:
    """(count, 4): the sums of red, green and blue, and the area. Pieces are too many for `unit_totals`."""
    totals = np.zeros((count, 4))
    for row in range(piece.shape[0]):
        for column in range(piece.shape[1]):
            each = piece[row, column]
            if each >= 0:
                for channel in range(3):
                    totals[each, channel] += rgb[row, column, channel]
                totals[each, 3] += 1
    return totals
