"""Maps of regions as graphs: which regions touch, and what becomes of them when some merge."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Ints1, Out, Singles1, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel

Ids1 = Annotated[NDArray[np.int32], 1]
Ids2 = Annotated[NDArray[np.int32], 2]

_NO_OFFER = 2**63 - 1


@helper
def root(parents: Ids1, node: Any) -> Any:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@helper
def join(parents: Ids1, one: Any, other: Any) -> None:
    """Unite two sets. No node's parent comes after it, which `number_sets` relies on."""
    one, other = root(parents, one), root(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def number_sets(parents: Out[Ids1]) -> int:
    """Replace each parent by the number of its set, from 0, and count the sets. A -1 stays."""
    count = 0
    for node in range(len(parents)):
        if parents[node] == node:
            parents[node] = count
            count += 1
        elif parents[node] >= 0:
            parents[node] = parents[parents[node]]
    return count


def components(pairs: Ids2, nodes: int) -> tuple[Ids1, int]:
    """The group of each node once these pairs have merged, and the number of groups."""
    parents = np.arange(nodes, dtype=np.int32)
    _join_all(parents, pairs)
    return parents, number_sets(parents)


@kernel
def _join_all(parents: Out[Ids1], pairs: Ids2) -> None:
    for pair in range(len(pairs)):
        join(parents, pairs[pair, 0], pairs[pair, 1])


def pieces(regions: Ids2) -> tuple[Ids2, int]:
    """The 4-connected piece of its region that each pixel lies in, and how many there are. A -1 stays."""
    parents = np.empty(regions.size, np.int32)
    _join_neighbours(regions, parents)
    return parents.reshape(regions.shape), number_sets(parents)


@kernel
def _join_neighbours(regions: Ids2, parents: Out[Ids1]) -> None:
    rows, columns = regions.shape
    for row in range(rows):
        line, above, start = regions[row], regions[max(row - 1, 0)], 0
        for column in range(columns):
            pixel, region = row * columns + column, line[column]
            continues = column > 0 and line[column - 1] == region
            start = start if continues else pixel
            parents[pixel] = start if region >= 0 else -1
            joined = continues and above[column - 1] == region
            if row > 0 and region >= 0 and above[column] == region and not joined:
                join(parents, start, pixel - columns)


def cracks(regions: Ids2) -> tuple[Ids2, Ids2]:
    """Where 4-neighbours lie in different regions, neither of which is -1.

    Returns the two regions, (n, 2), and the place, (n, 3): the first pixel's row and column, and 1 if the
    second is below it or 0 if it is to its right.
    """
    room = np.count_nonzero(regions[1:] != regions[:-1])
    room += np.count_nonzero(regions[:, 1:] != regions[:, :-1])
    sides, places = np.empty((room, 2), np.int32), np.empty((room, 3), np.int32)
    count = _find_cracks(regions, sides, places)
    return sides[:count], places[:count]


@kernel
def _find_cracks(regions: Ids2, sides: Out[Ids2], places: Out[Ids2]) -> int:
    rows, columns = regions.shape
    count, found = 0, np.empty(columns, np.int32)
    for row in range(rows):
        for down in range(min(2, rows - row)):
            first, second = regions[row], regions[row + down, 1 - down :]
            # Every column is written and few are kept, since a branch here could not be predicted.
            kept = 0
            for column in range(len(second)):
                found[kept] = column
                kept += (first[column] != second[column]) & (first[column] | second[column] >= 0)
            for each in range(kept):
                column = found[each]
                sides[count, 0], sides[count, 1] = first[column], second[column]
                places[count, 0], places[count, 1], places[count, 2] = row, column, down
                count += 1
    return count


def adjacency(regions: Ids2, count: int) -> tuple[Ids2, Singles2]:
    """The pairs of regions that touch, as `distinct` gives them, and (pairs, 1): their borders' lengths."""
    sides, _ = cracks(regions)
    pairs, which = distinct(sides, count)
    return pairs, sums(np.ones((len(sides), 1), np.float32), which, len(pairs))


@kernel
def distinct(sides: Ids2, nodes: int) -> tuple[Ids2, Ids1]:
    """The different pairs in (n, 2), each with its lower node first, and which of them each row is.

    The pairs are sorted by their lower node. A row that pairs a node with itself is -1.
    """
    latest, earlier = np.empty(nodes, np.int32), np.empty(len(sides), np.int32)
    pair_with = np.empty(nodes, np.int32)
    for node in range(nodes):
        latest[node] = pair_with[node] = -1
    which = np.empty(len(sides), np.int32)
    for row in range(len(sides)):
        which[row] = -1
        if sides[row, 0] != sides[row, 1]:
            low = min(sides[row, 0], sides[row, 1])
            earlier[row], latest[low] = latest[low], row
    pairs, count = np.empty((len(sides), 2), np.int32), 0
    for low in range(nodes):
        row, start = latest[low], count
        while row >= 0:
            high = max(sides[row, 0], sides[row, 1])
            new = pair_with[high] < start
            pairs[count, 0], pairs[count, 1] = low, high
            which[row] = pair_with[high] = count if new else pair_with[high]
            count += new
            row = earlier[row]
    return pairs[:count], which


@kernel
def sums(values: Singles2, groups: Ids1, count: int) -> Singles2:
    """(count, columns): the sum of each group's rows. Rows of group -1 are dropped."""
    totals = np.zeros((count, values.shape[1]), np.float32)
    for row in range(len(groups)):
        if groups[row] >= 0:
            total, value = totals[groups[row]], values[row]
            for column in range(len(value)):
                total[column] += value[column]
    return totals


def cheapest(pairs: Ids2, costs: Singles1, nodes: int, most: int) -> NDArray[np.intp]:
    """A round of merges: up to `most` pairs, cheapest first, each the cheapest that one of its nodes has.

    As in Borůvka's algorithm they form no cycle, so each leaves one region fewer.
    """
    return np.sort(_offers(pairs, costs.view(np.int32), nodes))[:most] & (2**32 - 1)


@kernel
def _offers(pairs: Ids2, bits: Ids1, nodes: int) -> Ints1:
    """A key for each pair that has a node with no cheaper one, nor an equal one before it.

    The `bits` of a positive float sort as it does. With the pair's number below them no two keys are equal,
    so the fastest sort gives the same order on every processor.
    """
    best = np.empty(nodes, np.int64)
    for node in range(nodes):
        best[node] = _NO_OFFER
    for pair in range(len(pairs)):
        for side in range(2):
            end = np.uint32(pairs[pair, side])
            best[end] = min(best[end], np.int64(bits[pair]) << 32 | pair)
    keys, count = np.empty(nodes, np.int64), 0
    for node in range(nodes):
        if best[node] != _NO_OFFER:
            pair = best[node] & (2**32 - 1)
            other = pairs[pair, 0] + pairs[pair, 1] - node
            keys[count] = best[node]
            count += (node < other) | (best[other] != best[node])
    return keys[:count]
