"""One number for a pixel's class, runner-up and confidence: 1 + (class * k + runner-up) * 5 + step."""

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.collection.model import Classified
from ifsce.pipeline.compiled.arrays import Ints1, Shorts1, narrowed
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.pixels.paint import renumber

STEPS = np.array([0.0, 0.55, 0.7, 0.85, 1.0])
"""Confidence is rounded to one of these, and 0 is unexplained. Few steps keep the stored index small."""
BORDERS = (STEPS[1:-1] + STEPS[2:]) / 2
_STREAMS = 4


def from_codes(codes: Shorts1, keep: NDArray[np.bool_], k: int) -> Classified:
    """A unit is the pixels that share a code. The codes are overwritten."""
    shape = k, k, len(STEPS)
    if any(keep.strides) or not keep.flat[0]:
        codes *= keep.reshape(-1)
    pixels = _count(codes, 1 + int(np.prod(shape)))[1:]
    used = np.flatnonzero(pixels)
    renumber(codes, np.concatenate([[0], np.cumsum(pixels > 0)]).astype(np.uint16))

    labels, rivals, steps = np.unravel_index(used, shape)
    memberships, units, counts = (
        np.zeros((len(used), k), np.float16),
        np.arange(len(used)),
        pixels[used],
    )
    memberships[units, rivals] = 1 - STEPS[steps]
    memberships[units, labels] = STEPS[steps]
    return Classified(
        labels=labels.astype(np.uint8),
        memberships=memberships,
        unexplained=np.array([counts[steps == 0].sum() / max(counts.sum(), 1)]),
        index=narrowed(codes, len(used)).reshape(keep.shape),
        counts=counts,
    )


@rare_kernel
def _count(codes: Shorts1, size: int) -> Ints1:
    """Neighbours mostly share a code. They add to different counters, so that none waits for the last."""
    counters, counts = np.zeros(size * _STREAMS, np.int64), np.zeros(size, np.int64)
    for pixel in range(len(codes)):
        counters[np.uint64(codes[pixel] * _STREAMS + (pixel & _STREAMS - 1))] += 1
    for counter in range(len(counters)):
        counts[counter // _STREAMS] += counters[counter]
    return counts
