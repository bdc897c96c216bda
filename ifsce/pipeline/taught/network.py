"""A network of one hidden layer, applied to every pixel of a pyramid.

Its first layer is linear, and so is interpolation. So each level's features are weighed at that level's own
size, and only the sums are doubled and handed down. Kernels take the place of BLAS, whose rounding depends
on the size of the image.
"""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Out, Shorts2, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import helper, rare_kernel

_0, _NEAR, _FAR = np.array([0, 0.75, 0.25], np.float32)


class Network(NamedTuple):
    """scores = outer @ max(inner @ features + inner_bias, 0) + outer_bias, which are log odds."""

    inner: Singles2
    """(hidden, features)."""
    inner_bias: Singles1
    outer: Singles2
    """(k, hidden)."""
    outer_bias: Singles1

    def scores(self, features: Singles2) -> Singles2:
        """(k, pixels), from (pixels, features)."""
        hidden = np.maximum(features @ self.inner.T + self.inner_bias, 0)
        return np.asarray(self.outer @ hidden.T + self.outer_bias[:, None])

    def codes(self, levels: list[Singles3], leads: Singles1) -> Shorts2:
        """(rows, columns): 1 + (class * k + runner-up) * steps + step, with classes from 0.

        The step is 1 + the number of `leads` by which the class is ahead, and `steps` is `len(leads) + 2`.
        At the last step the runner-up is given as the class itself.
        """
        ends = np.cumsum([len(planes) for planes in levels[:-1]])
        weights = [np.ascontiguousarray(part) for part in np.split(self.inner, ends, axis=1)]
        top = len(self.inner), *levels[-1].shape[1:]
        sums = np.ascontiguousarray(np.broadcast_to(self.inner_bias[:, None, None], top))
        for planes, part in zip(levels[:0:-1], weights[:0:-1], strict=True):
            coarser, sums = sums, np.empty((len(part), *planes.shape[1:]), np.float32)
            _hand_down(coarser, planes, part, sums)
        codes = np.empty(levels[0].shape[1:], np.uint16)
        _decide(sums, levels[0], weights[0], self.outer, self.outer_bias, leads, codes)
        return codes


@helper
def _double(plane: Singles2, row: int, line: Out[Singles1], out: Out[Singles1]) -> None:
    """One row of the plane at twice its size. `line` is spare, and two longer than the plane is wide."""
    rows, columns = plane.shape
    near, far = plane[row // 2], plane[min(max(row // 2 + 2 * (row % 2) - 1, 0), rows - 1)]
    for x in range(columns):
        line[x + 1] = _NEAR * near[x] + _FAR * far[x]
    line[0], line[columns + 1] = line[1], line[columns]
    for x in range(columns):
        out[2 * x] = _NEAR * line[x + 1] + _FAR * line[x]
        out[2 * x + 1] = _NEAR * line[x + 1] + _FAR * line[x + 2]


@helper
def _add_weighed(planes: Singles3, row: int, weights: Singles1, out: Out[Singles1]) -> None:
    """Three planes at a time, to pass over `out` less often."""
    count, _, columns = planes.shape
    for first in range(0, count - 2, 3):
        a, b, c = planes[first, row], planes[first + 1, row], planes[first + 2, row]
        u, v, w = weights[first], weights[first + 1], weights[first + 2]
        for x in range(columns):
            out[x] += u * a[x] + v * b[x] + w * c[x]
    for plane in range(count - count % 3, count):
        a, u = planes[plane, row], weights[plane]
        for x in range(columns):
            out[x] += u * a[x]


@rare_kernel
def _hand_down(coarser: Singles3, planes: Singles3, weights: Singles2, sums: Out[Singles3]) -> None:
    width = coarser.shape[2]
    line, total = np.empty(width + 2, np.float32), np.empty(2 * width, np.float32)
    for row in range(sums.shape[1]):
        for unit in range(len(sums)):
            _double(coarser[unit], row, line, total)
            _add_weighed(planes, row, weights[unit], total)
            out = sums[unit, row]
            for x in range(len(out)):
                out[x] = total[x]


@rare_kernel
def _decide(
    coarser: Singles3,
    planes: Singles3,
    weights: Singles2,
    outer: Singles2,
    bias: Singles1,
    leads: Singles1,
    codes: Out[Shorts2],
) -> None:
    (rows, columns), width, k = codes.shape, coarser.shape[2], len(outer)
    line, total = np.empty(width + 2, np.float32), np.empty(2 * width, np.float32)
    scores = np.empty((k, columns), np.float32)
    for row in range(rows):
        for label in range(k):
            scores[label] = bias[label]
        for unit in range(len(weights)):
            _double(coarser[unit], row, line, total)
            _add_weighed(planes, row, weights[unit], total)
            for label in range(k):
                score, weight = scores[label], outer[label, unit]
                for x in range(columns):
                    score[x] += weight * max(total[x], _0)
        for x in range(columns):
            best, rival, first, second = 0, 0, scores[0, x], np.float32(-np.inf)
            for label in range(1, k):
                if scores[label, x] > first:
                    best, rival, first, second = label, best, scores[label, x], first
                elif scores[label, x] > second:
                    rival, second = label, scores[label, x]
            step = 1
            for lead in range(len(leads)):
                step += first - second > leads[lead]
            codes[row, x] = 1 + (best * k + (best if step > len(leads) else rival)) * (len(leads) + 2) + step
