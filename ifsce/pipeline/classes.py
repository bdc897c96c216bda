"""The record in which every method ends."""

from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.arrays import Bytes2, Doubles1, Ints1, Singles1, Unsigned, narrowed
from ifsce.pipeline.color import luma
from ifsce.pipeline.histogram import Histogram


@dataclass(frozen=True, eq=False)
class Classes:
    labels: Unsigned
    """(units,): classes 1..k without gaps, from dark to light."""
    confidence: Singles1
    """(units,), in 0..1."""
    colors: Bytes2
    """(k, 3): the mean colour of each class's pixels."""
    pixels: Ints1
    """(k,)."""
    summary: Doubles1
    """(3,): the mean confidence over pixels, MXB and MPBM. An undefined index is infinite."""


def classes(histogram: Histogram, groups: Ints1, confidence: Doubles1, *, mxb: float, mpbm: float) -> Classes:
    """The classes for any grouping of the units. `groups` is (units,), from 0, and may have gaps."""
    labels, colors, pixels = dark_to_light(histogram, groups)
    mean_confidence = (confidence * histogram.counts).sum() / max(pixels.sum(), 1)
    return Classes(
        labels, confidence.astype(np.float32), colors, pixels, np.array([mean_confidence, mxb, mpbm])
    )


def dark_to_light(histogram: Histogram, groups: Ints1) -> tuple[Unsigned, Bytes2, Ints1]:
    """Number the groups that have pixels by their luma: the `labels`, `colors` and `pixels` of `Classes`."""
    means, pixels = histogram.merged(groups)
    colors = np.rint(means)
    order = np.argsort(luma(colors), kind="stable")
    order = order[pixels[order] > 0]
    numbers = np.zeros(len(pixels), np.int64)
    numbers[order] = np.arange(1, len(order) + 1)
    return (
        narrowed(numbers, len(order))[groups],
        colors[order].astype(np.uint8),
        pixels[order].astype(np.int64),
    )
