"""Classes as weighted colours, called swatches, which vote on the class of any other colour."""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.clustering.kmeans import group_means, squared_distances
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Doubles2, Ints1
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.units.lattice import boxes

FARTHEST = 1000
"""No coordinate of a swatch is larger than this, either side of zero."""
_BOXES = 192
_SHARPENINGS = 8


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


def boxed(rgb: Bytes2, most: int = _BOXES) -> Ints1:
    """(n,): for each of these colours its box, from 0. Boxes are smaller where colours are many."""
    index = np.ones(len(rgb), np.uint16)
    boxes(rgb.reshape(-1), index, most)
    return index.astype(np.int64) - 1


def summarised(
    space: str, rgb: Bytes2, weights: Doubles1, labels: Ints1, *, blur: float, most: int = _BOXES
) -> Swatches:
    """A swatch for each class in each box of these (n, 3) colours. `labels` has all of 0..k-1.

    Their width is `blur` times the usual distance of a colour from its swatch.
    """
    box, points = boxed(rgb, most), in_space(rgb.astype(float), space)
    codes, groups = np.unique(labels * most + box, return_inverse=True)
    centers, masses = group_means(points, weights, groups)
    error = np.average(np.square(points - centers[groups]).sum(axis=1), weights=weights) ** 0.5
    owners, width = codes // most, max(blur * error, 0.5)
    weights = _sharpened(centers / width, masses, owners)
    return Swatches(space, centers, weights / weights.sum(), owners, width)


def _sharpened(points: Doubles2, masses: Doubles1, owners: Ints1) -> Doubles1:
    """Weights under which the vote at each swatch is nearer to the truth there. `points` are in widths.

    With the masses for weights, a large class would spill over a small one beside it.
    """
    near = (1 + squared_distances(points, points)) ** -4.0
    own, weights = near * (owners[:, None] == owners), masses.copy()
    for _ in range(_SHARPENINGS):
        weights *= np.sqrt((own @ (masses / (own @ weights))) / (near @ (masses / (near @ weights))))
    return weights
