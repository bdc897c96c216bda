"""What is measured in superpixels and along their borders. All of it adds when regions merge."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.arrays import Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.regions.graph import Ids1, Ids2, components, cracks, distinct, sums
from ifsce.pipeline.regions.planes import blurred, framed, halved, opponent, plane_sums
from ifsce.pipeline.regions.pyramid import covering, pyramid
from ifsce.pipeline.units.histogram import Histogram

PROTOTYPES = 2 * simd.WIDTH

# The columns of `Graph.inside`, in blocks of lanes. Each holds a mean times the area.
COLOR, ROW, COLUMN, FRAME, AREA = slice(0, 3), 3, 4, 5, 6
ENERGIES = slice(16, 27)
COLORS, TEXTONS = slice(32, 64), slice(64, 96)
"""Fuzzy memberships in the picture's own prototypes of colour, and of texture."""
SPREAD_COLORS, SPREAD_TEXTONS, NEAR_WAVES, FAR_WAVES = (
    slice(96, 128),
    slice(128, 160),
    slice(160, 176),
    slice(176, 192),
)
"""Left at zero here, and filled by `diffusion`."""

# The columns of `Graph.borders`. Each holds a mean times the length.
NORMAL, STEP, TEXTURE_STEP = slice(0, 2), slice(2, 14), slice(14, 24)
SIGNED = slice(0, 24)
"""These go from a pair's first region to its second, so that texture cancels and an edge does not."""
CONTRAST, LENGTH = slice(24, 36), 36
STRENGTH = slice(37, 40)
"""Left at zero here, and filled by `diffusion`."""
OUTLINE = 40
"""Left at zero here, and filled from `plain_ground`."""

_FITTED_POINTS = 1024
_FITTING_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Graph:
    """Regions and their borders. Areas and lengths are in pixels of the working size."""

    inside: Singles2
    """(regions, 192)."""
    pairs: Ids2
    """(borders, 2), with the lower region first, and sorted by it."""
    borders: Singles2
    """(borders, 41)."""

    def merged(self, pairs: Ids2) -> tuple[Self, Ids1, Ids1]:
        """The graph after these pairs have merged, where each region went, and each border, or -1."""
        groups, count = components(pairs, len(self.inside))
        sides = groups.take(self.pairs)
        pairs, which = distinct(sides, count)
        borders = _oriented_sums(self.borders, sides, which, len(pairs))
        return type(self)(sums(self.inside, groups, count), pairs, borders), groups, which

    def tiled(self, copies: int) -> Self:
        """So many copies, one after another, that do not touch."""
        if copies == 1:
            return self
        pairs = np.concatenate([self.pairs + copy * len(self.inside) for copy in range(copies)])
        return type(self)(np.tile(self.inside, (copies, 1)), pairs, np.tile(self.borders, (copies, 1)))


def measure(picture: Picture, superpixels: Histogram) -> tuple[Graph, Ids1] | None:
    """The graph of the superpixels that touch another, if any do, and their numbers from 0.

    They touch as they do at the full size, though the cues come from the working size.
    """
    sides, places = cracks(np.subtract(superpixels.index, 1, dtype=np.int32))
    if not len(sides):
        return None
    pairs, which = distinct(sides, len(superpixels.counts))
    units = np.flatnonzero(np.bincount(pairs.ravel())).astype(np.int32)
    node = np.full(len(superpixels.counts) + 1, -1, np.int32)
    node[units + 1] = np.arange(len(units))

    larger, colors, _ = pyramid(picture)
    index = superpixels.index
    if larger:
        del larger
        for axis, (many, few) in enumerate(zip(index.shape, colors.shape[1:], strict=True)):
            index = index.take(covering(few, many), axis)
            # A crack goes to the nearest one of the working size.
            offset = (1 + (places[:, 2] ^ axis)) / 2
            places[:, axis] = np.rint((places[:, axis] + offset) * (few / many) - offset).clip(0, few - 1)
    shrink = np.float32(index.size / superpixels.index.size)

    smooth = blurred(colors)
    half = halved(smooth)
    energies = blurred(_energies(colors, half))
    coarse = np.concatenate([blurred(half), energies[:5]])
    scales = (colors, 0, 0), (smooth, 0, 1), (coarse, 1, 3), (blurred(halved(coarse)), 2, 7)
    signs = np.where(sides[:, 0] < sides[:, 1], np.float32(1), np.float32(-1))
    steps = [_steps(*scale, places, signs, which, len(pairs)) for scale in scales]
    down = places[:, 2].astype(np.float32)
    course = sums(np.stack([signs * down, signs * (1 - down), np.abs(signs)], axis=1), which, len(pairs))
    borders = np.zeros((len(pairs), OUTLINE + 1), np.float32)
    borders[:, NORMAL], borders[:, LENGTH] = course[:, :2], course[:, 2]
    borders[:, STEP] = np.hstack([step[:, 0, :3] for step in steps])
    borders[:, TEXTURE_STEP] = np.hstack([step[:, 0, 3:] for step in steps])
    borders[:, CONTRAST] = np.hstack([step[:, 1, :3] for step in steps])

    inside = _means(half, energies, index[::2, ::2], node, len(units))
    inside[:, COLOR] = opponent(np.rint(superpixels.colors[None, units]).astype(np.uint8))[:, 0].T
    inside *= superpixels.counts[units, None].astype(np.float32) * shrink
    return Graph(inside, node.take(pairs + 1), borders * np.sqrt(shrink)), units


def _energies(colors: Singles3, half: Singles3) -> Singles3:
    """(11, rows, columns) at half the size: texture in the lightness at two scales, and in the colour."""
    around = framed(half[1:])
    chroma = np.abs(around[:, 2:, 1:-1] - around[:, :-2, 1:-1]) + np.abs(
        around[:, 1:-1, 2:] - around[:, 1:-1, :-2]
    )
    responses = halved(_responses(framed(colors[:1])[0])), _responses(framed(half[:1])[0])
    return np.asarray(np.sqrt(np.concatenate([*responses, chroma[:1] + chroma[1:]])))


@kernel
def _responses(plane: Singles2) -> Singles3:
    """(5, rows, columns) for a framed plane: the size of its slope four ways, and of its Laplacian."""
    rows, columns = plane.shape[0] - 2, plane.shape[1] - 2
    result = np.empty((5, rows, columns), np.float32)
    for row in range(rows):
        above, middle, below = plane[row], plane[row + 1], plane[row + 2]
        for way, (down, right) in enumerate(((1, 0), (0, 1), (1, 1), (1, -1))):
            ahead, behind = plane[row + 1 + down, 1 + right :], plane[row + 1 - down, 1 - right :]
            for column in range(columns):
                result[way, row, column] = abs(ahead[column] - behind[column])
        for column in range(columns):
            total = np.float32(-4) * middle[column + 1] + above[column + 1] + below[column + 1]
            result[4, row, column] = abs(total + middle[column] + middle[column + 2])
    return result


def _means(colors: Singles3, energies: Singles3, index: Any, node: Ids1, count: int) -> Singles2:
    """The columns of `inside` as means, from planes at half the size. `node` maps `index` to regions."""
    owners = node.take(index).reshape(-1)
    kept = np.pad(index > 0, 1).astype(np.float32)
    # An open side is two pixels long, and its cell has four.
    frame = (4 - kept[2:, 1:-1] - kept[:-2, 1:-1] - kept[1:-1, 2:] - kept[1:-1, :-2]) / 2
    where = np.concatenate([2 * np.indices(index.shape, np.float32), frame[None]])
    totals = plane_sums(where.reshape(3, -1), owners, count)

    means = np.zeros((count, FAR_WAVES.stop), np.float32)
    means[:, [ROW, COLUMN, FRAME]] = totals[:, :3]
    textures = energies.reshape(len(energies), -1)
    means[:, ENERGIES] = plane_sums(textures, owners, count)[:, :-1]
    stretched = colors.reshape(3, -1) * np.array([[1], [2], [2]], np.float32)
    means[:, COLORS] = _histograms(stretched, owners, count, softness=4.0)
    means[:, TEXTONS] = _histograms(textures, owners, count, softness=0.02)
    means /= np.maximum(totals[:, 3:], 1)
    means[:, AREA] = 1
    return means


def _histograms(points: Singles2, owners: Ids1, count: int, softness: float) -> Singles2:
    """(count, PROTOTYPES): summed memberships of points (axes, n) in centres that k-means fits to some."""
    kept = np.flatnonzero(owners >= 0)
    if not len(kept):
        return np.zeros((count, PROTOTYPES), np.float32)
    some = points.take(kept[:: len(kept) // _FITTED_POINTS | 1], axis=1)
    each = np.arange(some.shape[1], dtype=np.int32)
    quantiles = (2 * np.arange(PROTOTYPES) + 1) * len(each) // (2 * PROTOTYPES)
    centers = some.take(some[0].argsort(kind="stable")[quantiles], axis=1)

    def memberships(points: Singles2, owners: Ids1, count: int) -> Singles2:
        found = _memberships(points, centers.reshape(len(points), 2, -1), softness, owners, count)
        return found.reshape(count, PROTOTYPES)

    for _ in range(_FITTING_ROUNDS):
        nearest = memberships(some, each, len(each)).argmax(axis=1).astype(np.int32)
        totals = plane_sums(some, nearest, PROTOTYPES).T
        np.divide(totals[:-1], totals[-1], out=centers, where=totals[-1] > 0)
    return memberships(points, owners, count)


@kernel
def _memberships(points: Singles2, centers: Singles3, softness: float, owners: Ids1, count: int) -> Singles3:
    """FCM's memberships at m = 1.5, summed by owner. `softness` is added to each squared distance."""
    totals, spare = np.zeros((count, 2, simd.WIDTH), np.float32), np.empty((1, simd.WIDTH), np.float32)
    for point in range(len(owners)):
        owner = owners[point]
        if owner < 0:
            continue
        low = high = simd.spread(softness)
        for axis in range(len(points)):
            low_gap = simd.load(centers, (axis, 0)) - points[axis, point]
            high_gap = simd.load(centers, (axis, 1)) - points[axis, point]
            low, high = low + low_gap * low_gap, high + high_gap * high_gap
        low, high = 1.0 / (low * low), 1.0 / (high * high)
        share = np.float32(1) / simd.lane_sum(low + high, spare)
        simd.store(totals, (owner, 0), simd.load(totals, (owner, 0)) + low * share)
        simd.store(totals, (owner, 1), simd.load(totals, (owner, 1)) + high * share)
    return totals


@kernel
def _steps(
    planes: Singles3, halvings: int, reach: int, places: Ids2, signs: Singles1, which: Ids1, count: int
) -> Singles3:
    """(count, 2, planes): along each border, the sums of the difference across it, and of its size.

    The two samples lie `reach` pixels beyond those that meet at a crack.
    """
    depth, rows, columns = planes.shape
    totals = np.zeros((count, 2, depth), np.float32)
    for crack in range(len(places)):
        row, column, down = places[crack, 0], places[crack, 1], places[crack, 2]
        top, left = max(row - reach * down, 0) >> halvings, max(column - reach * (1 - down), 0) >> halvings
        bottom = min((row + (reach + 1) * down) >> halvings, rows - 1)
        right = min((column + (reach + 1) * (1 - down)) >> halvings, columns - 1)
        border = max(which[crack], 0)
        for plane in range(depth):
            step = planes[plane, top, left] - planes[plane, max(bottom, 0), max(right, 0)]
            totals[border, 0, plane] += signs[crack] * step
            totals[border, 1, plane] += abs(step)
    return totals


_SIGNED_COLUMNS = SIGNED.stop


@kernel
def _oriented_sums(borders: Singles2, sides: Ids2, which: Ids1, count: int) -> Singles2:
    """Like `sums`, but a border whose regions have changed places has its signed columns turned."""
    totals = np.zeros((count, borders.shape[1]), np.float32)
    for border in range(len(borders)):
        if which[border] >= 0:
            total, value = totals[which[border]], borders[border]
            sign = np.float32(1 if sides[border, 0] < sides[border, 1] else -1)
            for column in range(len(value)):
                total[column] += sign * value[column] if column < _SIGNED_COLUMNS else value[column]
    return totals
