"""The default's first and last steps: the search starts the paper's fits, and judges their consensus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.classes import Classes, classes, undivided
from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.clustering.mcla import mcla
from ifsce.pipeline.clustering.spectral import eigen
from ifsce.pipeline.compiled.arrays import Bytes1
from ifsce.pipeline.energy.choose_k import count_classes
from ifsce.pipeline.energy.confidence import doubt
from ifsce.pipeline.energy.graph import WEIGHT, Graph
from ifsce.pipeline.energy.search import finest_level, search
from ifsce.pipeline.paper.members import Members
from ifsce.pipeline.paper.memberships import Memberships, fitted, unfitted
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.order_free import OrderFreeHistogram

_BINS_PER_CLASS = 2
# A descent follows the fits, so they may stop sooner than the paper's.
_TOLERANCE = 3e-3
# The fits are no more exact than these bits of a float32, and the others would not compress in the store.
_LEADING_BITS = np.uint32(0xFFFF0000)


@dataclass(frozen=True, eq=False)
class GuidedMemberships(Memberships):
    """The centres are in the metric of the start."""

    start: Bytes1
    """(units,): the best partition that the search found, from 0."""


@recipe("guided_memberships")
def guided_memberships(
    histogram: OrderFreeHistogram,
    graph: Graph,
    *,
    k: int | None,
    max_k: int | None,
    spaces: Sequence[str],
    binned: bool,
    fuzzifiers: Sequence[float],
    seed: int,
) -> GuidedMemberships:
    """Fit k classes, or as many as the image has colours. Without k, choose one up to `max_k`."""
    if not histogram.counts.size:
        return GuidedMemberships(**vars(unfitted(fuzzifiers)), start=np.empty(0, np.uint8))
    k = k or count_classes(histogram, graph, max_k or 1, seed=seed)
    k = min(k, len(histogram.counts))
    start = search(histogram, graph, k, spaces=spaces, binned=binned, seed=seed)

    level = histogram.bins(at_least=k if binned else _BINS_PER_CLASS * k).of_unit
    cells = level * k + start.labels
    bins = (np.bincount(cells) > 0).cumsum()[cells] - 1
    values, axes = eigen(start.metric)
    points = graph.points[:WEIGHT].T.astype(float) @ (axes.T * np.sqrt(values))
    weights = graph.points[WEIGHT].astype(float)
    centers = group_means(points, weights, start.labels)[0]
    fits = fitted(bins, *group_means(points, weights, bins), centers, fuzzifiers, _TOLERANCE)
    fits.values.view(np.uint32)[...] &= _LEADING_BITS
    return GuidedMemberships(**vars(fits), start=start.labels.astype(np.uint8))


@recipe("guided_ensemble")
def guided_ensemble(
    histogram: OrderFreeHistogram,
    graph: Graph,
    memberships: GuidedMemberships,
    members: Members,
    *,
    binned: bool,
    seed: int,
) -> Classes:
    """The members' consensus after a descent, unless the start has less energy."""
    k, counts = memberships.values.shape[1], histogram.counts
    if k < 2:
        return undivided(histogram)
    consensus = mcla(members.labels.astype(np.int64), counts.astype(float), k, seed=seed).labels
    rivals = [memberships.start, consensus][: 1 + bool(np.bincount(consensus, minlength=k).all())]
    best = finest_level(histogram, graph, k, binned=binned).best(np.array(rivals, np.int64), k)
    confidence, bounds = doubt(graph, best.labels, best.metric, members.labels, k)
    mxb, mpbm = memberships.validity.T
    return classes(
        histogram, best.labels, confidence, mxb=mxb.min(), mpbm=mpbm.max(), bounds=bounds * counts.sum()
    )
