"""How sure the default is of each unit's class, and how far each class's area might be off."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Doubles2, Ints1, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.energy.graph import AREA, DEGREE, Graph, gather

# Added to the shares of contacts and of members, so that neither rules a class out alone.
_ANY_CONTACT, _ANY_VOTE = 0.02, 1.0


def doubt(
    graph: Graph, labels: Ints1, metric: Doubles2, members: Bytes2, k: int
) -> tuple[Doubles1, Doubles2]:
    """Each unit's confidence, (units,), and a low and a high share of the image for each class, (k, 2).

    `labels` has all of 0..k-1, and `members` is (members, units), from 1 to at most k. A unit's support for
    a class is the product of its membership in `metric`, the share of its contacts that lead there, and the
    share of members that put it there. Its confidence is its own class's share of the support.

    The bounds are the ends of the interval of memberships for fuzzifiers from 1, which gives the labels, to
    2. They are widened to hold the class's area in every member.
    """
    return _doubt(graph.points, graph.edges, labels, metric, members, k)


@helper
def _votes(points: Singles2, labels: Ints1, members: Bytes2, bounds: Doubles2) -> Doubles2:
    """(k, units): the share of members, each of whose classes counts for the one that it overlaps most.

    `bounds` is widened to hold each member's areas.
    """
    k, n = len(bounds), len(labels)
    votes, nearest = np.zeros((k, n)), np.zeros(k + 1, np.int64)
    for member in members:
        overlap, sizes = np.zeros((k + 1, k)), np.zeros(k)
        for unit in range(n):
            overlap[member[unit], labels[unit]] += points[AREA, unit]
        for own in range(k + 1):
            for group in range(k):
                if group == 0 or overlap[own, group] > overlap[own, nearest[own]]:
                    nearest[own] = group
        for unit in range(n):
            votes[nearest[member[unit]], unit] += 1 / len(members)
            sizes[nearest[member[unit]]] += points[AREA, unit]
        for group in range(k):
            bounds[group, 0] = min(bounds[group, 0], sizes[group])
            bounds[group, 1] = max(bounds[group, 1], sizes[group])
    return votes


@kernel
def _doubt(
    points: Singles2, edges: Singles2, labels: Ints1, metric: Doubles2, members: Bytes2, k: int
) -> tuple[Doubles1, Doubles2]:
    n, classes = len(labels), np.zeros((AREA + 1, k))
    near = gather(points, edges, labels, classes)
    # Edges leave out the contacts within a unit.
    for unit in range(n):
        near[labels[unit], unit] += max(points[AREA, unit] - points[DEGREE, unit], 0)

    memberships, totals, bounds = np.empty((k, n)), np.zeros(n), np.zeros((k, 2))
    for group in range(k):
        for unit in range(n):
            distance = 1e-9
            for i in range(3):
                along = points[i, unit] - classes[i, group]
                for j in range(3):
                    distance += metric[i, j] * along * (points[j, unit] - classes[j, group])
            memberships[group, unit] = 1 / distance
            totals[unit] += 1 / distance
    for group in range(k):
        for unit in range(n):
            share = points[AREA, unit] * memberships[group, unit] / totals[unit]
            bounds[group, 0] += share if labels[unit] == group else 0
            bounds[group, 1] += points[AREA, unit] if labels[unit] == group else share

    votes, confidence = _votes(points, labels, members, bounds), np.empty(n)
    for unit in range(n):
        spare, total = _ANY_CONTACT * max(points[AREA, unit], points[DEGREE, unit]), 0.0
        for group in range(k):
            contact, vote = near[group, unit] + spare, votes[group, unit] + _ANY_VOTE
            support = memberships[group, unit] * contact * vote
            total += support
            if group == labels[unit]:
                confidence[unit] = support
        confidence[unit] /= total
    return confidence, bounds
