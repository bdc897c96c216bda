"""A network of one hidden layer, applied to every pixel of a pyramid.

Its first layer is linear, and so is interpolation. So each level's features are weighed at that level's own
size, and only the sums are doubled and handed down. Kernels take the place of BLAS, whose rounding depends
on the size of the image.
"""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Out, Shorts2, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.compiled.simd import WIDTH, Lanes, greater, lesser, load, spread, store, where

_NEAR, _FAR = np.array([0.75, 0.25], np.float32)
_BAND = 8  # rows


class Network(NamedTuple):
    """scores = outer @ max(inner @ features + inner_bias, 0) + outer_bias, which are log odds."""

    inner: Singles2
    """(hidden, features). The hidden units are a multiple of four."""
    inner_bias: Singles1
    outer: Singles2
    """(k, hidden)."""
    outer_bias: Singles1

    def scores(self, features: Singles2) -> Singles2:
        """(k, pixels), from (pixels, features)."""
        hidden = np.maximum(features @ self.inner.T + self.inner_bias, 0)
        return np.asarray(self.outer @ hidden.T + self.outer_bias[:, None])

    def codes(self, levels: list[Singles3], leads: Singles1) -> Shorts2:
        """(rows, columns): 1 + (class * k + runner-up) * (len(leads) + 2) + step, with classes from 0.

        The step is 1 + the number of `leads` by which the class is ahead. At the last step the runner-up
        is given as the class itself.
        """
        ends = np.cumsum([len(planes) for planes in levels[:-1]])
        weights = [np.ascontiguousarray(part) for part in np.split(self.inner, ends, axis=1)]
        hidden, (fine, half, *coarse) = len(self.inner), levels
        sums = np.repeat(self.inner_bias[None, :, None], (levels[-1].shape[2] + 1) // 2, axis=2)
        for planes, part in zip(coarse[::-1], weights[:1:-1], strict=True):
            coarser, sums = sums, np.empty((planes.shape[1], hidden, planes.shape[2]), np.float32)
            _hand_down(coarser, planes, part, 0, len(sums), sums)
        # The sums of the two finest levels would overflow the processor's cache, so they are made in bands.
        ring = np.empty((_BAND + 2, hidden, half.shape[2]), np.float32)
        codes = np.empty(fine.shape[1:], np.uint16)
        outer, bias = self.outer - self.outer[0], self.outer_bias - self.outer_bias[0]
        for start in range(0, half.shape[1] + 1, _BAND):
            _hand_down(sums, half, weights[1], start, min(start + _BAND, half.shape[1]), ring)
            rows = max(2 * start - 1, 0), min(2 * (start + _BAND) - 1, len(codes))
            _decide(ring, fine, weights[0], outer, bias, leads, *rows, codes)
        return codes


# A row is worked on as its even columns and then its odd ones, `width` of each, so that doubling needs no
# shuffles. The loops index whole arrays, since each view of a row would cost a reference count.


@helper
def _split(planes: Singles3, row: int, halves: Out[Singles2]) -> None:
    count, _, columns = planes.shape
    width = (columns + 1) // 2
    for plane in range(count):
        for x in range(columns // 2):
            halves[plane, x] = planes[plane, row, np.uint64(2 * x)]
            halves[plane, np.uint64(width + x)] = planes[plane, row, np.uint64(2 * x + 1)]
        if columns % 2:
            halves[plane, width - 1] = planes[plane, row, columns - 1]


@helper
def _double(coarser: Singles3, row: int, rows: int, line: Out[Singles1], totals: Out[Singles2]) -> None:
    """One of `rows` rows, at twice the size of `coarser`. `line` is spare.

    `coarser` is (rows, units, width), and may hold only its latest rows, in a ring.
    """
    held, units, width = coarser.shape
    near, far = row // 2 % held, min(max(row // 2 + 2 * (row % 2) - 1, 0), (rows - 1) // 2) % held
    for unit in range(units):
        for x in range(width):
            line[x + 1] = _NEAR * coarser[near, unit, x] + _FAR * coarser[far, unit, x]
        line[0], line[width + 1] = line[1], line[width]
        for x in range(width):
            totals[unit, x] = _NEAR * line[x + 1] + _FAR * line[x]
        for x in range(width):
            totals[unit, np.uint64(width + x)] = _NEAR * line[x + 1] + _FAR * line[x + 2]


@helper
def _add_weighed(halves: Singles3, weights: Singles2, totals: Out[Singles3]) -> None:
    """`totals += weights @ halves`, for four units at a time, whose sums stay in registers."""
    for unit in range(0, len(weights), 4):
        for part in range(totals.shape[1]):
            a, b = load(totals, (unit, part)), load(totals, (unit + 1, part))
            c, d = load(totals, (unit + 2, part)), load(totals, (unit + 3, part))
            for plane in range(len(halves)):
                value = load(halves, (plane, part))
                a, b = a + weights[unit, plane] * value, b + weights[unit + 1, plane] * value
                c, d = c + weights[unit + 2, plane] * value, d + weights[unit + 3, plane] * value
            store(totals, (unit, part), a)
            store(totals, (unit + 1, part), b)
            store(totals, (unit + 2, part), c)
            store(totals, (unit + 3, part), d)


@helper
def _rows(count: int, columns: int) -> tuple[Singles3, Singles2]:
    """Zeros, by lanes and by columns. An odd number of lanes keeps rows from sharing the cache's sets."""
    parts = columns // WIDTH + 1 | 1
    lanes = np.zeros((count, parts, WIDTH), np.float32)
    return lanes, lanes.reshape((count, parts * WIDTH))


@rare_kernel
def _hand_down(
    coarser: Singles3, planes: Singles3, weights: Singles2, start: int, stop: int, sums: Out[Singles3]
) -> None:
    (count, rows, columns), width = planes.shape, coarser.shape[2]
    (feature_lanes, features), (lanes, totals) = _rows(count, columns), _rows(len(weights), columns)
    line = np.empty(width + 2, np.float32)
    for row in range(start, stop):
        _split(planes, row, features)
        _double(coarser, row, rows, line, totals)
        _add_weighed(feature_lanes, weights, lanes)
        place = row % len(sums)
        for unit in range(len(weights)):
            for x in range(columns // 2):
                sums[place, unit, np.uint64(2 * x)] = totals[unit, x]
                sums[place, unit, np.uint64(2 * x + 1)] = totals[unit, np.uint64(width + x)]
            if columns % 2:
                sums[place, unit, columns - 1] = totals[unit, width - 1]


@helper
def _score(totals: Singles3, part: int, outer: Singles2, label: int) -> Lanes:
    zero = spread(0.0)
    even, odd = zero, zero
    for unit in range(0, len(totals), 2):
        even = even + outer[label, unit] * greater(load(totals, (unit, part)), zero)
        odd = odd + outer[label, unit + 1] * greater(load(totals, (unit + 1, part)), zero)
    return even + odd


@rare_kernel
def _decide(
    coarser: Singles3,
    planes: Singles3,
    weights: Singles2,
    outer: Singles2,
    bias: Singles1,
    leads: Singles1,
    start: int,
    stop: int,
    codes: Out[Shorts2],
) -> None:
    """`outer` and `bias` are taken against the first class's, whose score is then 0."""
    (count, rows, columns), width, k = planes.shape, coarser.shape[2], len(outer)
    (feature_lanes, features), (lanes, totals) = _rows(count, columns), _rows(len(weights), columns)
    line, (found_lanes, found) = np.empty(width + 2, np.float32), _rows(1, columns)
    for row in range(start, stop):
        _split(planes, row, features)
        _double(coarser, row, rows, line, totals)
        _add_weighed(feature_lanes, weights, lanes)
        for part in range(lanes.shape[1]):
            first, second, best, rival = spread(0.0), spread(-np.inf), spread(0.0), spread(0.0)
            for label in range(1, k):
                score, this = _score(lanes, part, outer, label) + bias[label], spread(label)
                rival = where(first < score, best, where(second < score, this, rival))
                best = where(first < score, this, best)
                first, second = greater(first, score), greater(second, lesser(first, score))
            lead, step = first - second, spread(1.0)
            for border in range(len(leads)):
                step = where(leads[border] < lead, step + 1, step)
            rival = where(leads[-1] < lead, best, rival)
            store(found_lanes, (0, part), (best * k + rival) * (len(leads) + 2) + step + 1)
        for x in range(columns):
            codes[row, x] = found[0, np.uint64((x & 1) * width + (x >> 1))]
