"""The JND colour histogram (section 3.1), with finer levels in reserve so that it serves any k."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.arrays import (
    Bytes2,
    Doubles1,
    Doubles2,
    Ints1,
    Ints2,
    Shorts1,
    Shorts2,
    Singles2,
    Unsigned,
    narrowed,
)
from ifsce.pipeline.jnd import scan
from ifsce.pipeline.kernels import kernel
from ifsce.pipeline.kmeans import group_means
from ifsce.pipeline.picture import Picture

MAX_CLASSES = 32
"""A histogram has at least this many units, or else one for each colour of the image."""
MAX_BINS = 2**15


class Bins(NamedTuple):
    """One level of a histogram."""

    of_unit: Ints1
    """(units,): the bin of each unit, from 0."""
    colors: Doubles2
    """(bins, 3): mean RGB."""
    counts: Doubles1
    """(bins,): pixels."""


@dataclass(frozen=True, eq=False)
class Histogram:
    """Level 0 is Algorithm 1 at the given threshold, and each further level is Algorithm 1 at a finer one.

    A *unit* is a set of pixels that share their bin at every level. With one level, the units are the bins.
    """

    index: Unsigned
    """(rows, columns): the unit of each pixel from 1, or 0 where it is left out."""
    colors: Singles2
    """(units, 3): mean RGB."""
    counts: Ints1
    """(units,): pixels."""
    levels: Shorts2
    """(levels, units): the bin of each unit, from 0 in the order of their leaders."""
    thresholds: Doubles1
    """(levels,), falling."""

    def bins(self, at_least: int = 1) -> Bins:
        """The coarsest level with so many bins; failing that, the units themselves."""
        enough = (level for level in self.levels if level.size and level.max() >= at_least - 1)
        of_unit = next(enough, np.arange(len(self.counts))).astype(np.int64)
        return Bins(of_unit, *self.merged(of_unit))

    def merged(self, groups: NDArray[Any]) -> tuple[Doubles2, Doubles1]:
        """The mean RGB and the pixels of each group of units. `groups` is (units,), from 0."""
        return group_means(self.colors.astype(float), self.counts.astype(float), groups.astype(np.int64))


def histogram(picture: Picture, *, threshold: float) -> Histogram:
    """Bin the kept pixels. `threshold` is a squared RGB distance; it doubles while it gives over MAX_BINS."""
    pixels = picture.rgb.reshape(-1, 3)
    index = np.empty(len(pixels), np.uint16)
    while True:
        index.reshape(picture.keep.shape)[:] = picture.keep
        origins, farthest = scan(pixels, math.ceil(threshold), 1, MAX_BINS, index)
        if farthest >= 0:
            break
        threshold *= 2

    levels, thresholds = [origins[:, 1]], [threshold]
    while len(origins) < MAX_CLASSES and farthest > 0:
        # A threshold above the farthest pixel would give the same bins again.
        while threshold > farthest:
            threshold /= 2
        origins, farthest = scan(pixels, math.ceil(threshold), len(origins), MAX_BINS, index)
        levels = [*(level[origins[:, 0]] for level in levels), origins[:, 1]]
        thresholds.append(threshold)

    totals = _totals(pixels, index, len(origins))[1:]
    return Histogram(
        index=narrowed(index, len(origins)).reshape(picture.keep.shape),
        colors=(totals[:, :3] / totals[:, 3:]).astype(np.float32),
        counts=totals[:, 3].copy(),
        levels=np.array(levels, np.uint16),
        thresholds=np.array(thresholds, float),
    )


@kernel
def _totals(pixels: Bytes2, index: Shorts1, units: int) -> Ints2:
    """(1 + units, 4): the sums of red, green and blue, and the count."""
    totals = np.zeros((units + 1, 4), np.int64)
    for pixel in range(len(pixels)):
        unit = index[pixel]
        red, green, blue = pixels[pixel, 0], pixels[pixel, 1], pixels[pixel, 2]
        totals[unit, 0] += red
        totals[unit, 1] += green
        totals[unit, 2] += blue
        totals[unit, 3] += 1
    return totals
