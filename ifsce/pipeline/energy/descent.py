"""The energy by which the default judges a partition of colours, and the descent that lowers it.

    energy = log det(W + ridge) / 3 + mean over classes of (price x roughness + fee / weight^0.5)

W is the scatter of colour within the classes. Its determinant lets each image set its own metric, in which a
direction that classes are shaded along counts for little. Roughness is border / sqrt(area), which is least
for compact shapes and large for speckle; its price grows with the root of the image's coherence. The fee
keeps a class from shrinking to a few stray colours.
"""

from typing import Any, NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Doubles3, Ints2, Out, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.compiled.simd import WIDTH
from ifsce.pipeline.energy.colors import AREA, DEGREE, WEIGHT, adjugate
from ifsce.pipeline.energy.graph import Graph

_PRICE = 6.0
_FEE = 0.02
# The ridge is a share of W's mean variance, with the lightness at a share of its own, as it varies more than
# hue within one thing. Beyond a few classes, many partitions nearly tie, and a free metric would let a trace
# of noise decide between them.
_FREE, _FEW, _STIFF = (0.06, 0.16), 3, (1.0, 1.0)
# These two only keep the terms finite: a variance, and an area or weight.
_FLAT, _SPECK = 3e-5, 1e-3
_SWEEPS = 30
_LEAST_GAIN = 1e-6
# A class has the sums of its points' rows, with its border in place of their degrees, and then their number.
_BORDER, _SIZE = DEGREE, DEGREE + 1


class Descents(NamedTuple):
    """Each has a row for every start."""

    labels: Ints2
    energy: Doubles1
    roughness: Doubles1
    """The sum over classes."""
    metric: Doubles3
    """(starts, 3, 3): the gradient of the energy by W, and so the cost of a colour's offset."""


def descend(graph: Graph, starts: Ints2, k: int, *, stiff: bool = False) -> Descents:
    """Move single points between classes while that lowers the energy.

    `starts` is (starts, n). Each row has all of the classes 0..k-1, and they keep their numbers. `stiff`
    keeps the metric near that of the space, as it always is for more than a few classes.
    """
    labels = starts.copy()
    terms = _PRICE * graph.coherence**0.5 / k, _FEE / k, *(_STIFF if stiff or k > _FEW else _FREE)
    return Descents(labels, *_descend(graph.points, graph.edges, graph.scatter, labels, k, *terms))


@helper
def _color_term(
    scatter: Doubles2, sums: Doubles2, within: Doubles2, metric: Doubles2, ridge: float, dim: float
) -> float:
    """Return the first term, and write its gradient to `metric`. `within` is scratch."""
    for i in range(3):
        for j in range(3):
            within[i, j] = scatter[i, j]
    for group in range(len(sums)):
        for i in range(3):
            mean = sums[group, i] / sums[group, WEIGHT]
            for j in range(3):
                within[i, j] -= mean * sums[group, j]
    raised = ridge * (dim * within[0, 0] + within[1, 1] + within[2, 2]) / 3 + _FLAT
    for i in range(3):
        within[i, i] += raised if i else raised / dim
    determinant = adjugate(within, metric)
    raised = ridge * (metric[0, 0] / dim + metric[1, 1] + metric[2, 2]) / 3
    for i in range(3):
        metric[i, i] += raised if i else raised * dim
        for j in range(3):
            metric[i, j] /= 3 * determinant
    return float(np.log(determinant)) / 3


@helper
def _shape_term(border: Any, area: Any, weight: Any, rates: Any) -> Any:
    """One class's part of the second term. `rates` is the price and the fee."""
    (price, fee), speck = rates, np.float32(_SPECK)
    return price * border / np.sqrt(area + speck) + fee / np.sqrt(weight + speck)


@helper
def _summary(sums: Doubles2, group: Any, rates: Any) -> tuple[Any, ...]:
    """A class's mean colour, weight, area, border and shape term, in single precision."""
    f = np.float32
    weight, area, border = f(sums[group, WEIGHT]), f(sums[group, AREA]), f(sums[group, _BORDER])
    x, y, z = f(sums[group, 0]) / weight, f(sums[group, 1]) / weight, f(sums[group, 2]) / weight
    return x, y, z, weight, area, border, _shape_term(border, area, weight, rates)


@helper
def _cost(points: Singles2, point: Any, shared: Any, sign: Any, summary: Any, form: Any, rates: Any) -> Any:
    """The energy that a point adds to a class: by joining it or, with a `sign` of -1, by not leaving it.

    `shared` is the sum of the edges between them. The colour's part is Hartigan's, in the fixed metric
    `form`. As log det is concave, that never overstates the gain of a move.
    """
    x, y, z, weight, area, border, shape = summary
    x, y, z = points[0, point] - x, points[1, point] - y, points[2, point] - z
    distance = (
        x * (form[0] * x + form[1] * y + form[2] * z) + y * (form[3] * y + form[4] * z) + form[5] * z * z
    )
    after = max(weight + sign * points[WEIGHT, point], np.float32(1e-12))
    border += sign * (points[DEGREE, point] - shared - shared)
    change = _shape_term(border, area + sign * points[AREA, point], after, rates) - shape
    return distance * points[WEIGHT, point] * weight / after + sign * change


@helper
def _add(
    points: Singles2, edges: Singles2, point: Any, group: Any, sign: Any, sums: Doubles2, shared: Singles2
) -> None:
    """Add a point to a class or, with a `sign` of -1, take it away."""
    weight = np.float64(sign * points[WEIGHT, point])
    for axis in range(3):
        sums[group, axis] += weight * points[axis, point]
    sums[group, WEIGHT] += weight
    sums[group, AREA] += sign * points[AREA, point]
    sums[group, _BORDER] += sign * (points[DEGREE, point] - 2.0 * shared[group, point])
    sums[group, _SIZE] += sign
    for other in range(len(edges)):
        shared[group, other] += sign * edges[point, other]


@kernel
def _descend(
    given: Singles2,
    edges: Singles2,
    scatter: Doubles2,
    starts: Out[Ints2],
    k: int,
    price: float,
    fee: float,
    ridge: float,
    dim: float,
) -> tuple[Doubles1, Doubles1, Doubles3]:
    """A sweep prices every move at once, then makes those that still gain when their turn comes."""
    (runs, n), f = starts.shape, np.float32
    # Points of no weight fill the last vector, so that none is priced on its own.
    padded = (n + WIDTH - 1) // WIDTH * WIDTH
    points = np.zeros((len(given), padded), np.float32)
    for field in range(len(given)):
        for point in range(n):
            points[field, point] = given[field, point]
    energy, roughness, metrics = np.empty(runs), np.zeros(runs), np.empty((runs, 3, 3))
    least, best, within = np.empty(padded, np.float32), np.empty(padded, np.int32), np.empty((3, 3))
    # As narrow as the costs, so that twice as many points are priced at once.
    labels = np.zeros(padded, np.int32)
    rates, join, leave = (f(price), f(fee)), f(1), f(-1)
    for run in range(runs):
        metric = metrics[run]
        sums, shared = np.zeros((k, _SIZE + 1)), np.zeros((k, padded), np.float32)
        for point in range(n):
            labels[point] = starts[run, point]
            _add(points, edges, point, np.uint64(labels[point]), join, sums, shared)
        moved = True
        for sweep in range(_SWEEPS + 1):
            energy[run] = _color_term(scatter, sums, within, metric, ridge, dim)
            if not moved or sweep == _SWEEPS:
                break
            xx, yy, zz = f(metric[0, 0]), f(metric[1, 1]), f(metric[2, 2])
            form = xx, f(2 * metric[0, 1]), f(2 * metric[0, 2]), yy, f(2 * metric[1, 2]), zz
            for group in range(k):
                summary = _summary(sums, group, rates)
                for point in range(padded):
                    sign = leave if labels[point] == group else join
                    cost = _cost(points, point, shared[group, point], sign, summary, form, rates)
                    cheaper = (group == 0) | (cost < least[point])
                    least[point] = cost if cheaper else least[point]
                    best[point] = group if cheaper else best[point]
            moved = False
            for point in range(n):
                old, new = np.uint64(labels[point]), np.uint64(best[point])
                if old != new and sums[old, _SIZE] > 1:
                    source, target = _summary(sums, old, rates), _summary(sums, new, rates)
                    here = _cost(points, point, shared[old, point], leave, source, form, rates)
                    there = _cost(points, point, shared[new, point], join, target, form, rates)
                    if there < here - _LEAST_GAIN:
                        _add(points, edges, point, old, leave, sums, shared)
                        _add(points, edges, point, new, join, sums, shared)
                        labels[point], moved = new, True
        for point in range(n):
            starts[run, point] = labels[point]
        for group in range(k):
            energy[run] += _summary(sums, group, rates)[6]
            roughness[run] += sums[group, _BORDER] / np.sqrt(sums[group, AREA] + _SPECK)
    return energy, roughness, metrics
