"""A JND histogram that depends on which colours an image has and how often, but not on where."""

import numpy as np

from ifsce.pipeline.arrays import Bytes1, Doubles1, Doubles2, Ints1, Out, Shorts1, narrowed
from ifsce.pipeline.histogram import Histogram, unit_totals
from ifsce.pipeline.jnd import color_at
from ifsce.pipeline.kernels import helper, kernel
from ifsce.pipeline.picture import Picture

UNITS = 255
"""The most that leave the index one byte a pixel."""
THRESHOLDS = (2400.0, 800.0, 286.0)
_COARSE = 2**15
_FINE = 2**14
# Lightness and two opponent axes.
_AXES = np.array([[0.58, 0.58, 0.58], [1.06, -1.06, 0.0], [0.61, 0.61, -1.22]])


def order_free_histogram(picture: Picture, *, threshold: float | None) -> Histogram:
    """Cut the kept colours into at most UNITS units, and bin those at `threshold` or else at THRESHOLDS."""
    rgb, index = picture.rgb.reshape(-1), np.empty(picture.keep.size, np.uint16)
    index.reshape(picture.keep.shape)[:] = picture.keep
    cells, centers, counts, squares = _count(rgb, index)
    unit_of = np.zeros(cells.max(initial=0) + 1, np.uint16)
    if len(cells):
        unit_of[cells] = 1 + _split((centers[:, None] * _AXES).sum(axis=2), np.sqrt(counts), UNITS)
    _translate(index, unit_of)
    totals = unit_totals(rgb, index, int(unit_of.max()))[1:]
    means = totals[:, :3] / totals[:, 3:]
    thresholds = [threshold] if threshold else THRESHOLDS
    order = np.argsort(-totals[:, 3], kind="stable")
    return Histogram(
        index=narrowed(index, UNITS).reshape(picture.keep.shape),
        colors=means.astype(np.float32),
        counts=totals[:, 3].copy(),
        levels=np.array([_lead(means, order, each) for each in thresholds], np.uint16),
        thresholds=np.array(thresholds, float),
        scatter=np.array([max(squares - (means * totals[:, :3]).sum(), 0.0)]),
    )


@kernel
def _count(rgb: Bytes1, index: Out[Shorts1]) -> tuple[Ints1, Doubles2, Doubles1, int]:
    """Replace each 1 in `index` by the pixel's cell of a grid that is finer where pixels are many.

    Returns the cells that have pixels, their centres and counts, and the sum of the pixels' squares.
    """
    coarse, squares = np.zeros(_COARSE + 1, np.int32), 0
    for pixel in range(len(index)):
        red, green, blue = color_at(rgb, pixel)
        squares += red * red + green * green + blue * blue if index[pixel] else 0
        index[pixel] *= np.uint16(1 + (red >> 3 << 10) + (green >> 3 << 5) + (blue >> 3))
    for pixel in range(len(index)):
        coarse[index[pixel]] += 1
    kept, occupied = len(index) - coarse[0], 0
    for cell in range(1, _COARSE + 1):
        occupied += coarse[cell] > 0
    first, depths, used = np.zeros(_COARSE + 1, np.uint16), np.zeros(_COARSE + 1, np.int8), 1
    for cell in range(1, _COARSE + 1):
        if coarse[cell]:
            depth = 3
            while depth and occupied > 32 and 8**depth * kept > coarse[cell] * _FINE:
                depth -= 1
            first[cell], depths[cell], used = used, depth, used + 8**depth
    fine = np.zeros(used, np.int32)
    for pixel in range(len(index)):
        red, green, blue = color_at(rgb, pixel)
        depth = int(depths[index[pixel]])
        within = ((red & 7) >> 3 - depth << 2 * depth) + ((green & 7) >> 3 - depth << depth)
        index[pixel] = first[index[pixel]] + within + ((blue & 7) >> 3 - depth)
        fine[index[pixel]] += 1
    cells, centers, counts, found = np.empty(used, np.int64), np.empty((used, 3)), np.empty(used), 0
    for cell in range(_COARSE):
        if coarse[cell + 1]:
            depth = int(depths[cell + 1])
            for within in range(8**depth):
                if fine[first[cell + 1] + within]:
                    cells[found] = first[cell + 1] + within
                    counts[found] = fine[cells[found]]
                    for channel in range(3):
                        step = (within >> depth * (2 - channel)) & (2**depth - 1)
                        corner = 8 * ((cell >> 5 * (2 - channel)) & 31)
                        centers[found, channel] = corner + (step + 0.5) * (8 >> depth) - 0.5
                    found += 1
    return cells[:found], centers[:found], counts[:found], squares


@helper
def _widest(points: Doubles2, weights: Doubles1, part: Ints1) -> tuple[float, int, float]:
    """The largest weighted sum of squares along an axis, that axis, and the mean along it."""
    most, widest, middle = 0.0, 0, 0.0
    for axis in range(3):
        mass = moment = squares = 0.0
        for point in part:
            offset = points[point, axis] - points[part[0], axis]
            mass += weights[point]
            moment += weights[point] * offset
            squares += weights[point] * offset * offset
        if squares - moment * moment / mass > max(most, 1e-6):
            most, widest, middle = (
                squares - moment * moment / mass,
                axis,
                points[part[0], axis] + moment / mass,
            )
    return most, widest, middle


@kernel
def _split(points: Doubles2, weights: Doubles1, most: int) -> Ints1:
    """The box of each point, from 0, after halving the widest box until there are `most`."""
    order, boxes = np.arange(len(points)), np.zeros(len(points), np.int64)
    starts, stops, axes = np.zeros(most, np.int64), np.zeros(most, np.int64), np.zeros(most, np.int64)
    widths, middles = np.zeros(most), np.zeros(most)
    stops[0] = len(points)
    widths[0], axes[0], middles[0] = _widest(points, weights, order)
    for new in range(1, most):
        box = 0
        for other in range(new):
            box = other if widths[other] > widths[box] else box
        if widths[box] == 0:
            break
        cut = starts[box]
        for place in range(starts[box], stops[box]):
            if points[order[place], axes[box]] < middles[box]:
                order[place], order[cut] = order[cut], order[place]
                cut += 1
        starts[new], stops[new], stops[box] = cut, stops[box], cut
        for place in range(cut, stops[new]):
            boxes[order[place]] = new
        for half in (box, new):
            widths[half], axes[half], middles[half] = _widest(
                points, weights, order[starts[half] : stops[half]]
            )
    return boxes


@kernel
def _translate(index: Out[Shorts1], table: Shorts1) -> None:
    for pixel in range(len(index)):
        index[pixel] = table[index[pixel]]


@kernel
def _lead(colors: Doubles2, order: Ints1, threshold: float) -> Ints1:
    """In this order, a colour with no leader within `threshold` becomes one. Each joins the nearest."""
    bins, nearest, leaders = np.zeros(len(order), np.int64), np.full(len(order), np.inf), 0
    for leader in order:
        if nearest[leader] >= threshold:
            for unit in range(len(order)):
                distance = 0.0
                for channel in range(3):
                    distance += (colors[unit, channel] - colors[leader, channel]) ** 2
                if distance < nearest[unit]:
                    bins[unit], nearest[unit] = leaders, distance
            leaders += 1
    return bins
