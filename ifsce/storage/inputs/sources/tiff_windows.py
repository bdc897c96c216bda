"""A window of one TIFF page, from only the tiles or strips that it touches. tifffile decodes them."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from tifffile import TIFF, FileHandle, TiffFrame, TiffPage

from ifsce.storage.inputs.decoding.raster import Pixels, cut_short, unreadable
from ifsce.storage.inputs.sources.gdal_tags import nodata_of
from ifsce.storage.inputs.sources.scene import Window

JPEG = (6, 7, 33007, 34892)  # values of the Compression tag
_LARGEST_BLOCK = 2**26  # pixels
# Ranges that lie this near are read as one, up to a length.
_GAP, _LONGEST_READ = 2**14, 2**24


def block_of(page: TiffPage) -> tuple[int, int] | None:
    """The rows and columns that are decoded together; None if they are too many for a window to help."""
    if _is_plain(page):
        return 1, page.imagewidth  # a part of a row can be read too, but whole rows take fewer requests
    rows, columns = _segment(page)
    return (rows, columns) if rows * columns <= _LARGEST_BLOCK else None


def check(page: TiffPage | TiffFrame) -> None:
    """Refuse a page that could not be decoded, without decoding it."""
    key = page.keyframe
    assert key is not None
    if key.compression not in TIFF.DECOMPRESSORS:
        raise unreadable(f"a TIFF with the compression {getattr(key.compression, 'name', key.compression)}")
    if key.is_subsampled and key.compression not in JPEG:
        raise unreadable("a TIFF with subsampled YCbCr outside JPEG")
    if key.dtype is None or key.dtype.kind not in "buif":
        raise unreadable(f"a TIFF of {key.dtype or 'unknown'} values")
    if not key.is_contiguous and len(page.dataoffsets) < np.prod(key.chunked, dtype=float):
        raise ValueError("the page has fewer tiles or strips than its size needs")
    ends = np.add(page.dataoffsets, page.databytecounts, dtype=float)
    if ends.max() > page.parent.filehandle.size:
        raise cut_short("TIFF")


def read_window(page: TiffPage | TiffFrame, window: Window, depth: int = 0, shift: int = 0) -> Pixels:
    """(rows, columns, samples), whether the page is planar or not. 1-bit samples are uint8.

    `depth` is the slice of a page that is a volume. `shift` is how many bytes after this page's the samples
    lie, in a stack that has one directory for all its pages.
    """
    key = page.keyframe
    assert key is not None
    assert key.dtype is not None
    planes, *_, samples = key.shaped
    result = np.empty((planes, window.rows, window.columns, samples), key.dtype)
    if _is_plain(key):
        _read_rows(page, key, window, depth, shift, result)
    else:
        _read_segments(page, key, window, depth, shift, result)
    result = result.view(np.uint8) if key.dtype.kind == "b" else result
    return result[0] if planes == 1 else np.moveaxis(result[..., 0], 0, 2)


def scanned(page: TiffPage, window: Window) -> Pixels | None:
    """(rows, columns): False in the tiles that the file leaves out. None if the window has no such tile."""
    if not page.is_tiled or page.chunked[0] * page.chunked[1] != len(page.databytecounts):
        return None
    rows = np.arange(window.top, window.top + window.rows) // page.tilelength
    columns = np.arange(window.left, window.left + window.columns) // page.tilewidth
    starts = (row * page.chunked[1] for row in range(rows[0], rows[-1] + 1))
    lengths = np.array([page.databytecounts[at + columns[0] : at + columns[-1] + 1] for at in starts])
    return None if lengths.all() else (lengths > 0)[np.ix_(rows - rows[0], columns - columns[0])]


def _segment(page: TiffPage) -> tuple[int, int]:
    return (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)


def _is_plain(page: TiffPage) -> bool:
    """Whether the samples lie in the file as they do in an array."""
    return page.is_final and page.dtype is not None and page.bitspersample == 8 * page.dtype.itemsize


def _read_rows(
    page: TiffPage | TiffFrame, key: TiffPage, window: Window, depth: int, shift: int, result: Pixels
) -> None:
    planes, depths, rows, columns, samples = key.shaped
    pixel = samples * result.itemsize
    length = window.columns * pixel
    for plane in range(planes):
        first = ((plane * depths + depth) * rows + window.top) * columns + window.left
        start = page.dataoffsets[0] + shift + first * pixel
        target = result[plane].reshape(-1).view(np.uint8)
        if window.columns == columns:
            step = _LONGEST_READ
            spans = [(start + at, min(step, len(target) - at)) for at in range(0, len(target), step)]
        else:
            spans = [(start + row * columns * pixel, length) for row in range(window.rows)]
            step = length
        for number, data in _read_spans(page.parent.filehandle, spans):
            target[number * step : (number + 1) * step] = np.frombuffer(data, np.uint8)
    if not result.dtype.newbyteorder(page.parent.byteorder).isnative:
        result.byteswap(inplace=True)


def _read_segments(
    page: TiffPage | TiffFrame, key: TiffPage, window: Window, depth: int, shift: int, result: Pixels
) -> None:
    planes, depths, rows, columns, _ = key.shaped
    (height, width), thickness = _segment(key), key.tiledepth if key.is_tiled else 1
    deep, down, across = -(-depths // thickness), -(-rows // height), -(-columns // width)
    top, left, bottom, right = window.top, window.left, window.top + window.rows, window.left + window.columns
    numbers = [
        ((plane * deep + depth // thickness) * down + row) * across + column
        for plane, row, column in product(
            range(planes),
            range(top // height, -(-bottom // height)),
            range(left // width, -(-right // width)),
        )
    ]
    offsets, counts = page.dataoffsets, page.databytecounts
    spans = [(offsets[number] + shift, counts[number] if offsets[number] else 0) for number in numbers]
    fill = nodata_of(key) or 0  # of the tiles that the file leaves out
    decode, tables, header = key.decode, page.jpegtables, key.jpegheader
    for at, data in _read_spans(page.parent.filehandle, spans):
        segment, (plane, _, y, x, _), _ = decode(
            data or None, numbers[at], jpegtables=tables, jpegheader=header
        )
        y0, y1, x0, x1 = max(y, top), min(y + height, bottom), max(x, left), min(x + width, right)
        result[plane, y0 - top : y1 - top, x0 - left : x1 - left] = (
            fill if segment is None else segment[depth % thickness, y0 - y : y1 - y, x0 - x : x1 - x]
        )


def _read_spans(file: FileHandle, spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, bytes]]:
    """The bytes at each offset and length, with its place in the list, in few reads."""
    runs: list[tuple[int, int, list[int]]] = []
    for at in sorted(range(len(spans)), key=spans.__getitem__):
        start, length = spans[at]
        if not length:
            yield at, b""
        elif start + length > file.size:
            raise cut_short("TIFF")
        elif runs and start - runs[-1][1] <= _GAP and start + length - runs[-1][0] <= _LONGEST_READ:
            first, last, members = runs.pop()
            members.append(at)
            runs.append((first, max(last, start + length), members))
        else:
            runs.append((start, start + length, [at]))
    for first, last, members in runs:
        file.seek(first)
        data = file.read(last - first)
        for at in members:
            start, length = spans[at]
            yield at, data[start - first : start - first + length]
