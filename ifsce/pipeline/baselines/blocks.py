"""The stages that sample landmarks, for the Nyström blocks of a Gaussian or a cosine similarity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.affinity import squared_distances
from ifsce.pipeline.arrays import Doubles1, Doubles2, Ints1, Singles2, Unsigned, narrowed
from ifsce.pipeline.baselines.points import Points
from ifsce.pipeline.linalg import product
from ifsce.pipeline.nystrom import Blocks

_SAMPLE = 0.01
# The automatic sigma, as a share of the spread of the colours.
_SIGMA = 1 / 3
# Similarities stay above exp(-60), so that the graph is connected and float32 never denormal.
_LEAST_EXPONENT = -60.0
# Two opposite corners of a box around each space.
_CORNERS = {"rgb": ((0, 0, 0), (255, 255, 255)), "lab": ((0, -128, -128), (100, 128, 128))}
RANK = 4
"""Of the cosine similarity."""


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


@dataclass(frozen=True, eq=False)
class Cosine:
    order: Unsigned
    """(points,): the landmarks, then the rest."""
    a: Singles2
    """(landmarks, landmarks)."""
    b: Singles2
    """(landmarks, rest)."""

    # The one key of `Result.nystrom`.
    pairs = np.array([_SAMPLE])

    def of(self, row: int) -> Blocks:
        return Blocks(self.a, self.b, self.order.astype(np.int64))


def gaussian_blocks(
    points: Points, *, sigma: float | None, scales: Sequence[float], landmarks: int | None, seed: int
) -> Gaussian:
    """The kernel at each multiple of sigma. The landmarks are the first points that random pixels fall on.

    There are never fewer landmarks than classes. Without `landmarks`, every point is one.
    """
    order, count = np.arange(len(points.counts)), len(points.counts)
    if landmarks:
        order, count = _arrivals(points, seed).argsort(kind="stable"), max(landmarks, points.k)
    colors, sigmas = points.colors[order], np.multiply(scales, sigma or _SIGMA * points.spread)
    return Gaussian(sigmas, narrowed(order, len(order)), colors[:count], colors[count:])


def cosine_blocks(points: Points, *, space: str, landmarks: int, seed: int) -> Cosine:
    """INJW's eq. 9. The landmarks are the points that 1% of the pixels fall on, up to `landmarks`.

    A colour's features are its offsets from two opposite corners of the space, so that greys differ and black
    is defined. They have rank 4. Four points that span them come first, so no sample can miss a colour.
    """
    low, high = _CORNERS[space]
    features = np.hstack([points.colors - low, high - points.colors])
    features /= np.sqrt((features**2).sum(axis=1, keepdims=True))
    arrivals = _arrivals(points, seed)
    arrivals[_spanning(features)] = 0
    order = arrivals.argsort(kind="stable")
    count = min(np.count_nonzero(arrivals < _SAMPLE), landmarks)
    block = product(features[order[:count]], features[order].T).astype(np.float32)
    return Cosine(narrowed(order, len(order)), block[:, :count].copy(), block[:, count:].copy())


def _arrivals(points: Points, seed: int) -> Doubles1:
    """(n,): the share of the pixels that a random sample has drawn when it first falls on each point."""
    return np.random.default_rng(seed).exponential(size=len(points.counts)) / points.counts


def _spanning(features: Doubles2) -> Ints1:
    """Up to RANK rows, each the one that those before it explain least."""
    left, chosen = features.copy(), np.empty(min(RANK, len(features)), np.int64)
    for turn in range(len(chosen)):
        lengths = (left**2).sum(axis=1)
        row = chosen[turn] = lengths.argmax()
        if lengths[row] > 0:
            left -= (left * left[row]).sum(axis=1, keepdims=True) / lengths[row] * left[row]
    return chosen
