"""The stage that segments the bins once for each chosen pair (section 3.4, step 3)."""

from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.arrays import Bytes2, Doubles2
from ifsce.pipeline.classes import dark_to_light
from ifsce.pipeline.histogram import Histogram
from ifsce.pipeline.kmeans import kmeans
from ifsce.pipeline.memberships import Memberships
from ifsce.pipeline.nystrom import Nystrom
from ifsce.pipeline.spectral import embed

_RESTARTS = 8


@dataclass(frozen=True, eq=False)
class Members:
    pairs: Doubles2
    """(chosen pairs, 2), in order of MXB."""
    labels: Bytes2
    """(chosen pairs, units): classes 1..k, from dark to light."""


def members(histogram: Histogram, memberships: Memberships, nystrom: Nystrom, *, seed: int) -> Members:
    """Cluster each spectral embedding by k-means. As in the paper, the bins go without their counts."""
    _, k, bins = memberships.values.shape
    labels = np.ones((len(nystrom.pairs), len(memberships.bins)), np.uint8)
    weights = np.ones(bins)
    if k > 1:
        for row in range(len(labels)):
            clusters = kmeans(embed(*nystrom.of(row), weights, k), weights, k, seed=seed, restarts=_RESTARTS)
            labels[row] = dark_to_light(histogram, clusters.labels[memberships.bins])[0]
    return Members(nystrom.pairs, labels)
