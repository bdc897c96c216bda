"""Light that falls off across a frame: finding it, judging the evidence for it, and taking it out.

A level v is modelled as (v + pedestal) = exp(f(x, y)) (s + pedestal), where s belongs to the surface and f is
a polynomial that holds ramps and vignetting. f is fitted to pairs of patches, of which those on different
surfaces are outliers. So a step between two surfaces, however large they are, is never taken for light.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes2, Bytes3, Doubles1, Doubles2, Ints1, Ints2, Out
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.pixels.light_field import GRID, fitted_field, near_pairs, terms

_PATCH, _KNOTS = 4, 33
# Stretching hides where black was, so a grey image tries several. The largest stands for added light.
_COLOR_PEDESTALS, _GREY_PEDESTALS = (4.0,), (128.0, 24.0, 1024.0)
_GAIN_BITS, _PARTS = 14, 256
_LEAST_LEVELS, _CLEAR_GAIN = 24, 1.5


class _Turn(NamedTuple):
    """Brings a frame to one standard position, so that turning or flipping an image changes no level."""

    down: int
    across: int
    swaps: bool

    @classmethod
    def of(cls, means: Doubles2) -> Self:
        down, across = (means.T @ _halves()).sum(axis=0).tolist()
        return cls(1 if down >= 0 else -1, 1 if across >= 0 else -1, abs(down) < abs(across))

    def order(self, side: int) -> Ints1:
        """Where each cell of a turned square grid comes from."""
        cells = np.arange(side * side).reshape(side, side)[:: self.down, :: self.across]
        return (cells.T if self.swaps else cells).ravel()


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
    gains[found.turn.order(_KNOTS)] = np.exp(sum(found.limits) / 2 - field).clip(max=16) * 2**_GAIN_BITS
    even = np.empty(levels.shape, np.uint8)
    # The field spans the centres of the patches.
    shares = ((np.arange(side) - (_PATCH - 1) / 2) / (side - _PATCH) for side in keep.shape)
    rows, columns = (_mirrored(each.clip(0, 1), (_KNOTS - 1) * _PARTS) for each in shares)
    flat = levels.reshape(len(even), -1), even.reshape(len(even), -1)
    _relight(*flat, gains.reshape(_KNOTS, _KNOTS), rows, columns, int(found.pedestal))
    return even


def falloff(levels: Bytes3, keep: NDArray[np.bool_]) -> Falloff | None:
    """The best fit to (rows, columns, 1 or 3), or None if there are too few pixels to tell."""
    rows, columns = keep.shape
    if min(rows, columns) < GRID * _PATCH:
        return None
    corners, pairs, others = _corners(rows, columns), near_pairs(), _any_pairs()
    means, cells = _patch_means(levels, corners), terms(GRID)
    is_kept = None
    if any(keep.strides) or not keep[0, 0]:
        within = np.add.outer(corners, np.arange(_PATCH))
        is_kept = keep[within[0, :, None, :, None], within[1, None, :, None]].all(axis=(2, 3)).ravel()
        means[~is_kept] = 0
    turn = _Turn.of(means)
    means = means.take(order := turn.order(GRID), axis=0)
    if is_kept is not None:
        is_kept = is_kept[order]
        pairs, others = (each[is_kept[each[:, 0]] & is_kept[each[:, 1]]] for each in (pairs, others))
        if min(len(pairs), len(others)) < GRID**2 / 4:
            return None
    counted = slice(None) if is_kept is None else is_kept

    def fitted(pedestal: float) -> Falloff:
        logs = np.log(means + pedestal)
        weights = fitted_field(logs, cells, pairs)
        field, before = cells @ weights, logs @ np.full(logs.shape[1], 1 / logs.shape[1])
        low, high = float(field[counted].min()), float(field[counted].max())
        usual = math.exp(before[counted].sum() / len(before[counted]))
        # Half a level is added, since rounding alone makes flat patches equal.
        gaps = [_usual_gap(each, others) + 0.5 / usual for each in (before, before - field)]
        return Falloff(weights, turn, pedestal, (low, high), usual * (high - low), gaps[0] / gaps[1])

    is_grey = (means[counted] == means[counted, :1]).all()
    first, *rest = _GREY_PEDESTALS if is_grey else _COLOR_PEDESTALS
    best = fitted(first)
    # Where the first finds next to nothing, so would the others.
    return max([best, *map(fitted, rest)], key=lambda each: each.gain) if best.gain > 1.2 else best


def _usual_gap(values: Doubles1, pairs: Ints2) -> float:
    """The lower quartile of the gaps, which lies within one surface if up to four share the frame."""
    gaps = np.abs(values.take(pairs[:, 0]) - values.take(pairs[:, 1]))
    gaps.partition(len(gaps) // 4)
    return float(gaps[len(gaps) // 4])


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
def _halves() -> Doubles2:
    """(cells, 2): -1 or 1, for the upper or lower half, and for the left or right."""
    return np.sign(terms(GRID)[:, 1::-1])


@cache
def _any_pairs() -> Ints2:
    cells = np.arange(GRID**2)
    return np.concatenate([np.stack([cells, (cells * step + 7) % GRID**2], axis=1) for step in (37, 91, 165)])


@kernel
def _patch_means(levels: Bytes3, corners: Ints2) -> Doubles2:
    means = np.zeros((GRID * GRID, levels.shape[2]))
    for cell in range(GRID * GRID):
        top, left = corners[0, cell // GRID], corners[1, cell % GRID]
        for channel in range(levels.shape[2]):
            total = 0
            for row in range(top, top + _PATCH):
                for column in range(left, left + _PATCH):
                    total += levels[row, column, channel]
            means[cell, channel] = total / _PATCH**2
    return means


@kernel
def _relight(
    levels: Bytes2, even: Out[Bytes2], gains: Ints2, rows: Ints1, columns: Ints1, pedestal: int
) -> None:
    """Interpolate the gains, in whole numbers. `rows` and `columns` give places among them, in _PARTS."""
    channels, floor = levels.shape[1] // len(columns), np.int32(pedestal)
    knots, line = np.zeros(_KNOTS + 1, np.int64), np.empty(levels.shape[1] + 2, np.int32)
    for row in range(len(rows)):
        above = min(rows[row] // _PARTS, _KNOTS - 2)
        share = rows[row] - above * _PARTS
        for knot in range(_KNOTS):
            knots[knot] = gains[above, knot] * (_PARTS - share) + gains[above + 1, knot] * share
        for column in range(len(columns)):
            left, share = np.uint32(columns[column] // _PARTS), columns[column] % _PARTS
            gain = (knots[left] * (_PARTS - share) + knots[left + np.uint32(1)] * share) // _PARTS**2
            for channel in range(3):  # under one channel, the next pixel writes over the excess
                line[np.uint32(column * channels + channel)] = gain
        source, target = levels[row], even[row]
        for place in range(len(source)):
            lit = np.int32((np.int32(source[place]) + floor) * line[place] + 2 ** (_GAIN_BITS - 1))
            target[place] = min(max(np.int32((lit >> _GAIN_BITS) - floor), np.int32(0)), np.int32(255))
