"""The first stage: superpixels at the picture's own size, as the units of a histogram."""

from typing import Any

import numpy as np

from ifsce.errors import ImageError
from ifsce.pipeline.compiled.arrays import Bytes1, Bytes3, Out, Shorts2, Singles2, narrowed
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.sampling import keeps_all
from ifsce.pipeline.pixels.totals import unit_totals
from ifsce.pipeline.regions.basins import oversegment
from ifsce.pipeline.regions.graph import Ids2, cracks, pieces
from ifsce.pipeline.regions.pyramid import Level, pyramid
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram, measured

MAX_UNITS = 2**16 - 1
"""A mask's file has room for no more labels."""
# The RGB distance that one more neighbour in a superpixel makes up for.
_PULL = 6.0
_PASSES_WHEN_ENLARGED = 2
# The eight neighbours, clockwise from the one above.
_RING = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])


@recipe("superpixels")
def superpixels(picture: Picture) -> Histogram:
    """Each unit is 4-connected. The histogram has no coarser levels."""
    if not (is_whole := keeps_all(picture.keep)) and not picture.keep.any():
        return histogram_of(picture, np.zeros(picture.keep.shape, np.uint16), 0)
    regions = _enlarged_to_fit(picture)
    if not is_whole:
        regions, count = pieces(regions)
        if count > MAX_UNITS:
            raise ImageError(
                f"The pixels that are left out cut this image into {count:,} pieces, and the limit for "
                f"regions is {MAX_UNITS:,}; clear the specks from its mask, or raise ignore_tolerance."
            )
    regions += 1
    return histogram_of(picture, regions.astype(np.uint16), int(regions.max()))


def histogram_of(picture: Picture, index: Shorts2, count: int) -> Histogram:
    """The histogram with these units. `index` is 0 where a pixel is left out, and uses all of 1..count."""
    return Histogram(
        index=narrowed(index, count),
        levels=np.empty((0, count), np.uint16),
        thresholds=np.empty(0),
        **measured(picture, index.reshape(-1), count),
    )


def _enlarged_to_fit(picture: Picture) -> Ids2:
    """Superpixels from the working size, with their borders moved onto the edges of each size in turn."""
    larger, colors, keep = pyramid(picture)
    regions, means = oversegment(colors, keep), None
    sizes: list[tuple[Picture, Level | None]] = [(level.picture, level) for level in larger]
    sizes = sizes or [(picture, None)]
    del larger
    while sizes:
        sized, level = sizes.pop()
        if level:
            regions = regions.take(level.columns, axis=1).take(level.rows, axis=0)
            np.putmask(regions, ~sized.keep, -1)
        if means is None:
            index = (regions + 1).astype(np.uint16).reshape(-1)
            totals = unit_totals(sized.rgb.reshape(-1), index, int(regions.max()) + 1)[0]
            means = (totals[:, :3] / totals[:, 3:]).astype(np.float32)
        for _ in range(_PASSES_WHEN_ENLARGED if level else 1):
            _sharpen(sized.rgb, means, cracks(regions)[1], regions)
    return regions


def _removable() -> Bytes1:
    """For each set of neighbours in a pixel's region, as bits: their number, or 0 if the region needs it.

    It does unless its 4-neighbours there are joined through the ring.
    """
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    sides, corners = bits[:, ::2], bits[:, 1::2]
    links = (sides & corners & np.roll(sides, -1, axis=1)).sum(axis=1)
    return np.where(sides.sum(axis=1) - links == 1, bits.sum(axis=1), 0).astype(np.uint8)


_REMOVABLE = _removable()


@helper
def _distance(rgb: Bytes3, row: Any, column: Any, means: Singles2, region: Any) -> Any:
    squares = np.float32(0)
    for channel in range(3):
        gap = np.float32(rgb[np.uint64(row), np.uint64(column), channel]) - means[np.uint32(region), channel]
        squares += gap * gap
    return np.sqrt(squares)


@kernel
def _sharpen(rgb: Bytes3, means: Singles2, places: Ids2, regions: Out[Ids2]) -> None:
    """At each crack, move a pixel to the other side if its colour and neighbours fit better there.

    No move splits or empties a region.
    """
    rows, columns = regions.shape
    for crack in range(len(places)):
        down = places[crack, 2]
        for side in range(2):
            row, column = places[crack, 0] + side * down, places[crack, 1] + side * (1 - down)
            own = regions[row, column]
            other = regions[row + (1 - 2 * side) * down, column + (1 - 2 * side) * (1 - down)]
            ring, rivals, is_inside = (
                0,
                0,
                (row > 0) & (row < rows - 1) & (column > 0) & (column < columns - 1),
            )
            for bit in range(8):
                near_row, near_column = row + _RING[bit, 0], column + _RING[bit, 1]
                if is_inside or (0 <= near_row < rows and 0 <= near_column < columns):
                    neighbour = regions[np.uint64(near_row), np.uint64(near_column)]
                    ring |= (neighbour == own) << bit
                    rivals += neighbour == other
            friends = _REMOVABLE[ring]
            gain = _distance(rgb, row, column, means, own) - _distance(rgb, row, column, means, other)
            if (gain > _PULL * (friends - rivals)) & (friends > 0):
                regions[row, column] = other
