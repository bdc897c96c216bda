"""How sure the default is of each unit's class, and how far each class's area might be off."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints2, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.energy.colors import AREA, DEGREE, WEIGHT
from ifsce.pipeline.energy.descent import Descents
from ifsce.pipeline.energy.graph import Graph, contacts_by_group

# A partition with this much more energy than the best has 1/e of its say.
_TIE = 0.03
# Rivals that have less of the say than this leave the bounds alone.
_HEARD = 0.1
# Added to the share of contacts, so that it rules no class out alone.
_ANY_CONTACT = 0.02
# Most pixels are sure even in a bad mask. This power of the mean spreads images over the scale, as IoU does.
_SEVERITY = 5


def doubt(graph: Graph, rivals: Descents, k: int) -> tuple[Doubles1, Doubles2]:
    """Each unit's confidence, (units,), and a low and a high share of the image for each class, (k, 2).

    `rivals` are different partitions of the units, from the least energy. The first is the result.

    A unit's support for a class is its membership, times the share of its contacts that lead there, over
    the root of the class's area, since a large class is met more often by chance. It is as *sure* as its own
    class's share of the support, times the rivals' say for that class. Its confidence is that, times a power
    of how sure the image is: the mean of the means by pixel and by class.

    The bounds are the ends of the interval of memberships for fuzzifiers from 1, which gives the labels, to
    2. They are widened to hold the class's area in each rival that nearly ties.
    """
    near = contacts_by_group(graph.edges, rivals.labels[0], k)
    return _doubt(graph.points, near, rivals.labels, rivals.energy, rivals.metric[0])


@helper
def _agreement(points: Singles2, rivals: Ints2, energy: Doubles1, bounds: Doubles2) -> Doubles1:
    """(units,): the say of the rivals that agree. Their classes pair off with the result's, by falling IoU.

    `bounds` is widened to hold their areas.
    """
    k, labels = len(bounds), rivals[0]
    agreement, partner = np.zeros(len(labels)), np.zeros(k, np.int64)
    says, total = np.empty(len(rivals)), 0.0
    for row in range(len(rivals)):
        says[row] = np.exp((energy[0] - energy[row]) / _TIE)
        total += says[row]
    for row in range(len(rivals)):
        says[row] /= total
        # The last row and column hold the sums, which are set to zero for a class that has its partner.
        rival, shared = rivals[row], np.zeros((k + 1, k + 1))
        for unit in range(len(labels)):
            shared[rival[unit], labels[unit]] += points[AREA, unit]
            shared[rival[unit], k] += points[AREA, unit]
            shared[k, labels[unit]] += points[AREA, unit]
        for _ in range(k):
            best, theirs, ours = -1.0, 0, 0
            for i in range(k):
                for j in range(k):
                    if shared[i, k] > 0 and shared[k, j] > 0:
                        iou = shared[i, j] / (shared[i, k] + shared[k, j] - shared[i, j])
                        if iou > best:
                            best, theirs, ours = iou, i, j
            if says[row] >= _HEARD:
                bounds[ours, 0] = min(bounds[ours, 0], shared[theirs, k])
                bounds[ours, 1] = max(bounds[ours, 1], shared[theirs, k])
            partner[theirs], shared[theirs, k], shared[k, ours] = ours, 0, 0
        for unit in range(len(labels)):
            agreement[unit] += says[row] * (partner[rival[unit]] == labels[unit])
    return agreement


@kernel
def _doubt(
    points: Singles2, near: Singles2, rivals: Ints2, energy: Doubles1, metric: Doubles2
) -> tuple[Doubles1, Doubles2]:
    (k, n), labels = near.shape, rivals[0]
    sums, bounds, sure, closeness = np.zeros((k, AREA + 1)), np.zeros((k, 2)), np.empty(n), np.empty(k)
    for unit in range(n):
        for field in range(AREA + 1):
            sums[labels[unit], field] += points[field, unit] * (
                points[WEIGHT, unit] if field < WEIGHT else 1.0
            )
    for group in range(k):
        for axis in range(3):
            sums[group, axis] /= sums[group, WEIGHT]

    for unit in range(n):
        own, area, total, support = labels[unit], points[AREA, unit], 0.0, 0.0
        for group in range(k):
            distance = 1e-9
            for i in range(3):
                along = points[i, unit] - sums[group, i]
                for j in range(3):
                    distance += metric[i, j] * along * (points[j, unit] - sums[group, j])
            closeness[group] = 1 / distance
            total += 1 / distance
        # Edges leave out the contacts within a unit.
        contacts = max(area, points[DEGREE, unit])
        for group in range(k):
            share = area * closeness[group] / total
            bounds[group, 0] += share if group == own else 0
            bounds[group, 1] += area if group == own else share
            touching = near[group, unit] + (contacts - points[DEGREE, unit]) * (group == own)
            closeness[group] *= (touching + _ANY_CONTACT * contacts) / np.sqrt(sums[group, AREA])
            support += closeness[group]
        sure[unit] = closeness[own] / support

    agreement, mean = _agreement(points, rivals, energy, bounds), 0.0
    for unit in range(n):
        sure[unit] *= agreement[unit]
        mean += sure[unit] * points[AREA, unit] * (1 + 1 / (k * sums[labels[unit], AREA])) / 2
    for unit in range(n):
        sure[unit] = min(sure[unit] * mean**_SEVERITY, 1.0)
    return sure, bounds
