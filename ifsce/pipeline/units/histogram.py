"""The JND colour histogram (section 3.1), with finer levels in reserve so that it serves any k."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.classes import merged_units
from ifsce.pipeline.compiled.arrays import (
    Bytes1,
    Doubles1,
    Doubles2,
    Ints1,
    Out,
    Shorts1,
    Shorts2,
    Singles2,
    Unsigned,
    narrowed,
)
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.totals import color_at, unit_totals
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.jnd import scan

MAX_CLASSES = 32
"""A histogram has at least this many units, or else one for each colour of the image."""
MAX_UNITS = 2**15
# Thresholds are refined until a level has this many bins. A larger k may have to use the units.
_USUAL_CLASSES = 8
_BAND_WIDTH = 16
_BANDS = 255 // _BAND_WIDTH + 1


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

    A *unit* is a set of pixels that share their bin at every level, and their band of brightness. The bands
    leave room for a large k without another scan.
    """

    index: Unsigned
    """(rows, columns): the unit of each pixel from 1, or 0 where it is left out."""
    colors: Singles2
    """(units, 3): mean RGB, as clustered."""
    counts: Ints1
    """(units,): pixels."""
    levels: Shorts2
    """(levels, units): the bin of each unit, from 0 in the order of their leaders."""
    thresholds: Doubles1
    """(levels,), falling."""
    scatter: Doubles1
    """(1,): the sum of the pixels' squared distances to the colours of their units."""
    display: Singles2 = field(default_factory=lambda: np.empty((0, 3), np.float32), kw_only=True)
    """`shown`, or no rows where that is `colors`."""

    @property
    def shown(self) -> Singles2:
        """(units, 3): mean RGB, as shown. It differs for a stretched or evenly lit picture, and for bands."""
        return self.display if len(self.display) else self.colors

    def level(self, at_least: int = 1) -> Ints1:
        """(units,): the coarsest level with so many bins; failing that, the units themselves."""
        enough = (level for level in self.levels if level.size and level.max() >= at_least - 1)
        return next(enough, np.arange(len(self.counts))).astype(np.int64)

    def bins(self, at_least: int = 1) -> Bins:
        """That level, with its colours and pixels."""
        of_unit = self.level(at_least)
        return Bins(of_unit, *self.merged(of_unit))

    def merged(self, groups: NDArray[Any]) -> tuple[Doubles2, Doubles1]:
        """The mean RGB and the pixels of each group of units. `groups` is (units,), from 0."""
        return merged_units(self, groups)


def mark_kept(picture: Picture, index: Shorts1) -> None:
    """Write 1 for each pixel that is kept, and 0 for the others."""
    # NumPy takes ten times as long to copy a broadcast value as to fill with it.
    keep = picture.keep
    index.reshape(keep.shape)[:] = keep if any(keep.strides) else int(keep.flat[0])


@recipe("histogram")
def histogram(picture: Picture, *, threshold: float) -> Histogram:
    """Bin the kept pixels. `threshold` is a squared RGB distance, doubled while it gives over MAX_UNITS."""
    rgb, shape = picture.rgb.reshape(-1), picture.keep.shape
    index = np.empty(picture.keep.size, np.uint16)
    while True:
        mark_kept(picture, index)
        _band(rgb, index)
        origins, farthest = scan(rgb, math.ceil(threshold), _BANDS, MAX_UNITS, index)
        if farthest >= 0:
            break
        threshold *= 2

    levels, thresholds = [origins[:, 1]], [threshold]
    while farthest > 0 and (len(origins) < MAX_CLASSES or levels[-1].max() + 1 < _USUAL_CLASSES):
        # A threshold above the farthest pixel would give the same bins again.
        while threshold > farthest:
            threshold /= 2
        origins, farthest = scan(rgb, math.ceil(threshold), len(origins), MAX_UNITS, index)
        levels = [*(level[origins[:, 0]] for level in levels), origins[:, 1]]
        thresholds.append(threshold)

    return Histogram(
        index=narrowed(index, len(origins)).reshape(shape),
        levels=np.array(levels, np.uint16),
        thresholds=np.array(thresholds, float),
        **measured(picture, index, len(origins)),
    )


def displayed(picture: Picture, index: Unsigned, units: int) -> Singles2:
    """(units, 3): each unit's mean colour as shown, or no rows where that is as clustered."""
    if picture.shown is picture.rgb:
        return np.empty((0, 3), np.float32)
    totals = unit_totals(picture.shown.reshape(-1), index.reshape(-1).astype(np.uint16, copy=False), units)[0]
    return (totals[:, :3] / totals[:, 3:]).astype(np.float32)


def measured(picture: Picture, index: Shorts1, units: int) -> dict[str, NDArray[Any]]:
    """A histogram's `colors`, `counts`, `scatter` and `display`."""
    totals, squares = unit_totals(picture.rgb.reshape(-1), index, units)
    means = totals[:, :3] / totals[:, 3:]
    return {
        "display": displayed(picture, index, units),
        "colors": means.astype(np.float32),
        "counts": totals[:, 3].copy(),
        "scatter": np.array([max(squares - (means * totals[:, :3]).sum(), 0.0)]),
    }


@rare_kernel
def _band(rgb: Bytes1, index: Out[Shorts1]) -> None:
    """Replace each 1 in `index` by the pixel's band, from 1."""
    for pixel in range(len(index)):
        red, green, blue = color_at(rgb, pixel)
        index[pixel] *= np.uint16(red + green + blue) // np.uint16(3 * _BAND_WIDTH) + np.uint16(1)
