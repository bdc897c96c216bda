"""The stages that fit several sets of fuzzy classes to the points, and harden them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.pipeline.baselines.partitions import Partitions, filled, gathered
from ifsce.pipeline.baselines.points import RESTARTS, TOLERANCE, Points
from ifsce.pipeline.clustering.cmeans import cmeans, fuzzy_memberships, packed
from ifsce.pipeline.clustering.interval_cmeans import MAX_ITERATIONS, interval_fcm, pairs_of
from ifsce.pipeline.clustering.kmeans import kmeans
from ifsce.pipeline.clustering.validity import best_fits, validity
from ifsce.pipeline.compiled.arrays import Singles2, Singles3, Unsigned
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram


@dataclass(frozen=True, eq=False)
class Fits:
    pairs: NDArray[Any]
    """(fits,): m, or (fits, 2): m1 and m2. The most trusted fit is first."""
    of_unit: Unsigned
    """(units,): the point of each unit."""
    values: Singles3
    """(fits, k, points): memberships, in 0..1."""

    def of(self, row: int) -> Singles2:
        """(units, k): the memberships of one fit."""
        return self.values[row, :, self.of_unit]


@recipe("plain_fits")
def plain_fits(points: Points, *, fuzzifiers: Sequence[float], seed: int) -> Fits:
    """Plain FCM for each m, each from a random start of its own."""
    values = np.empty((len(fuzzifiers), points.k, len(points.counts)), np.float32)
    planes, tolerance = packed(points.colors, points.counts), TOLERANCE * points.spread
    for row, m in enumerate(fuzzifiers if points.k else ()):
        start = kmeans(points.colors, points.counts, points.k, seed=seed + (row << 32), restarts=1).centers
        values[row] = fuzzy_memberships(points.colors, cmeans(planes, start, m, tolerance), m)
    return Fits(np.array(fuzzifiers), points.of_unit, values)


@recipe("interval_fits")
def interval_fits(points: Points, *, fuzzifiers: Sequence[float], best_pairs: int, seed: int) -> Fits:
    """Interval type-2 FCM for each pair m1 < m2. Of those that settle, keep the best by each index."""
    pairs = pairs_of(*fuzzifiers)
    if points.k == 0:
        return Fits(pairs[:1], points.of_unit, np.empty((1, 0, 0), np.float32))
    start = kmeans(points.colors, points.counts, points.k, seed=seed, restarts=RESTARTS).centers
    fits = interval_fcm(points.colors, points.counts, start, pairs)
    settled = np.flatnonzero(fits.iterations < MAX_ITERATIONS)
    if not len(settled):
        raise ImageError(
            "Interval type-2 FCM settles for no pair of these fuzzifiers; give more, or closer ones."
        )
    indices = validity(points.colors, points.counts, fits.centers[settled], fits.memberships[settled])
    chosen = settled[best_fits(*indices, best_pairs)]
    return Fits(pairs[chosen], points.of_unit, fits.memberships[chosen])


@recipe("strongest")
def strongest(histogram: Histogram, points: Points, fits: Fits, *, most: int | None) -> Partitions:
    """Each point goes to its strongest fuzzy class, in each of the first `most` fits."""
    each = ((u.argmax(axis=0).astype(np.uint8), u.max(axis=0) / u.sum(axis=0)) for u in fits.values[:most])
    return gathered(histogram, points, fits.pairs[:most], (filled(*found, points.k) for found in each))
