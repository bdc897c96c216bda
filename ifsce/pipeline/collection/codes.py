"""One number for a pixel's class, runner-up and confidence: 1 + (class * k + runner-up) * 5 + step."""

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.collection.model import Classified
from ifsce.pipeline.compiled.arrays import Bytes1, Doubles1, Doubles2, Ints1, Out, Shorts1, narrowed
from ifsce.pipeline.compiled.kernels import rare_kernel

STEPS = np.array([0.0, 0.55, 0.7, 0.85, 1.0])
"""Confidence is rounded to one of these, and 0 is unexplained. Few steps keep the stored index small."""
BORDERS = (STEPS[1:-1] + STEPS[2:]) / 2
_STREAMS = 4


def from_codes(codes: Shorts1, keep: NDArray[np.bool_], k: int) -> Classified:
    """A unit is the pixels that share a code. The codes are overwritten."""
    if any(keep.strides) or not keep.flat[0]:
        codes *= keep.reshape(-1)
    labels, memberships, counts, unexplained = _units(codes, k)
    index = narrowed(codes, len(counts)).reshape(keep.shape)
    return Classified(labels, memberships.astype(np.float16), unexplained, index, counts)


@rare_kernel
def _units(codes: Out[Shorts1], k: int) -> tuple[Bytes1, Doubles2, Ints1, Doubles1]:
    """Replace each code by its unit, from 1. Return the fields that describe those units."""
    size = 1 + k * k * len(STEPS)
    # Neighbours mostly share a code. They add to different counters, so that none waits for the last.
    counters = np.zeros(size * _STREAMS, np.int64)
    for pixel in range(len(codes)):
        counters[np.uint64(codes[pixel] * _STREAMS + (pixel & _STREAMS - 1))] += 1
    numbers, counts, units = np.zeros(size, np.uint16), np.zeros(size, np.int64), 0
    for code in range(1, size):
        for stream in range(_STREAMS):
            counts[units] += counters[code * _STREAMS + stream]
        if counts[units]:
            units += 1
            numbers[code] = units
    for pixel in range(len(codes)):
        codes[pixel] = numbers[codes[pixel]]

    labels, memberships, unexplained, total = np.empty(units, np.uint8), np.zeros((units, k)), np.zeros(1), 0
    for code in range(1, size):
        if numbers[code]:
            unit, pair, step = np.int64(numbers[code]) - 1, (code - 1) // len(STEPS), (code - 1) % len(STEPS)
            labels[unit] = pair // k
            memberships[unit, pair % k] = 1 - STEPS[step]
            memberships[unit, pair // k] = STEPS[step]
            unexplained[0] += counts[unit] * (step == 0)
            total += counts[unit]
    unexplained[0] /= max(total, 1)
    return labels, memberships, counts[:units], unexplained
