"""The default's choice of k."""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.energy.descent import descend
from ifsce.pipeline.energy.graph import AREA, WEIGHT, Graph, gather
from ifsce.pipeline.energy.search import Level
from ifsce.pipeline.pixels.color import LEAST_JND
from ifsce.pipeline.units.order_free import OrderFreeHistogram

_STARTS = 8
# A score is the spread of colour within the classes, plus these for each unit of roughness and each class.
_ROUGHNESS, _PER_CLASS = 1.5, 0.28
_INVISIBLE = 9.0
# Classes whose mean squared distance is above this have plainly different colours in them, and cost extra.
_MOTLEY = 300.0
# A smaller step is a cut through a gradient.
_LEAST_STEP = 0.25
# Halving a Gaussian gives a separation of 2.7, and halving a flat distribution 3.5.
_CLEAR, _BEYOND_DOUBT = 3.85, 7.0
# A thin class may be the blur between two others. The more coherent an image, the sooner one counts as thin.
_THIN = 0.6
# An image that is more coherent shows something, however fine its texture, and not just noise.
_PICTURED = 0.15
# The search ends after two classes in a row that take less than this off the spread.
_USEFUL = 0.12


class Traits(NamedTuple):
    """Of one partition: each is that of its worst class, or pair of classes."""

    thinness: float
    """The share of a class's contacts that leave it."""
    step: float
    """The mean change of colour across a border, as a share of the change between the classes' means."""
    gap: float
    """The squared RGB distance between two means."""
    separation: float
    """That distance, over the mean of the two standard deviations along it."""


def count_classes(histogram: OrderFreeHistogram, graph: Graph, max_k: int, *, seed: int) -> int:
    """The k with the lowest score, or else a larger one whose classes are all clearly apart.

    A k is passed over if two of its classes look alike, or meet without an edge. Noise alone is one class.
    """
    level = Level(graph, histogram.levels[-1].astype(np.int64))
    spreads = [_spread(graph.points, np.zeros(len(level.of_unit), np.int64), 1)]
    scores, clear, edged = {1: spreads[0]}, 1, True
    for k in range(2, min(max_k, level.size) + 1):
        found = descend(level.graph, level.starts(level.colors, k, _STARTS, seed), k, stiff=True)
        row = found.energy.argmin()
        worst = traits(histogram, level, found.labels[row], k)
        spreads.append(_spread(graph.points, found.labels[row, level.of_unit], k))
        edged &= worst.step >= _LEAST_STEP
        if worst.gap >= LEAST_JND and worst.step >= _LEAST_STEP:
            if edged:
                scores[k] = spreads[-1] + _ROUGHNESS * found.roughness[row] + _PER_CLASS * (k - 1)
            thin = worst.thinness > 1 - _THIN * graph.coherence
            if worst.separation > (_BEYOND_DOUBT if thin else _CLEAR):
                clear = k
        if k > 2 and max(spreads[-3] - spreads[-2], spreads[-2] - spreads[-1]) < _USEFUL:
            break
    if len(scores) > 1 and graph.coherence > _PICTURED:
        del scores[1]
    return max(min(scores, key=scores.__getitem__), clear)


def traits(histogram: OrderFreeHistogram, level: Level, labels: Ints1, k: int) -> Traits:
    """`labels` gives each of the level's bins one of the classes 0..k-1, and has them all."""
    graph = level.graph
    return Traits(
        *_borders(graph.points, graph.edges, labels, k),
        *_separation(histogram.colors, histogram.counts, histogram.scatter[0], labels[level.of_unit], k),
    )


@kernel
def _spread(points: Singles2, labels: Ints1, k: int) -> float:
    """The log of the mean squared distance to the class, averaged between weighing by area and by weight."""
    spread = 0.0
    for weighing in WEIGHT, AREA:
        sums, scatter = np.zeros((k, 4)), _INVISIBLE
        for point in range(len(labels)):
            own, weight = np.uint64(labels[point]), np.float64(points[weighing, point])
            sums[own, 3] += weight
            for axis in range(3):
                sums[own, axis] += weight * points[axis, point]
                scatter += weight * points[axis, point] * points[axis, point]
        for group in range(k):
            for axis in range(3):
                scatter -= sums[group, axis] ** 2 / sums[group, 3]
        spread += (np.log(scatter) + max(scatter / _MOTLEY - 1, 0)) / 2
    return spread


@kernel
def _borders(points: Singles2, edges: Singles2, labels: Ints1, k: int) -> tuple[float, float]:
    """The thinness and the step of `Traits`."""
    n, classes = len(labels), np.zeros((AREA + 1, k))
    near = gather(points, edges, labels, classes)
    # For each class and each other: the sum of its colours along their border, and that border's length.
    rims = np.zeros((k, k, WEIGHT + 1))
    for group in range(k):
        for point in range(n):
            for field in range(WEIGHT + 1):
                value = points[field, point] if field < WEIGHT else 1.0
                rims[np.uint64(labels[point]), group, field] += near[group, point] * value

    thinness, step = 0.0, 1.0
    for one in range(k):
        border = 0.0
        for other in range(k):
            length = rims[one, other, WEIGHT] if other != one else 0.0
            border += length
            along = gap = 0.0
            for axis in range(3):
                apart = classes[axis, one] - classes[axis, other]
                along += (rims[one, other, axis] - rims[other, one, axis]) * apart
                gap += apart * apart
            # A few stray contacts are no border.
            if length > 1e-4 and gap > 0:
                step = min(step, along / (length * gap))
        thinness = max(thinness, border / classes[AREA, one])
    return thinness, step


@helper
def _moments(colors: Singles2, counts: Ints1, labels: Ints1, k: int) -> tuple[Doubles2, Doubles2]:
    """The mean (k, 3) and the flattened covariance (k, 9) of each class."""
    pixels, means, covariances = np.zeros(k), np.zeros((k, 3)), np.zeros((k, 9))
    for unit in range(len(labels)):
        group = np.uint64(labels[unit])
        pixels[group] += counts[unit]
        for i in range(3):
            moment = counts[unit] * np.float64(colors[unit, i])
            means[group, i] += moment
            for j in range(3):
                covariances[group, 3 * i + j] += moment * colors[unit, j]
    for each in range(k):
        for i in range(3):
            means[each, i] /= pixels[each]
        for i in range(9):
            covariances[each, i] /= pixels[each]
            covariances[each, i] -= means[each, i // 3] * means[each, i % 3]
    return means, covariances


@kernel
def _separation(
    colors: Singles2, counts: Ints1, scatter: float, labels: Ints1, k: int
) -> tuple[float, float]:
    """The `scatter` within the units is taken to be the same in every class and direction."""
    means, covariances = _moments(colors, counts, labels, k)
    pixels = 0
    for count in counts:
        pixels += count
    least_gap = least_separation = np.inf
    for one in range(k):
        for other in range(one):
            gap = deviations = 0.0
            for i in range(3):
                gap += (means[one, i] - means[other, i]) ** 2
            for each in one, other:
                along = gap * scatter / (3 * pixels)
                for i in range(3):
                    for j in range(3):
                        apart = (means[one, i] - means[other, i]) * (means[one, j] - means[other, j])
                        along += covariances[each, 3 * i + j] * apart
                deviations += np.sqrt(max(along, 1e-9))
            least_gap, least_separation = min(least_gap, gap), min(least_separation, 2 * gap / deviations)
    return least_gap, least_separation
