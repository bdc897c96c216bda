"""A histogram as a graph: weighted colours, joined where they lie near each other in the image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.clustering.kmeans import group_count
from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Out, Shorts1, Singles1, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.energy.contacts import contacts
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.order_free import OrderFreeHistogram

WEIGHT, AREA, DEGREE = 3, 4, 5
"""The rows of `Graph.points` that follow the three coordinates."""
SCALES = {"lab": 1.0, "rgb": 0.3}
"""What brings each space to a scale where a distance of 1 is just visible."""
# Below 1, so that a small object of a distinct colour can earn a class.
_POWER = 0.65


@dataclass(frozen=True, eq=False)
class Graph:
    points: Singles2
    """(6, n): colours about their weighted mean; weights and areas, which sum to 1; the sums of `edges`."""
    edges: Singles2
    """(n, n): the share of all contacts that lead from one point to another. The diagonal is zero."""
    scatter: Doubles2
    """(3, 3): the weighted covariance of the units' colours, whatever the points are."""
    coherence: float
    """In 0..1: the correlation between the colours of pixels in contact."""

    def merged(self, groups: Ints1) -> "Graph":
        """The graph of groups of points. `groups` is (n,), from 0 without gaps."""
        return Graph(*_merged(self.points, self.edges, groups), self.scatter, self.coherence)


@recipe("graph")
def graph(histogram: OrderFreeHistogram, *, space: str) -> Graph:
    """A point for each unit, whose weight is a power of its pixels."""
    colors = in_space(histogram.colors.astype(float), space) * SCALES[space]
    points, scatter = _points(colors, histogram.counts, _POWER)
    edges, coherence = _edges(points, contacts(histogram.index, len(colors), int(histogram.counts.sum())))
    return Graph(points, edges, scatter, coherence)


@kernel
def _points(colors: Doubles2, counts: Ints1, power: float) -> tuple[Singles2, Doubles2]:
    n = len(counts)
    points, scatter, mean = np.zeros((6, n), np.float32), np.zeros((3, 3)), np.zeros(3)
    weights, mass, pixels = np.empty(n), 0.0, 0
    for unit in range(n):
        weights[unit] = counts[unit] ** power
        mass, pixels = mass + weights[unit], pixels + counts[unit]
        for axis in range(3):
            mean[axis] += weights[unit] * colors[unit, axis]
    for unit in range(n):
        points[WEIGHT, unit], points[AREA, unit] = weights[unit] / mass, counts[unit] / pixels
        for axis in range(3):
            points[axis, unit] = colors[unit, axis] - mean[axis] / mass
        for i in range(3):
            for j in range(3):
                scatter[i, j] += float(points[WEIGHT, unit]) * points[i, unit] * points[j, unit]
    return points, scatter


@helper
def _add_rows(edges: Singles2, degrees: Singles1) -> None:
    for point in range(len(edges)):
        for other in range(len(edges)):
            degrees[other] += edges[point, other]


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
    _add_rows(edges, points[DEGREE])

    step = variance = 0.0
    for axis in range(3):
        mean = squares = 0.0
        for unit in range(n):
            mean += float(points[AREA, unit]) * points[axis, unit]
            squares += float(points[AREA, unit]) * points[axis, unit] ** 2
        variance += squares - mean * mean
    for unit in range(n):
        step += steps[unit]
    return edges, max(1 - step / max(variance, 1e-6), 0.0)


@helper
def gather(points: Singles2, edges: Singles2, groups: Ints1, merged: NDArray[Any]) -> Singles2:
    """Write each group's mean colour, weight and area to `merged`, which is laid out as `points`, and zero.

    Returns (groups, n): the sum of the edges between each group and each point. No group may be empty.
    """
    n, count = len(groups), merged.shape[1]
    near = np.zeros((count, n), np.float32)
    for point in range(n):
        group = np.uint64(groups[point])
        for field in range(DEGREE):
            merged[field, group] += points[field, point] * (points[WEIGHT, point] if field < WEIGHT else 1.0)
        for other in range(n):
            near[group, other] += edges[point, other]
    for each in range(count):
        for axis in range(3):
            merged[axis, each] /= merged[WEIGHT, each]
    return near


@kernel
def _merged(points: Singles2, edges: Singles2, groups: Ints1) -> tuple[Singles2, Singles2]:
    count = group_count(groups)
    merged, between = np.zeros((6, count), np.float32), np.zeros((count, count), np.float32)
    near = gather(points, edges, groups, merged)
    for point in range(len(groups)):
        group = np.uint64(groups[point])
        for other in range(count):
            between[group, other] += near[other, point]
    for each in range(count):
        between[each, each] = 0
    _add_rows(between, merged[DEGREE])
    return merged, between
