"""The search for the partition of least energy: many starts on a few bins, then the best of them on all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.arrays import Doubles2, Ints1, Ints2
from ifsce.pipeline.color import in_space
from ifsce.pipeline.energy import Descents, descend
from ifsce.pipeline.graph import WEIGHT, Graph
from ifsce.pipeline.kmeans import kmeans_runs
from ifsce.pipeline.order_free import OrderFreeHistogram

_BLOCKS, _BLOCKS_PER_CLASS = 48, 6
_MOST_STARTS, _FINALISTS = 84, 6
# Energies that agree to so many decimals are taken for one partition.
_DECIMALS = 4
_LIGHTNESS = {"rgb": np.full(3, 3**-0.5), "lab": np.array([1.0, 0.0, 0.0])}
_DIMMING = 0.65


class Partition(NamedTuple):
    """One row of `Descents`, with a label for each unit."""

    labels: Ints1
    energy: float
    color: float
    roughness: float
    metric: Doubles2


class Level:
    """The units in bins, or by default on their own."""

    def __init__(self, graph: Graph, of_unit: Ints1 | None = None) -> None:
        self.of_unit = np.arange(len(graph.edges)) if of_unit is None else of_unit
        self.graph = graph if of_unit is None else graph.merged(of_unit)
        self.size = len(self.graph.edges)

    def best(self, starts: Ints2, k: int) -> Partition:
        """The lowest that descents reach from these partitions of the units, none of which splits a bin."""
        on_bins = np.empty((len(starts), self.size), np.int64)
        on_bins[:, self.of_unit] = starts
        found = descend(self.graph, on_bins, k)
        row = found.energy.argmin()
        return Partition(found.labels[row, self.of_unit], *(field[row] for field in found[1:]))


def finest_level(histogram: OrderFreeHistogram, graph: Graph, k: int, *, binned: bool) -> Level:
    """What gets a label: the units or, if `binned`, the given threshold's bins where there are k."""
    return Level(graph, histogram.bins(at_least=k).of_unit if binned else None)


class Proposer:
    """Starts on a level's bins, by k-means++ in each of `spaces`, the first of which is the graph's.

    That one is also seen with its lightness dimmed, for classes that differ in hue alone.
    """

    def __init__(self, histogram: OrderFreeHistogram, level: Level, spaces: Sequence[str], seed: int) -> None:
        self._level, self._seed = level, seed
        own, axis = level.graph.points[:WEIGHT].T.astype(float), _LIGHTNESS[spaces[0]]
        dimmed = own - _DIMMING * (own * axis).sum(axis=1, keepdims=True) * axis
        self._views = [
            own,
            dimmed,
            *(in_space(histogram.merged(level.of_unit)[0], each) for each in spaces[1:]),
        ]
        self._weights = np.sqrt(level.graph.points[WEIGHT], dtype=float)

    def descents(self, k: int, starts: int, *, stiff: bool = False) -> Descents:
        """Where so many starts end. Their labels are those of the level's bins."""
        restarts = starts // len(self._views)
        runs = [
            kmeans_runs(points, self._weights, k, seed=self._seed + view, restarts=restarts, iterations=1)[0]
            for view, points in enumerate(self._views)
        ]
        return descend(self._level.graph, np.concatenate(runs), k, stiff=stiff)

    def proposals(self, k: int, starts: int, most: int) -> Ints2:
        """(up to `most`, units): the different partitions of least energy among those."""
        found = self.descents(k, starts)
        rows = {energy: row for row, energy in enumerate(found.energy.round(_DECIMALS).tolist())}
        return found.labels[[rows[energy] for energy in sorted(rows)[:most]]].take(
            self._level.of_unit, axis=1
        )


def search(
    histogram: OrderFreeHistogram, graph: Graph, k: int, *, spaces: Sequence[str], binned: bool, seed: int
) -> Partition:
    """The best partition found. It has all of k classes, and there are at least k units."""
    finest = finest_level(histogram, graph, k, binned=binned)
    coarse = finest if binned else Level(graph, histogram.blocks(max(_BLOCKS, _BLOCKS_PER_CLASS * k)))
    proposer = Proposer(histogram, coarse, spaces, seed)
    return finest.best(proposer.proposals(k, min(8 * k * k, _MOST_STARTS), _FINALISTS), k)
