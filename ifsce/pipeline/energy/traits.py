"""What a person would check of a partition: whether its classes differ, hang together and meet at edges."""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Singles2
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.energy.colors import AREA
from ifsce.pipeline.energy.graph import Graph, contacts_by_group

LEAST_STEP = 0.3
"""A smaller step across a border is a cut through a gradient."""
# Fewer contacts than this share are no border.
_STRAY = 1e-4


class Traits(NamedTuple):
    """Each is (k,). The last four are against the other class for which they are least."""

    area: Doubles1
    """As a share of the image."""
    thinness: Doubles1
    """The share of the class's contacts that leave it."""
    step: Doubles1
    """The mean change of colour across the border, as a share of the change between the means."""
    gap: Doubles1
    """The squared distance between the means."""
    separation: Doubles1
    """That distance, over the mean of the two standard deviations along it.

    Halving a Gaussian gives 2.7, and halving a flat distribution 3.5.
    """
    contrast: Doubles1
    """The same over their pooled deviation, in which a few objects of varied colours count little."""


def traits(graph: Graph, labels: Ints1, k: int, colors: Singles2, grain: float = 1e-6) -> Traits:
    """`labels` is (units,), with all of 0..k-1, and `colors` is (units, 3), in any space.

    `grain` is the variance within the units, taken to be the same in every class and direction.
    """
    return Traits(*_traits(colors, graph.points, contacts_by_group(graph.edges, labels, k), labels, grain))


@kernel
def _traits(colors: Singles2, points: Singles2, near: Singles2, labels: Ints1, grain: float) -> Doubles2:
    k, n = near.shape
    found, means, covariances = np.zeros((6, k)), np.zeros((k, 3)), np.zeros((k, 3, 3))
    # For each class and each other: the sum of its colours along their border, and that border's length.
    rims = np.zeros((k, k, 4))
    for unit in range(n):
        own, area = np.uint64(labels[unit]), np.float64(points[AREA, unit])
        found[0, own] += area
        for i in range(3):
            means[own, i] += area * colors[unit, i]
            for j in range(3):
                covariances[own, i, j] += area * colors[unit, i] * colors[unit, j]
        for other in range(k):
            for i in range(4):
                rims[own, other, i] += np.float64(near[other, unit]) * (colors[unit, i] if i < 3 else 1.0)
    for one in range(k):
        for i in range(3):
            means[one, i] /= found[0, one]
        for i in range(3):
            for j in range(3):
                moment = covariances[one, i, j] / found[0, one]
                covariances[one, i, j] = moment - means[one, i] * means[one, j] + grain * (i == j)

    for one in range(k):
        step, least_gap, separation, contrast = 1.0, np.inf, np.inf, np.inf
        for other in range(k):
            if other == one:
                continue
            gap = change = own_spread = other_spread = 0.0
            for i in range(3):
                apart = means[one, i] - means[other, i]
                gap += apart * apart
                change += apart * (rims[one, other, i] - rims[other, one, i])
                for j in range(3):
                    own_spread += apart * covariances[one, i, j] * (means[one, j] - means[other, j])
                    other_spread += apart * covariances[other, i, j] * (means[one, j] - means[other, j])
            deviations, length = np.sqrt(own_spread) + np.sqrt(other_spread), rims[one, other, 3]
            found[1, one] += length / found[0, one]
            least_gap, separation = min(least_gap, gap), min(separation, 2 * gap / max(deviations, 1e-9))
            share = found[0, one] / (found[0, one] + found[0, other])
            contrast = min(
                contrast, gap / max(np.sqrt(share * own_spread + (1 - share) * other_spread), 1e-9)
            )
            if length > _STRAY and gap > 0:
                step = min(step, change / (length * gap))
        found[2, one], found[3, one], found[4, one], found[5, one] = step, least_gap, separation, contrast
    return found
