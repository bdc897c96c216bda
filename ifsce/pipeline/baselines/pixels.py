"""k-means and fuzzy c-means on the pixels themselves.

The histogram gives a start. The fit ends on the image's distinct colours, so it is that of the pixels, and
each pixel goes to its own nearest centre. Those colours are too many to store, and only the outcome is kept.
"""

from dataclasses import dataclass, field

import numpy as np

from ifsce.pipeline.baselines.points import RESTARTS, TOLERANCE, Points
from ifsce.pipeline.classes import Classes, classes
from ifsce.pipeline.clustering.cmeans import cmeans, fill_empty, fuzzy_memberships, nearest, packed
from ifsce.pipeline.clustering.kmeans import kmeans
from ifsce.pipeline.compiled.arrays import (
    Bytes1,
    Bytes2,
    Counts,
    Doubles1,
    Doubles2,
    Ints1,
    Out,
    Singles1,
    Singles2,
    Singles3,
)
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.pixels.paint import paint
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.distinct_colors import Distinct, distinct
from ifsce.pipeline.units.histogram import displayed

_GRADES = 8
_COLORS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Assignment:
    """A *unit* here is the pixels of one class whose confidence lies in one of a few grades."""

    index: Bytes2
    """(rows, columns): the unit of each pixel from 1, or 0 where it is left out."""
    colors: Doubles2
    """(units, 3): mean RGB."""
    counts: Ints1
    """(units,): pixels."""
    groups: Ints1
    """(units,): the class, from 0."""
    confidence: Doubles1
    """(units,): the mean of the pixels' strongest memberships at m = 2."""
    pairs: Doubles1
    """(1,): m."""
    values: Singles2
    """(units of the histogram, k): their memberships under m."""
    validity: Doubles1
    """(2,): MXB and MPBM."""
    display: Singles2 = field(default_factory=lambda: np.empty((0, 3), np.float32))
    """As in a `Histogram`."""

    @property
    def shown(self) -> Singles2 | Doubles2:
        return self.display if len(self.display) else self.colors

    def of(self, row: int) -> Singles2:
        return self.values


@recipe("fit_pixels")
def fit_pixels(picture: Picture, points: Points, *, m: float, space: str, seed: int) -> Assignment:
    """FCM, or k-means at m = 1."""
    found, k = distinct(picture), points.k
    if k == 0:
        none, zero = np.empty(0, np.int64), np.zeros(picture.keep.shape, np.uint8)
        values, undefined = np.empty((0, 0), np.float32), np.full(2, np.inf)
        return Assignment(zero, points.colors, none, none, np.empty(0), np.array([m]), values, undefined)

    planes = _planes(found, space)
    centers = cmeans(planes, _start(points, m, seed), m, TOLERANCE * points.spread)
    labels, confidence = nearest(planes, centers, len(found.counts))
    del planes
    fill_empty(labels, confidence, k)

    grades = min(_GRADES, 255 // k)
    totals = _grade(found.colors, found.counts, confidence, k, grades, labels)
    used = np.flatnonzero(totals[:, 4])
    means = totals[used] / totals[used, 4:]
    units = paint(labels + np.uint8(1), np.cumsum(totals[:, 4] > 0, dtype=np.uint8))
    index = found.paint(picture, units)
    return Assignment(
        index=index,
        display=displayed(picture, index, len(used)),
        colors=means[:, :3].copy(),
        counts=totals[used, 4].astype(np.int64),
        groups=used // grades,
        confidence=means[:, 3].copy(),
        pairs=np.array([m]),
        values=fuzzy_memberships(points.colors, centers, m).T[points.of_unit],
        validity=np.array(points.indices(centers)),
    )


@recipe("pixel_classes")
def pixel_classes(assignment: Assignment) -> Classes:
    mxb, mpbm = assignment.validity
    return classes(assignment, assignment.groups, assignment.confidence, mxb=mxb, mpbm=mpbm)


def _start(points: Points, m: float, seed: int) -> Doubles2:
    start = kmeans(points.colors, points.counts, points.k, seed=seed, restarts=RESTARTS).centers
    if m == 1:
        return start
    # The textbook starts from random memberships, which put every centre near the mean colour. The minimum
    # that they lead to is not always the lowest, but it is the one that FCM is known by.
    start = points.mean + (start - points.mean) / 20
    # The first steps away from there are short, and must not pass for the last.
    return cmeans(packed(points.colors, points.counts), start, m, TOLERANCE * points.spread / 4)


def _planes(found: Distinct, space: str) -> Singles3:
    """The colours for `cmeans`. They are converted in pieces, since there can be millions."""
    planes = packed(found.colors, found.counts)
    if space != "rgb":
        axes = planes[:3].reshape(3, -1)
        for start in range(0, axes.shape[1], _COLORS_AT_ONCE):
            piece = axes[:, start : start + _COLORS_AT_ONCE]
            piece[:] = in_space(piece.T.astype(float), space).T
    return planes


@kernel
def _grade(
    colors: Bytes2, counts: Counts, confidence: Singles1, k: int, grades: int, labels: Out[Bytes1]
) -> Doubles2:
    """Turn each label into label x grades + grade. For each of those, sum R, G, B, confidence and pixels."""
    totals = np.zeros((k * grades, 5))
    for color in range(len(labels)):
        unit = labels[color] * grades + min(int(confidence[color] * grades), grades - 1)
        labels[color], count = unit, float(counts[color])
        for channel in range(3):
            totals[unit, channel] += count * colors[color, channel]
        totals[unit, 3] += count * confidence[color]
        totals[unit, 4] += count
    return totals
