"""k-means over weighted points of any dimension: k-means++ starts, then Lloyd's iterations."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Doubles3, Ints1, Ints2, Out
from ifsce.pipeline.compiled.kernels import helper, kernel

_MAX_ITERATIONS = 100


class Clusters(NamedTuple):
    labels: Ints1
    """(n,), from 0. No cluster is empty."""
    centers: Doubles2
    """(k, d)."""
    inertia: float
    """The weighted sum of squared distances to the centres."""


def kmeans(points: Doubles2, weights: Doubles1, k: int, *, seed: int, restarts: int) -> Clusters:
    """The best of several runs. `points` is (n, d) with n >= k, and `weights` is (n,) and positive."""
    partitions, inertias = kmeans_runs(points, weights, k, seed=seed, restarts=restarts)
    labels = partitions[best := inertias.argmin()]
    return Clusters(labels, group_means(np.ascontiguousarray(points), weights, labels)[0], inertias[best])


def kmeans_runs(
    points: Doubles2,
    weights: Doubles1,
    k: int,
    *,
    seed: int,
    restarts: int,
    iterations: int = _MAX_ITERATIONS,
) -> tuple[Ints2, Doubles1]:
    """The labels (restarts, n) and the inertia of every run. The first iteration is k-means++ alone."""
    return kmeans_runs_each(points[None], weights, k, seeds=(seed,), restarts=restarts, iterations=iterations)


def kmeans_runs_each(
    sets: Doubles3,
    weights: Doubles1,
    k: int,
    *,
    seeds: tuple[int, ...],
    restarts: int,
    iterations: int = _MAX_ITERATIONS,
) -> tuple[Ints2, Doubles1]:
    """`kmeans_runs` for each of (sets, n, d) with its seed. The runs of one set follow those of the last."""
    return _runs(np.ascontiguousarray(sets), weights, _draws(seeds, restarts, k), iterations)


def squared_distances(some: Doubles2, others: Doubles2) -> Doubles2:
    """(m, n), between (m, d) and (n, d)."""
    offsets = np.subtract(some.T[:, :, None], others.T[:, None], order="C")
    return np.asarray(np.square(offsets, out=offsets).sum(axis=0))


@lru_cache(maxsize=64)
def _draws(seeds: tuple[int, ...], restarts: int, k: int) -> Doubles2:
    draws = np.concatenate([np.random.default_rng(seed).random((restarts, k)) for seed in seeds])
    draws.flags.writeable = False
    return draws


@helper
def group_count(groups: Ints1) -> int:
    """Of groups numbered from 0. Unlike `max`, it takes an empty array."""
    count = 0
    for group in groups:
        count = max(count, group + 1)
    return count


@kernel
def group_means(points: Doubles2, weights: Doubles1, groups: Ints1) -> tuple[Doubles2, Doubles1]:
    """The weighted mean (groups, d) and the weight (groups,) of each group. An empty one has zeros."""
    count = group_count(groups)
    means, masses = np.empty((count, points.shape[1])), np.empty(count)
    average_into(points, weights, groups, means, masses)
    return means, masses


@helper
def average_into(
    points: Doubles2, weights: Doubles1, groups: Ints1, means: Doubles2, masses: Doubles1
) -> None:
    """`group_means`, for kernels."""
    d = points.shape[1]
    for cluster in range(len(means)):
        masses[cluster] = 0.0
        for axis in range(d):
            means[cluster, axis] = 0.0
    for point in range(len(groups)):
        group = np.uint64(groups[point])
        masses[group] += weights[point]
        for axis in range(d):
            means[group, axis] += weights[point] * points[point, axis]
    for cluster in range(len(means)):
        if masses[cluster] > 0:
            for axis in range(d):
                means[cluster, axis] /= masses[cluster]


@helper
def _claim(
    axes: Doubles2, centers: Doubles2, cluster: int, labels: Ints1, nearest: Doubles1, distances: Doubles1
) -> None:
    """Give a cluster the points that are nearer to it than to any before it. `distances` is scratch."""
    for point in range(len(labels)):
        distances[point] = 0.0
    for axis in range(len(axes)):
        center = centers[cluster, axis]
        for point in range(len(labels)):
            offset = axes[axis, point] - center
            distances[point] += offset * offset
    for point in range(len(labels)):
        nearer = (cluster == 0) | (distances[point] < nearest[point])
        labels[point] = cluster if nearer else labels[point]
        nearest[point] = distances[point] if nearer else nearest[point]


@helper
def _drawn(weights: Doubles1, nearest: Doubles1, draw: float, running: Doubles1) -> int:
    """A point, with a chance in proportion to its weight times its squared distance. `running` is scratch."""
    total, passed = 0.0, 0
    for point in range(len(weights)):
        total += weights[point] * nearest[point]
        running[point] = total
    for point in range(len(weights)):
        passed += running[point] <= draw * total
    return passed if passed < len(weights) else 0


@helper
def refill(labels: NDArray[Any], nearest: NDArray[Any], sizes: Out[Ints1]) -> None:
    """Give each empty cluster the farthest point that another can spare."""
    for cluster in range(len(sizes)):
        sizes[cluster] = 0
    for point in range(len(labels)):
        sizes[labels[point]] += 1
    for cluster in range(len(sizes)):
        if sizes[cluster] == 0:
            chosen = -1
            for point in range(len(labels)):
                if sizes[labels[point]] > 1 and (chosen < 0 or nearest[point] > nearest[chosen]):
                    chosen = point
            sizes[labels[chosen]] -= 1
            labels[chosen], nearest[chosen], sizes[cluster] = cluster, 0.0, 1


@kernel
def _runs(sets: Doubles3, weights: Doubles1, draws: Doubles2, iterations: int) -> tuple[Ints2, Doubles1]:
    """`draws` is (sets x restarts, k), uniform in 0..1."""
    (count, n, d), (runs, k) = sets.shape, draws.shape
    restarts = runs // count
    axes = np.empty((d, n))  # so that loops over points vectorise
    partitions, inertias, sizes = np.empty((runs, n), np.int64), np.empty(runs), np.empty(k, np.int64)
    nearest, distances, masses, centers = np.empty(n), np.empty(n), np.empty(k), np.empty((k, d))
    for run in range(runs):
        points, labels = sets[run // restarts], partitions[run]
        for point in range(n if run % restarts == 0 else 0):
            for axis in range(d):
                axes[axis, point] = points[point, axis]
        for point in range(n):
            nearest[point] = 1.0
        inertia = np.inf
        for iteration in range(iterations):
            for cluster in range(k):
                if iteration == 0:
                    point = _drawn(weights, nearest, draws[run, cluster], distances)
                    for axis in range(d):
                        centers[cluster, axis] = axes[axis, point]
                _claim(axes, centers, cluster, labels, nearest, distances)
            refill(labels, nearest, sizes)
            before, inertia = inertia, 0.0
            for point in range(n):
                inertia += weights[point] * nearest[point]
            if inertia >= before or iteration == iterations - 1:
                break
            average_into(points, weights, labels, centers, masses)
        inertias[run] = inertia
    return partitions, inertias
