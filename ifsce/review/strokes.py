"""The marks on one image, kept as the tiles that hold any, so that a slide's take little room."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tifffile import imwrite

from ifsce.errors import UsageError
from ifsce.report.layers import Patch
from ifsce.storage.outputs.masks import encode_mask, signed

SIDE = 256
_MOST_TILES = 4096  # that one stroke may cross

Marks = NDArray[np.uint8]  # 0 where unmarked, and else the class
Corner = tuple[int, int]  # a tile's top and left


@dataclass(frozen=True)
class Strokes:
    """It never changes, and shares the tiles that an edit leaves alone. So to undo is to keep the old one."""

    shape: tuple[int, int]
    tiles: Mapping[Corner, Marks] = field(default_factory=dict)

    @classmethod
    def of(cls, shape: tuple[int, int], marked: Iterable[Patch], read: Callable[[Patch], Marks]) -> Self:
        """`marked` holds every mark."""
        blank = cls(shape)
        boxes = ((top, left, top + rows - 1, left + columns - 1) for top, left, rows, columns, _ in marked)
        corners = {corner for box in boxes for corner in blank._corners(*box)}
        return blank._with((corner, read(blank.patch(corner))) for corner in sorted(corners))

    def patch(self, corner: Corner) -> Patch:
        top, left = corner
        return Patch(top, left, min(SIDE, self.shape[0] - top), min(SIDE, self.shape[1] - left))

    def _corners(self, top: float, left: float, bottom: float, right: float) -> Iterator[Corner]:
        """Of the tiles that a box meets."""
        rows, columns = (
            range(int(max(low, 0)) // SIDE * SIDE, int(min(high, side - 1)) + 1, SIDE)
            for low, high, side in zip((top, left), (bottom, right), self.shape, strict=True)
        )
        return product(rows, columns)

    def _with(self, changed: Iterator[tuple[Corner, NDArray[Any]]]) -> Self:
        tiles = dict(self.tiles)
        for corner, marks in changed:
            if marks.any():
                tiles[corner] = marks.astype(np.uint8)
            else:
                tiles.pop(corner, None)
        return replace(self, tiles=tiles)

    def line(self, points: NDArray[Any], radius: float) -> Self:
        """1 at the pixels whose centres lie within `radius` of a line through (n, 2) rows and columns."""
        covered: dict[Corner, NDArray[np.bool_]] = {}
        for start, end in _short_segments(points):
            low, high = np.minimum(start, end) - radius, np.maximum(start, end) + radius
            for corner in self._corners(*low, *high):
                if corner not in covered:
                    covered[corner] = np.zeros(self.patch(corner).shape, bool)
                first, last = (
                    np.maximum(low - corner, 0).astype(int),
                    np.maximum(high - corner + 1, 0).astype(int),
                )
                part = covered[corner][first[0] : last[0], first[1] : last[1]]
                y, x = (
                    np.arange(n) + at for n, at in zip(part.shape, first + corner + 0.5 - start, strict=True)
                )
                (down, across), y = end - start, y[:, None]
                along = ((y * down + x * across) / max(down**2 + across**2, 1e-9)).clip(0, 1)
                part |= (y - along * down) ** 2 + (x - along * across) ** 2 <= radius**2
            if len(covered) > _MOST_TILES:
                raise UsageError("That stroke covers too much of the image; zoom in, or use a smaller brush.")
        return replace(self, tiles={})._with(iter(covered.items()))

    def painted(self, where: Strokes, label: int) -> Self:
        """Label 0 erases."""
        return self._with(
            (corner, np.where(marks, label, self.tiles.get(corner, 0)))
            for corner, marks in where.tiles.items()
        )

    def without(self, label: int) -> Self:
        """The classes after it move down by one."""
        return self._with(
            (corner, np.where(marks == label, 0, marks - (marks > label)))
            for corner, marks in self.tiles.items()
        )

    def places(self) -> tuple[NDArray[np.intp], Marks]:
        """The (n, 2) rows and columns of the marked pixels, and their classes."""
        found = [(np.argwhere(marks) + corner, marks[marks > 0]) for corner, marks in self.tiles.items()]
        places, labels = zip((np.zeros((0, 2), np.intp), np.zeros(0, np.uint8)), *found, strict=True)
        return np.concatenate(places), np.concatenate(labels)

    def only(self, chosen: NDArray[np.bool_]) -> Self:
        """`chosen` has a value for each of `places`."""
        tiles, start = {}, 0
        for corner, marks in self.tiles.items():
            tiles[corner], count = marks.copy(), int(np.count_nonzero(marks))
            tiles[corner][marks > 0] *= chosen[start : start + count]
            start += count
        return self._with(iter(tiles.items()))

    def counts(self, k: int) -> NDArray[np.int64]:
        """(k,): the pixels of each class."""
        each = (np.bincount(marks.ravel(), minlength=k + 1)[1:] for marks in self.tiles.values())
        return sum(each, np.zeros(k, np.int64))

    def within(self, patch: Patch) -> Marks:
        """A reduced value is marked if any of its pixels is, so that a thin stroke stays in sight."""
        values = np.zeros(patch.shape, np.uint8)
        for corner, marks in self.tiles.items():
            (top, left), (y, x) = (
                np.maximum(np.subtract(patch[:2], corner), 0),
                np.subtract(corner, patch[:2]),
            )
            part = marks[top : max(patch.rows - y, 0), left : max(patch.columns - x, 0)]
            rows, columns = np.nonzero(part)
            values[(rows + top + y) // patch.step, (columns + left + x) // patch.step] = part[rows, columns]
        return values

    def png(self, colors: NDArray[np.uint8]) -> bytes:
        """Indexed, in the (k, 3) colours, and transparent where unmarked."""
        whole = np.zeros(self.shape, np.uint8)
        for corner, marks in self.tiles.items():
            whole[self.patch(corner).slices] = marks
        return encode_mask(whole, colors)

    def tiff(self, colors: NDArray[np.uint8]) -> bytes:
        """Indexed and tiled. A tile with no mark is not stored."""
        file, colormap = io.BytesIO(), np.zeros((3, 256), np.uint16)
        colormap[:, 1 : len(colors) + 1] = colors.T.astype(np.uint16) * 257
        stored = {(0, 0): np.zeros((SIDE, SIDE), np.uint8), **self.tiles}  # tifffile needs the first
        tiles = (stored.get(corner) for corner in self._corners(0, 0, *self.shape))
        imwrite(
            file,
            tiles,
            shape=self.shape,
            dtype=np.uint8,
            tile=(SIDE, SIDE),
            compression="adobe_deflate",
            photometric="palette",
            colormap=colormap,
            metadata=None,
        )
        return b"".join(signed([file.getvalue()]))


def _short_segments(points: NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """None is longer than a tile, so their boxes hold little besides the line. One point is one segment."""
    for start, end in pairwise([points[0], *points]):
        yield from pairwise(np.linspace(start, end, 2 + int(np.abs(end - start).max() / SIDE)))
