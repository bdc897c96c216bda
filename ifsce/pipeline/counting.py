"""The default's choice of k."""

from collections.abc import Sequence

import numpy as np

from ifsce.pipeline.arrays import Ints1, Singles2
from ifsce.pipeline.graph import Graph
from ifsce.pipeline.kernels import kernel
from ifsce.pipeline.order_free import OrderFreeHistogram
from ifsce.pipeline.search import Level, Proposer, finest_level

_ROUGHNESS, _PER_CLASS = 1.75, 0.22
_NOTICEABLE = 285.0
_CLEAR = 4.0


def count_classes(
    histogram: OrderFreeHistogram, graph: Graph, max_k: int, *, spaces: Sequence[str], binned: bool, seed: int
) -> int:
    finest = finest_level(histogram, graph, 1, binned=binned)
    proposer = Proposer(histogram, Level(graph, histogram.levels[-1].astype(np.int64)), spaces, seed)
    noise = histogram.scatter[0] / histogram.counts.sum() / 3
    best, lowest, clear = 1, finest.best(np.zeros((1, len(histogram.counts)), np.int64), 1).color, 1
    for k in range(2, min(max_k, proposer.level.size) + 1):
        found = finest.best(proposer.proposals(k, 8, 1), k)
        gap, separation = _separation(histogram.colors, histogram.counts, noise, found.labels, k)
        score = found.color + _ROUGHNESS * found.roughness + _PER_CLASS * (k - 1)
        if gap >= _NOTICEABLE:
            if score < lowest:
                best, lowest = k, score
            if separation > _CLEAR:
                clear = k
    return max(best, clear)


@kernel
def _separation(colors: Singles2, counts: Ints1, noise: float, labels: Ints1, k: int) -> tuple[float, float]:
    """Over pairs of classes: the least squared distance between their means, and the least d'.

    d' is that distance over the mean of their standard deviations along it. `noise` is the variance along
    any axis within a unit.
    """
    pixels, means, products = np.zeros(k), np.zeros((k, 3)), np.zeros((k, 3, 3))
    for unit in range(len(labels)):
        group = np.uint64(labels[unit])
        pixels[group] += counts[unit]
        for i in range(3):
            moment = counts[unit] * np.float64(colors[unit, i])
            means[group, i] += moment
            for j in range(3):
                products[group, i, j] += moment * colors[unit, j]
    for one in range(k):
        for i in range(3):
            means[one, i] /= pixels[one]
    least_gap = least_separation = np.inf
    for one in range(k):
        for other in range(one):
            gap = deviations = 0.0
            for i in range(3):
                gap += (means[one, i] - means[other, i]) ** 2
            for each in one, other:
                along = noise * gap
                for i in range(3):
                    for j in range(3):
                        covariance = products[each, i, j] / pixels[each] - means[each, i] * means[each, j]
                        along += (
                            covariance * (means[one, i] - means[other, i]) * (means[one, j] - means[other, j])
                        )
                deviations += np.sqrt(max(along, 1e-9))
            least_gap, least_separation = min(least_gap, gap), min(least_separation, 2 * gap / deviations)
    return least_gap, least_separation
