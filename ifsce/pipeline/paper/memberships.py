"""The stage that fits interval type-2 FCM to the histogram, once for each pair of fuzzifiers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.clustering.interval_cmeans import TOLERANCE, interval_fcm, pairs_of
from ifsce.pipeline.clustering.kmeans import kmeans
from ifsce.pipeline.clustering.validity import best_fits, validity
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Singles2, Singles3, Unsigned, narrowed
from ifsce.pipeline.paper.choose_k import choose_k
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram

_RESTARTS = 24


@dataclass(frozen=True, eq=False)
class Memberships:
    pairs: Doubles2
    """(pairs, 2): m1 and m2."""
    bins: Unsigned
    """(units,): the bin of each unit, from 0, at the level of the histogram that was fitted."""
    values: Singles3
    """(pairs, k, bins), in 0..1 (eq. 13)."""
    centers: Singles3
    """(pairs, k, 3), in the space of the fit."""
    validity: Doubles2
    """(pairs, 2): MXB and MPBM, infinite where undefined."""

    @property
    def k(self) -> int:
        return int(self.values.shape[1])

    def of(self, row: int) -> Singles2:
        """(units, k): the memberships under one pair. The units of one bin have equal rows."""
        return self.values[row, :, self.bins]

    def chosen(self, count: int) -> Ints1:
        """The rows of the pairs that become members: the best `count` by each index, in order of MXB."""
        return np.array(best_fits(self.validity[:, 0], self.validity[:, 1], count))


@recipe("memberships")
def memberships(
    histogram: Histogram,
    *,
    k: int | None,
    max_k: int | None,
    space: str,
    fuzzifiers: Sequence[float],
    seed: int,
) -> Memberships:
    """Fit k classes, or as many as the image has colours. Without k, choose one up to `max_k`."""
    k = min(k or choose_k(histogram, max_k=max_k or 1, space=space, seed=seed), len(histogram.counts))
    pairs = pairs_of(*fuzzifiers)
    if k == 0:
        return unfitted(pairs)
    bins = histogram.bins(at_least=k)
    points = in_space(bins.colors, space)
    # Without the counts, a small object of a distinct colour gets a centre of its own.
    start = kmeans(points, np.ones(len(points)), k, seed=seed, restarts=_RESTARTS).centers
    return fitted(bins.of_unit, points, bins.counts, start, pairs)


def fitted(
    bins: Ints1,
    points: Doubles2,
    weights: Doubles1,
    start: Doubles2,
    pairs: Doubles2,
    tolerance: float = TOLERANCE,
) -> Memberships:
    """Fit every pair from `start`, as `interval_fcm` does. `bins` gives each unit's row of `points`."""
    fits = interval_fcm(points, weights, start, pairs, tolerance)
    indices = np.array(validity(points, weights, fits.centers, fits.memberships)).T.copy()
    return Memberships(pairs, narrowed(bins, len(points)), fits.memberships, fits.centers, indices)


def unfitted(pairs: Doubles2) -> Memberships:
    """The record of an image with no pixels kept."""
    values, centers = np.empty((len(pairs), 0, 0), np.float32), np.empty((len(pairs), 0, 3), np.float32)
    return Memberships(pairs, np.empty(0, np.uint8), values, centers, np.full(pairs.shape, np.inf))
