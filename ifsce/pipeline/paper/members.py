"""The stage that segments the bins once for each chosen pair (section 3.4, step 3)."""

from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.classes import merged_as_shown, ranked
from ifsce.pipeline.clustering.kmeans import kmeans_runs_each
from ifsce.pipeline.clustering.spectral import embed_each
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles2
from ifsce.pipeline.paper.memberships import Memberships
from ifsce.pipeline.paper.nystrom import Nystrom
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram

_RESTARTS = 8


@dataclass(frozen=True, eq=False)
class Members:
    pairs: Doubles2
    """(chosen pairs, 2), in order of MXB."""
    labels: Bytes2
    """(chosen pairs, units): classes 1..k, from dark to light."""


@recipe("members")
def members(histogram: Histogram, memberships: Memberships, nystrom: Nystrom, *, seed: int) -> Members:
    """Cluster each spectral embedding by k-means. As in the paper, the bins go without their counts."""
    (_, k, bins), count = memberships.values.shape, len(nystrom.pairs)
    if k < 2:
        return Members(nystrom.pairs, np.ones((count, len(memberships.bins)), np.uint8))
    (colors, counts), weights = merged_as_shown(histogram, memberships.bins), np.ones(bins)
    points = embed_each(nystrom.blocks, nystrom.order.astype(np.int64), weights, k)
    runs, inertias = kmeans_runs_each(points, weights, k, seeds=(seed,) * count, restarts=_RESTARTS)
    labels = np.empty((count, bins), np.uint8)
    for row, best in enumerate(inertias.reshape(count, _RESTARTS).argmin(axis=1).tolist()):
        labels[row] = ranked(colors, counts, runs[row * _RESTARTS + best])[0]
    return Members(nystrom.pairs, labels.take(memberships.bins, axis=1))
