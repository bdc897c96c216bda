"""The EXIF orientation: finding it, and turning pixels by it."""

import struct

import numpy as np

from ifsce.storage.inputs.decoding.raster import Pixels

ORIENTATION_TAG = 274
_TILE = 256

# For each orientation: whether to swap the axes, and then the step along rows and along columns.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def exif_orientation(exif: bytes) -> int:
    """The orientation in an EXIF block; 1 where it is absent or broken, as viewers take it.

    Pillow's reader is not used because it warns about faults in unrelated tags, which cameras often write.
    """
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, entry)
            if tag == ORIENTATION_TAG:
                return int(struct.unpack_from(order + ("I" if kind == 4 else "H"), exif, entry + 8)[0])
    except struct.error:
        pass
    return 1


def turned_shape(rows: int, columns: int, orientation: int) -> tuple[int, int]:
    """The upright shape for the stored one, or the reverse."""
    return (columns, rows) if orientation in _TURNS and _TURNS[orientation][0] else (rows, columns)


def stored_window(
    window: tuple[int, int, int, int], shape: tuple[int, int], orientation: int
) -> tuple[int, int, int, int]:
    """Where the top, left, rows and columns of a window of an upright image of `shape` lie in the file."""
    swap, row_step, column_step = _TURNS.get(orientation, (False, 1, 1))
    top, left, rows, columns = window
    top = top if row_step == 1 else shape[0] - top - rows
    left = left if column_step == 1 else shape[1] - left - columns
    return (left, top, columns, rows) if swap else (top, left, rows, columns)


def stored_grid(rows: int, columns: int, orientation: int) -> Pixels:
    """The matrix from an upright point's (x, y, 1) to its place in a file of these rows and columns."""
    swap, row_step, column_step = _TURNS.get(orientation, (False, 1, 1))
    height, width = turned_shape(rows, columns, orientation)
    x, y = (column_step, 0, width * (column_step < 0)), (0, row_step, height * (row_step < 0))
    return np.array([y, x, (0, 0, 1)] if swap else [x, y, (0, 0, 1)])


def upright(image: Pixels, orientation: int) -> Pixels:
    """Turn a (rows, columns, channels) image as a viewer does."""
    if orientation not in _TURNS:
        return image
    swap, row_step, column_step = _TURNS[orientation]
    view = (image.swapaxes(0, 1) if swap else image)[::row_step, ::column_step]
    turned = np.empty(view.shape, view.dtype)
    # Tiles stay in the cache, and one channel at a time gives NumPy a long inner loop.
    for row in range(0, view.shape[0], _TILE):
        for column in range(0, view.shape[1], _TILE):
            for channel in range(view.shape[2]):
                tile = np.s_[row : row + _TILE, column : column + _TILE, channel]
                turned[tile] = view[tile]
    return turned
