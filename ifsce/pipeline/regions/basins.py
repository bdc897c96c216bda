"""Superpixels at the working size: the basins of the colour gradient, merged until few enough remain."""

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Out, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.pixels.sampling import keeps_all
from ifsce.pipeline.regions.graph import (
    Ids1,
    Ids2,
    adjacency,
    cheapest,
    components,
    distinct,
    join,
    number_sets,
    sums,
)
from ifsce.pipeline.regions.planes import blurred, framed, plane_sums

SUPERPIXELS = 1000
_LEAST_MEAN_AREA = 32
_ALWAYS_ALLOWED = 64
_MERGED_IN_A_ROUND = 0.45
# Colour differences count double, since shading varies lightness within one surface.
_CHROMA = np.float32(4)


def oversegment(colors: Singles3, keep: NDArray[np.bool_]) -> Ids2:
    """The superpixel of each pixel, or -1, for the planes of `opponent`. Only a mask can disconnect one."""
    slope = blurred(_slope(framed(blurred(blurred(colors)))))[0]
    basins = np.arange(slope.size, dtype=np.int32)
    _drain(slope, basins)
    count = number_sets(basins)
    if not keeps_all(keep):
        seen = np.zeros(count, bool)
        seen[basins[keep.ravel()]] = True
        basins = np.where(keep.ravel(), seen.cumsum(dtype=np.int32).take(basins) - 1, np.int32(-1))
        count = int(seen.sum())
    pairs, lengths = adjacency(basins.reshape(slope.shape), count)
    totals = plane_sums(colors.reshape(3, -1), basins, count)

    wanted = min(SUPERPIXELS, max(int(np.count_nonzero(keep)) // _LEAST_MEAN_AREA, _ALWAYS_ALLOWED))
    superpixel = np.arange(count, dtype=np.int32)
    wanted += components(pairs, count)[1] - 1
    while count > wanted:
        most = min(int(count * _MERGED_IN_A_ROUND), count - wanted)
        chosen = cheapest(pairs, _costs(totals, pairs, lengths), count, most)
        groups, count = components(pairs[chosen], count)
        pairs, which = distinct(groups.take(pairs), count)
        totals, lengths = sums(totals, groups, count), sums(lengths, which, len(pairs))
        superpixel = groups.take(superpixel)
    return np.append(superpixel, np.int32(-1)).take(basins).reshape(slope.shape)


@kernel
def _slope(colors: Singles3) -> Singles3:
    """(1, rows, columns): the size of the gradient of framed planes."""
    rows, columns = colors.shape[1] - 2, colors.shape[2] - 2
    slope = np.zeros((1, rows, columns), np.float32)
    for row in range(rows):
        target = slope[0, row]
        for plane in range(3):
            above, middle, below = colors[plane, row], colors[plane, row + 1], colors[plane, row + 2]
            weight = _CHROMA if plane else np.float32(1)
            for column in range(columns):
                down, right = below[column + 1] - above[column + 1], middle[column + 2] - middle[column]
                target[column] += weight * (down * down + right * right)
        for column in range(columns):
            target[column] = np.sqrt(target[column])
    return slope


@kernel
def _drain(slope: Singles2, parents: Out[Ids1]) -> None:
    """Join each pixel to its lowest 4-neighbour, if it has a lower one. Plateaus drain up and left."""
    rows, columns = slope.shape
    steps, line = np.empty(columns, np.int32), np.empty(columns + 2, np.float32)
    line[0] = line[columns + 1] = np.inf
    for row in range(rows):
        above, below = slope[max(row - 1, 0)], slope[min(row + 1, rows - 1)]
        for column in range(columns):
            line[column + 1] = slope[row, column]
        for column in range(columns):
            lowest, left, right = line[column + 1], line[column], line[column + 2]
            step = columns if below[column] < lowest else 0
            lowest = min(lowest, below[column])
            step = 1 if right < lowest else step
            lowest = min(lowest, right)
            step = -columns if (above[column] <= lowest) & (row > 0) else step
            steps[column] = -1 if left <= min(lowest, above[column]) else step
        for column in range(columns):
            join(parents, row * columns + column, row * columns + column + steps[column])


@kernel
def _costs(totals: Singles2, pairs: Ids2, lengths: Singles2) -> Singles1:
    """The colour error that a merge adds, per length of the border that it saves, as in Mumford-Shah."""
    costs = np.empty(len(pairs), np.float32)
    for pair in range(len(pairs)):
        one, other = totals[pairs[pair, 0]], totals[pairs[pair, 1]]
        squares = np.float32(0)
        for plane in range(3):
            gap = one[plane] * other[3] - other[plane] * one[3]
            squares += (_CHROMA if plane else np.float32(1)) * gap * gap
        costs[pair] = (np.sqrt(squares) + one[3] * other[3]) / ((one[3] + other[3]) * lengths[pair, 0])
    return costs
