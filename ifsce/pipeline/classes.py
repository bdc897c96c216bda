"""The record in which every method ends."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.clustering.kmeans import average_into, group_count, group_means
from ifsce.pipeline.compiled.arrays import (
    Bytes1,
    Bytes2,
    Doubles1,
    Doubles2,
    Ints1,
    Ints2,
    Singles1,
    Singles2,
    Unsigned,
    narrowed,
)
from ifsce.pipeline.compiled.kernels import kernel

# Rec. 601.
LUMA = (0.299, 0.587, 0.114)


class Units(Protocol):
    """Sets of pixels that share a label, such as those of a Histogram."""

    @property
    def colors(self) -> Singles2 | Doubles2:
        """(units, 3): mean RGB, as clustered."""

    @property
    def shown(self) -> Singles2 | Doubles2:
        """(units, 3): mean RGB, as shown."""

    @property
    def counts(self) -> Ints1:
        """(units,): pixels."""


@dataclass(frozen=True, eq=False)
class Classes:
    labels: Unsigned
    """(units,): classes 1..k without gaps, from dark to light."""
    confidence: Singles1
    """(units,), in 0..1."""
    colors: Bytes2
    """(k, 3): the mean colour of each class's pixels, as they are shown."""
    pixels: Ints1
    """(k,)."""
    summary: Doubles1
    """(3,): the mean confidence over pixels, MXB and MPBM. An undefined index is infinite."""
    bounds: Ints2
    """(k, 2): a low and a high count of each class's pixels, on either side of `pixels`."""
    warning: Bytes1 = field(default_factory=lambda: np.empty(0, np.uint8), kw_only=True)
    """`reason`, in UTF-8, since a record holds only arrays."""

    @property
    def reason(self) -> str:
        """Why the labels may be wrong, where a plain check can tell, or else ""."""
        return self.warning.tobytes().decode()

    def doubted(self, reason: str, share: float) -> Self:
        """The same with a reason, and with this share of its confidence."""
        return replace(
            self,
            confidence=self.confidence * np.float32(share),
            summary=self.summary * (share, 1, 1),
            warning=np.frombuffer(reason.encode(), np.uint8),
        )


def classes(
    units: Units,
    groups: Ints1,
    confidence: Doubles1,
    *,
    mxb: float,
    mpbm: float,
    bounds: Doubles2 | None = None,
    reason: str = "",
) -> Classes:
    """The classes for any grouping of the units. `groups` is (units,), from 0, and may have gaps.

    `bounds` is (groups, 2), in pixels. By default they follow from the confidence, by `doubt_bounds`.
    """
    counts = units.counts.astype(float)
    labels, order, colors, pixels = ranked(units.shown.astype(float), counts, groups.astype(np.int64))
    if bounds is None:
        bounds = doubt_bounds(groups, units.counts, confidence, int(groups.max(initial=-1)) + 1)
    total = sum(areas := pixels.tolist())
    counted = [
        (min(max(round(low), 0), area), min(max(round(high), area), total))
        for area, (low, high) in zip(areas, bounds.take(order, axis=0).tolist(), strict=True)
    ]
    return Classes(
        labels=narrowed(labels, len(pixels)),
        confidence=confidence.astype(np.float32),
        colors=colors,
        pixels=pixels,
        summary=np.array([(confidence * counts).sum() / max(total, 1), mxb, mpbm]),
        bounds=np.array(counted, np.int64).reshape(-1, 2),
        warning=np.frombuffer(reason.encode(), np.uint8),
    )


def undivided(units: Units, reason: str = "") -> Classes:
    """One sure class, or none if there are no units."""
    count = len(units.counts)
    return classes(units, np.zeros(count, np.int64), np.ones(count), mxb=np.inf, mpbm=np.inf, reason=reason)


def doubt_bounds(groups: Ints1, counts: Ints1, confidence: Doubles1, k: int) -> Doubles2:
    """(k, 2), in pixels. `groups`, `counts` and `confidence` are (units,), and groups count from 0.

    A group may lose the share of each unit that is in doubt. The other groups may gain it, each in
    proportion to its size.
    """
    pixels = np.bincount(groups, counts, k)
    others = pixels.sum() - pixels
    doubt = np.bincount(groups, counts * (1 - confidence), k) * (others > 0)
    offered = doubt / np.maximum(others, 1)
    return np.array([pixels - doubt, pixels * (1 + offered.sum() - offered)]).T.copy()


def dark_to_light(units: Units, groups: Ints1) -> Ints1:
    """(units,): each one's group, numbered as in `Classes`."""
    return ranked(units.shown.astype(float), units.counts.astype(float), groups)[0]


def merged_as_shown(units: Units, groups: NDArray[Any]) -> tuple[Doubles2, Doubles1]:
    """`merged_units`, in the colours that are shown."""
    return group_means(units.shown.astype(float), units.counts.astype(float), groups.astype(np.int64))


def merged_units(units: Units, groups: NDArray[Any]) -> tuple[Doubles2, Doubles1]:
    """The mean RGB and the pixels of each group of units. `groups` is (units,), from 0."""
    return group_means(units.colors.astype(float), units.counts.astype(float), groups.astype(np.int64))


@kernel
def ranked(colors: Doubles2, counts: Doubles1, groups: Ints1) -> tuple[Ints1, Ints1, Bytes2, Ints1]:
    """Each unit's class, from 1; then for each class its group, its rounded colour and its pixels."""
    count, k = group_count(groups), 0
    means, masses = np.empty((count, 3)), np.empty(count)
    average_into(colors, counts, groups, means, masses)
    lightness, numbers = np.zeros(count), np.zeros(count, np.int64)
    for group in range(count):
        for channel in range(3):
            lightness[group] += LUMA[channel] * np.rint(means[group, channel])
    order, rounded, pixels = (
        np.empty(count, np.int64),
        np.empty((count, 3), np.uint8),
        np.empty(count, np.int64),
    )
    for group in range(count):
        if masses[group] > 0:
            rank = 0
            for other in range(count):
                rank += masses[other] > 0 and (lightness[other], other) < (lightness[group], group)
            numbers[group], order[rank], pixels[rank], k = rank + 1, group, masses[group], k + 1
            for channel in range(3):
                rounded[rank, channel] = np.rint(means[group, channel])
    labels = np.empty(len(groups), np.int64)
    for unit in range(len(groups)):
        labels[unit] = numbers[groups[unit]]
    return labels, order[:k], rounded[:k], pixels[:k]
