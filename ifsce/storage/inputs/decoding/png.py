"""PNG. imagecodecs decodes it at full depth but returns no metadata, so the chunks are read here."""

import struct
import zlib
from contextlib import suppress

from ifsce.storage.inputs.decoding import profiles
from ifsce.storage.inputs.decoding.orientation import exif_orientation
from ifsce.storage.inputs.decoding.raster import Header, Raster, animated, cut_short, grey_or_rgb

_LARGEST_PROFILE = 2**24
_BEFORE_PIXELS = (b"iCCP", b"sRGB", b"cHRM", b"gAMA", b"acTL", b"fcTL")
_GREY_TYPES = (0, 4)
_UNIT = 100_000  # of the numbers in cHRM and gAMA


def read_header(data: bytes) -> Header:
    kind, columns, rows, bits, color_type = struct.unpack_from(">4sIIBB", data, 12)
    if kind != b"IHDR":
        raise ValueError("the first chunk is not IHDR")
    chunks = _metadata(data)
    orientation = exif_orientation(chunks.get(b"eXIf", b""))

    def load() -> Raster:
        import imagecodecs

        _check(chunks)
        samples = imagecodecs.png_decode(data)
        return Raster(samples, grey_or_rgb(samples), _profile(chunks), orientation)

    return Header(rows, columns, load, color_type in _GREY_TYPES, f"uint{max(bits, 8)}", orientation)


def check(data: bytes) -> None:
    """Raise unless the file is whole and holds one picture."""
    _check(_metadata(data))


def _check(chunks: dict[bytes, bytes]) -> None:
    if b"IEND" not in chunks:
        raise cut_short("PNG")
    # With no frame control before it, the still picture is a further frame beside those that acTL counts.
    if b"acTL" in chunks and int.from_bytes(chunks[b"acTL"][:4]) + (b"fcTL" not in chunks) > 1:
        raise animated("PNG")


def _metadata(data: bytes) -> dict[bytes, bytes]:
    """The chunks that matter here. EXIF may follow the pixels, so this walks to the end."""
    chunks: dict[bytes, bytes] = {}
    position, seen_pixels = 8, False
    while position + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return chunks | {kind: b""}
        seen_pixels |= kind == b"IDAT"
        if kind == b"eXIf" or (kind in _BEFORE_PIXELS and not seen_pixels):
            chunks[kind] = data[position + 8 : position + 8 + length]
        position += length + 12
    return chunks


def _profile(chunks: dict[bytes, bytes]) -> bytes | None:
    """The standard's order: iCCP, then sRGB, then cHRM with gAMA."""
    with suppress(zlib.error, struct.error):
        if b"iCCP" in chunks:  # a name, a zero, a method byte and the deflated profile
            deflated = chunks[b"iCCP"].partition(b"\0")[2][1:]
            return zlib.decompressobj().decompress(deflated, _LARGEST_PROFILE)
        if b"cHRM" in chunks and b"sRGB" not in chunks:
            points = tuple(value / _UNIT for value in struct.unpack(">8I", chunks[b"cHRM"]))
            exponent = int.from_bytes(chunks.get(b"gAMA", b""))
            return profiles.of_primaries(points, _UNIT / exponent if exponent else None)
    return None
