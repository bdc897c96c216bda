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

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.arrays import Bytes2, Bytes3, Doubles1, Doubles2, Ints2, Out, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel

_GRID, _PATCH, _KNOTS = 16, 4, 33
# Stretching hides where black was, so a grey image tries several. The largest stands for added light.
_COLOR_PEDESTALS, _GREY_PEDESTALS = (4.0,), (128.0, 24.0, 1024.0)
# In cells. Near pairs seldom straddle an edge, and so they start the fit. Far ones make it exact.
_REACHES = (1, 3, 8)
_ROUNDS = 2
_TERMS = 6
_LEAST_LEVELS, _CLEAR_GAIN = 24, 1.5


class Falloff(NamedTuple):
    weights: Doubles1
    """Of x, y, x^2, y^2, xy and (x^2 + y^2)^2 in f, where x and y run from -1 to 1."""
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
    field = (_terms(_KNOTS) @ found.weights).reshape(_KNOTS, _KNOTS).clip(*found.limits)
    even = np.empty(levels.shape, np.uint8)
    gains = np.exp(sum(found.limits) / 2 - field).astype(np.float32)
    _relight(levels.reshape(len(even), -1), gains, found.pedestal, even.reshape(len(even), -1))
    return even


def falloff(levels: Bytes3, keep: NDArray[np.bool_]) -> Falloff | None:
    """The best fit to (rows, columns, 1 or 3), or None if there are too few pixels to tell."""
    rows, columns = keep.shape
    if min(rows, columns) < _GRID * _PATCH:
        return None
    corners, pairs, others = _corners(rows, columns), _near_pairs(), _any_pairs()
    means, cells = _patch_means(levels, corners), _terms(_GRID)
    is_kept = None
    if any(keep.strides) or not keep[0, 0]:
        within = np.add.outer(corners, np.arange(_PATCH))
        is_kept = keep[within[0, :, None, :, None], within[1, None, :, None]].all(axis=(2, 3)).ravel()
        pairs, others = (each[is_kept[each[:, 0]] & is_kept[each[:, 1]]] for each in (pairs, others))
        if min(len(pairs), len(others)) < _GRID**2 / 4:
            return None
    counted = slice(None) if is_kept is None else is_kept

    def fitted(pedestal: float) -> Falloff:
        logs = np.log(means + pedestal)
        weights = _fit(logs, cells, pairs)
        field, before = cells @ weights, logs @ np.full(logs.shape[1], 1 / logs.shape[1])
        low, high = float(field[counted].min()), float(field[counted].max())
        usual = math.exp(before[counted].sum() / len(before[counted]))
        # Half a level is added, since rounding alone makes flat patches equal.
        gaps = [_usual_gap(each, others) + 0.5 / usual for each in (before, before - field)]
        return Falloff(weights, pedestal, (low, high), usual * (high - low), gaps[0] / gaps[1])

    is_grey = (means[counted] == means[counted, :1]).all()
    first, *rest = _GREY_PEDESTALS if is_grey else _COLOR_PEDESTALS
    best = fitted(first)
    return max([best, *map(fitted, rest)], key=lambda each: each.gain) if best.gain > 1.2 else best


def _usual_gap(values: Doubles1, pairs: Ints2) -> float:
    """The lower quartile of the gaps, which lies within one surface if up to four share the frame."""
    gaps = np.abs(values.take(pairs[:, 0]) - values.take(pairs[:, 1]))
    gaps.partition(len(gaps) // 4)
    return float(gaps[len(gaps) // 4])


@lru_cache(maxsize=8)
def _corners(rows: int, columns: int) -> Ints2:
    """(2, _GRID): the first rows and the first columns of the patches."""
    return np.outer([rows - _PATCH, columns - _PATCH], np.arange(_GRID)) // (_GRID - 1)


@cache
def _terms(side: int) -> Doubles2:
    """(side * side, _TERMS), on a square grid over the frame."""
    y, x = np.indices((side, side)).reshape(2, -1) * (2 / (side - 1)) - 1
    return np.stack([x, y, x * x, y * y, x * y, (x * x + y * y) ** 2], axis=1)


@cache
def _near_pairs() -> Ints2:
    """(pairs, 3): two cells in one row or column, and the number of their reach, by which they are sorted."""
    cells, found = np.arange(_GRID**2).reshape(_GRID, _GRID), []
    for number, reach in enumerate(_REACHES):
        for grid in cells, cells.T:
            found += [(one, other, number) for one, other in np.nditer([grid[:-reach], grid[reach:]])]
    return np.array(found, np.int64)


@cache
def _any_pairs() -> Ints2:
    cells = np.arange(_GRID**2)
    return np.concatenate(
        [np.stack([cells, (cells * step + 7) % _GRID**2], axis=1) for step in (37, 91, 165)]
    )


@kernel
def _patch_means(levels: Bytes3, corners: Ints2) -> Doubles2:
    means = np.zeros((_GRID * _GRID, levels.shape[2]))
    for cell in range(_GRID * _GRID):
        top, left = corners[0, cell // _GRID], corners[1, cell % _GRID]
        for channel in range(levels.shape[2]):
            total = 0
            for row in range(top, top + _PATCH):
                for column in range(left, left + _PATCH):
                    total += levels[row, column, channel]
            means[cell, channel] = total / _PATCH**2
    return means


@kernel
def _fit(logs: Doubles2, cells: Doubles2, pairs: Ints2) -> Doubles1:
    """Reweighted least squares on the differences within pairs, with a scale that shrinks to the inliers.

    A pair's weight is 1 / (1 + (error / scale)^2)^2, and a change of hue counts as error too.
    """
    blocks, channels = (len(pairs) + simd.WIDTH - 1) // simd.WIDTH, logs.shape[1]
    # After the terms come the step in the mean logarithm, which they are to explain, and that in hue.
    steps = np.zeros((_TERMS + 2, blocks, simd.WIDTH), np.float32)
    ends = np.zeros(len(_REACHES), np.int64)
    for pair in range(blocks * simd.WIDTH):
        block, lane = pair // simd.WIDTH, pair % simd.WIDTH
        if pair >= len(pairs):
            steps[_TERMS + 1, block, lane] = 1e3
            continue
        one, other, total, squares = pairs[pair, 0], pairs[pair, 1], 0.0, 0.0
        for term in range(_TERMS):
            steps[term, block, lane] = cells[one, term] - cells[other, term]
        for channel in range(channels):
            step = logs[one, channel] - logs[other, channel]
            total, squares = total + step, squares + step * step
        steps[_TERMS, block, lane] = total / channels
        steps[_TERMS + 1, block, lane] = (squares - total * total / channels) / channels
        ends[pairs[pair, 2]] = block + 1

    weights, scale, normal = np.zeros(_TERMS), 0.01, np.empty((_TERMS, _TERMS + 1))
    says, spare = np.empty((blocks, simd.WIDTH), np.float32), np.empty((1, simd.WIDTH), np.float32)
    for turn in range(len(_REACHES) * _ROUNDS):
        end = ends[turn // _ROUNDS]
        if not end:
            continue
        heard = errors = simd.spread(0.0)
        for block in range(end):
            error = simd.load(steps, (_TERMS, block))
            for term in range(_TERMS):
                error -= simd.load(steps, (term, block)) * np.float32(weights[term])
            error = error * error + simd.load(steps, (_TERMS + 1, block))
            say = 1.0 / (error * np.float32(1 / scale) + 1.0)
            simd.store(says, (block,), say * say)
            heard, errors = heard + say * say, errors + say * say * error
        for term in range(_TERMS):
            for column in range(term, _TERMS + 1):
                products = simd.spread(0.0)
                for block in range(end):
                    product = simd.load(steps, (term, block)) * simd.load(steps, (column, block))
                    products += product * simd.load(says, (block,))
                normal[term, column] = simd.lane_sum(products, spare)
            for column in range(term):
                normal[term, column] = normal[column, term]
        weights = _solved(normal)
        scale = max(3 * simd.lane_sum(errors, spare) / simd.lane_sum(heard, spare), 1e-6)
    return weights


@helper
def _solved(normal: Doubles2) -> Doubles1:
    """Gauss-Jordan elimination. A slight ridge holds at zero what the kept pixels leave open."""
    for term in range(_TERMS):
        normal[term, term] += 1e-3
    for term in range(_TERMS):
        for row in range(_TERMS):
            factor = normal[row, term] / normal[term, term] if row != term else 0.0
            for column in range(_TERMS + 1):
                normal[row, column] -= factor * normal[term, column]
    weights = np.empty(_TERMS)
    for term in range(_TERMS):
        weights[term] = normal[term, _TERMS] / normal[term, term]
    return weights


@kernel
def _relight(levels: Bytes2, gains: Singles2, pedestal: float, even: Out[Bytes2]) -> None:
    """`gains` lie on a grid over the frame. Channels count as columns, which is off by under a pixel."""
    rows, width = levels.shape
    floor, step = np.float32(pedestal), np.float32((_KNOTS - 1) / width)
    for row in range(rows):
        place = (row + 0.5) * (_KNOTS - 1) / rows
        upper, lower, share = gains[int(place)], gains[int(place) + 1], np.float32(place % 1)
        for knot in range(_KNOTS - 1):
            start, stop = knot * width // (_KNOTS - 1), (knot + 1) * width // (_KNOTS - 1)
            first = upper[knot] + share * (lower[knot] - upper[knot])
            slope = (upper[knot + 1] + share * (lower[knot + 1] - upper[knot + 1]) - first) * step
            source, target = levels[row, start:stop], even[row, start:stop]
            for column in range(len(source)):
                gain = first + slope * np.float32(np.int32(column))
                level = (np.float32(source[column]) + floor) * gain - floor + np.float32(0.5)
                target[column] = min(max(np.int32(level), np.int32(0)), np.int32(255))
