"""Affinity propagation (Frey and Dueck; section 2.3 of the INJW paper) over weighted points."""

import numpy as np

from ifsce.pipeline.clustering.kmeans import squared_distances
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1
from ifsce.pipeline.compiled.kernels import kernel

DAMPING = 0.9
STEADY = 25
"""A run has converged when its exemplars have not changed for this many iterations."""
MAX_ITERATIONS = 400
_PRICE = 0.03
_MAX_RUNS = 10
# Two points that mirror each other would swap the part of exemplar for ever.
_TIE_BREAK = 1e-6


def exemplars(points: Doubles2, weights: Doubles1, fewest: int, most: int) -> Ints1:
    """The points that stand for the classes, `fewest` to `most` of them. `points` is (n, d), n >= fewest.

    A point's similarity to another is minus their squared distance, times its own share of the weight. The
    preference is minus the price of an exemplar, which starts at _PRICE times the mean squared distance. If
    the count is out of range, the price is bisected for the nearer end. A run that does not converge is never
    used. If none gives that count, the smallest set above it is pruned.
    """
    shares = weights / weights.sum()
    costs = squared_distances(points, points) * shares[:, None]
    price, too_cheap, too_dear = _PRICE * (costs * shares).sum(), 0.0, np.inf
    # This is where a price of zero converges.
    best = np.arange(len(points))
    for _ in range(_MAX_RUNS):
        found = propagate(-costs, -price)
        if len(found) > most:
            fewest, too_cheap = most, price
        if len(found) < fewest:
            too_dear = price
        elif len(found) <= len(best):
            best = found
        if fewest <= len(found) <= most or too_dear < too_cheap * 1.2:
            break
        price = price * 4 if too_dear == np.inf else np.sqrt(too_cheap * too_dear) or price / 4
    return _pruned(costs, best, most)


def _pruned(costs: Doubles2, chosen: Ints1, most: int) -> Ints1:
    """Drop the exemplar whose points lose least by going to their second choice, until `most` are left."""
    while len(chosen) > most:
        ranked = np.sort(costs[:, chosen], axis=1)
        losses = np.bincount(costs[:, chosen].argmin(axis=1), ranked[:, 1] - ranked[:, 0], len(chosen))
        chosen = np.delete(chosen, losses.argmin())
    return chosen


def propagate(similarity: Doubles2, preference: float) -> Ints1:
    """The exemplars for an (n, n) similarity, from each row to each column; none if they do not settle."""
    n = len(similarity)
    toward = np.array(similarity.T, order="C")
    np.fill_diagonal(toward, preference * (1 + _TIE_BREAK * np.arange(n)))
    return np.flatnonzero(_pass_messages(toward))


@kernel
def _pass_messages(similarity: Doubles2) -> Ints1:
    """1 for each exemplar. Matrices are [candidate, point], so that the search for maxima vectorises."""
    n = len(similarity)
    responsibility, availability = np.zeros((n, n)), np.zeros((n, n))
    first, second, chosen = np.empty(n), np.empty(n), np.zeros(n, np.int64)
    steady = 0
    for _ in range(MAX_ITERATIONS):
        for point in range(n):
            first[point] = second[point] = -np.inf
        for candidate in range(n):
            for point in range(n):
                offer = availability[candidate, point] + similarity[candidate, point]
                second[point] = max(second[point], min(first[point], offer))
                first[point] = max(first[point], offer)

        count, steady = 0, steady + 1
        for candidate in range(n):
            for point in range(n):
                offer = availability[candidate, point] + similarity[candidate, point]
                rival = second[point] if offer == first[point] else first[point]
                fresh = similarity[candidate, point] - rival
                responsibility[candidate, point] += (1 - DAMPING) * (fresh - responsibility[candidate, point])
            own, before = responsibility[candidate, candidate], availability[candidate, candidate]
            support = 0.0
            for point in range(n):
                support += max(responsibility[candidate, point], 0.0)
            support -= max(own, 0.0)
            for point in range(n):
                fresh = min(own + support - max(responsibility[candidate, point], 0.0), 0.0)
                availability[candidate, point] += (1 - DAMPING) * (fresh - availability[candidate, point])
            availability[candidate, candidate] = before + (1 - DAMPING) * (support - before)

            is_exemplar = int(availability[candidate, candidate] + own > 0)
            steady = steady if is_exemplar == chosen[candidate] else 1
            chosen[candidate] = is_exemplar
            count += is_exemplar
        if count and steady >= STEADY:
            return chosen
    return np.zeros(n, np.int64)
