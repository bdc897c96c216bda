"""What the images of a collection share: their classes' colours, and how far those move between images.

In one image, class j lies at its centre, scaled by that image's light, plus a drift of its own. The light is
three gains, which all classes share. In CIELAB they scale the cube roots of X, Y and Z, as a change of
illuminant does.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ifsce.pipeline.compiled.arrays import Doubles3

Triple = tuple[float, ...]

# From the cube roots of X, Y and Z to L + 16, a and b.
_TO_LAB = np.array([[0.0, 116.0, 0.0], [500.0, -500.0, 0.0], [0.0, 200.0, -200.0]])
_FROM_LAB = np.array([[1 / 116, 1 / 500, 0.0], [1 / 116, 0.0, 0.0], [1 / 116, 0.0, -1 / 200]])
_BLACK = np.array([-16.0, 0.0, 0.0])

# Even a collection taken under one lamp must allow for the next image: about a third more or less exposure,
# and a slight cast. These are covariances of the gains.
LEAST_LIGHT = {"lab": 0.09**2 + 0.012**2 * np.eye(3), "rgb": 0.12**2 + 0.03**2 * np.eye(3)}
NOTICEABLE = {"lab": 3.0, "rgb": 8.0}
"""About the least difference that people see."""
FARTHEST = 1000
"""No number in a model is larger than this, either side of zero."""


class Model(NamedTuple):
    """Plain numbers, since they are part of a stage's key. Distances are in `space`."""

    space: str
    centers: tuple[Triple, ...]
    """(k, 3), sorted."""
    spreads: tuple[float, ...]
    """(k,): the root mean square distance of a class's pixels from its colour in their image."""
    light: tuple[Triple, ...]
    """(3, 3): the gains are this matrix times three standard normal numbers."""
    drift: float
    """The standard deviation of a class's own drift, along each axis."""
    classes: tuple[int, ...]
    """For each centre, its class, from 0 in the order of first appearance. Most classes have one centre."""
    reach: float = 0.0
    """The most `strayness` that the classes explain."""

    @property
    def k(self) -> int:
        return max(self.classes) + 1

    def responses(self) -> Doubles3:
        """(k, 3, 3): how each centre moves with the three standard numbers of the light."""
        centers, light = np.array(self.centers), np.array(self.light)
        if self.space == "rgb":
            return np.ascontiguousarray(centers[:, :, None] * light)
        roots = np.einsum("ca,ja->jc", _FROM_LAB, centers - _BLACK)
        return np.ascontiguousarray(np.einsum("ac,jc,cz->jaz", _TO_LAB, roots, light))


def rows(matrix: ArrayLike) -> tuple[Triple, ...]:
    """Rounded, so that any editor writes the numbers back as they were."""
    return tuple(map(tuple, (np.asarray(matrix).round(4) + 0.0).tolist()))
