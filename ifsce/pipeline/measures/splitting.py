"""Parting objects that touch.

Where two round things meet, the outline has a *notch* on either side. So a piece is cut only between two
notches: at a neck between two bulges or, for things that lie side by side, where the cut leaves ellipses. A
rod, a worm or a seed with a highlight has no such pair. No size is assumed, but a notch needs some pixels.
"""

import math

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Ints2, Out, Singles1
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.measures.basins import find_basins
from ifsce.pipeline.regions.graph import Ids1, Ids2, root

# A notch is measured by the share of a disc around it that the piece fills: a half, at a straight side.
_NOTCH = 0.64
_REACH, _LEAST_REACH = 0.7, 5.5  # that disc's radius: as a share of the bulge's, and in pixels
# A neck's dip is the pixels by which its half width is less than the smaller bulge's radius.
_RIPPLE, _SURE_DIP = 0.4, 0.85  # the grid of pixels alone makes such dips: often, and at most
_DIP_WEIGHT = 0.35  # a deep neck needs less of a notch
_LEAST_RADIUS = 2.1
_OPPOSITE = -0.4  # the cosine of the least angle between a neck's ends, seen from its middle
# A shape's misfit is the share by which the ellipse of its moments is larger. It is 0 for ellipses alone.
_ELLIPSE = 0.05
_GAIN = 0.65  # a cut must leave less than this share of the misfit
_LOSS = 0.08  # and parting at a neck may add this much, as a share of the smaller part
_LEAST_SIDE, _FEW_OBJECTS = (
    1.5,
    60,
)  # areas, in squares of a part's radius: of one side, and of all, for a cut
_MOST_NOTCHES = 8


def split_pieces(ids: Ids2, image: Ints1 | None = None) -> Ids2:
    """Number the parts from 1. A piece's depend only on its shape, and on where it meets the image's edge.

    If `ids` are a window, `image` is the whole as a Frame, counted from the window's corner.
    """
    from scipy.ndimage import find_objects

    parts, radii = _part_at_necks(ids, np.array((0, 0, *ids.shape) if image is None else image, np.int64))
    count = len(radii)
    for part, (box, radius) in enumerate(zip(find_objects(parts), radii, strict=True), 1):
        if radius < _LEAST_RADIUS:
            continue
        frame, waiting = np.array([(side.start, side.stop) for side in box], np.int64), [part]
        while waiting:
            if _cut(ids, parts, frame, waiting[-1], count + 1, radius):
                waiting.append(count := count + 1)
            else:
                waiting.pop()
    return parts


def _part_at_necks(ids: Ids2, image: Ints1) -> tuple[Ids2, list[float]]:
    """The parts, and the radius of each."""
    basins, radii, contacts, half_widths = find_basins(ids)
    parents, sums = np.arange(len(radii), dtype=np.int32), np.zeros((len(radii), 6))
    _sum_basins(basins, sums)
    for ripples_only in True, False:  # so that notches are judged at the scale of true bulges
        while True:
            pairs = np.sort(parents[contacts[:, :2]], axis=1).astype(np.int64)
            widest = np.sort(np.unique(pairs[:, 0] << 32 | pairs[:, 1], return_index=True)[1])
            widest = widest[pairs[widest, 0] != pairs[widest, 1]]
            contacts, half_widths = contacts[widest], half_widths[widest]
            if not _merge(ids, image, contacts, half_widths, radii, ripples_only, parents, sums):
                break
    is_root = parents == np.arange(len(parents))
    return (np.cumsum(is_root, dtype=np.int32) - 1)[parents][basins], radii[is_root][1:].tolist()


@rare_kernel
def _sum_basins(basins: Ids2, sums: Out[Doubles2]) -> None:
    for row in range(len(basins)):
        for column in range(basins.shape[1]):
            if basins[row, column]:
                _add(sums[basins[row, column]], row, column)


@rare_kernel
def _merge(
    ids: Ids2,
    image: Ints1,
    contacts: Ints2,
    half_widths: Singles1,
    radii: Singles1,
    ripples_only: bool,
    parents: Out[Ids1],
    sums: Out[Doubles2],
) -> int:
    """Give basins to larger ones where no neck parts them, count those, and leave each pointing at its root.

    The other contacts of a basin that is given away wait for the next call, as they may not stay the widest.
    """
    merged, before = 0, parents.copy()
    for index in range(len(contacts)):
        small, large = before[contacts[index, 0]], before[contacts[index, 1]]
        if (radii[small], large) > (radii[large], small):
            small, large = large, small
        if parents[small] != small:
            continue
        radius, half_width = float(radii[small]), float(half_widths[index])
        is_neck = radius - half_width >= _RIPPLE and radius >= _LEAST_RADIUS
        if is_neck and not ripples_only:
            notch = _lesser_notch(ids, image, contacts[index, 2], contacts[index, 3], half_width, radius)
            is_neck = notch + _DIP_WEIGHT * (radius - half_width - _SURE_DIP) / radius >= _NOTCH
            one, other = sums[small], sums[large]
            loss = (
                _misfit(one) * one[0] + _misfit(other) * other[0] - _misfit(one + other) * (one[0] + other[0])
            )
            is_neck &= loss < _LOSS * min(one[0], other[0])
        if not is_neck:
            parents[small] = large
            merged += 1
    for basin in range(len(parents)):
        parents[basin] = root(parents, basin)
        if before[basin] == basin != parents[basin]:
            sums[parents[basin]] += sums[basin]
    return merged


@helper
def _lesser_notch(ids: Ids2, image: Ints1, row: int, column: int, half_width: float, radius: float) -> float:
    """Of the two at the ends of the neck through a pixel."""
    least, dr, dc = 1.0, 0, 0
    for _ in range(2):
        dr, dc = _nearest_outside(ids, row, column, int(half_width + radius) + 2, dr, dc)
        if dr == 0 and dc == 0:
            return 0.0
        short = 1 - 0.5 / math.hypot(dr, dc)  # the outline runs half a pixel short of that pixel
        least = min(least, _notch(ids, image, row, column, dr * short, dc * short, radius))
    return least


@helper
def _nearest_outside(
    ids: Ids2, row: int, column: int, reach: int, away_r: int, away_c: int
) -> tuple[int, int]:
    """The way to the nearest pixel outside the piece, opposite to a given way if that is not (0, 0)."""
    least, best_r, best_c = reach * reach, 0, 0
    for dr in range(-reach, reach + 1):
        for dc in range(-reach, reach + 1):
            square = dr * dr + dc * dc
            if square >= least or _holds(ids, ids[row, column], row + dr, column + dc):
                continue
            if dr * away_r + dc * away_c <= _OPPOSITE * math.sqrt(square * (away_r**2 + away_c**2)):
                least, best_r, best_c = square, dr, dc
    return best_r, best_c


@helper
def _notch(ids: Ids2, image: Ints1, row: int, column: int, y: float, x: float, radius: float) -> float:
    """The share that a pixel's piece fills of the disc whose centre is (y, x) away from that pixel.

    All beyond the image counts as filled, since a notch may lie there unseen.
    """
    reach, inside, total = max(_LEAST_REACH, _REACH * radius), 0, 0
    stride = 1 + int(reach) // 16
    for dr in range(math.ceil(y - reach), math.floor(y + reach) + 1, stride):
        for dc in range(math.ceil(x - reach), math.floor(x + reach) + 1, stride):
            if (dr - y) ** 2 + (dc - x) ** 2 <= reach**2:
                total += 1
                r, c = row + dr, column + dc
                is_seen = image[0] <= r < image[2] and image[1] <= c < image[3]
                inside += not is_seen or _holds(ids, ids[row, column], r, c)
    return inside / total


@helper
def _holds(ids: Ids2, piece: int, row: int, column: int) -> bool:
    return bool(0 <= row < len(ids) and 0 <= column < ids.shape[1] and ids[row, column] == piece)


@rare_kernel
def _cut(ids: Ids2, parts: Out[Ids2], frame: Ints2, part: int, new: int, radius: float) -> bool:
    """Give one side of a part to `new`, if a line through two notches cuts off an ellipse.

    `frame` has the range of rows and that of columns in which the part lies.
    """
    pixels = np.empty((int(_FEW_OBJECTS * radius**2), 2), np.int64)
    count, top, left = 0, frame[0, 0], frame[1, 0]
    for row in range(top, frame[0, 1]):
        for column in range(left, frame[1, 1]):
            if parts[row, column] == part:
                if count == len(pixels):
                    return False
                pixels[count, 0], pixels[count, 1] = row - top, column - left
                count += 1
    pixels = pixels[:count]
    sums, line, best = np.zeros((2, 6)), np.zeros(4, np.int64), np.zeros(4, np.int64)
    _sum_sides(pixels, line, sums)
    least = _GAIN * _misfit(sums[0]) * count
    if _misfit(sums[0]) < _ELLIPSE:
        return False
    notches = _notches(ids, pixels, top, left, radius)
    for one in range(len(notches)):
        for other in range(one):
            for axis in range(2):
                line[axis] = pixels[notches[one], axis]
                line[2 + axis] = pixels[notches[other], axis] - line[axis]
            _sum_sides(pixels, line, sums)
            if min(sums[0, 0], sums[1, 0]) < _LEAST_SIDE * radius**2:
                continue
            first, second = _misfit(sums[0]), _misfit(sums[1])
            total = first * sums[0, 0] + second * sums[1, 0]
            if total < least and min(first, second) < _ELLIPSE:
                least, best = total, line.copy()
    for index in range(count):
        if _side(pixels[index], best):
            parts[top + pixels[index, 0], left + pixels[index, 1]] = new
    return bool(best[2] or best[3])


@helper
def _notches(ids: Ids2, pixels: Ints2, top: int, left: int, radius: float) -> Ints1:
    """Which of a part's pixels are at the deepest notches of its piece."""
    depths, everywhere = np.zeros(len(pixels)), np.array([-1, -1, 1, 1]) * 2**30
    for index in range(len(pixels)):
        row, column = top + pixels[index, 0], left + pixels[index, 1]
        for near in range(1, 9, 2):
            dr, dc = near // 3 - 1, near % 3 - 1
            if not _holds(ids, ids[row, column], row + dr, column + dc):
                notch = _notch(ids, everywhere, row, column, dr / 2, dc / 2, radius)
                depths[index] = max(depths[index], notch)
    found, count = np.empty(_MOST_NOTCHES, np.int64), 0
    while count < _MOST_NOTCHES and depths.max() >= _NOTCH:
        deepest = found[count] = depths.argmax()
        count += 1
        for index in range(len(pixels)):
            dr, dc = pixels[index, 0] - pixels[deepest, 0], pixels[index, 1] - pixels[deepest, 1]
            if dr * dr + dc * dc <= radius**2:
                depths[index] = 0
    return found[:count]


@helper
def _side(pixel: Ints1, line: Ints1) -> int:
    """0 or 1. A line is a row and a column, and the way that it runs from there."""
    return int((pixel[0] - line[0]) * line[3] > (pixel[1] - line[1]) * line[2])


@helper
def _sum_sides(pixels: Ints2, line: Ints1, sums: Out[Doubles2]) -> None:
    sums[:] = 0
    for index in range(len(pixels)):
        _add(sums[_side(pixels[index], line)], pixels[index, 0], pixels[index, 1])


@helper
def _add(sums: Out[Doubles1], r: int, c: int) -> None:
    for place, term in enumerate((1, r, c, r * r, c * c, r * c)):
        sums[place] += term


@helper
def _misfit(sums: Doubles1) -> float:
    n = float(sums[0])
    r, c = sums[1] / n, sums[2] / n
    rr, cc = sums[3] / n - r * r + 1 / 12, sums[4] / n - c * c + 1 / 12  # a pixel is a square, and no point
    return 4 * math.pi * math.sqrt(rr * cc - (sums[5] / n - r * c) ** 2) / n - 1
