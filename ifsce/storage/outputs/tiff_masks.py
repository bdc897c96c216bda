"""Masks as tiled, indexed TIFF files with overviews, which lie in place in a GIS.

Workers compress blocks of a mask with `encode_block`, and a `MaskWriter` joins them. Overview n holds every
2^n-th label of every 2^n-th row, so the file's bytes do not depend on how the mask was cut into blocks.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from imagecodecs import zlibng_decode, zlibng_encode
from numpy.typing import NDArray
from tifffile import FileHandle, TiffWriter

from ifsce.storage.backends.folders import CHUNK
from ifsce.storage.inputs.sources import Georeference, Window, geotiff
from ifsce.storage.outputs.masks import signed

TILE = 512  # a block whose edges lie on multiples of this leaves the writer least to do
_NODATA_TAG = 42113


class Layout(NamedTuple):
    """Of a whole mask, whose labels go from 0 to k."""

    rows: int
    columns: int
    k: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.k < 256 else "<u2")

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The rows and columns of each, down to the first that fits a tile."""
        levels = [(self.rows, self.columns)]
        while max(levels[-1]) > TILE:
            levels.append((-(-levels[-1][0] // 2), -(-levels[-1][1] // 2)))
        return levels


class Piece(NamedTuple):
    """All or part of one tile, deflated."""

    tile: tuple[int, int, int]  # its level, and its row and column among that level's tiles
    part: Window  # within the tile, less the padding at the mask's edge
    is_whole: bool  # then `data` is the padded tile, as the file holds it
    data: bytes


def encode_block(labels: NDArray[Any], top: int, left: int, layout: Layout) -> list[Piece]:
    """What the (rows, columns) labels at `top` and `left` of a mask add to its tiles, at every level."""
    pieces = []
    for level, shape in enumerate(layout.levels):
        step = 2**level
        kept = labels[-top % step :: step, -left % step :: step]
        down = _cuts(-(-top // step), kept.shape[0], shape[0])
        across = _cuts(-(-left // step), kept.shape[1], shape[1])
        for (row, y, rows, is_high), (column, x, columns, is_wide) in product(down, across):
            part = kept[rows, columns]
            place = Window(y, x, *part.shape)
            if is_high and is_wide and part.shape != (TILE, TILE):
                part = np.pad(part, [(0, TILE - side) for side in part.shape])
            data = _deflated(np.ascontiguousarray(part, layout.dtype))
            pieces.append(Piece((level, row, column), place, is_high and is_wide, data))
    return pieces


def _cuts(start: int, length: int, side: int) -> list[tuple[int, int, slice, bool]]:
    """For each tile that a run of pixels meets: its number, where in it the run starts, which of the run's
    pixels lie in it, and whether they fill it."""
    cuts = []
    for number in range(start // TILE, -(-(start + length) // TILE) if length else 0):
        edge = number * TILE
        first, stop = max(start, edge), min(start + length, edge + TILE)
        is_full = first == edge and stop == min(side, edge + TILE)
        cuts.append((number, first - edge, slice(first - start, stop - start), is_full))
    return cuts


def _deflated(labels: NDArray[Any]) -> bytes:
    return bytes(zlibng_encode(labels.tobytes(), level=2))


class MaskWriter:
    """Takes the blocks of one mask in any order, and keeps them in a temporary file. Use it in a `with`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._spooled: dict[tuple[int, int, int], dict[Window, tuple[bool, int, int]]] = defaultdict(dict)

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile()
        return self

    def __exit__(self, *error: object) -> None:
        self._spool.close()

    def add(self, block: Iterable[Piece]) -> None:
        """A block that comes twice counts once."""
        self._spool.seek(0, 2)
        for tile, part, is_whole, data in block:
            self._spooled[tile][part] = is_whole, self._spool.tell(), len(data)
            self._spool.write(data)

    def chunks(self, colors: NDArray[Any], georeference: Georeference | None = None) -> Iterator[bytes]:
        """The file, in the (k, 3) colours, or 16-bit grey above 255 classes. Every block must be there."""
        return signed(self._unsigned(colors, georeference))

    def _unsigned(self, colors: NDArray[Any], georeference: Georeference | None) -> Iterator[bytes]:
        with tempfile.TemporaryFile() as file:
            self._write(file, colors, georeference)
            file.seek(0)
            yield from iter(partial(file.read, CHUNK), b"")

    def _write(self, file: BinaryIO, colors: NDArray[Any], georeference: Georeference | None) -> None:
        layout, colormap = self.layout, None
        if layout.dtype == np.uint8:
            colormap = np.zeros((3, 256), np.uint16)
            colormap[:, 1 : len(colors) + 1] = np.reshape(colors, (-1, 3)).T.astype(np.uint16) * 257
        place = [
            (code, kind, len(values), values, False) for code, kind, values in geotiff.tags_of(georeference)
        ]
        is_big = layout.rows * layout.columns * layout.dtype.itemsize > 2**31
        with TiffWriter(FileHandle(file, "wb", name="mask.tif"), bigtiff=is_big, byteorder="<") as writer:
            for level, shape in enumerate(layout.levels):
                writer.write(
                    self._tiles(level),
                    shape=shape,
                    dtype=layout.dtype,
                    tile=(TILE, TILE),
                    compression="adobe_deflate",
                    photometric="minisblack" if colormap is None else "palette",
                    colormap=colormap,
                    subfiletype=min(level, 1),
                    software="ifsce",
                    metadata=None,
                    extratags=[(_NODATA_TAG, "s", 0, "0", False), *(() if level else place)],
                )

    def _tiles(self, level: int) -> Iterator[bytes]:
        rows, columns = self.layout.levels[level]
        for top, left in product(range(0, rows, TILE), range(0, columns, TILE)):
            parts = self._spooled[level, top // TILE, left // TILE]
            if sum(part.rows * part.columns for part in parts) != min(TILE, rows - top) * min(
                TILE, columns - left
            ):
                raise ValueError(f"the blocks do not cover the mask once at row {top}, column {left}")
            yield self._joined(parts)

    def _joined(self, parts: dict[Window, tuple[bool, int, int]]) -> bytes:
        tile = np.zeros((TILE, TILE), self.layout.dtype)
        for part, (is_whole, start, length) in parts.items():
            self._spool.seek(start)
            data = self._spool.read(length)
            if is_whole:
                return data
            tile[part.slices] = np.frombuffer(zlibng_decode(data), tile.dtype).reshape(part[2:])
        return _deflated(tile)


def encode_tiff_mask(
    labels: NDArray[Any], colors: NDArray[Any], georeference: Georeference | None = None
) -> bytes:
    """The file of (rows, columns) labels that are all in memory."""
    layout = Layout(labels.shape[0], labels.shape[1], len(colors))
    with MaskWriter(layout) as writer:
        writer.add(encode_block(labels, 0, 0, layout))
        return b"".join(writer.chunks(colors, georeference))
