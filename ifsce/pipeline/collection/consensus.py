"""Matching the members' classes, called parts, into shared ones.

The parts vote on which class each box of colours has, and each then joins the class that it agrees with best,
in turns. Several parts of an image may join one class, so an image that lacks a class does not invent it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.clustering.kmeans import group_means, kmeans_runs, squared_distances
from ifsce.pipeline.collection.members import Pool
from ifsce.pipeline.collection.swatches import boxed
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Doubles2, Ints1
from ifsce.pipeline.pixels.color import in_space

_MEMBER_STARTS, _MEAN_STARTS, _ROUNDS = 16, 8, 10
# A class's votes are divided by this power of their sum. IoU counts a small class as much as a large one.
_BALANCE = 0.4
_STRAYING, _CONTRAST_POWER = 0.5, 1.5
# Automatic k takes one more class if that ends this much confusion; or if it adds less than that, and the
# classes stay apart by this share of the usual gap within an image.
_WORTH = 0.03
_APART = 0.75


class Consensus(NamedTuple):
    matches: Ints1
    """(parts,): the shared class of each, from 0 without gaps."""
    says: Doubles1
    """(parts,): how much the votes of each count."""
    cost: float
    """The sum over parts of gap^2 x (1 - r) + STRAYING x d^2.

    The gap is the distance to the image's next part, so the halves of a class that was cut in two count for
    little. r is the part's correlation with its class within the image, and d its distance from the class.
    """
    confusion: float
    """In 0..1: how far two parts of an image get the same classes, as a mean that favours unlike parts."""


class Ballot:
    """How much of each part lies in each box of colours. `rgb` is the pool's pixels."""

    def __init__(self, rgb: Bytes2, pool: Pool, space: str) -> None:
        boxes, self._owners = boxed(rgb), pool.owners
        size = int(boxes.max()) + 1
        cells = np.bincount(pool.parts * size + boxes, pool.weights, len(pool.owners) * size)
        self._votes = cells.reshape(-1, size)
        self._firsts = np.flatnonzero(np.diff(pool.owners, prepend=-1))
        means, self._areas = group_means(rgb.astype(float), pool.weights, pool.parts)
        self._means = in_space(means, space)

        gaps = np.sqrt(squared_distances(self._means, self._means))
        gaps[(pool.owners[:, None] != pool.owners) | np.eye(len(gaps), dtype=bool)] = np.inf
        self._gaps = np.nan_to_num(gaps.min(axis=1), posinf=0) + 1e-6
        self._pairs = np.nonzero(np.isfinite(gaps))
        contrasts = gaps[self._pairs] ** _CONTRAST_POWER + 1e-9
        self._contrasts = contrasts / contrasts.sum()

    def consensus(self, k: int, seed: int) -> Consensus:
        """The best from many starts. It has k classes, or as many as the parts have colours."""
        k = min(k, len(np.unique(self._means, axis=0)))
        starts = {
            start.tobytes(): start for start in self._starts(k, seed) if np.bincount(start, minlength=k).all()
        }
        return min((self._settled(start, k) for start in starts.values()), key=lambda each: each.cost)

    def grown(self, found: Consensus, most: int, seed: int) -> Consensus:
        """With as many more classes as the members call for, up to `most` in all."""
        for k in range(int(found.matches.max()) + 2, most + 1):
            finer = self.consensus(k, seed)
            centers = group_means(self._means, finer.says * self._gaps, finer.matches)[0]
            closest = np.sqrt(squared_distances(centers, centers)[np.triu_indices(len(centers), 1)])
            is_apart = len(centers) == k and closest.min() > _APART * np.median(self._gaps)
            if finer.confusion > found.confusion + (_WORTH if is_apart else -_WORTH):
                break
            found = finer
        return found

    def _starts(self, k: int, seed: int) -> Iterator[Ints1]:
        """From single members; from k-means on the parts; and from each part's rank in its image."""
        whole = np.flatnonzero(np.bincount(self._owners) == k)
        for first in self._firsts[whole[:_MEMBER_STARTS]]:
            yield squared_distances(self._means, self._means[first : first + k]).argmin(axis=1)
        yield from kmeans_runs(self._means, self._gaps, k, seed=seed, restarts=_MEAN_STARTS)[0]
        yield np.minimum(np.arange(len(self._owners)) - self._firsts[self._owners], k - 1)

    def _settled(self, matches: Ints1, k: int) -> Consensus:
        """It stops before any class would lose its last part."""
        parts, areas, says = np.arange(len(matches)), self._areas[:, None], np.ones(len(matches))
        for turn in range(_ROUNDS):
            tally = (np.eye(k)[matches].T * says) @ self._votes
            winners = (tally / tally.sum(axis=1, keepdims=True) ** _BALANCE).argmax(axis=0)
            both: Doubles2 = self._votes @ np.eye(k)[winners]
            covered = np.add.reduceat(both, self._firsts)[self._owners]
            # The share of the part that the class holds, times their IoU.
            best = (both * both / (areas + covered - both)).argmax(axis=1)
            is_last = (turn and (best == matches).all()) or not np.bincount(best, minlength=k).all()
            matches = matches if is_last else best
            says = both[parts, matches] / self._areas + 1e-3
            if is_last:
                break
        return Consensus(matches, says, self._cost(matches, says, both), self._confusion(both))

    def _cost(self, matches: Ints1, says: Doubles1, both: Doubles2) -> float:
        """`both` is (parts, k): the share of its image that a part has in common with each class."""
        own = np.arange(len(matches)), matches
        covered = np.add.reduceat(both, self._firsts)[self._owners][own]
        spread = np.sqrt((self._areas * (1 - self._areas) * covered * (1 - covered)).clip(1e-18))
        correlations = ((both[own] - self._areas * covered) / spread).clip(0, 1)
        strays = self._means - group_means(self._means, says, matches)[0][matches]
        return float(self._gaps**2 @ (1 - correlations) + _STRAYING * np.square(strays).sum())

    def _confusion(self, both: Doubles2) -> float:
        ones, others = (both[parts] / self._areas[parts, None] for parts in self._pairs)
        return float(np.minimum(ones, others).sum(axis=1) @ self._contrasts)


def balanced(pool: Pool, found: Consensus) -> tuple[Ints1, Doubles1]:
    """The class of each of the pool's pixels, and the weight of its vote."""
    labels, weights = found.matches[pool.parts], pool.weights * found.says[pool.parts]
    return labels, weights / np.bincount(labels, weights)[labels] ** _BALANCE
