"""The search for the partition of least energy, among candidates from several spaces and thresholds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.arrays import Doubles1, Doubles2, Ints1, Ints2
from ifsce.pipeline.color import in_space
from ifsce.pipeline.energy import descend
from ifsce.pipeline.graph import WEIGHT, Graph
from ifsce.pipeline.kmeans import kmeans_runs
from ifsce.pipeline.order_free import OrderFreeHistogram

_LIGHTNESS = {"rgb": np.full(3, 3**-0.5), "lab": np.array([1.0, 0.0, 0.0])}
_DIMMED = 0.35
_BLOCKS = 32
_STARTS, _FINALISTS = 24, 6


class Partition(NamedTuple):
    """One row of `Descents`, with a label for each unit."""

    labels: Ints1
    energy: float
    color: float
    roughness: float
    metric: Doubles2


class Level:
    """Bins of units, and their graph."""

    def __init__(self, graph: Graph, of_unit: Ints1) -> None:
        self.of_unit = of_unit
        self.graph = (
            graph
            if of_unit.max() + 1 == len(of_unit) == (np.diff(of_unit) > 0).sum() + 1
            else graph.merged(of_unit)
        )
        self.size = len(self.graph.edges)

    def best(self, starts: Ints2, k: int) -> Partition:
        """The lowest that descents reach from these partitions of the units, none of which splits a bin."""
        on_bins = np.empty((len(starts), self.size), np.int64)
        on_bins[:, self.of_unit] = starts
        found = descend(self.graph, on_bins, k)
        labels, *rest = (field[found.energy.argmin()] for field in found)
        return Partition(labels[self.of_unit], *rest)


def finest_level(histogram: OrderFreeHistogram, graph: Graph, k: int, *, binned: bool) -> Level:
    """What gets a label: the units or, if `binned`, the given threshold's bins where there are k."""
    return Level(graph, histogram.bins(at_least=k).of_unit if binned else np.arange(len(histogram.counts)))


class Proposer:
    """k-means in several views of some bins, each run followed by a descent."""

    def __init__(self, histogram: OrderFreeHistogram, level: Level, spaces: Sequence[str], seed: int) -> None:
        self.level, self._seed = level, seed
        colors, weights = histogram.merged(level.of_unit)[0], level.graph.points[WEIGHT].astype(float)
        flattened = np.sqrt(weights)
        self._views: list[tuple[Doubles2, Doubles1]] = []
        for space in spaces:
            points, axis = in_space(colors, space), _LIGHTNESS[space]
            dimmed = points - (1 - _DIMMED) * (points * axis).sum(axis=1, keepdims=True) * axis
            self._views += [(points, weights), (dimmed, flattened)]
            weights, flattened = flattened, weights

    def proposals(self, k: int, starts: int, most: int) -> Ints2:
        """(up to `most`, units): the different partitions of least energy."""
        restarts = starts // len(self._views)
        runs = [
            kmeans_runs(*view, k, seed=self._seed + i, restarts=restarts)[0]
            for i, view in enumerate(self._views)
        ]
        found = descend(self.level.graph, np.concatenate(runs), k)
        chosen = np.unique(found.energy.round(4), return_index=True)[1][:most]
        return found.labels[chosen].take(self.level.of_unit, axis=1)


def search(
    histogram: OrderFreeHistogram, graph: Graph, k: int, *, spaces: Sequence[str], binned: bool, seed: int
) -> Partition:
    """The best partition found, with all of k classes. There are at least k units."""
    finest = finest_level(histogram, graph, k, binned=binned)
    coarse = finest if binned else Level(graph, histogram.blocks(max(_BLOCKS, 4 * k)))
    return finest.best(Proposer(histogram, coarse, spaces, seed).proposals(k, _STARTS, _FINALISTS), k)
