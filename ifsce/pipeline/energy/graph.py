"""A histogram as a graph: weighted colours, joined where they lie near each other in the image."""

from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles2, Doubles3, Ints1, Singles2
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.energy.colors import DEGREE, WEIGHT, coordinates, weighted
from ifsce.pipeline.energy.contacts import contacts
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.order_free import OrderFreeHistogram


@dataclass(frozen=True, eq=False)
class Graph:
    points: Singles2
    """(6, n): colours, with a weighted mean of 0 and variance of 1; weights and areas, which sum to 1; the
    sums of `edges`."""
    edges: Singles2
    """(n, n): the share of all contacts that lead from one point to another. The diagonal is zero."""
    scatter: Doubles2
    """(3, 3): the weighted covariance of the units' colours, whatever the points are."""
    coherence: float
    """In 0..1: the correlation between the colours of pixels in contact."""

    def in_metric(self, metrics: Doubles3) -> Doubles2:
        """(n, 3): the colours, where squared distances are those of the mean of some forms, (count, 3, 3)."""
        return _in_metric(self.points, metrics)

    def merged(self, groups: Ints1) -> Graph:
        """The graph of groups of points. `groups` is (n,), from 0 without gaps."""
        near = contacts_by_group(self.edges, groups, int(groups.max()) + 1)
        return Graph(*_merged(self.points, near, groups), self.scatter, self.coherence)


@recipe("graph", version=3)
def graph(histogram: OrderFreeHistogram, *, space: str | None) -> Graph:
    """A point for each unit. The colours' scale is taken out here, so nothing that follows depends on it."""
    pixels = int(histogram.counts.sum())
    points, scatter = weighted(coordinates(histogram.colors, space), histogram.counts, pixels)
    edges, coherence = contacts(histogram.index, points, pixels)
    return Graph(points, edges, scatter, coherence)


@kernel
def _in_metric(points: Singles2, metrics: Doubles3) -> Doubles2:
    """The colours times Cholesky's lower factor."""
    factor, colors = np.zeros((3, 3)), np.zeros((points.shape[1], 3))
    for i in range(3):
        for j in range(i + 1):
            rest = 0.0
            for each in range(len(metrics)):
                rest += metrics[each, i, j] / len(metrics)
            for earlier in range(j):
                rest -= factor[i, earlier] * factor[j, earlier]
            factor[i, j] = np.sqrt(rest) if i == j else rest / factor[j, j]
            for point in range(len(colors)):
                colors[point, j] += points[i, point] * factor[i, j]
    return colors


@kernel
def contacts_by_group(edges: Singles2, groups: Ints1, count: int) -> Singles2:
    """(count, n): the sum of the edges between each group and each point. `groups` is (n,), from 0."""
    near = np.zeros((count, len(groups)), np.float32)
    for point in range(len(groups)):
        group = np.uint64(groups[point])
        for other in range(len(groups)):
            near[group, other] += edges[point, other]
    return near


@kernel
def _merged(points: Singles2, near: Singles2, groups: Ints1) -> tuple[Singles2, Singles2]:
    count = len(near)
    merged, between = np.zeros((6, count), np.float32), np.zeros((count, count), np.float32)
    for point in range(len(groups)):
        group = np.uint64(groups[point])
        for field in range(DEGREE):
            merged[field, group] += points[field, point] * (points[WEIGHT, point] if field < WEIGHT else 1.0)
        for other in range(count):
            between[group, other] += near[other, point]
    for each in range(count):
        between[each, each] = 0
        for axis in range(3):
            merged[axis, each] /= merged[WEIGHT, each]
        for other in range(count):
            merged[DEGREE, other] += between[each, other]
    return merged, between
