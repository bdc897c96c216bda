"""The stages of spectral clustering under a Gaussian kernel, exact or from sampled landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.baselines.partitions import Partition, Partitions, around, gathered
from ifsce.pipeline.baselines.points import Points
from ifsce.pipeline.clustering.kmeans import kmeans, squared_distances
from ifsce.pipeline.clustering.spectral import embed
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Singles2, Unsigned, narrowed
from ifsce.pipeline.paper.nystrom import Blocks
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram

# The automatic sigma, as a share of the spread of the colours.
_SIGMA = 1 / 3
# Similarities stay above exp(-60), so that the graph is connected and float32 never denormal.
_LEAST_EXPONENT = -60.0
_RESTARTS = 8


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The blocks follow from these at once, and would be twenty times their size for each sigma."""

    pairs: Doubles1
    """(widths,): sigma."""
    order: Unsigned
    """(points,): the landmarks, then the rest."""
    landmarks: Doubles2
    """(landmarks, 3): their colours."""
    rest: Doubles2
    """(rest, 3)."""

    def of(self, row: int) -> Blocks:
        """The blocks of eq. 4 for one sigma."""

        def similarity(colors: Doubles2) -> Singles2:
            exponents = squared_distances(self.landmarks, colors) / (-2 * self.pairs[row] ** 2)
            return np.asarray(np.exp(np.maximum(exponents, _LEAST_EXPONENT).astype(np.float32)))

        return Blocks(similarity(self.landmarks), similarity(self.rest), self.order.astype(np.int64))


@recipe("gaussian_blocks")
def gaussian_blocks(
    points: Points, *, sigma: float | None, scales: Sequence[float], landmarks: int | None, seed: int
) -> Gaussian:
    """The kernel at each multiple of sigma. The landmarks are the first points that random pixels fall on.

    There are never fewer landmarks than classes. Without `landmarks`, every point is one.
    """
    order, count = np.arange(len(points.counts)), len(points.counts)
    if landmarks:
        order, count = points.arrivals(seed).argsort(kind="stable"), max(landmarks, points.k)
    colors, sigmas = points.colors[order], np.multiply(scales, sigma or _SIGMA * points.spread)
    return Gaussian(sigmas, narrowed(order, len(order)), colors[:count], colors[count:])


@recipe("spectral")
def spectral(histogram: Histogram, points: Points, blocks: Gaussian, *, seed: int) -> Partitions:
    """For each sigma, k-means on the embedding. Both count a point as all of its pixels."""

    def partition(row: int) -> Partition:
        rows = embed(*blocks.of(row), points.counts, points.k)
        return around(kmeans(rows, points.counts, points.k, seed=seed, restarts=_RESTARTS).centers, rows)

    return gathered(histogram, points, blocks.pairs, map(partition, range(len(blocks.pairs))))


@recipe("exact_spectral")
def exact_spectral(histogram: Histogram, points: Points, *, sigma: float | None, seed: int) -> Partitions:
    """The same, with every point a landmark."""
    blocks = gaussian_blocks(points, sigma=sigma, scales=[1.0], landmarks=None, seed=seed)
    return spectral(histogram, points, blocks, seed=seed)
