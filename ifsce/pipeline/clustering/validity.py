"""The modified Xie-Beni and PBM indices (section 3.3), over weighted points of any dimension."""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Singles3
from ifsce.pipeline.compiled.kernels import kernel


class Validity(NamedTuple):
    """Each is (fits,). An index that would divide by zero is infinite."""

    mxb: Doubles1
    """Eq. 15, per unit of weight: sum(w u^2 d^2) / (sum(w) x the least squared gap). Lower is better."""
    mpbm: Doubles1
    """(E1 x the largest gap / (k x Ek))^2, with Ek = sum(w u d), and E1 for one class. Higher is better."""


def validity(points: Doubles2, weights: Doubles1, centers: Singles3, memberships: Singles3) -> Validity:
    """`points` is (n, d), `weights` (n,), `centers` (fits, k, d) and `memberships` (fits, k, n)."""
    return Validity(*_indices(points, weights, centers, memberships))


def best_fits(mxb: Doubles1, mpbm: Doubles1, count: int, among: range | None = None) -> list[int]:
    """The best `count` fits by each index, united, in order of MXB. Ties go to the earlier fit."""
    fits = range(len(mxb)) if among is None else among
    by_mxb = sorted(fits, key=mxb.tolist().__getitem__)
    by_mpbm = sorted(fits, key=mpbm.tolist().__getitem__, reverse=True)[:count]
    return by_mxb[:count] + [fit for fit in by_mxb[count:] if fit in by_mpbm]


@kernel
def _indices(
    points: Doubles2, weights: Doubles1, centers: Singles3, memberships: Singles3
) -> tuple[Doubles1, Doubles1]:
    n, (fits, k, d) = len(points), centers.shape
    total, mean = 0.0, np.zeros(d)
    for point in range(n):
        total += weights[point]
        for axis in range(d):
            mean[axis] += weights[point] * points[point, axis]
    undivided = 0.0
    for point in range(n):
        distance = 0.0
        for axis in range(d):
            distance += (points[point, axis] - mean[axis] / total) ** 2
        undivided += weights[point] * np.sqrt(distance)

    mxb, mpbm = np.empty(fits), np.empty(fits)
    for fit in range(fits):
        squared, divided, least, largest = 0.0, 0.0, np.inf, 0.0
        for cluster in range(k):
            for other in range(cluster):
                gap = 0.0
                for axis in range(d):
                    gap += (float(centers[fit, cluster, axis]) - centers[fit, other, axis]) ** 2
                least, largest = min(least, gap), max(largest, gap)
            for point in range(n):
                distance, membership = 0.0, float(memberships[fit, cluster, point])
                for axis in range(d):
                    distance += (points[point, axis] - centers[fit, cluster, axis]) ** 2
                squared += weights[point] * membership**2 * distance
                divided += weights[point] * membership * np.sqrt(distance)
        mxb[fit] = squared / (total * least) if k > 1 and least > 0 else np.inf
        # With a class for each point, Ek is nothing but rounding error.
        mpbm[fit] = largest * (undivided / (k * divided)) ** 2 if 1 < k < n and divided > 0 else np.inf
    return mxb, mpbm
