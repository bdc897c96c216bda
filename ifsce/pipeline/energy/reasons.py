"""Plain checks of a partition, and the words for those that it fails."""

from operator import itemgetter

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles2, Ints1
from ifsce.pipeline.energy.graph import Graph
from ifsce.pipeline.energy.traits import LEAST_STEP, traits

# In standard deviations: classes have no gap between their colours, or they stand well apart.
_MERGING, _DISTINCT = 3.3, 5.0
# A class is scattered if its pixels lie beside its own less often than this share of the way from chance.
_SCATTERED = 0.25
# Shares of the image: a class is suspect if it is also scattered and indistinct, or whatever it is like.
_SMALL, _SLIVER = 0.01, 0.001


def reason(graph: Graph, labels: Ints1, k: int, metric: Doubles2) -> str:
    """The fault of the smallest class that has one, or "". `labels` is (units,), with all of 1..k."""
    found = traits(graph, labels - 1, k, graph.in_metric(metric[None]).astype(np.float32))
    rows = zip(*(each.tolist() for each in found), range(1, k + 1), strict=True)
    for area, thinness, step, _, separation, contrast, label in sorted(rows, key=itemgetter(0)):
        is_scattered = thinness > (1 - _SCATTERED) * (1 - area)
        if area < _SLIVER or (area < _SMALL and is_scattered and separation < _DISTINCT):
            return f"Class {label} is a sliver, {max(area, 1e-4):.2%} of the image; k may be too large."
        if step < LEAST_STEP:
            return f"The border of class {label} follows no edge; the light may be uneven, or k too large."
        if is_scattered and contrast < _MERGING:
            return f"The border of class {label} cuts through noise or texture."
    return ""
