"""Which parts of an image look like something in the examples. A network is sure of itself even elsewhere."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes2, Ints1, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.taught.features import KINDS, Kind

LOOKS = 48
_LEVEL = 3
_KINDS = [KINDS.index(kind) for kind in (Kind("value", _LEVEL), Kind("edges", _LEVEL, 2))]
_FIRST = KINDS.index(Kind("value", _LEVEL))
# A difference counts if it is large both beside the examples' spread, and in itself: in grey levels, and in
# the root of those to a pixel.
_SPREADS, _LEAST = 2.0, (20.0, 0.6)


class Familiar(NamedTuple):
    """The colour and roughness of patches of the examples, as far apart as can be."""

    looks: Singles2
    """(LOOKS, 2 * channels), in units of `reach`."""
    reach: Singles1
    """A patch is strange if it is outside the ellipsoid of these radii about every look."""

    @classmethod
    def of(cls, features: Singles2) -> Self:
        """From (pixels, features)."""
        count = features.shape[1] // len(KINDS)
        patches = features[:, _columns(count)]
        reach = np.hypot(_SPREADS * patches.std(axis=0), np.repeat(_LEAST, count)).astype(np.float32)
        patches = np.ascontiguousarray((patches / reach).T)
        chosen, distances = [0], np.full(len(features), np.inf, np.float32)
        while len(chosen) < LOOKS:
            np.minimum(distances, np.square(patches - patches[:, chosen[-1:]]).sum(axis=0), out=distances)
            chosen.append(int(distances.argmax()))
        return cls(np.ascontiguousarray(patches[:, chosen].T), reach)

    def strange(self, levels: list[Singles3]) -> NDArray[np.bool_] | None:
        """(rows, columns), or None if no pixel is."""
        count, rows, columns = levels[0].shape
        planes = levels[_LEVEL][_columns(count) - _FIRST * count] / self.reach[:, None, None]
        if not (cells := _far(planes, self.looks).view(bool)).any():
            return None
        return cells.repeat(2**_LEVEL, axis=1).repeat(2**_LEVEL, axis=0)[:rows, :columns]


def _columns(count: int) -> Ints1:
    return np.ravel([kind * count + np.arange(count) for kind in _KINDS])


@rare_kernel
def _far(planes: Singles3, looks: Singles2) -> Bytes2:
    count, rows, columns = planes.shape
    far, squares = np.ones((rows, columns), np.uint8), np.empty(columns, np.float32)
    for row in range(rows):
        for look in range(len(looks)):
            squares[:] = 0
            for plane in range(count):
                line, centre = planes[plane, row], looks[look, plane]
                for x in range(columns):
                    squares[x] += (line[x] - centre) * (line[x] - centre)
            for x in range(columns):
                far[row, x] &= squares[x] > 1
    return far
