"""A watershed of the distance from the pieces' outlines: a basin for every bulge, however slight."""

import math
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Ints2, Out, Singles1, Singles2
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.regions.graph import Ids2


class Basins(NamedTuple):
    numbers: Ids2  # (rows, columns), from 1
    radii: Singles1  # by number: that of the largest disc in it
    contacts: Ints2  # (n, 4): two basins, and the row and column of a pixel where they meet; the widest first
    half_widths: Singles1  # (n,): that pixel's distance from the outline


def find_basins(ids: Ids2) -> Basins:
    depth, numbers = np.empty(ids.shape, np.float32), np.zeros(ids.shape, np.int32)
    _distances(ids, depth)
    radii = _climb(ids, depth, numbers).copy()
    contacts = _contacts(ids, depth, numbers)
    half_widths = depth[contacts[:, 2], contacts[:, 3]]
    order = np.argsort(-half_widths, kind="stable")
    return Basins(numbers, radii, contacts[order], half_widths[order])


@rare_kernel
def _distances(ids: Ids2, depth: Out[Singles2]) -> None:
    """To the nearest pixel outside one's piece or the array (Felzenszwalb and Huttenlocher, 2012)."""
    rows, columns = ids.shape
    for row in range(rows):
        for column in range(columns):
            goes_on = row > 0 and ids[row - 1, column] == ids[row, column]
            depth[row, column] = 0 if not ids[row, column] else depth[row - 1, column] + 1 if goes_on else 1
    for row in range(rows - 1, -1, -1):
        for column in range(columns):
            goes_on = row < rows - 1 and ids[row + 1, column] == ids[row, column]
            depth[row, column] = min(depth[row, column], depth[row + 1, column] + 1 if goes_on else 1)
    # The lowest of the parabolas (x - place)² + height, and from which x each is the lowest.
    places, heights, since = np.empty(columns + 2), np.empty(columns + 2), np.empty(columns + 2)
    for row in range(rows):
        stop = 0
        while stop < columns:
            start = stop
            while stop < columns and ids[row, stop] == ids[row, start]:
                stop += 1
            if not ids[row, start]:
                continue
            last, places[0], heights[0], since[0] = 0, -1, 0, -np.inf
            for x in range(stop - start + 1):
                height = float(depth[row, start + x]) ** 2 if start + x < stop else 0.0
                while True:
                    meeting = (height + x * x - heights[last] - places[last] ** 2) / (2 * (x - places[last]))
                    if meeting > since[last]:
                        break
                    last -= 1
                last += 1
                places[last], heights[last], since[last] = x, height, meeting
            for x in range(stop - start - 1, -1, -1):
                while since[last] > x:
                    last -= 1
                depth[row, start + x] = math.sqrt((x - places[last]) ** 2 + heights[last])


@rare_kernel
def _climb(ids: Ids2, depth: Singles2, basins: Out[Ids2]) -> Singles1:
    """Number the basins from 1, and return the depth at the peak of each, from 0."""
    rows, columns = ids.shape
    peaks, count = np.zeros(1 + np.count_nonzero(ids), np.float32), 0
    path = np.empty((len(peaks), 2), np.int32)
    for first_row in range(rows):
        for first_column in range(columns):
            row, column, length = first_row, first_column, 0
            while ids[row, column] and not basins[row, column]:
                path[length, 0], path[length, 1] = row, column
                length += 1
                steepest, next_row, next_column = -1.0, row, column
                for r in range(max(row - 1, 0), min(row + 2, rows)):
                    for c in range(max(column - 1, 0), min(column + 2, columns)):
                        rise = float(depth[r, c] - depth[row, column])
                        # On level ground it goes against reading order, so no path is a loop.
                        is_up = rise > 0 or (rise == 0 and (r < row or (r == row and c < column)))
                        slope = rise * math.sqrt(0.5) if r != row and c != column else rise
                        if is_up and slope > steepest and ids[r, c] == ids[row, column]:
                            steepest, next_row, next_column = slope, r, c
                if steepest < 0:
                    count += 1
                    basins[row, column], peaks[count] = count, depth[row, column]
                row, column = next_row, next_column
            for step in range(length):
                basins[path[step, 0], path[step, 1]] = basins[row, column]
    return peaks[: count + 1]


@rare_kernel
def _contacts(ids: Ids2, depth: Singles2, basins: Ids2) -> Ints2:
    """(n, 4): two basins of a piece, and the row and column of the shallower pixel where they meet."""
    rows, columns = ids.shape
    found = np.empty((0, 4), np.int64)
    for is_filling in range(2):
        count = 0
        for row in range(rows):
            for column in range(columns):
                for near in range(5, 9 if ids[row, column] else 0):
                    r, c = row + near // 3 - 1, column + near % 3 - 1
                    if r == rows or not 0 <= c < columns or ids[r, c] != ids[row, column]:
                        continue
                    if basins[r, c] != basins[row, column]:
                        if is_filling:
                            found[count, 0], found[count, 1] = basins[row, column], basins[r, c]
                            is_here = depth[row, column] <= depth[r, c]
                            found[count, 2], found[count, 3] = (row, column) if is_here else (r, c)
                        count += 1
        if not is_filling:
            found = np.empty((count, 4), np.int64)
    return found
