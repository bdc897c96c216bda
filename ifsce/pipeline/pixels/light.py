"""Light that falls off across a frame: finding it, judging the evidence for it, and taking it out.

A level v is modelled as (v + pedestal) = exp(f(x, y)) (s + pedestal), where s belongs to the surface and f is
a polynomial that holds ramps and vignetting. f is fitted to pairs of patches, of which those on different
surfaces are outliers. So a step between two surfaces, however large they are, is never taken for light.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes2, Bytes3, Doubles1, Doubles2, Flags1, Ints1, Ints2, Out
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.pixels.light_field import GRID, TERMS, fitted_field, near_pairs, terms
from ifsce.pipeline.pixels.sampling import keeps_all

_PATCH, _KNOTS = 4, 33
# Stretching hides where black was, so a grey image tries several. The largest stands for added light.
_COLOR_PEDESTALS, _GREY_PEDESTALS = (4.0,), (128.0, 24.0, 1024.0)
_GAIN_BITS, _PART_BITS = 14, 8
_PARTS = 2**_PART_BITS
_LEAST_LEVELS, _CLEAR_GAIN = 24, 1.5
_ALL_KEPT = np.ones(GRID**2, bool)


class _Turn(NamedTuple):
    """Brings a frame to one standard position, so that turning or flipping an image changes no level."""

    down: int
    across: int
    swaps: bool


@cache
def _order(turn: _Turn, side: int) -> Ints1:
    """Where each cell of a turned square grid comes from."""
    cells = np.arange(side * side).reshape(side, side)[:: turn.down, :: turn.across]
    return (cells.T if turn.swaps else cells).ravel()


class Falloff(NamedTuple):
    weights: Doubles1
    """Of x, y, x^2, y^2, xy and (x^2 + y^2)^2 in f, where x and y run from -1 to 1 in the turned frame."""
    turn: _Turn
    pedestal: float
    limits: tuple[float, float]
    """The least and the most of f over the pixels that count."""
    levels: float
    """By how much it changes the usual level."""
    gain: float
    """How many times closer patches of one surface are without it, wherever in the frame they lie."""

    @property
    def is_clear(self) -> bool:
        return self.levels >= _LEAST_LEVELS and self.gain >= _CLEAR_GAIN


def has_falloff(rgb: Bytes3, keep: NDArray[np.bool_]) -> bool:
    """The evidence on which `auto` follows the light across a frame."""
    found = falloff(rgb, keep)
    return found is not None and found.is_clear


def evenly_lit(levels: Bytes3, keep: NDArray[np.bool_], light: str) -> Bytes3:
    """One or three channels without their fall-off, if `light` follows it; else the same array."""
    found = None if light == "fixed" else falloff(levels, keep)
    if found is None or not (found.is_clear if light == "auto" else found.gain > 1):
        return levels
    field, gains = (terms(_KNOTS) @ found.weights).clip(*found.limits), np.empty(_KNOTS**2, np.int64)
    gains[_order(found.turn, _KNOTS)] = np.exp(sum(found.limits) / 2 - field).clip(max=16) * 2**_GAIN_BITS
    even = np.empty(levels.shape, np.uint8)
    rows, columns = map(_among_knots, keep.shape)
    flat = levels.reshape(len(even), -1), even.reshape(len(even), -1)
    _relight(*flat, gains.reshape(_KNOTS, _KNOTS), rows, columns, int(found.pedestal))
    return even


def falloff(levels: Bytes3, keep: NDArray[np.bool_]) -> Falloff | None:
    """The best fit to (rows, columns, 1 or 3), or None if there are too few pixels to tell."""
    rows, columns = keep.shape
    if min(rows, columns) < GRID * _PATCH:
        return None
    corners, pairs, others, is_kept = _corners(rows, columns), near_pairs(), _any_pairs(), _ALL_KEPT
    if is_masked := not keeps_all(keep):
        within = np.add.outer(corners, np.arange(_PATCH))
        is_kept = keep[within[0, :, None, :, None], within[1, None, :, None]].all(axis=(2, 3)).ravel()
    means, down, across, is_grey = _patch_means(levels, corners, is_kept)
    turn = _Turn(1 if down >= 0 else -1, 1 if across >= 0 else -1, abs(down) < abs(across))
    means = means.take(order := _order(turn, GRID), axis=0)
    if is_masked:
        is_kept = is_kept[order]
        pairs, others = (each[is_kept[each[:, 0]] & is_kept[each[:, 1]]] for each in (pairs, others))
        if min(len(pairs), len(others)) < GRID**2 / 4:
            return None

    def fitted(pedestal: float) -> Falloff:
        logs, cells = np.log(means + pedestal), terms(GRID)
        weights = fitted_field(logs, cells, pairs)
        low, high, usual, gaps = _effect(logs, cells, weights, is_kept, others)
        # The lower quartile of the gaps lies within one surface if up to four share the frame.
        gaps.partition(quartile := len(others) // 4)
        # Half a level is added, since rounding alone makes flat patches equal.
        before, after = (gap + 0.5 / usual for gap in gaps[:, quartile].tolist())
        return Falloff(weights, turn, pedestal, (low, high), usual * (high - low), before / after)

    first, *rest = _GREY_PEDESTALS if is_grey else _COLOR_PEDESTALS
    best = fitted(first)
    # Where the first finds next to nothing, so would the others.
    return max([best, *map(fitted, rest)], key=lambda each: each.gain) if best.gain > 1.2 else best


@lru_cache(maxsize=8)
def _among_knots(side: int) -> Ints1:
    """The place of each pixel of a side, in _PARTS. The field spans the centres of the patches."""
    shares = (np.arange(side) - (_PATCH - 1) / 2) / (side - _PATCH)
    return _mirrored(shares.clip(0, 1), (_KNOTS - 1) * _PARTS)


@lru_cache(maxsize=8)
def _corners(rows: int, columns: int) -> Ints2:
    """(2, GRID): the first rows and the first columns of the patches."""
    return np.stack([_mirrored(np.linspace(0, 1, GRID), side - _PATCH) for side in (rows, columns)])


def _mirrored(shares: Doubles1, length: int) -> Ints1:
    """Rising shares of a length, as whole numbers that are the same from either end."""
    places, half = np.rint(shares * length).astype(np.int64), len(shares) // 2
    places[len(places) - half :] = length - places[:half][::-1]
    return places


@cache
def _any_pairs() -> Ints2:
    cells = np.arange(GRID**2)
    return np.concatenate([np.stack([cells, (cells * step + 7) % GRID**2], axis=1) for step in (37, 91, 165)])


@kernel
def _patch_means(levels: Bytes3, corners: Ints2, is_kept: Flags1) -> tuple[Doubles2, int, int, bool]:
    """(cells, channels), with zeros for those that are not kept, and three facts of the others.

    They are how much brighter the lower half is, how much the right half, and whether all are grey.
    """
    means, down, across, is_grey = np.zeros((GRID * GRID, levels.shape[2])), 0, 0, True
    for cell in range(GRID * GRID):
        top, left = corners[0, cell // GRID], corners[1, cell % GRID]
        for channel in range(levels.shape[2] * is_kept[cell]):
            total = 0
            for row in range(_PATCH):
                for column in range(_PATCH):
                    total += int(levels[np.uint64(top + row), np.uint64(left + column), channel])
            means[cell, channel] = total / (_PATCH * _PATCH)
            down += total if 2 * cell >= GRID * GRID else -total
            across += total if 2 * (cell % GRID) >= GRID else -total
            is_grey &= means[cell, channel] == means[cell, 0]
    return means, down, across, is_grey


@kernel
def _effect(
    logs: Doubles2, cells: Doubles2, weights: Doubles1, is_kept: Flags1, pairs: Ints2
) -> tuple[float, float, float, Doubles2]:
    """The least and the most of a field, the usual level, and (2, pairs): their gaps with and without it."""
    lit, even, gaps = np.empty(len(logs)), np.empty(len(logs)), np.empty((2, len(pairs)))
    low, high, total, kept = np.inf, -np.inf, 0.0, 0
    for cell in range(len(logs)):
        field = level = 0.0
        for term in range(TERMS):
            field += cells[cell, term] * weights[term]
        for channel in range(logs.shape[1]):
            level += logs[cell, channel] * (1 / logs.shape[1])
        lit[cell], even[cell] = level, level - field
        if is_kept[cell]:
            low, high, total, kept = min(low, field), max(high, field), total + level, kept + 1
    for pair in range(len(pairs)):
        one, other = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        gaps[0, pair], gaps[1, pair] = abs(lit[one] - lit[other]), abs(even[one] - even[other])
    return low, high, math.exp(total / kept), gaps


@kernel
def _relight(
    levels: Bytes2, even: Out[Bytes2], gains: Ints2, rows: Ints1, columns: Ints1, pedestal: int
) -> None:
    """Interpolate the gains, in whole numbers. `rows` and `columns` give places among them, in _PARTS.

    Two rows of knots are interpolated across the frame once, for the band of pixels between them.
    The casts keep the compiler to 32 bits, which is why the rise to the next row of knots is in two parts.
    """
    channels, floor, band, i = levels.shape[1] // len(columns), np.int32(pedestal), -1, np.int32
    upper, rise = np.empty(levels.shape[1] + 2, np.int32), np.empty(levels.shape[1] + 2, np.int32)
    for row in range(len(rows)):
        above = min(rows[row] // _PARTS, _KNOTS - 2)
        for column in range(len(columns) if above != band else 0):
            left = min(columns[column] // _PARTS, _KNOTS - 2)
            share, one, other = columns[column] - left * _PARTS, np.uint64(left), np.uint64(left + 1)
            top = gains[above, one] * (_PARTS - share) + gains[above, other] * share
            bottom = gains[above + 1, one] * (_PARTS - share) + gains[above + 1, other] * share
            for channel in range(3):  # under one channel, the next pixel writes over the excess
                at = np.uint64(column * channels + channel)
                upper[at], rise[at] = top, bottom - top
        band, down = above, i(rows[row] - above * _PARTS)
        for place in range(levels.shape[1]):
            high, low = i((rise[place] >> _PART_BITS) * down), i((rise[place] & _PARTS - 1) * down)
            gain = i(upper[place] + high + (low >> _PART_BITS)) >> _PART_BITS
            lit = i((i(levels[row, place]) + floor) * gain + (1 << _GAIN_BITS - 1))
            even[row, place] = min(max(i((lit >> _GAIN_BITS) - floor), i(0)), i(255))
