"""The connected pieces of classes, and the sums over their pixels from which every measure follows.

The sums of a piece's parts give those of the whole, so an object may cross any number of tiles.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes3, Doubles2, Ints1, Ints2, Out
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.measures.frames import Frame
from ifsce.pipeline.measures.splitting import split_pieces
from ifsce.pipeline.regions.graph import Ids2

MARGIN = 2
"""The pixels around a frame on which the outlines within it depend."""


def number_pieces(labels: NDArray[Any], classes: Sequence[int], split: bool = False) -> Ids2:
    """(rows, columns): a number from 1 for each 8-connected piece of these classes, and 0 elsewhere."""
    from scipy import ndimage

    ids, total = np.zeros(labels.shape, np.int32), 0
    for label in classes:
        inside = labels == label
        found = np.empty_like(ids) if total else ids
        count: Any = ndimage.label(inside, np.ones((3, 3)), output=found)
        if total:
            np.add(found, total, out=ids, where=inside)
        total += count
    return split_pieces(ids) if split else ids


@dataclass(frozen=True)
class Pieces:
    """A row for each piece, but in `extents`. Places are (row, column) in the whole image."""

    label: Ints1
    first: Ints2  # its first pixel in reading order
    box: Ints2  # as a Frame
    pixels: Ints1
    moments: Doubles2  # the sums of r, c, r r, c c and r c, measured from `first`
    steps: Doubles2  # the steps of its outline that go down, across and diagonally
    rgb: Doubles2  # summed
    extents: Ints2  # (piece, row, first column, last column), for every row that a piece has pixels in

    def __len__(self) -> int:
        return len(self.label)

    @classmethod
    def join(cls, parts: Sequence[Pieces]) -> Pieces:
        """One list after another."""
        joined = cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))
        before = np.cumsum([0, *map(len, parts[:-1])])
        joined.extents[:, 0] += np.repeat(before, [len(part.extents) for part in parts])
        return joined

    def take(self, wanted: NDArray[np.bool_]) -> Pieces:
        extents = self.extents[wanted[self.extents[:, 0]]]
        extents[:, 0] = (np.cumsum(wanted) - 1)[extents[:, 0]]
        return Pieces(*(getattr(self, each.name)[wanted] for each in fields(self)[:-1]), extents)  # type: ignore[call-arg]

    def merged(self, groups: NDArray[Any]) -> Pieces:
        """One piece for each group, which are numbered from 0."""
        order = np.lexsort((*self.first.T[::-1], groups))
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        first = self.first[order[starts]]

        def each(combine: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
            return combine.reduceat(values[order], starts)

        (dr, dc), n, (r, c, rr, cc, rc) = (self.first - first[groups]).T, self.pixels * 1.0, self.moments.T
        moments = [
            r + n * dr,
            c + n * dc,
            rr + (2 * r + n * dr) * dr,
            cc + (2 * c + n * dc) * dc,
            rc + r * dc + c * dr + n * dr * dc,
        ]
        return Pieces(
            self.label[order[starts]],
            first,
            np.hstack([each(np.minimum, self.box[:, :2]), each(np.maximum, self.box[:, 2:])]),
            *(each(np.add, sums) for sums in (self.pixels, np.column_stack(moments), self.steps, self.rgb)),
            np.column_stack([groups[self.extents[:, 0]], self.extents[:, 1:]]),  # type: ignore[call-arg]
        )


def sum_pieces(ids: Ids2, labels: NDArray[Any], window: Frame, frame: Frame, rgb: Bytes3 | None) -> Pieces:
    """Row i is the part of piece i + 1 within `frame`, and may have no pixels.

    `ids` and `labels` cover `window`, which has the MARGIN that the image allows, and `rgb` covers `frame`.
    """
    count, (rows, columns) = int(ids.max(initial=0)), frame.within(window)
    places, sums = np.zeros((count, 7), np.int64), np.zeros((count, 11))
    colors = np.zeros((0, 0, 3), np.uint8) if rgb is None else np.ascontiguousarray(rgb)
    core = np.array([rows.start, columns.start, rows.stop, columns.stop], np.int64)
    extents = _sum(ids, colors, core, places, sums)
    label = labels[places[:, 0], places[:, 1]].astype(np.int64)
    places[:, :6] += window[:2] * 3
    extents += 0, window.top, window.left, window.left
    moments, steps, summed = np.split(sums, [5, 8], axis=1)
    return Pieces(label, places[:, :2], places[:, 2:6], places[:, 6], moments, steps, summed, extents)


@rare_kernel
def _sum(ids: Ids2, rgb: Bytes3, core: Ints1, places: Out[Ints2], sums: Out[Doubles2]) -> Ints2:
    """Fill in each piece's first pixel, box and pixels, then moments, steps and colour. Return extents."""
    top, left, bottom, right = core[0], core[1], core[2], core[3]
    room = 0
    for row in range(top, bottom):
        for column in range(left, right):
            room += ids[row, column] != 0 and (column == left or ids[row, column - 1] != ids[row, column])
    extents, used, latest = np.empty((room, 4), np.int64), 0, np.empty(len(places), np.int64)
    for row in range(top, bottom):
        column = left
        while column < right:
            start, piece = column, ids[row, column] - 1
            while column < right and ids[row, column] == piece + 1:
                column += 1
            if piece < 0:
                continue
            place, total = places[piece], sums[piece]
            if not place[6]:
                place[0], place[1], place[2], place[3] = row, start, row, start
            if place[4] <= row:
                latest[piece] = used
                extents[used, 0], extents[used, 1], extents[used, 2] = piece, row, start
                used += 1
            extents[latest[piece], 3] = column - 1
            place[3], place[4], place[5] = min(place[3], start), row + 1, max(place[5], column)
            place[6] += column - start
            n, r, c = float(column - start), float(row - place[0]), (start + column - 1) / 2 - place[1]
            total[0] += n * r
            total[1] += n * c
            total[2] += n * r * r
            total[3] += n * c * c + n * (n * n - 1) / 12
            total[4] += n * r * c
            for each in range(start, column):
                if _is_outline(ids, row, each, piece + 1):
                    down, across, diagonal = _steps(ids, row, each)
                    total[5] += down
                    total[6] += across
                    total[7] += diagonal
            if len(rgb):
                for channel in range(3):
                    summed = np.int64(0)
                    for each in range(start - left, column - left):
                        summed += np.int64(rgb[row - top, each, channel])
                    total[8 + channel] += summed
    return extents[:used]


@helper
def _is_outline(ids: Ids2, row: int, column: int, piece: int) -> bool:
    """It is a pixel of the piece, and one of its four neighbours is not."""
    rows, columns = ids.shape
    if not (0 <= row < rows and 0 <= column < columns) or ids[row, column] != piece:
        return False
    if row == 0 or column == 0 or row == rows - 1 or column == columns - 1:
        return True
    above, below = ids[row - 1, column] != piece, ids[row + 1, column] != piece
    return bool(above | below | (ids[row, column - 1] != piece) | (ids[row, column + 1] != piece))


@helper
def _steps(ids: Ids2, row: int, column: int) -> tuple[float, float, float]:
    """An outline pixel's share of the perimeter, by its neighbours on the outline, as in scikit-image."""
    down = across = corners = 0
    for near in range(9):
        dr, dc = near // 3 - 1, near % 3 - 1
        if _is_outline(ids, row + dr, column + dc, ids[row, column]):
            corners += dr != 0 and dc != 0
            down += dr != 0 and dc == 0
            across += dr == 0 and dc != 0
    sides = down + across
    if 2 <= sides <= 3 and corners <= 2:
        return down / sides, across / sides, 0.0
    if sides == 1 and 1 <= corners <= 2:
        return down / 2, across / 2, 0.5
    return 0.0, 0.0, 1.0 if (sides == 0 and corners == 2) or (sides == 1 and corners == 3) else 0.0
