"""Interval type-2 fuzzy c-means over weighted points of any dimension (section 3.2).

Fits are independent, so sixteen of them run at once, one in each lane. With m1 = m2 = 2, the interval
closes and a fit is plain fuzzy c-means.
"""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import (
    Doubles1,
    Doubles2,
    Doubles3,
    Ints1,
    Ints2,
    Singles1,
    Singles2,
    Singles3,
)
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.compiled.simd import WIDTH, Lanes, exp2, greater, lesser, load, log2, spread, store, where

MAX_ITERATIONS = 300
# Distances are in units of the points' extent, which is at most 255 in RGB.
TOLERANCE = 1e-4
_TOUCHING = 1e-6
# Memberships stay above 2**-40, so that their squares are never zero or denormal.
_LEAST_EXPONENT = -40.0
_RATE, _MOVED = range(2)


class Fits(NamedTuple):
    centers: Singles3
    """(fits, k, d): the midpoints of the interval centres."""
    memberships: Singles3
    """(fits, k, n), in 0..1, type-reduced by eq. 11 to 13. They need not sum to 1."""
    iterations: Ints1
    """(fits,): MAX_ITERATIONS where a fit did not settle."""


@lru_cache(maxsize=8)
def pairs_of(*fuzzifiers: float) -> Doubles2:
    """(pairs, 2), read-only: every m1 < m2 among rising fuzzifiers."""
    pairs = np.array(list(combinations(fuzzifiers, 2)))
    pairs.flags.writeable = False
    return pairs


def interval_fcm(
    points: Doubles2, weights: Doubles1, start: Doubles2, pairs: Doubles2, tolerance: float = TOLERANCE
) -> Fits:
    """One fit for each (m1, m2) in `pairs`, from the centres `start`.

    `points` is (n, d), `weights` is (n,) and positive, and `start` is (k, d), or (starts, k, d) for the
    fits to take in turn. A fit has settled when no centre moves by `tolerance` times the points' extent.
    """
    starts = np.ascontiguousarray(start if start.ndim == 3 else start[None], float)
    return Fits(*_fit(np.ascontiguousarray(points), weights, starts, np.ascontiguousarray(pairs), tolerance))


@helper
def _scaled(points: Doubles2, weights: Doubles1) -> tuple[Singles2, Singles1, Doubles1, float]:
    """The points as (d, n) and the weights, both within 0..1; then the points' lowest corner and extent."""
    (n, d), extent, heaviest = points.shape, 0.0, 0.0
    axes, shares, origin = np.empty((d, n), np.float32), np.empty(n, np.float32), np.empty(d)
    for axis in range(d):
        low = high = points[0, axis]
        for point in range(n):
            low, high = min(low, points[point, axis]), max(high, points[point, axis])
        origin[axis], extent = low, max(extent, high - low)
    extent = extent or 1.0
    for point in range(n):
        heaviest = max(heaviest, weights[point])
    for point in range(n):
        shares[point] = weights[point] / heaviest
        for axis in range(d):
            axes[axis, point] = (points[point, axis] - origin[axis]) / extent
    return axes, shares, origin, extent


@helper
def _orders(axes: Singles2) -> Ints2:
    """The stable order of each row, by Shell's sort, which compiles sooner than numba's own."""
    order = np.empty(axes.shape, np.int64)
    for axis in range(len(axes)):
        gap = n = axes.shape[1]
        for point in range(n):
            order[axis, point] = point
        while gap > 1:
            gap = gap // 3 + 1
            for end in range(gap, n):
                point, place = order[axis, end], end
                while place >= gap:
                    other = order[axis, place - gap]
                    ours, theirs = axes[axis, point], axes[axis, other]
                    if (theirs < ours) | ((theirs == ours) & (other < point)):
                        break
                    order[axis, place], place = other, place - gap
                order[axis, place] = point
    return order


@helper
def _bound(axes: Singles2, centers: Singles3, powers: Singles2, lower: Singles3, upper: Singles3) -> None:
    """Eq. 8 and 9: the memberships under m1 and under m2, sorted into `lower` and `upper`, (n, k, lanes).

    `powers` holds 1 / (m - 1). Each distance is taken relative to the nearest, so that no power overflows.
    """
    n, k, _ = lower.shape
    first_power, second_power = load(powers, (0,)), load(powers, (1,))
    for point in range(n):
        for cluster in range(k):
            distance = spread(0.0)
            for axis in range(len(axes)):
                offset = load(centers, (cluster, axis)) - axes[axis, point]
                distance += offset * offset
            # A point that lies on a centre belongs to it fully, however large m is.
            store(lower, (point, cluster), where(distance < _TOUCHING**2, -1e4, log2(distance + 1e-30)))
    for point in range(n):
        nearest = load(lower, (point, 0))
        for cluster in range(1, k):
            nearest = lesser(nearest, load(lower, (point, cluster)))
        for cluster in range(k):
            gap = nearest - load(lower, (point, cluster))
            store(lower, (point, cluster), exp2(greater(gap * first_power, spread(_LEAST_EXPONENT))))
            store(upper, (point, cluster), exp2(greater(gap * second_power, spread(_LEAST_EXPONENT))))
    for point in range(n):
        first_sum, second_sum = spread(0.0), spread(0.0)
        for cluster in range(k):
            first_sum += load(lower, (point, cluster))
            second_sum += load(upper, (point, cluster))
        first_share, second_share = 1.0 / first_sum, 1.0 / second_sum
        for cluster in range(k):
            first = load(lower, (point, cluster)) * first_share
            second = load(upper, (point, cluster)) * second_share
            store(lower, (point, cluster), lesser(first, second))
            store(upper, (point, cluster), greater(first, second))


@helper
def _karnik_mendel(
    axes: Singles2, order: Ints2, axis: int, least: Singles2, extra: Singles2
) -> tuple[Lanes, Lanes]:
    """The lowest and the highest mean along an axis (eq. 10), for weights from `least` to `least + extra`.

    The lowest gives the extra weight to every point below some switch point, and the highest to every point
    above one. A sweep from each end tries them all.
    """
    n = len(least)
    moment, mass = spread(0.0), spread(0.0)
    for point in range(n):
        moment += load(least, (point,)) * axes[axis, point]
        mass += load(least, (point,))
    left, left_moment, left_mass = moment / mass, moment + 0.0, mass + 0.0
    right, right_moment, right_mass = left, moment, mass
    for rank in range(n):
        low, high = np.uint64(order[axis, rank]), np.uint64(order[axis, np.uint64(n - 1 - rank)])
        left_moment += load(extra, (low,)) * axes[axis, low]
        left_mass += load(extra, (low,))
        left = lesser(left, left_moment / left_mass)
        right_moment += load(extra, (high,)) * axes[axis, high]
        right_mass += load(extra, (high,))
        right = greater(right, right_moment / right_mass)
    return left, right


@helper
def _advance(left: Singles3, right: Singles3, centers: Singles3, steps: Singles3, pace: Singles2) -> None:
    """Move the centres towards the midpoints of their intervals.

    Unlike plain FCM, this update descends no objective. With a wide interval it can overshoot, and circle a
    fixed point for ever. So a fit's rate halves whenever its step turns back without dying down. That moves
    no fixed point. `steps` holds the last step, and `pace` the rate and the largest squared move.
    """
    k, d, _ = centers.shape
    along, before, largest = spread(0.0), spread(0.0), spread(0.0)
    for cluster in range(k):
        for axis in range(d):
            at = cluster, axis
            last, step = load(steps, at), (load(left, at) + load(right, at)) * 0.5 - load(centers, at)
            store(steps, at, step)
            along += step * last
            before += last * last
            largest = greater(largest, step * step)
    rate = load(pace, (_RATE,)) * where(along < before * -0.25, 0.5, 1.0)
    for cluster in range(k):
        for axis in range(d):
            at = cluster, axis
            store(centers, at, load(centers, at) + load(steps, at) * rate)
    store(pace, (_RATE,), rate)
    store(pace, (_MOVED,), largest * rate * rate)


@helper
def _reduce(axes: Singles2, left: Singles3, right: Singles3, lower: Singles3, upper: Singles3) -> None:
    """Eq. 11 to 13, into `lower`: the mean of the bounds that a point used for each end on each axis."""
    n, k, _ = lower.shape
    for point in range(n):
        for cluster in range(k):
            uses = spread(0.0)
            for axis in range(len(axes)):
                uses += where(axes[axis, point] - _TOUCHING < load(left, (cluster, axis)), 1.0, 0.0)
                uses += where(load(right, (cluster, axis)) < axes[axis, point] + _TOUCHING, 1.0, 0.0)
            low, high = load(lower, (point, cluster)), load(upper, (point, cluster))
            store(lower, (point, cluster), low + (high - low) * uses / (2 * len(axes)))


@kernel
def _fit(
    points: Doubles2, masses: Doubles1, starts: Doubles3, pairs: Doubles2, tolerance: float
) -> tuple[Singles3, Singles3, Ints1]:
    """When a fit settles, its lane takes the next one. Lanes never mix, so no fit depends on the others."""
    axes, weights, origin, extent = _scaled(points, masses)
    order, n, fits, (_, k, d) = _orders(axes), len(weights), len(pairs), starts.shape
    fitted, memberships = np.empty((fits, k, d), np.float32), np.empty((fits, k, n), np.float32)
    iterations, fit_in = np.zeros(fits, np.int64), np.zeros(WIDTH, np.int64)
    centers, steps = np.zeros((k, d, WIDTH), np.float32), np.zeros((k, d, WIDTH), np.float32)
    left, right = np.empty((k, d, WIDTH), np.float32), np.empty((k, d, WIDTH), np.float32)
    lower, upper = np.empty((n, k, WIDTH), np.float32), np.empty((n, k, WIDTH), np.float32)
    least, extra = np.empty((n, WIDTH), np.float32), np.empty((n, WIDTH), np.float32)
    powers, pace = np.zeros((2, WIDTH), np.float32), np.zeros((2, WIDTH), np.float32)
    for lane in range(WIDTH):
        fit_in[lane] = -1

    started = finished = 0
    while finished < fits:
        for lane in range(WIDTH):
            if fit_in[lane] < 0 and started < fits:
                fit_in[lane], pace[_RATE, lane] = started, 1.0
                powers[0, lane], powers[1, lane] = 1 / (pairs[started, 0] - 1), 1 / (pairs[started, 1] - 1)
                for cluster in range(k):
                    for axis in range(d):
                        offset = starts[started % len(starts), cluster, axis] - origin[axis]
                        centers[cluster, axis, lane] = offset / extent
                        steps[cluster, axis, lane] = 0.0
                started += 1

        _bound(axes, centers, powers, lower, upper)
        for cluster in range(k):
            for point in range(n):
                low, high = load(lower, (point, cluster)), load(upper, (point, cluster))
                store(least, (point,), low * low * weights[point])
                store(extra, (point,), (high * high - low * low) * weights[point])
            for axis in range(d):
                lowest, highest = _karnik_mendel(axes, order, axis, least, extra)
                store(left, (cluster, axis), lowest)
                store(right, (cluster, axis), highest)
        _advance(left, right, centers, steps, pace)

        reduced = False
        for lane in range(WIDTH):
            fit = fit_in[lane]
            if fit < 0:
                continue
            iterations[fit] += 1
            if pace[_MOVED, lane] < tolerance**2 or iterations[fit] == MAX_ITERATIONS:
                if not reduced:
                    _reduce(axes, left, right, lower, upper)
                    reduced = True
                for cluster in range(k):
                    for axis in range(d):
                        fitted[fit, cluster, axis] = centers[cluster, axis, lane] * extent + origin[axis]
                    for point in range(n):
                        memberships[fit, cluster, point] = lower[point, cluster, lane]
                fit_in[lane] = -1
                finished += 1
    return fitted, memberships, iterations
