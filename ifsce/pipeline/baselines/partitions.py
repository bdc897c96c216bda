"""The stages that divide the points into classes, once or several times, and the one that combines them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.affinity import exemplars, squared_distances
from ifsce.pipeline.arrays import Bytes1, Bytes2, Doubles2, Singles1
from ifsce.pipeline.baselines.blocks import RANK, Cosine, Gaussian, gaussian_blocks
from ifsce.pipeline.baselines.fits import Fits
from ifsce.pipeline.baselines.points import Points
from ifsce.pipeline.classes import Classes, classes, dark_to_light
from ifsce.pipeline.cmeans import fill_empty, nearest, packed
from ifsce.pipeline.histogram import Histogram
from ifsce.pipeline.kmeans import group_means, kmeans
from ifsce.pipeline.mcla import mcla
from ifsce.pipeline.spectral import embed

_RESTARTS = 8
# Affinity propagation is quadratic, so the rows are first gathered into this many.
_CANDIDATES = 64
# Eigenvectors all have unit length, so a weak one would raise colour noise to the rank of the main contrast.
_WEAKEST = 0.05
_NOTICEABLE = 285.0

_Partition = tuple[Bytes1, Singles1]
"""For each point, its class from 0 and how clearly it belongs there."""


@dataclass(frozen=True, eq=False)
class Partitions:
    pairs: NDArray[Any]
    """What sets each member apart: its m, (m1, m2), sigma or share of pixels sampled."""
    labels: Bytes2
    """(members, units): classes 1..k, from dark to light."""
    clarity: Singles1
    """(units,), in 0..1: the share of a unit's membership that its class holds, averaged over the members."""


def strongest(histogram: Histogram, points: Points, fits: Fits, *, most: int | None) -> Partitions:
    """Each point goes to its strongest fuzzy class, in each of the first `most` fits."""
    each = ((u.argmax(axis=0).astype(np.uint8), u.max(axis=0) / u.sum(axis=0)) for u in fits.values[:most])
    return _gathered(histogram, points, fits.pairs[:most], (_filled(*found, points.k) for found in each))


def spectral(histogram: Histogram, points: Points, blocks: Gaussian, *, seed: int) -> Partitions:
    """For each sigma, k-means on the embedding. Both count a point as all of its pixels."""

    def partition(row: int) -> _Partition:
        rows = embed(*blocks.of(row), points.counts, points.k)
        return _around(kmeans(rows, points.counts, points.k, seed=seed, restarts=_RESTARTS).centers, rows)

    return _gathered(histogram, points, blocks.pairs, map(partition, range(len(blocks.pairs))))


def exact_spectral(histogram: Histogram, points: Points, *, sigma: float | None, seed: int) -> Partitions:
    """The same, with every point a landmark."""
    blocks = gaussian_blocks(points, sigma=sigma, scales=[1.0], landmarks=None, seed=seed)
    return spectral(histogram, points, blocks, seed=seed)


def propagated(
    histogram: Histogram, points: Points, blocks: Cosine, *, k: int | None, max_k: int | None
) -> Partitions:
    """Affinity propagation on the embedding (INJW, steps 2 to 5). It finds up to `max_k` classes, or k."""

    def partition(row: int) -> _Partition:
        rows = embed(*blocks.of(row), points.counts, k or RANK, weakest=_WEAKEST)
        candidates, masses = rows, points.counts
        if len(rows) > _CANDIDATES:
            # A fixed seed, since the point of the method is a result that no start decides.
            groups = kmeans(rows, points.counts, _CANDIDATES, seed=0, restarts=1).labels
            candidates, masses = group_means(rows, points.counts, groups)
        fewest, most = min(k or 1, len(rows)), k or max_k or 1
        centers = candidates[exemplars(candidates, masses, fewest, most)]
        return _around(centers, rows) if k else _told_apart(histogram, points, centers, rows)

    return _gathered(histogram, points, blocks.pairs, map(partition, [0]))


def consensus(histogram: Histogram, points: Points, members: Partitions, *, seed: int) -> Classes:
    """MCLA, which leaves a lone member as it is. Confidence is the members' agreement times their clarity."""
    if points.k == 0:
        return classes(histogram, np.empty(0, np.int64), np.empty(0), mxb=np.inf, mpbm=np.inf)
    k, counts = int(members.labels.max()), histogram.counts.astype(float)
    groups, agreement = mcla(members.labels.astype(np.int64), counts, k, seed=seed)
    centers, pixels = group_means(points.colors[points.of_unit], counts, groups)
    mxb, mpbm = points.indices(centers[pixels > 0])
    return classes(histogram, groups, agreement * members.clarity, mxb=mxb, mpbm=mpbm)


def _gathered(
    histogram: Histogram, points: Points, keys: NDArray[Any], partitions: Iterable[_Partition]
) -> Partitions:
    """`partitions` is lazy, and is left alone if the image has no points."""
    labels = np.empty((len(keys), len(points.of_unit)), np.uint8)
    clarity = np.zeros(len(points.of_unit), np.float32)
    for row, (groups, clear) in enumerate(partitions if points.k else ()):
        labels[row] = dark_to_light(histogram, groups.astype(np.int64)[points.of_unit])[0]
        clarity += clear[points.of_unit]
    return Partitions(keys, labels, clarity / np.float32(len(keys)))


def _filled(labels: Bytes1, clarity: Singles1, k: int) -> _Partition:
    fill_empty(labels, clarity, k)
    return labels, clarity


def _around(centers: Doubles2, rows: Doubles2) -> _Partition:
    return _filled(*nearest(packed(rows), centers, len(rows)), len(centers))


def _told_apart(histogram: Histogram, points: Points, centers: Doubles2, rows: Doubles2) -> _Partition:
    """Drop the smaller of the two closest classes, until all differ noticeably in colour.

    The embedding has no scale, so it spreads the noise of a blank image as widely as a photograph.
    """
    while True:
        labels, clarity = _around(centers, rows)
        colors, pixels = histogram.merged(labels[points.of_unit])
        gaps = squared_distances(colors, colors)
        np.fill_diagonal(gaps, np.inf)
        if gaps.min() >= _NOTICEABLE:
            return labels, clarity
        closest = divmod(int(gaps.argmin()), len(centers))
        centers = np.delete(centers, min(closest, key=pixels.item), axis=0)
