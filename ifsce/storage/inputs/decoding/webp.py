"""WebP. The header is read here because Pillow would apply its own pixel limit, and allocate a canvas."""

import struct

from ifsce.storage.inputs.decoding.orientation import exif_orientation
from ifsce.storage.inputs.decoding.raster import Header, Raster, animated, cut_short


def read_header(data: bytes) -> Header:
    """The first chunk gives the size, in one of three layouts (RFC 9649)."""
    if len(data) < 8 + int.from_bytes(data[4:8], "little"):
        raise cut_short("WebP")
    kind = data[12:16]
    if kind == b"VP8X":
        columns, rows = (int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
    elif kind == b"VP8L":
        (packed,) = struct.unpack_from("<I", data, 21)
        columns, rows = (packed & 0x3FFF) + 1, (packed >> 14 & 0x3FFF) + 1
    else:
        columns, rows = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    metadata, lossy = {}, False
    frames, position, end = 0, 12, 8 + int.from_bytes(data[4:8], "little")
    while position + 8 <= end:
        kind, length = struct.unpack_from("<4sI", data, position)
        frames += kind == b"ANMF"
        lossy |= kind == b"VP8 "
        if kind in (b"ICCP", b"EXIF"):
            metadata[kind] = data[position + 8 : position + 8 + length]
        position += 8 + length + length % 2
    if frames > 1:
        raise animated("WebP")
    orientation = exif_orientation(metadata.get(b"EXIF", b""))

    def load() -> Raster:
        import imagecodecs

        return Raster(imagecodecs.webp_decode(data), "rgb", metadata.get(b"ICCP"), orientation, lossy=lossy)

    return Header(rows, columns, load, False, orientation=orientation)
