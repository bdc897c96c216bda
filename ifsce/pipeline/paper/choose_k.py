"""The number of classes, by the Xie-Beni index."""

import numpy as np

from ifsce.pipeline.clustering.interval_cmeans import interval_fcm
from ifsce.pipeline.clustering.kmeans import group_means, kmeans, squared_distances
from ifsce.pipeline.clustering.validity import validity
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2
from ifsce.pipeline.pixels.color import LEAST_JND, in_space
from ifsce.pipeline.units.histogram import Histogram

_PLAIN_FCM = np.array([[2.0, 2.0]])
_RESTARTS = 4
_TOLERANCE = 2e-3
_TINY = 1e-12


def choose_k(histogram: Histogram, *, max_k: int, space: str, seed: int) -> int:
    """The k up to `max_k` whose plain FCM has the lowest index, among those whose classes can be told apart.

    With no such k, the image is blank and has one class. The index counts the scatter within the units too;
    without that, it would fall to zero as the classes shrink to single units.
    """
    colors, counts = histogram.colors.astype(float), histogram.counts.astype(float)
    if len(counts) < 2:
        return 1
    points = in_space(colors, space)
    scatter = histogram.scatter[0] / counts.sum() * _variance(points, counts) / _variance(colors, counts)
    best, lowest = 1, np.inf
    for k in range(2, min(max_k, len(points)) + 1):
        start = kmeans(points, np.ones(len(points)), k, seed=seed, restarts=_RESTARTS).centers
        fit = interval_fcm(points, counts, start, _PLAIN_FCM, _TOLERANCE)
        (index,) = validity(points, counts, fit.centers, fit.memberships).mxb
        if index < lowest and (index := index + scatter / _least_gap(fit.centers[0])) < lowest:
            means, pixels = group_means(colors, counts, fit.memberships[0].argmax(axis=0))
            if np.count_nonzero(pixels) == k and _least_gap(means) >= LEAST_JND:
                best, lowest = k, index
    return best


def _variance(points: Doubles2, weights: Doubles1) -> float:
    mean = np.average(points, axis=0, weights=weights)
    return max(float(np.average(((points - mean) ** 2).sum(axis=1), weights=weights)), _TINY)


def _least_gap(centers: Doubles2) -> float:
    """The squared distance between the nearest two."""
    gaps = squared_distances(centers, centers)
    np.fill_diagonal(gaps, np.inf)
    return max(float(gaps.min()), _TINY)
