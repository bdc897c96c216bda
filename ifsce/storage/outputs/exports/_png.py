"""Shortcuts through a mask's PNG file. They trust it, so it must be one that ifsce wrote."""

import struct
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from ifsce.storage.outputs.masks import png_chunk

_HEADER = struct.Struct(">IIBB3x")  # columns, rows, bits and colour type
_GREY = 0


def labels_of(mask: bytes) -> NDArray[Any]:
    """(rows, columns).

    Decoders turn indices into colours, or are slow. But rows of packed indices are filtered exactly as rows
    of 8-bit grey are, so they are decoded as those.
    """
    columns, rows, bits, kind = _HEADER.unpack_from(mask, 16)
    if kind == _GREY:
        return np.asarray(imagecodecs.png_decode(mask))
    as_grey = _rebuilt(mask, {b"IHDR": _HEADER.pack(-(-columns * bits // 8), rows, 8, _GREY)})
    packed = imagecodecs.png_decode(as_grey)
    return np.asarray(imagecodecs.packints_decode(packed.tobytes(), "u1", bits)).reshape(rows, -1)[
        :, :columns
    ]


def recolored(mask: bytes, colors: NDArray[np.uint8]) -> bytes:
    """An indexed mask in other colours, from label 0, and with nothing transparent."""
    return _rebuilt(mask, {b"IHDR": mask[16 : 16 + _HEADER.size], b"PLTE": colors.tobytes()})


def _rebuilt(mask: bytes, chunks: Mapping[bytes, bytes]) -> bytes:
    """The same compressed pixels, after other chunks."""
    file, position = BytesIO(), 8
    file.write(mask[:position])
    for kind, body in chunks.items():
        file.write(png_chunk(kind, body))
    while position < len(mask):
        stop = position + 12 + int.from_bytes(mask[position : position + 4])
        if mask[position + 4 : position + 8] in (b"IDAT", b"IEND"):
            file.write(mask[position:stop])
        position = stop
    return file.getvalue()
