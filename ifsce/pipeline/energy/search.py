"""The search for the partitions of least energy: many starts on a few bins, of which the best are rivals."""

from functools import cached_property

import numpy as np

from ifsce.pipeline.clustering.kmeans import kmeans_runs
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Ints2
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
# Energies that agree to so many decimals are taken for one partition.
_DECIMALS = 4
# Partitions that part less of the weight than this are not rivals.
_ALIKE = 0.05


class Level:
    """The units in bins, or by default on their own."""

    def __init__(self, graph: Graph, of_unit: Ints1 | None = None) -> None:
        self.of_unit = np.arange(len(graph.edges)) if of_unit is None else of_unit
        self.graph = graph if of_unit is None else graph.merged(of_unit)
        self.size = len(self.graph.edges)

    @cached_property
    def colors(self) -> Doubles2:
        """(bins, 3), in the graph's space."""
        return self.graph.points[:WEIGHT].T.astype(float)

    @cached_property
    def weights(self) -> Doubles1:
        return np.asarray(self.graph.points[WEIGHT], float)

    def starts(self, k: int, count: int, seed: int, lightness: float = 1.0) -> Ints2:
        """(count, bins): partitions by k-means++, with the lightness at this scale."""
        colors, chances = self.colors * (lightness, 1, 1), np.sqrt(self.weights)
        return kmeans_runs(colors, chances, k, seed=seed, restarts=count, iterations=1)[0]

    def settled(self, starts: Ints2, k: int) -> Descents:
        """The different ends of descents from these partitions, from the least energy.

        The starts, none of which splits a bin, and the ends have a label for each unit.
        """
        on_bins = np.empty((len(starts), self.size), np.int64)
        on_bins[:, self.of_unit] = starts
        found = descend(self.graph, on_bins, k)
        return self.on_units(found.rows(_different(found.energy)))

    def on_units(self, found: Descents) -> Descents:
        return found._replace(labels=found.labels.take(self.of_unit, axis=1))


def _different(energies: Doubles1) -> list[int]:
    """A row for each energy, from the least."""
    rows = {energy: row for row, energy in enumerate(energies.round(_DECIMALS).tolist())}
    return [rows[energy] for energy in sorted(rows)]


def _unlike(partitions: Ints2, weights: Doubles1, k: int) -> list[int]:
    """The rows that are not much like an earlier one."""
    count = len(partitions)
    members = (partitions[:, None] == np.arange(k)[:, None]).reshape(count * k, -1).astype(float)
    shared = (members * weights @ members.T).reshape(count, k, count, k).max(axis=1).sum(axis=2)
    alike = np.minimum(shared, shared.T) > 1 - _ALIKE
    return [row for row, others in enumerate(alike.tolist()) if not any(others[:row])]


def search(histogram: OrderFreeHistogram, graph: Graph, k: int, *, binned: bool, seed: int) -> Descents:
    """The best partition of the bins that is found, then its rivals. There are at least k units.

    The bins are the first boxes of the lattice or, if `binned`, those of the given threshold.
    """
    bins = histogram.level(at_least=k) if binned else histogram.blocks(max(_BLOCKS, _BLOCKS_PER_CLASS * k))
    level = Level(graph, bins)
    starts = [level.starts(k, _STARTS, seed + number, view) for number, view in enumerate(_VIEWS)]
    found = descend(level.graph, np.concatenate(starts), k)
    rows = _different(found.energy)[:_COMPARED]
    rows = [row for row in rows if found.energy[row] < found.energy[rows[0]] + _OUT_OF_REACH]
    if len(rows) > 1:
        rows = [rows[each] for each in _unlike(found.labels[rows], level.weights, k)]
    return level.on_units(found.rows(rows[:_RIVALS]))
