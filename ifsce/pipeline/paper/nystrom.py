"""The stage that chooses the best pairs and builds the Nyström blocks of their similarities (eq. 14)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Singles2, Singles3, Unsigned, narrowed
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.paper.memberships import Memberships
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram


class Blocks(NamedTuple):
    a: Singles2
    """(landmarks, landmarks): the similarity among the landmarks."""
    b: Singles2
    """(landmarks, rest): the similarity from them to the other bins."""
    order: Ints1
    """(bins,): the landmarks, then the rest."""


@dataclass(frozen=True, eq=False)
class Nystrom:
    pairs: Doubles2
    """(chosen pairs, 2), in order of MXB."""
    order: Unsigned
    """(bins,): the landmarks, then the rest."""
    blocks: Singles3
    """(chosen pairs, landmarks, bins): [A B], with its columns in that order."""

    def of(self, row: int) -> Blocks:
        """The blocks of one pair."""
        block = self.blocks[row]
        return Blocks(block[:, : len(block)], block[:, len(block) :], self.order.astype(np.int64))


@recipe("nystrom")
def nystrom(histogram: Histogram, memberships: Memberships, *, best_pairs: int, landmarks: int) -> Nystrom:
    """Up to `landmarks` bins, every bin is a landmark. There are never fewer landmarks than classes."""
    chosen = memberships.chosen(best_pairs)
    _, k, bins = memberships.values.shape
    landmarks = min(max(landmarks, k), bins)
    order = np.arange(bins)
    if landmarks < bins:
        order = landmarks_first(histogram.merged(memberships.bins)[0], landmarks)
    blocks = _max_min(memberships.values.take(chosen, axis=0).take(order, axis=2), landmarks)
    return Nystrom(memberships.pairs.take(chosen, axis=0), narrowed(order, bins), blocks)


def landmarks_first(points: Doubles2, count: int) -> Ints1:
    """Order (n, d) points so that the first `count` cover them: each is the farthest from those before it."""
    nearest = np.full(len(points), np.inf)
    for _ in range(count):
        farthest = nearest.argmax()
        nearest = np.minimum(nearest, ((points - points[farthest]) ** 2).sum(axis=1))
        nearest[farthest] = -1
    return np.argsort(nearest >= 0, kind="stable")


@kernel
def _max_min(memberships: Singles3, landmarks: int) -> Singles3:
    """Eq. 14, from the first `landmarks` points to all: the most that two points share of any one class."""
    fits, k, n = memberships.shape
    similarity = np.zeros((fits, landmarks, n), np.float32)
    for fit in range(fits):
        for landmark in range(landmarks):
            for cluster in range(k):
                own = memberships[fit, cluster, landmark]
                for point in range(n):
                    shared = min(own, memberships[fit, cluster, point])
                    similarity[fit, landmark, point] = max(similarity[fit, landmark, point], shared)
    return similarity
