"""The record of one or several divisions of the points into classes, and the stage that combines them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.baselines.points import Points
from ifsce.pipeline.classes import Classes, classes, dark_to_light, undivided
from ifsce.pipeline.clustering.cmeans import fill_empty, nearest, packed
from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.clustering.mcla import VARIANT, mcla
from ifsce.pipeline.compiled.arrays import Bytes1, Bytes2, Doubles2, Singles1
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram

Partition = tuple[Bytes1, Singles1]
"""For each point, its class from 0 and how clearly it belongs there."""


@dataclass(frozen=True, eq=False)
class Partitions:
    pairs: NDArray[Any]
    """What sets each member apart: its m, (m1, m2), sigma or share of pixels sampled."""
    labels: Bytes2
    """(members, units): classes 1..k, from dark to light."""
    clarity: Singles1
    """(units,), in 0..1: the share of a unit's membership that its class holds, averaged over the members."""


@recipe(f"consensus{VARIANT}")
def consensus(histogram: Histogram, points: Points, members: Partitions, *, seed: int) -> Classes:
    """MCLA, which leaves a lone member as it is. Confidence is the members' agreement times their clarity."""
    if points.k == 0:
        return undivided(histogram)
    k, counts = int(members.labels.max()), histogram.counts.astype(float)
    groups, agreement = mcla(members.labels.astype(np.int64), counts, k, seed=seed)
    centers, pixels = group_means(points.colors[points.of_unit], counts, groups)
    mxb, mpbm = points.indices(centers[pixels > 0])
    return classes(histogram, groups, agreement * members.clarity, mxb=mxb, mpbm=mpbm)


def gathered(
    histogram: Histogram, points: Points, keys: NDArray[Any], partitions: Iterable[Partition]
) -> Partitions:
    """`partitions` is lazy, and is left alone if the image has no points."""
    labels = np.empty((len(keys), len(points.of_unit)), np.uint8)
    clarity = np.zeros(len(points.of_unit), np.float32)
    for row, (groups, clear) in enumerate(partitions if points.k else ()):
        labels[row] = dark_to_light(histogram, groups[points.of_unit].astype(np.int64))
        clarity += clear[points.of_unit]
    return Partitions(keys, labels, clarity / np.float32(len(keys)))


def filled(labels: Bytes1, clarity: Singles1, k: int) -> Partition:
    """The partition, with none of its k classes empty."""
    fill_empty(labels, clarity, k)
    return labels, clarity


def around(centers: Doubles2, rows: Doubles2) -> Partition:
    """Each of the (n, d) rows goes to the nearest of the (k, d) centres."""
    return filled(*nearest(packed(rows), centers, len(rows)), len(centers))
