"""The default's first and last steps: the search starts the paper's fits, and judges their members."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.classes import Classes, classes, undivided
from ifsce.pipeline.clustering.interval_cmeans import pairs_of
from ifsce.pipeline.clustering.kmeans import group_count, group_means
from ifsce.pipeline.clustering.mcla import VARIANT, mcla
from ifsce.pipeline.clustering.validity import best_fits
from ifsce.pipeline.compiled.arrays import Bytes2, Ints1, Ints2
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.energy.choose_k import count_classes
from ifsce.pipeline.energy.colors import WEIGHT
from ifsce.pipeline.energy.confidence import doubt
from ifsce.pipeline.energy.descent import Descents
from ifsce.pipeline.energy.graph import Graph
from ifsce.pipeline.energy.reasons import reason
from ifsce.pipeline.energy.search import Level, search
from ifsce.pipeline.paper.members import Members
from ifsce.pipeline.paper.memberships import Memberships, fitted, unfitted
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.exposure import empty_frame
from ifsce.pipeline.units.order_free import OrderFreeHistogram

# A descent follows the fits, so they may stop sooner than the paper's.
_TOLERANCE = 1e-2
# The fits are no more exact than these bits of a float32, and the others would not compress in the store.
_LEADING_BITS = np.uint32(0xFFFF0000)
# What is left of the confidence where a plain check fails.
_DISCREDITED = 0.5


@dataclass(frozen=True, eq=False)
class GuidedMemberships(Memberships):
    """The pairs take the starts in turn. The centres are in the mean of the starts' metrics."""

    starts: Bytes2
    """(rivals, units): the best partition that the search found, then those that nearly tie, from 0."""

    def chosen(self, count: int) -> Ints1:
        """The starts share the count, so that each has members."""
        rivals, (mxb, mpbm) = min(max(len(self.starts), 1), len(self.pairs)), self.validity.T
        shares = ((first, (count + rivals - 1 - first) // rivals) for first in range(rivals))
        return np.array(
            [
                row
                for first, share in shares
                for row in best_fits(mxb, mpbm, share, range(first, len(mxb), rivals))
            ]
        )


@recipe("guided_memberships", version=3)
def guided_memberships(
    histogram: OrderFreeHistogram,
    graph: Graph,
    *,
    k: int | None,
    max_k: int | None,
    binned: bool,
    fuzzifiers: Sequence[float],
    seed: int,
) -> GuidedMemberships:
    """Fit k classes, or as many as the image has colours. Without k, choose one up to `max_k`."""
    pairs = pairs_of(*fuzzifiers)
    if not histogram.counts.size:
        return GuidedMemberships(**vars(unfitted(pairs)), starts=np.empty((0, 0), np.uint8))
    k = k or count_classes(histogram, graph, max_k or 1, seed=seed)
    k = min(k, len(histogram.counts))
    found = search(histogram, graph, k, binned=binned, seed=seed)

    # The fits need few bins, but must be able to follow the border of every start.
    bins = histogram.level(at_least=k) if binned else histogram.blocks(k)
    bins = _refined(bins, found.labels, k)
    points = graph.in_metric(found.metric)
    weights = graph.points[WEIGHT].astype(float)
    centers = np.array([group_means(points, weights, labels)[0] for labels in found.labels])
    fits = fitted(bins, *group_means(points, weights, bins), centers, pairs, _TOLERANCE)
    fits.values.view(np.uint32)[...] &= _LEADING_BITS
    return GuidedMemberships(**vars(fits), starts=found.labels.astype(np.uint8))


@kernel
def _refined(bins: Ints1, partitions: Ints2, k: int) -> Ints1:
    """Divide bins, (units,) from 0, in order, until each lies in one class of every partition."""
    finer = bins.copy()
    for labels in partitions:
        numbers, count = np.zeros(group_count(finer) * k, np.int64), 0
        for unit in range(len(bins)):
            finer[unit] = finer[unit] * k + labels[unit]
            numbers[finer[unit]] = 1
        for cell in range(len(numbers)):
            numbers[cell], count = count, count + numbers[cell]
        for unit in range(len(bins)):
            finer[unit] = numbers[finer[unit]]
    return finer


@recipe(f"guided_ensemble{VARIANT}", version=3)
def guided_ensemble(
    histogram: OrderFreeHistogram,
    graph: Graph,
    memberships: GuidedMemberships,
    members: Members,
    *,
    binned: bool,
    seed: int,
) -> Classes:
    """The least energy that the starts, the members or their consensus descend to. The others are rivals."""
    k, counts = memberships.k, histogram.counts
    if k < 2:
        return undivided(histogram, empty_frame(histogram) if k else "")
    voices = _different(members.labels - 1, k)
    starts = _different(memberships.starts, k) | voices
    # The consensus of two partitions is the commoner one.
    if len(voices) > 2:
        consensus = mcla(members.labels.astype(np.int64), counts.astype(float), k, seed=seed)
        starts |= _different(consensus.labels.astype(np.uint8)[None], k)
    level = Level(graph, histogram.level(at_least=k) if binned else None)
    different = np.frombuffer(b"".join(starts.values()), np.uint8).reshape(-1, len(counts))
    return judged(histogram, graph, level.settled(different.astype(np.int64), k), memberships)


def judged(histogram: OrderFreeHistogram, graph: Graph, rivals: Descents, fits: Memberships) -> Classes:
    """The classes of the first rival, with what the others and the plain checks say of them."""
    (confidence, bounds), (mxb, mpbm) = doubt(graph, rivals, fits.k), fits.validity.T
    bounds *= histogram.counts.sum()
    found = classes(histogram, rivals.labels[0], confidence, mxb=mxb.min(), mpbm=mpbm.max(), bounds=bounds)
    fault = empty_frame(histogram) or reason(graph, found.labels.astype(np.int64), fits.k, rivals.metric[0])
    return found.doubted(fault, _DISCREDITED) if fault else found


def _different(partitions: Bytes2, k: int) -> dict[bytes, bytes]:
    """The rows that have all of the classes 0..k-1, by a key that is the same however they number them."""
    found, numbers = {}, bytes(range(k))
    for labels in map(np.ndarray.tobytes, partitions):
        as_met = bytes(sorted(numbers, key=labels.find))
        if as_met[0] in labels:  # one that is missing sorts first
            found[labels.translate(bytes.maketrans(as_met, numbers))] = labels
    return found
