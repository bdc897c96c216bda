"""Zones, and how much of each class lies in each.

Every kind of zone comes down to *spans*: (n, 4) rows of zone, row, first column and the column beyond. So
zones may overlap, and a thousand plots cost no more than their pixels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Ints2, Out, Shorts2
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.measures.calibration import Calibration
from ifsce.pipeline.measures.frames import Frame, around, by_tile

NO_ZONE = 0
_LOOKUP_SIDE = 2048
_STRETCH = 64  # pixels of a row, which all get the area of the middle one

Polygon = Sequence[Doubles2]
"""Rings of (n, 2) x and y, from the image's top left corner: the outline, and then its holes."""


class Zones(Protocol):
    """A zone is a number above 0."""

    @property
    def names(self) -> Sequence[str]:
        """From zone 1. Empty if zones go by their numbers."""

    def spans(self, frame: Frame) -> Ints2:
        """Those within a frame, in the image's own rows and columns. The larger zones come first."""


@dataclass(frozen=True)
class LabelZones:
    """Each value above 0 of a label image, which `read` gives by frame."""

    read: Callable[[Frame], NDArray[Any]]
    names: Sequence[str] = ()

    def spans(self, frame: Frame) -> Ints2:
        values = self.read(frame)
        opens = np.ones(values.shape, bool)
        np.not_equal(values[:, 1:], values[:, :-1], out=opens[:, 1:])
        starts = np.flatnonzero(opens)
        rows, columns = np.divmod(starts, values.shape[1])
        stops = columns + np.diff(starts, append=values.size)
        zones = values[rows, columns].astype(np.int64)
        return np.column_stack([zones, rows + frame.top, columns + frame.left, stops + frame.left])[zones > 0]


class PolygonZones:
    """A pixel is in a zone if its centre is. One on the line between two zones is in just one of them."""

    def __init__(self, names: Sequence[str], shapes: Sequence[Sequence[Polygon]]) -> None:
        self.names, self.shapes = names, shapes
        edges, owners, sizes = [np.empty((0, 4))], [np.empty((0, 2), np.int64)], np.zeros(len(names))
        parts = ((zone, polygon) for zone, shape in enumerate(shapes) for polygon in shape)
        for part, (zone, polygon) in enumerate(parts):
            for place, ring in enumerate(polygon):
                edges.append(ends := np.hstack([ring, np.roll(ring, -1, axis=0)]))
                owners.append(np.full((len(ring), 2), (zone, part)))
                size = abs((ends[:, 0] + ends[:, 2]) @ (ends[:, 3] - ends[:, 1]))
                sizes[zone] += -size if place else size
        self._edges, (zones, self._parts) = np.concatenate(edges), np.concatenate(owners).T
        # Each edge runs downwards, so that two zones which share it find the very same crossings.
        rises = self._edges[:, 1] > self._edges[:, 3]
        self._edges[rises] = self._edges[rises][:, [2, 3, 0, 1]]
        self._by_size = np.argsort(sizes, kind="stable")[::-1]
        self._ranks = np.argsort(self._by_size)[zones]

    def spans(self, frame: Frame) -> Ints2:
        first, beyond = np.ceil(self._edges[:, 1::2] - 0.5).clip(frame.top, frame.bottom).astype(np.int64).T
        edge = np.repeat(np.arange(len(first)), heights := beyond - first)
        row = np.arange(len(edge)) + np.repeat(beyond - heights.cumsum(), heights)
        x0, y0, x1, y1 = self._edges[edge].T
        crossing = x0 + (row + 0.5 - y0) / (y1 - y0) * (x1 - x0)
        column = np.ceil(crossing - 0.5).clip(frame.left, frame.right).astype(np.int64)

        # Along a row, crossings lead into a polygon and out of it by turns. A zone's polygons may overlap.
        turns = np.empty(len(edge), np.int64)
        turns[np.lexsort((column, row, self._parts[edge]))] = 1 - 2 * (np.arange(len(edge)) % 2)
        order = np.lexsort((-turns, column, row, self._ranks[edge]))
        depth = turns[order].cumsum()
        starts, stops = order[(depth == 1) & (turns[order] == 1)], order[depth == 0]
        zones = self._by_size[self._ranks[edge[starts]]] + 1
        spans = np.column_stack([zones, row[starts], column[starts], column[stops]])
        return spans[spans[:, 2] < spans[:, 3]]


def grid(rows: int, columns: int, frame: Frame) -> PolygonZones:
    """Equal cells, named A1, A2 and so on, with a letter for each row."""
    ys, xs = np.linspace(frame.top, frame.bottom, rows + 1), np.linspace(frame.left, frame.right, columns + 1)
    cells = list(np.ndindex(rows, columns))
    return PolygonZones(
        [f"{_letters(row)}{column + 1}" for row, column in cells],
        [[[np.column_stack([xs[[j, j + 1, j + 1, j]], ys[[i, i, i + 1, i + 1]]])]] for i, j in cells],
    )


def _letters(row: int) -> str:
    """A to Z and then AA, as in a spreadsheet."""
    return (_letters(row // 26 - 1) if row >= 26 else "") + ascii_uppercase[row % 26]


def named(zones: Ints1, names: Sequence[str]) -> NDArray[np.object_]:
    """Each zone's name, by the `names` of `Zones`. NO_ZONE has an empty one."""
    present, which = np.unique(zones, return_inverse=True)
    texts = ["" if zone == NO_ZONE else names[zone - 1] if names else str(zone) for zone in present.tolist()]
    return np.array(texts, object)[which]


def zone_map(zones: Zones, frame: Frame) -> Ints2:
    """(rows, columns): the smallest zone that holds each pixel, or NO_ZONE."""
    painted = np.full(frame.shape, NO_ZONE)
    _paint(zones.spans(frame), frame.top, frame.left, painted)
    return painted


@rare_kernel
def _paint(spans: Ints2, top: int, left: int, painted: Out[Ints2]) -> None:
    for span in range(len(spans)):
        for column in range(spans[span, 2], spans[span, 3]):
            painted[spans[span, 1] - top, column - left] = spans[span, 0]


def zones_at(zones: Zones, points: Doubles2) -> Ints1:
    """The smallest zone that holds each of (n, 2) rows and columns, or NO_ZONE."""
    pixels = np.floor(points + 0.5 + 1e-6).astype(np.int64)  # so that rounding cannot decide a tie
    found = np.full(len(pixels), NO_ZONE)
    for some in by_tile(pixels, _LOOKUP_SIDE):
        frame = around(np.hstack([pixels[some], pixels[some] + 1]))
        found[some] = zone_map(zones, frame)[*(pixels[some] - frame[:2]).T]
    return found


@dataclass(frozen=True)
class Cover:
    """The pixels and the area of each label, from 0, in some zones. NO_ZONE stands for the whole image."""

    zones: Ints1  # rising
    pixels: Ints2  # (zones, k + 1)
    areas: Doubles2

    @classmethod
    def sum(cls, parts: Sequence[Cover]) -> Cover:
        zones, which = np.unique(np.concatenate([part.zones for part in parts]), return_inverse=True)
        shape = len(zones), parts[0].pixels.shape[1]
        total = cls(zones, np.zeros(shape, np.int64), np.zeros(shape))
        np.add.at(total.pixels, which, np.concatenate([part.pixels for part in parts]))
        np.add.at(total.areas, which, np.concatenate([part.areas for part in parts]))
        return total


def cover(labels: NDArray[Any], k: int, frame: Frame, zones: Zones | None, calibration: Calibration) -> Cover:
    """Of the labels of a frame, which are at most `k`."""
    rows = np.arange(frame.top, frame.bottom)
    spans = np.column_stack(np.broadcast_arrays(NO_ZONE, rows, frame.left, frame.right)).astype(np.int64)
    if zones:
        spans = np.concatenate([spans, zones.spans(frame)])
    present, spans[:, 0] = np.unique(spans[:, 0], return_inverse=True)
    found = Cover(present, np.zeros((len(present), k + 1), np.int64), np.zeros((len(present), k + 1)))
    sizes, spacing = np.pad(calibration.areas, (0, 1), "edge"), np.array(calibration.spacing)
    labels = np.ascontiguousarray(labels, np.uint16)
    _count(labels, frame.top, frame.left, spans, sizes, spacing, found.pixels, found.areas)
    if calibration.is_even:
        found.areas[:] = found.pixels * sizes[0, 0]  # free of a long sum's rounding
    return found


@rare_kernel
def _count(
    labels: Shorts2,
    top: int,
    left: int,
    spans: Ints2,
    sizes: Doubles2,
    spacing: Doubles1,
    pixels: Out[Ints2],
    areas: Out[Doubles2],
) -> None:
    """`sizes` are pixels' areas at places `spacing` apart, with a spare row and column."""
    for span in range(len(spans)):
        zone, row, column, stop = spans[span, 0], spans[span, 1], spans[span, 2], spans[span, 3]
        y = row / spacing[0]
        i = int(y)
        while column < stop:
            start, label, limit = column, labels[row - top, column - left], min(stop, column + _STRETCH)
            while column < limit and labels[row - top, column - left] == label:
                column += 1
            x = (start + column - 1) / 2 / spacing[1]
            j = int(x)
            upper = sizes[i, j] + (x - j) * (sizes[i, j + 1] - sizes[i, j])
            lower = sizes[i + 1, j] + (x - j) * (sizes[i + 1, j + 1] - sizes[i + 1, j])
            pixels[zone, label] += column - start
            areas[zone, label] += (column - start) * (upper + (y - i) * (lower - upper))
