"""The default's first and last steps: the search starts the paper's fits, and judges their consensus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.arrays import Bytes1, Ints1
from ifsce.pipeline.classes import Classes, classes
from ifsce.pipeline.counting import count_classes
from ifsce.pipeline.energy import descend
from ifsce.pipeline.ensemble import ensemble
from ifsce.pipeline.graph import WEIGHT, Graph
from ifsce.pipeline.kmeans import group_means
from ifsce.pipeline.linalg import eigen, product
from ifsce.pipeline.members import Members
from ifsce.pipeline.memberships import Memberships, fitted, unfitted
from ifsce.pipeline.order_free import OrderFreeHistogram
from ifsce.pipeline.search import finest_level, search

_BINS_PER_CLASS = 2


@dataclass(frozen=True, eq=False)
class GuidedMemberships(Memberships):
    """The centres are in the metric of the start."""

    start: Bytes1
    """(units,): the best partition that the search found, from 0."""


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
    k = k or count_classes(histogram, graph, max_k or 1, spaces=spaces, binned=binned, seed=seed)
    k = min(k, len(histogram.counts))
    start = search(histogram, graph, k, spaces=spaces, binned=binned, seed=seed)

    level = histogram.bins(at_least=k if binned else _BINS_PER_CLASS * k).of_unit
    bins = np.unique(level * k + start.labels, return_inverse=True)[1]
    values, axes = eigen(start.metric)
    points = product(graph.points[:WEIGHT].T.astype(float), axes.T * np.sqrt(values))
    weights = graph.points[WEIGHT].astype(float)
    centers = group_means(points, weights, start.labels)[0]
    fits = fitted(bins, *group_means(points, weights, bins), centers, fuzzifiers)
    return GuidedMemberships(**vars(fits), start=start.labels.astype(np.uint8))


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
    consensus = ensemble(histogram, memberships, members, seed=seed)
    k = memberships.values.shape[1]
    if k < 2:
        return consensus
    rivals = [memberships.start, consensus.labels - 1][: 1 + (len(consensus.pixels) == k)]
    labels = finest_level(histogram, graph, k, binned=binned).best(np.array(rivals, np.int64), k).labels
    _, mxb, mpbm = consensus.summary
    return classes(histogram, labels, consensus.confidence.astype(float), mxb=mxb, mpbm=mpbm)


def refined(graph: Graph, labels: Ints1) -> Ints1:
    """Lower the energy of any labels of the units. Classes keep their numbers, and none comes or goes."""
    if not labels.size:
        return labels
    present, compact = np.unique(labels, return_inverse=True)
    return np.asarray(present[descend(graph, compact[None], len(present)).labels[0]])
