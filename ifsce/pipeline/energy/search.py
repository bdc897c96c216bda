"""The search for the partition of least energy: many starts on a few bins, then the best of them on all."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.clustering.kmeans import kmeans_runs
from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Ints2
from ifsce.pipeline.energy.descent import descend
from ifsce.pipeline.energy.graph import WEIGHT, Graph
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.units.order_free import OrderFreeHistogram

_BLOCKS, _BLOCKS_PER_CLASS = 48, 6
_MOST_STARTS, _FINALISTS = 72, 6
# Energies that agree to so many decimals are taken for one partition.
_DECIMALS = 4
_LIGHTNESS = {"rgb": np.full(3, 3**-0.5), "lab": np.array([1.0, 0.0, 0.0])}
_DIMMING = 0.65


class Partition(NamedTuple):
    """One row of `Descents`, with a label for each unit."""

    labels: Ints1
    energy: float
    metric: Doubles2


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

    def starts(self, colors: Doubles2, k: int, count: int, seed: int) -> Ints2:
        """(count, bins): partitions by k-means++, of the bins' colours in any space."""
        weights = np.sqrt(self.graph.points[WEIGHT], dtype=float)
        return kmeans_runs(colors, weights, k, seed=seed, restarts=count, iterations=1)[0]

    def best(self, starts: Ints2, k: int) -> Partition:
        """The lowest that descents reach from these partitions of the units, none of which splits a bin."""
        on_bins = np.empty((len(starts), self.size), np.int64)
        on_bins[:, self.of_unit] = starts
        found = descend(self.graph, on_bins, k)
        row = found.energy.argmin()
        return Partition(found.labels[row, self.of_unit], found.energy[row], found.metric[row])


def finest_level(histogram: OrderFreeHistogram, graph: Graph, k: int, *, binned: bool) -> Level:
    """What gets a label: the units or, if `binned`, the given threshold's bins where there are k."""
    return Level(graph, histogram.bins(at_least=k).of_unit if binned else None)


def search(
    histogram: OrderFreeHistogram, graph: Graph, k: int, *, spaces: Sequence[str], binned: bool, seed: int
) -> Partition:
    """The best partition found. It has all of k classes, and there are at least k units.

    Starts are drawn in each of `spaces`. The first is the graph's, and is also seen with its lightness
    dimmed, for classes that differ in hue alone.
    """
    finest = finest_level(histogram, graph, k, binned=binned)
    coarse = finest if binned else Level(graph, histogram.blocks(max(_BLOCKS, _BLOCKS_PER_CLASS * k)))
    axis = _LIGHTNESS[spaces[0]]
    views = [
        coarse.colors,
        coarse.colors - _DIMMING * (coarse.colors * axis).sum(axis=1, keepdims=True) * axis,
    ]
    views += [in_space(histogram.merged(coarse.of_unit)[0], space) for space in spaces[1:]]
    count = min(8 * k * k, _MOST_STARTS) // len(views)
    starts = [coarse.starts(colors, k, count, seed + number) for number, colors in enumerate(views)]
    found = descend(coarse.graph, np.concatenate(starts), k)
    rows = {energy: row for row, energy in enumerate(found.energy.round(_DECIMALS).tolist())}
    finalists = found.labels[[rows[energy] for energy in sorted(rows)[:_FINALISTS]]]
    return finest.best(finalists.take(coarse.of_unit, axis=1), k)
