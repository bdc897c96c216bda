"""A histogram as a graph: weighted colours, joined where they lie near each other in the image."""

from dataclasses import dataclass, replace

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Out, Shorts1, Singles2
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.energy.colors import coordinates, weights
from ifsce.pipeline.energy.contacts import contacts
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.order_free import OrderFreeHistogram

WEIGHT, AREA, DEGREE = 3, 4, 5
"""The rows of `Graph.points` that follow the three coordinates."""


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

    def in_metric(self, metric: Doubles2) -> Doubles2:
        """(n, 3): the colours, in coordinates whose squared distances are those of this (3, 3) form."""
        return np.asarray(self.points[:WEIGHT].T @ np.linalg.cholesky(metric), float)

    def merged(self, groups: Ints1) -> Graph:
        """The graph of groups of points. `groups` is (n,), from 0 without gaps."""
        near = contacts_by_group(self.edges, groups, int(groups.max()) + 1)
        points, edges = _merged(self.points, near, groups)
        return replace(self, points=points, edges=edges)


@recipe("graph", version=2)
def graph(histogram: OrderFreeHistogram, *, space: str | None) -> Graph:
    """A point for each unit. The colours' scale is taken out here, so nothing that follows depends on it."""
    pixels, colors = int(histogram.counts.sum()), coordinates(histogram.colors, space)
    points = np.zeros((6, len(colors)), np.float32)
    points[AREA] = areas = histogram.counts / pixels
    points[WEIGHT] = weight = weights(colors, areas)
    colors -= weight @ colors
    scatter = colors.T * weight @ colors
    variance = scatter.trace() or 1.0
    points[:WEIGHT] = colors.T / np.sqrt(variance)
    edges, coherence = _edges(points, contacts(histogram.index, len(colors), pixels))
    return Graph(points, edges, scatter / variance, coherence)


@kernel
def _edges(points: Out[Singles2], touches: Shorts1) -> tuple[Singles2, float]:
    """The edges and the coherence. The degrees are written to `points`."""
    n, pairs = points.shape[1], 0
    for place in range(len(touches)):
        pairs += touches[place]
    edges, steps = np.empty((n, n), np.float32), np.zeros(n, np.float32)
    share = np.float32(0.5 / max(pairs, 1))
    for unit in range(n):
        row = touches[unit * (unit - 1) // 2 :]
        x, y, z = points[0, unit], points[1, unit], points[2, unit]
        for other in range(unit):
            dx, dy, dz = points[0, other] - x, points[1, other] - y, points[2, other] - z
            edges[unit, other] = edge = np.float32(row[other]) * share
            steps[other] += edge * (dx * dx + dy * dy + dz * dz)
        edges[unit, unit] = 0
    for unit in range(n):
        for other in range(np.uint64(unit), np.uint64(n)):
            edges[unit, other] = edges[other, unit]
        for other in range(n):
            points[DEGREE, other] += edges[unit, other]

    step = variance = 0.0
    for axis in range(3):
        mean = squares = 0.0
        for unit in range(n):
            mean += float(points[AREA, unit]) * points[axis, unit]
            squares += float(points[AREA, unit]) * points[axis, unit] ** 2
        variance += squares - mean * mean
    for unit in range(n):
        step += steps[unit]
    return edges, max(1 - step / max(variance, 1e-9), 0.0)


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
