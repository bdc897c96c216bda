"""The search for the partitions of least energy: many starts on a few bins, of which the best are rivals."""

from collections.abc import Sequence

import numpy as np

from ifsce.pipeline.clustering.kmeans import kmeans_runs_each
from ifsce.pipeline.compiled.arrays import Doubles1, Ints1, Ints2, Singles1
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.energy.colors import WEIGHT
from ifsce.pipeline.energy.descent import Descents, descend
from ifsce.pipeline.energy.graph import Graph
from ifsce.pipeline.units.order_free import OrderFreeHistogram

_BLOCKS, _BLOCKS_PER_CLASS = 48, 6
_STARTS, _COMPARED, _RIVALS = 10, 8, 3
# With so much more energy than the best, a partition of the bins hardly ever wins on the units.
_OUT_OF_REACH = 0.15
# Starts are drawn with the lightness at each of these scales: for classes of one hue, and of one lightness.
_VIEWS = 1.5, 0.5, 0.15
# Energies that round to the same one of so many steps in a unit are taken for one partition.
_STEPS = 1e4
# Partitions that part less of the weight than this are not rivals.
_ALIKE = 0.05


class Level:
    """The units in bins, or by default on their own."""

    def __init__(self, graph: Graph, of_unit: Ints1 | None = None) -> None:
        self.of_unit = np.arange(len(graph.edges)) if of_unit is None else of_unit
        self.graph = graph if of_unit is None else graph.merged(of_unit)
        self.size = len(self.graph.edges)

    def starts(self, k: int, count: int, seed: int, views: Sequence[float] = (1.0,)) -> Ints2:
        """(views x count, bins): partitions by k-means++, with the lightness at each of these scales."""
        points, seeds = self.graph.points.astype(float), tuple(range(seed, seed + len(views)))
        colors = points[:WEIGHT].T * np.array([[(scale, 1.0, 1.0)] for scale in views])
        return kmeans_runs_each(
            colors, np.sqrt(points[WEIGHT]), k, seeds=seeds, restarts=count, iterations=1
        )[0]

    def settled(self, starts: Ints2, k: int) -> Descents:
        """The different ends of descents from these partitions, from the least energy.

        The starts, none of which splits a bin, and the ends have a label for each unit.
        """
        on_bins = np.empty((len(starts), self.size), np.int64)
        on_bins[:, self.of_unit] = starts
        return self.ranked(descend(self.graph, on_bins, k), k, only_rivals=False)

    def ranked(self, found: Descents, k: int, *, only_rivals: bool) -> Descents:
        """A row for each energy, from the least, with a label for each unit."""
        rows = _ranked(found.labels, found.energy, self.graph.points[WEIGHT], k, only_rivals)
        labels = found.labels.take(rows, axis=0).take(self.of_unit, axis=1)
        return Descents(
            labels, found.energy.take(rows), found.roughness.take(rows), found.metric.take(rows, 0)
        )


@helper
def _are_alike(one: Ints1, other: Ints1, weights: Singles1, k: int) -> bool:
    """Whether nearly all the weight of each partition's classes lies within classes of the other."""
    shared, ours, theirs = np.zeros((k, k)), 0.0, 0.0
    for point in range(len(weights)):
        shared[one[point], other[point]] += weights[point]
    for i in range(k):
        across = down = 0.0
        for j in range(k):
            across, down = max(across, shared[i, j]), max(down, shared[j, i])
        ours, theirs = ours + across, theirs + down
    return min(ours, theirs) > 1 - _ALIKE


@kernel
def _ranked(partitions: Ints2, energies: Doubles1, weights: Singles1, k: int, only_rivals: bool) -> Ints1:
    """The last row of each energy, from the least. A rival is within reach, and unlike every better row."""
    rows, kept = np.empty(len(energies), np.int64), np.empty(len(energies), np.int64)
    count, passed = 0, -np.inf
    for place in range(len(rows)):
        least = np.inf
        for row in range(len(rows)):
            step = np.rint(energies[row] * _STEPS)
            if step > passed and step <= least:
                rows[place], least = row, step
        if least == np.inf:
            break
        row, passed, is_new = rows[place], least, True
        if only_rivals:
            if place == _COMPARED or count == _RIVALS or energies[row] >= energies[rows[0]] + _OUT_OF_REACH:
                break
            for better in range(place):
                is_new &= not _are_alike(partitions[row], partitions[rows[better]], weights, k)
        kept[count] = row
        count += is_new
    return kept[:count]


def search(histogram: OrderFreeHistogram, graph: Graph, k: int, *, binned: bool, seed: int) -> Descents:
    """The best partition of the bins that is found, then its rivals. There are at least k units.

    The bins are the first boxes of the lattice or, if `binned`, those of the given threshold.
    """
    bins = histogram.level(at_least=k) if binned else histogram.blocks(max(_BLOCKS, _BLOCKS_PER_CLASS * k))
    level = Level(graph, bins)
    found = descend(level.graph, level.starts(k, _STARTS, seed, _VIEWS), k)
    return level.ranked(found, k, only_rivals=True)
