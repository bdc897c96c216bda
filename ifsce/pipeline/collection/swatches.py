"""Classes as weighted colours, called swatches, which vote on the class of any other colour."""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.clustering.kmeans import kmeans
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Singles1, Singles2
from ifsce.pipeline.compiled.kernels import rare_kernel

FARTHEST = 1000
"""No coordinate of a swatch is larger than this, either side of zero."""
_SWATCHES, _LEAST_EACH = 192, 12


class Swatches(NamedTuple):
    """A swatch at the distance d gives its class the support weight / (1 + d^2 / width^2)^4."""

    space: str
    points: Doubles2
    """(n, 3), in `space`."""
    weights: Doubles1
    """(n,)."""
    owners: Ints1
    """(n,): the class of each, from 0, rising and without gaps."""
    width: float

    def vote(self, points: Doubles2) -> tuple[Singles2, Singles1]:
        """Each class's support (k, m) at these (m, 3) points, and their distances (m,) from a swatch."""
        axes = np.divide(points.T, self.width, dtype=np.float32, order="C")
        own = np.divide(self.points, self.width, dtype=np.float32, order="C")
        support, least = _vote(axes, own, self.weights.astype(np.float32), self.owners)
        return support, np.sqrt(least) * np.float32(self.width)


def summarised(space: str, points: Doubles2, weights: Doubles1, labels: Ints1) -> Swatches:
    """Swatches that stand for these labelled points. `labels` has all of 0..k-1."""
    k = int(labels.max()) + 1
    parts, error = [], 0.0
    for label in range(k):
        own, which = np.unique(points[labels == label], axis=0, return_inverse=True)
        masses = np.bincount(which.ravel(), weights[labels == label])
        found = kmeans(
            own, np.sqrt(masses), min(max(_SWATCHES // k, _LEAST_EACH), len(own)), seed=0, restarts=1
        )
        error += float(masses @ np.square(own - found.centers[found.labels]).sum(axis=1))
        parts.append((found.centers, np.bincount(found.labels, masses), np.full(len(found.centers), label)))
    centers, masses, owners = map(np.concatenate, zip(*parts, strict=True))
    return Swatches(
        space, centers, masses / masses.sum(), owners, max(2 * (error / weights.sum()) ** 0.5, 0.5)
    )


@rare_kernel
def _vote(axes: Singles2, swatches: Singles2, weights: Singles1, owners: Ints1) -> tuple[Singles2, Singles1]:
    count, one = axes.shape[1], np.float32(1)
    support, least = np.zeros((owners[-1] + 1, count), np.float32), np.full(count, np.inf, np.float32)
    for swatch in range(len(weights)):
        x, y, z, own = swatches[swatch, 0], swatches[swatch, 1], swatches[swatch, 2], support[owners[swatch]]
        weight = weights[swatch]
        for point in range(count):
            dx, dy, dz = axes[0, point] - x, axes[1, point] - y, axes[2, point] - z
            squared = dx * dx + dy * dy + dz * dz
            nearness = one / ((one + squared) * (one + squared))
            own[point] += weight * nearness * nearness
            least[point] = min(least[point], squared)
    return support, least
