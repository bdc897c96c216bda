"""What `compiled/simd.py` gains over plain numba loops, on one step of sixteen interval fits.

The plain loops have the same layout and the same series, with the fits innermost, for LLVM to vectorise.

    python -m benchmarks.simd
"""

import time

import numba
import numpy as np

from ifsce.pipeline.clustering.interval_cmeans import _bound, _karnik_mendel
from ifsce.pipeline.compiled.simd import WIDTH, load, store

F = np.float32
jit = numba.njit(error_model="numpy", forceinline=True)


@jit
def with_lanes(axes, order, weights, centers, powers, lower, upper, least, extra, ends):
    _bound(axes, centers, powers, lower, upper)
    for cluster in range(len(centers)):
        for point in range(len(weights)):
            low, high = load(lower, (point, cluster)), load(upper, (point, cluster))
            store(least, (point,), low * low * weights[point])
            store(extra, (point,), (high * high - low * low) * weights[point])
        for axis in range(len(axes)):
            left, right = _karnik_mendel(axes, order, axis, least, extra)
            store(ends, (0, cluster, axis), left)
            store(ends, (1, cluster, axis), right)


@jit
def exp2(x):
    whole = np.rint(x)
    y = (x - whole) * F(0.6931471805599453)
    series = F(1 / 6) + y * (F(1 / 24) + y * (F(1 / 120) + y * F(1 / 720)))
    return (F(1) + y * (F(1) + y * (F(0.5) + y * series))) * np.int32(np.int32(whole) + 127 << 23).view(F)


@jit
def log2(x):
    exponent = np.int32(F(x).view(np.int32) + (1 << 22) >> 23)
    power = np.int32(exponent << 23).view(F)
    y = (x - power) / (x + power)
    series = F(1) + y * y * (F(1 / 3) + y * y * (F(1 / 5) + y * y * F(1 / 7)))
    return F(exponent - 127) + y * series * F(2.8853900817779268)


@jit
def plain_bound(axes, centers, powers, lower, upper):
    n, k, fits = lower.shape
    nearest, first, second = np.empty(fits, F), np.empty(fits, F), np.empty(fits, F)
    for point in range(n):
        for fit in range(fits):
            nearest[fit], first[fit], second[fit] = np.inf, 0, 0
        for cluster in range(k):
            for fit in range(fits):
                lower[point, cluster, fit] = 1e-30
            for axis in range(len(axes)):
                place = axes[axis, point]
                for fit in range(fits):
                    offset = centers[cluster, axis, fit] - place
                    lower[point, cluster, fit] += offset * offset
            for fit in range(fits):
                lower[point, cluster, fit] = distance = log2(lower[point, cluster, fit])
                nearest[fit] = min(nearest[fit], distance)
        for cluster in range(k):
            for fit in range(fits):
                gap = nearest[fit] - lower[point, cluster, fit]
                lower[point, cluster, fit] = one = exp2(max(gap * powers[0, fit], F(-40)))
                upper[point, cluster, fit] = other = exp2(max(gap * powers[1, fit], F(-40)))
                first[fit] += one
                second[fit] += other
        for cluster in range(k):
            for fit in range(fits):
                one, other = lower[point, cluster, fit] / first[fit], upper[point, cluster, fit] / second[fit]
                lower[point, cluster, fit], upper[point, cluster, fit] = min(one, other), max(one, other)


@jit
def with_loops(axes, order, weights, centers, powers, lower, upper, least, extra, ends):
    plain_bound(axes, centers, powers, lower, upper)
    n, k, fits = lower.shape
    moment, mass, sums = np.empty(fits, F), np.empty(fits, F), np.empty((2, fits), F)
    for cluster in range(k):
        for point in range(n):
            weight = weights[point]
            for fit in range(fits):
                low, high = lower[point, cluster, fit], upper[point, cluster, fit]
                least[point, fit], extra[point, fit] = low * low * weight, (high * high - low * low) * weight
        for axis in range(len(axes)):
            for fit in range(fits):
                sums[0, fit] = sums[1, fit] = 0
            for point in range(n):
                place = axes[axis, point]
                for fit in range(fits):
                    sums[0, fit] += least[point, fit] * place
                    sums[1, fit] += least[point, fit]
            for side in range(2):
                end, sign = ends[side, cluster, axis], F(1 - 2 * side)
                for fit in range(fits):
                    moment[fit], mass[fit] = sign * sums[0, fit], sums[1, fit]
                    end[fit] = moment[fit] / mass[fit]
                for rank in range(n):
                    point = np.uint64(order[axis, n - 1 - rank if side else rank])
                    place = sign * axes[axis, point]
                    for fit in range(fits):
                        moment[fit] += extra[point, fit] * place
                        mass[fit] += extra[point, fit]
                        end[fit] = min(end[fit], moment[fit] / mass[fit])
                for fit in range(fits):
                    end[fit] *= sign


def main(n=256, k=4, d=3):
    rng = np.random.default_rng(0)
    axes = rng.random((d, n), F)
    given = axes, axes.argsort(axis=1), rng.random(n, F), rng.random((k, d, WIDTH), F)
    shapes = (n, k), (n, k), (n,), (n,), (2, k, d)
    arguments = *given, rng.random((2, WIDTH), F) + F(0.2), *(np.empty((*each, WIDTH), F) for each in shapes)
    seconds, ends = {}, []
    for step in (with_lanes, with_loops) * 10:
        start = time.process_time()
        for _ in range(100):
            step(*arguments)
        seconds[step] = min(seconds.get(step, np.inf), (time.process_time() - start) / 100)
        ends.append(arguments[-1].copy())
    np.testing.assert_allclose(*ends[-2:], rtol=1e-4)
    lanes, loops = seconds.values()
    print(f"lanes {lanes * 1e6:.0f} µs, plain loops {loops * 1e6:.0f} µs: {loops / lanes:.1f} times as fast")


if __name__ == "__main__":
    main()
