"""A rectangle of an image's pixels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Frame(NamedTuple):
    """`bottom` and `right` are the first row and column beyond it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def window(self) -> list[int]:
        """As sources and masks take it: top, left, rows and columns."""
        return [self.top, self.left, *self.shape]

    def grown(self, margin: int, limit: Frame) -> Frame:
        return Frame(
            max(self.top - margin, limit.top),
            max(self.left - margin, limit.left),
            min(self.bottom + margin, limit.bottom),
            min(self.right + margin, limit.right),
        )

    def within(self, outer: Frame) -> tuple[slice, slice]:
        """Its place in an array of the pixels of `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def tiles(self, rows: int, columns: int) -> list[Frame]:
        """In reading order."""
        return [
            Frame(top, left, min(top + rows, self.bottom), min(left + columns, self.right))
            for top in range(self.top, self.bottom, rows)
            for left in range(self.left, self.right, columns)
        ]


def around(boxes: NDArray[Any]) -> Frame:
    """The least frame that holds some (n, 4) frames."""
    return Frame(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())


def by_tile(points: NDArray[Any], side: int) -> list[NDArray[np.intp]]:
    """The indices of (n, 2) pixels, grouped by the square that they lie in, in reading order."""
    squares = (points[:, 0] // side << 32) + points[:, 1] // side
    order = np.argsort(squares, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(squares[order])) + 1) if len(order) else []
