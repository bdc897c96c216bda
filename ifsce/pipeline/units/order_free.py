"""A JND histogram that is the same however the image is turned or flipped."""

from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Ints1, Shorts1, Shorts2, Singles2
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.pixels.color import USUAL_JND
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram, mark_kept, measured
from ifsce.pipeline.units.lattice import boxes

UNITS = 255
"""The most that leave the index one byte a pixel."""
THRESHOLDS = USUAL_JND / 2 ** np.arange(8)
# Automatic thresholds stop at the first that gives more bins.
_ENOUGH_BINS = 40


@dataclass(frozen=True, eq=False)
class OrderFreeHistogram(Histogram):
    """Units are boxes of colour, and each level bins them at one threshold."""

    halvings: Shorts1
    """(units,): the number of the halving that parted each from the one before it, or 0 for the first."""

    def blocks(self, count: int) -> Ints1:
        """(units,): the box of each unit, from 0, when there were only so many."""
        return np.add.accumulate((self.halvings < count).astype(np.int64)) - 1


@recipe("order_free_histogram", version=2)
def order_free_histogram(picture: Picture, *, threshold: float | None) -> OrderFreeHistogram:
    """Cut the kept colours into at most UNITS units, and bin those at `threshold` or else at THRESHOLDS."""
    rgb, index = picture.rgb.reshape(-1), np.empty(picture.keep.size, np.uint16)
    mark_kept(picture, index)
    halvings = boxes(rgb, index, UNITS)
    units = measured(picture, index, len(halvings))
    thresholds = np.array([threshold], float) if threshold else THRESHOLDS
    commonest_first = (-units["counts"]).argsort(kind="stable")
    levels = _lead(np.ascontiguousarray(units["colors"].T), commonest_first, thresholds)
    return OrderFreeHistogram(
        index=index.astype(np.uint8).reshape(picture.keep.shape),
        levels=levels,
        thresholds=thresholds[: len(levels)].copy(),
        halvings=halvings,
        **units,
    )


@kernel
def _lead(axes: Singles2, order: Ints1, thresholds: Doubles1) -> Shorts2:
    """In this order, a colour with no leader within the threshold becomes one. Each joins the nearest.

    `axes` is (3, n). A level keeps the leaders of the one before it.
    """
    n, leaders = len(order), 0
    levels = np.empty((len(thresholds), n), np.uint16)
    bins, nearest = np.zeros(n, np.int32), np.empty(n, np.float32)
    for unit in range(n):
        nearest[unit] = np.inf
    for level in range(len(thresholds)):
        for leader in order:
            if nearest[leader] >= thresholds[level]:
                red, green, blue = axes[0, leader], axes[1, leader], axes[2, leader]
                for unit in range(n):
                    r, g, b = axes[0, unit] - red, axes[1, unit] - green, axes[2, unit] - blue
                    distance = r * r + g * g + b * b
                    bins[unit] = leaders if distance < nearest[unit] else bins[unit]
                    nearest[unit] = min(distance, nearest[unit])
                leaders += 1
        for unit in range(n):
            levels[level, unit] = bins[unit]
        if leaders > _ENOUGH_BINS:
            return levels[: level + 1]
    return levels
