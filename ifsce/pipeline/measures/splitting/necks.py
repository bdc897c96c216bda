"""Parting pieces at necks: narrows between two bulges, with a notch at each end."""

import math

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Ints2, Out, Singles1
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.measures.splitting.basins import find_basins
from ifsce.pipeline.measures.splitting.shapes import (
    LEAST_RADIUS,
    NOTCH,
    ROUND,
    holds,
    misfit,
    notch,
    sum_shapes,
)
from ifsce.pipeline.regions.graph import Ids1, Ids2, root

# A neck's dip is the pixels by which its half width is less than the smaller bulge's radius.
_RIPPLE, _SURE_DIP = 0.4, 0.85  # the grid of pixels alone makes such dips: often, and at most
_DIP_WEIGHT = 0.35  # a deep neck needs less of a notch
_OPPOSITE = -0.4  # the cosine of the least angle between a neck's ends, seen from its middle
_LOSS = 0.08  # the misfit that parting may add, as a share of the smaller part, unless that is round


def part_at_necks(ids: Ids2, image: Ints1) -> tuple[Ids2, list[float]]:
    """The parts, and the radius of each."""
    basins, radii, contacts, half_widths = find_basins(ids)
    parents, sums = np.arange(len(radii), dtype=np.int32), sum_shapes(basins, len(radii) - 1)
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
        is_neck = radius - half_width >= _RIPPLE and radius >= LEAST_RADIUS
        if is_neck and not ripples_only:
            notch = _lesser_notch(ids, image, contacts[index, 2], contacts[index, 3], half_width, radius)
            is_neck = notch + _DIP_WEIGHT * (radius - half_width - _SURE_DIP) / radius >= NOTCH
            one, other = sums[small], sums[large]
            loss = misfit(one) * one[0] + misfit(other) * other[0] - misfit(one + other) * (one[0] + other[0])
            is_neck &= loss < _LOSS * min(one[0], other[0]) or misfit(one) < ROUND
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
        least = min(least, notch(ids, image, row, column, dr * short, dc * short, radius))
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
            if square >= least or holds(ids, ids[row, column], row + dr, column + dc):
                continue
            if dr * away_r + dc * away_c <= _OPPOSITE * math.sqrt(square * (away_r**2 + away_c**2)):
                least, best_r, best_c = square, dr, dc
    return best_r, best_c
