"""How often the units of a histogram lie near each other in the image."""

import math
from functools import lru_cache

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes2, Ints1, Out, Singles2
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.energy.colors import AREA, DEGREE

# The two pixels of a pair lie this share of the image's side from the spot between them.
_REACH = 0.015
_SPOTS = 16_000
# Rows of exactly 256 counts would all compete for the same few places in the processor's cache.
_SPARE = 17


def contacts(index: Bytes2, points: Out[Singles2], kept: int) -> tuple[Singles2, float]:
    """The `edges` and the `coherence` of a `Graph`. The degrees are written to its `points`.

    `index` counts units from 1, and has `kept` pixels that are not 0. Pairs of pixels straddle the spots of a
    grid that is the same when the image is turned or flipped.
    """
    step = max(math.sqrt(kept / _SPOTS), 1.0)
    rows, columns = (_mirrored(length, math.ceil(length / step / 2)) for length in index.shape)
    return _edges(index, rows, columns, max(round(math.sqrt(kept) * _REACH), 1), points)


@lru_cache(maxsize=64)
def _mirrored(length: int, half: int) -> Ints1:
    """Evenly spread places, `half` of them counted from each end."""
    first = (2 * np.arange(half) + 1) * length // (4 * half)
    return np.union1d(first, length - 1 - first)


@kernel
def _edges(
    index: Bytes2, rows: Ints1, columns: Ints1, reach: int, points: Out[Singles2]
) -> tuple[Singles2, float]:
    (height, width), n = index.shape, points.shape[1]
    # Row 0 and column 0 take the pixels that are left out. A pair lies across a spot, and then down it.
    touches, pairs = np.zeros((n + 1, n + _SPARE), np.int32), 0
    for row in rows:
        for down in range(2 if reach <= row < height - reach else 1):
            first, second, aside = index[row - reach * down], index[row + reach * down], reach * (1 - down)
            for column in columns:
                if aside <= column < width - aside:
                    one, other = first[np.uint64(column - aside)], second[np.uint64(column + aside)]
                    touches[one, other] += 1
                    touches[other, one] += 1
                    pairs += 1
    pairs += touches[0, 0] // 2
    for unit in range(n + 1):
        pairs -= touches[0, unit]

    edges, steps = np.empty((n, n), np.float32), np.zeros(n, np.float32)
    share = np.float32(0.5 / max(pairs, 1))
    for unit in range(n):
        touches[unit + 1, unit + 1] = 0
        for other in range(n):
            edges[unit, other] = np.float32(touches[unit + 1, other + 1]) * share
            points[DEGREE, other] += edges[unit, other]
        x, y, z = points[0, unit], points[1, unit], points[2, unit]
        for other in range(unit):
            dx, dy, dz = points[0, other] - x, points[1, other] - y, points[2, other] - z
            steps[other] += edges[unit, other] * (dx * dx + dy * dy + dz * dz)

    step = variance = 0.0
    for axis in range(3):
        mean = squares = 0.0
        for unit in range(n):
            mean += float(points[AREA, unit]) * points[axis, unit]
            squares += float(points[AREA, unit]) * (points[axis, unit] * points[axis, unit])
        variance += squares - mean * mean
    for unit in range(n):
        step += steps[unit]
    return edges, max(1 - step / max(variance, 1e-9), 0.0)
