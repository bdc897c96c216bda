"""The stages of INJW: the Nyström blocks of a cosine similarity, then affinity propagation."""

from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.baselines.partitions import Partition, Partitions, around, gathered
from ifsce.pipeline.baselines.points import Points
from ifsce.pipeline.clustering.affinity_propagation import exemplars
from ifsce.pipeline.clustering.kmeans import group_means, kmeans, squared_distances
from ifsce.pipeline.clustering.spectral import embed
from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Singles2, Unsigned, narrowed
from ifsce.pipeline.compiled.blas import one_thread
from ifsce.pipeline.paper.nystrom import Blocks
from ifsce.pipeline.pixels.color import LEAST_JND
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram

_SAMPLE = 0.01
# Two opposite corners of a box around each space.
_CORNERS = {"rgb": ((0, 0, 0), (255, 255, 255)), "lab": ((0, -128, -128), (100, 128, 128))}
_RANK = 4
# Affinity propagation is quadratic, so the rows are first gathered into this many.
_CANDIDATES = 64
# Eigenvectors all have unit length, so a weak one would raise colour noise to the rank of the main contrast.
_WEAKEST = 0.05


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


@recipe("cosine_blocks")
def cosine_blocks(points: Points, *, space: str, landmarks: int, seed: int) -> Cosine:
    """INJW's eq. 9. The landmarks are the points that 1% of the pixels fall on, up to `landmarks`.

    A colour's features are its offsets from two opposite corners of the space, so that greys differ and black
    is defined. They have rank 4. Four points that span them come first, so no sample can miss a colour.
    """
    low, high = _CORNERS[space]
    features = np.hstack([points.colors - low, high - points.colors])
    features /= np.sqrt((features**2).sum(axis=1, keepdims=True))
    arrivals = points.arrivals(seed)
    arrivals[_spanning(features)] = 0
    order = arrivals.argsort(kind="stable")
    count = min(np.count_nonzero(arrivals < _SAMPLE), landmarks)
    with one_thread():
        block = (features[order[:count]] @ features[order].T).astype(np.float32)
    return Cosine(narrowed(order, len(order)), block[:, :count].copy(), block[:, count:].copy())


@recipe("propagated")
def propagated(
    histogram: Histogram, points: Points, blocks: Cosine, *, k: int | None, max_k: int | None
) -> Partitions:
    """Affinity propagation on the embedding (INJW, steps 2 to 5). It finds up to `max_k` classes, or k."""

    def partition(row: int) -> Partition:
        rows = embed(*blocks.of(row), points.counts, k or _RANK, weakest=_WEAKEST)
        candidates, masses = rows, points.counts
        if len(rows) > _CANDIDATES:
            # A fixed seed, since the point of the method is a result that no start decides.
            groups = kmeans(rows, points.counts, _CANDIDATES, seed=0, restarts=1).labels
            candidates, masses = group_means(rows, points.counts, groups)
        fewest, most = min(k or 1, len(rows)), k or max_k or 1
        centers = candidates[exemplars(candidates, masses, fewest, most)]
        return around(centers, rows) if k else _told_apart(histogram, points, centers, rows)

    return gathered(histogram, points, blocks.pairs, map(partition, [0]))


def _spanning(features: Doubles2) -> Ints1:
    """Up to _RANK rows, each the one that those before it explain least."""
    left, chosen = features.copy(), np.empty(min(_RANK, len(features)), np.int64)
    for turn in range(len(chosen)):
        lengths = (left**2).sum(axis=1)
        row = chosen[turn] = lengths.argmax()
        if lengths[row] > 0:
            left -= (left * left[row]).sum(axis=1, keepdims=True) / lengths[row] * left[row]
    return chosen


def _told_apart(histogram: Histogram, points: Points, centers: Doubles2, rows: Doubles2) -> Partition:
    """Drop the smaller of the two closest classes, until all differ noticeably in colour.

    The embedding has no scale, so it spreads the noise of a blank image as widely as a photograph.
    """
    while True:
        labels, clarity = around(centers, rows)
        colors, pixels = histogram.merged(labels[points.of_unit])
        gaps = squared_distances(colors, colors)
        np.fill_diagonal(gaps, np.inf)
        if gaps.min() >= LEAST_JND:
            return labels, clarity
        closest = divmod(int(gaps.argmin()), len(centers))
        centers = np.delete(centers, min(closest, key=pixels.item), axis=0)
