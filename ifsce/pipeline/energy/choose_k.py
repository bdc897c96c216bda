"""The default's choice of k."""

import numpy as np

from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.compiled.arrays import Doubles2, Ints1
from ifsce.pipeline.energy.colors import AREA, WEIGHT
from ifsce.pipeline.energy.descent import descend
from ifsce.pipeline.energy.graph import Graph
from ifsce.pipeline.energy.search import Level
from ifsce.pipeline.energy.traits import LEAST_STEP, traits
from ifsce.pipeline.units.order_free import OrderFreeHistogram

_STARTS = 8
# A score is the spread of colour within the classes, plus these for each unit of roughness and each class.
_ROUGHNESS, _PER_CLASS = 0.75, 0.7
# A scatter below this share of the whole image's leaves nothing to explain.
_NEGLIGIBLE = 0.003
# Classes whose hues have a larger variance, in RGB, hold plainly different colours, and cost extra.
_MOTLEY = 225.0
# The squared RGB distance of three grey levels. A smaller gap may be one level of noise against the next.
_LEAST_GAP = 30.0
# A variance that any 8-bit image may have from rounding alone.
_ROUNDING = 1.0
_CLEAR, _BEYOND_DOUBT = 3.9, 8.0
# A thin class may be the blur between two others. The more coherent an image, the sooner one counts as thin.
_THIN = 0.45
# An image that is more coherent shows something, however fine its texture, and not just noise.
_PICTURED = 0.1
# The search ends after two classes in a row that take less than this off the spread.
_USEFUL = 0.12


class Spread:
    """The log of the share of the colours' variance that lies within classes, plus what motley ones cost."""

    def __init__(self, histogram: OrderFreeHistogram, graph: Graph) -> None:
        hues = histogram.colors - histogram.colors.mean(axis=1, keepdims=True)
        self.areas = graph.points[AREA].astype(float)
        self.values: Doubles2 = np.hstack([graph.points[:WEIGHT].T, hues]).astype(float, order="C")
        self.values -= self.areas @ self.values
        self.total = self.areas @ self.values**2

    def __call__(self, labels: Ints1) -> float:
        means, areas = group_means(self.values, self.areas, labels)
        colors, hues = (self.total - areas @ means**2).reshape(2, 3).sum(axis=1)
        return float(np.log(colors / (self.total[:3].sum() or 1) + _NEGLIGIBLE) + max(hues / _MOTLEY - 1, 0))


def count_classes(histogram: OrderFreeHistogram, graph: Graph, max_k: int, *, seed: int) -> int:
    """The k with the lowest score, or else a larger one whose classes are all clearly apart.

    A k is passed over if two of its classes look alike, or meet without an edge. Noise alone is one class.
    """
    level, spread = Level(graph, histogram.levels[-1].astype(np.int64)), Spread(histogram, graph)
    grain = histogram.scatter[0] / (3 * histogram.counts.sum()) + _ROUNDING
    spreads = [spread(np.zeros(len(level.of_unit), np.int64))]
    scores, clear, edged = {1: spreads[0]}, 1, True
    for k in range(2, min(max_k, level.size) + 1):
        found = descend(level.graph, level.starts(k, _STARTS, seed), k, stiff=True)
        row = found.energy.argmin()
        labels = found.labels[row, level.of_unit]
        each = traits(graph, labels, k, histogram.colors, grain)
        spreads.append(spread(labels))
        meet = bool(each.step.min() >= LEAST_STEP)
        edged &= meet
        if meet and each.gap.min() >= _LEAST_GAP:
            if edged:
                scores[k] = spreads[-1] + _ROUGHNESS * found.roughness[row] + _PER_CLASS * (k - 1)
            thin = each.thinness.max() > 1 - _THIN * graph.coherence
            if each.separation.min() > (_BEYOND_DOUBT if thin else _CLEAR):
                clear = k
        if k > 2 and max(spreads[-3] - spreads[-2], spreads[-2] - spreads[-1]) < _USEFUL:
            break
    if len(scores) > 1 and graph.coherence > _PICTURED:
        del scores[1]
    return max(min(scores, key=scores.__getitem__), clear)
