"""The last stage: stop the merges at a number of regions, or at a level of detail."""

import math

import numpy as np

from ifsce.pipeline.classes import Classes, classes
from ifsce.pipeline.compiled.arrays import Doubles1, Ints1
from ifsce.pipeline.regions.graph import components
from ifsce.pipeline.regions.hierarchy import Hierarchy
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram

USUAL_ODDS = 2 / 3
"""The cut at a detail of one half. Covering peaks near it in cross-validation."""
# Confidence compares the cut with those at these multiples of its odds.
_NEARBY = 2.0 ** np.array([-1, -0.5, 0.5, 1])


@recipe("cut")
def cut(superpixels: Histogram, hierarchy: Hierarchy, *, k: int | None, detail: float | None) -> Classes:
    """`k` regions, or as near to that as there can be; or else, those that `detail` asks for."""
    count = len(superpixels.counts)

    def regions(merges: int) -> tuple[Ints1, Doubles1]:
        """Each superpixel's region after so many merges, and the area of that region."""
        groups = components(hierarchy.pairs[:merges].astype(np.int32), count)[0].astype(np.int64)
        return groups, np.bincount(groups, superpixels.counts).astype(float).take(groups)

    if k is None:
        odds = USUAL_ODDS * (1 - detail) / detail if detail else math.inf
        merges = int(hierarchy.odds.searchsorted(odds))
    else:
        merges = min(max(count - k, 0), len(hierarchy.odds))
        # The cut lies between the last merge and the next.
        between = hierarchy.odds[max(merges - 1, 0) : merges + 1]
        odds = math.sqrt(float(between[0] * between[-1])) if len(between) else 1.0
    groups, area = regions(merges)
    # Of two cuts, one region holds the other, so their overlap is the ratio of their areas.
    others = np.array([regions(merges)[1] for merges in hierarchy.odds.searchsorted(odds * _NEARBY)])
    confidence = (np.minimum(area, others) / np.maximum(area, others)).mean(axis=0)
    return classes(superpixels, groups, confidence, mxb=math.inf, mpbm=math.inf)
