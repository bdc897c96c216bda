"""Plain fuzzy c-means (eq. 2 and 3) over weighted points of any dimension. At m = 1 it is Lloyd's k-means.

`interval_cmeans.py` runs many fits of a few points, a fit in each lane. This runs one fit of up to millions
of points, a point in each lane, and weighs the centres by any power m.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.pipeline.clustering.kmeans import refill
from ifsce.pipeline.compiled.arrays import Bytes1, Doubles2, Out, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.compiled.simd import WIDTH, Lanes, exp2, greater, lesser, load, log2, spread, store, where

# Added to each squared distance, so that a point on a centre divides nothing by zero.
_TOUCHING = 1e-9
_LEAST_EXPONENT = -60.0
_MAX_ITERATIONS = 10_000
# float32 sums move to float64 after this many rows, before they lose digits.
_ROWS_PER_SUM = 256


def packed(points: NDArray[Any], weights: NDArray[Any] | float = 1.0) -> Singles3:
    """(d + 1, rows, lanes): the axes of (n, d) points, then their weights. Spare lanes weigh nothing."""
    n, d = points.shape
    planes = np.zeros((d + 1, -(-n // WIDTH) * WIDTH), np.float32)
    planes[:d, :n], planes[d, :n] = points.T, weights
    return planes.reshape(d + 1, -1, WIDTH)


def cmeans(planes: Singles3, start: Doubles2, m: float, tolerance: float) -> Doubles2:
    """The centres (k, d), once no coordinate moves by `tolerance`. `planes` is from `packed`, and m >= 1.

    Every step lowers the objective of eq. 1, so the steps die down from any start.
    """
    centers = np.array(start, float, order="C")
    if not _settle(planes, centers, m, tolerance):
        raise ImageError(f"The class centres did not settle in {_MAX_ITERATIONS:,} steps; try another seed.")
    return centers


def fuzzy_memberships(points: Doubles2, centers: Doubles2, m: float) -> Singles2:
    """(k, n): eq. 3, for (n, d) points. Each column sums to 1."""
    padded = _memberships(packed(points), np.ascontiguousarray(centers), m)
    return padded.reshape(len(centers), -1)[:, : len(points)].copy()


def nearest(planes: Singles3, centers: Doubles2, n: int) -> tuple[Bytes1, Singles1]:
    """For each of the n points, its nearest centre, and its membership of that class at m = 2."""
    labels, strongest = _nearest(planes, np.ascontiguousarray(centers))
    return labels[:n], strongest[:n]


def fill_empty(labels: Bytes1, fit: Singles1, k: int) -> None:
    """Give each of k classes that has no point the one that fits its own worst, in place. Both are (n,)."""
    _fill_classes(labels, -fit, k)


@kernel
def _fill_classes(labels: Out[Bytes1], misfit: Out[Singles1], k: int) -> None:
    refill(labels, misfit, np.empty(k, np.int64))


@helper
def _raised(value: Lanes, exponent: float) -> Lanes:
    """value**exponent. The common exponents need no logarithm; under an infinite one, value is at most 1."""
    if exponent == 1:
        return value
    if exponent == 2:
        return value * value
    if exponent == np.inf:
        return where(value < 1.0, 0.0, 1.0)
    return exp2(greater(log2(value) * exponent, spread(_LEAST_EXPONENT)))


@helper
def _share(planes: Singles3, row: int, centers: Doubles2, m: float, shares: Singles2) -> Lanes:
    """Eq. 3 for one row, but for a factor, which is returned. The nearest centre's share is exactly 1."""
    least, total = spread(np.inf), spread(0.0)
    for cluster in range(len(centers)):
        distance = spread(_TOUCHING)
        for axis in range(centers.shape[1]):
            offset = load(planes, (axis, row)) - centers[cluster, axis]
            distance += offset * offset
        store(shares, (cluster,), distance)
        least = lesser(least, distance)
    for cluster in range(len(centers)):
        share = _raised(least / load(shares, (cluster,)), 1 / (m - 1) if m > 1 else np.inf)
        store(shares, (cluster,), share)
        total += share
    return 1.0 / total


@kernel
def _settle(planes: Singles3, centers: Out[Doubles2], m: float, tolerance: float) -> bool:
    """Repeat eq. 2 and 3, in place. Returns whether the centres came to rest."""
    (k, d), rows = centers.shape, planes.shape[1]
    shares, sums = np.empty((k, WIDTH), np.float32), np.zeros((k, d + 1, WIDTH), np.float32)
    for _ in range(_MAX_ITERATIONS):
        totals = np.zeros((k, d + 1))
        for row in range(rows):
            # A large m brings memberships near 1 / k. Times k, their powers stay within float32.
            factor = _share(planes, row, centers, m, shares) * k
            for cluster in range(k):
                mass = _raised(load(shares, (cluster,)) * factor, m) * load(planes, (d, row))
                for axis in range(d):
                    offset = load(planes, (axis, row)) - centers[cluster, axis]
                    store(sums, (cluster, axis), load(sums, (cluster, axis)) + mass * offset)
                store(sums, (cluster, d), load(sums, (cluster, d)) + mass)
            if (rows - 1 - row) % _ROWS_PER_SUM == 0:
                for cluster in range(k):
                    for axis in range(d + 1):
                        for lane in range(WIDTH):
                            totals[cluster, axis] += sums[cluster, axis, lane]
                        store(sums, (cluster, axis), spread(0.0))
        largest = 0.0
        for cluster in range(k):
            for axis in range(d):
                step = totals[cluster, axis] / totals[cluster, d] if totals[cluster, d] > 0 else 0.0
                centers[cluster, axis] += step
                largest = max(largest, abs(step))
        if largest < tolerance:
            return True
    return False


@kernel
def _memberships(planes: Singles3, centers: Doubles2, m: float) -> Singles3:
    k, rows = len(centers), planes.shape[1]
    shares, memberships = np.empty((k, WIDTH), np.float32), np.empty((k, rows, WIDTH), np.float32)
    for row in range(rows):
        factor = _share(planes, row, centers, m, shares)
        for cluster in range(k):
            store(memberships, (cluster, row), load(shares, (cluster,)) * factor)
    return memberships


@kernel
def _nearest(planes: Singles3, centers: Doubles2) -> tuple[Bytes1, Singles1]:
    k, rows = len(centers), planes.shape[1]
    shares, found = np.empty((k, WIDTH), np.float32), np.empty((2, WIDTH), np.float32)
    labels, strongest = np.empty(rows * WIDTH, np.uint8), np.empty(rows * WIDTH, np.float32)
    for row in range(rows):
        store(found, (0,), _share(planes, row, centers, 2.0, shares))
        label = spread(0.0)
        for cluster in range(k):
            label = where(load(shares, (cluster,)) < 1.0, label, cluster)
        store(found, (1,), label)
        for lane in range(WIDTH):
            strongest[row * WIDTH + lane], labels[row * WIDTH + lane] = found[0, lane], found[1, lane]
    return labels, strongest
