"""JPEG. libjpeg fills in what is missing and only warns; simplejpeg passes its warnings on."""

import re
import struct
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np
import simplejpeg  # type: ignore[import-untyped]

from ifsce.errors import ImageError
from ifsce.storage.inputs.decoding.orientation import exif_orientation
from ifsce.storage.inputs.decoding.raster import Header, Pixels, Raster, cut_short, grey_or_rgb

_END, _SCAN, _APP1, _APP2 = 0xD9, 0xDA, 0xE1, 0xE2
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_DESCRIBING = _FRAMES | {_APP1, _APP2}
_LOSSLESS = (0xC3, 0xCB)
_COLORS = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_STRAY_BYTES = 16  # some webcams leave a few after every picture

# Inside a scan, FF is followed only by a stuffed zero or a restart number, so this search skips scans.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


class _Segment(NamedTuple):
    marker: int
    start: int  # of the content, after the marker and the length
    stop: int


def read_header(data: bytes) -> Header:
    segments = list(_segments(data, _DESCRIBING, _SCAN))
    frame = next((segment for segment in segments if segment.marker in _FRAMES), None)
    if frame is None:
        raise ImageError("The JPEG file is damaged: it holds no picture.")
    bits, rows, columns, channels = struct.unpack_from(">BHHB", data, frame.start)
    exif = next(_contents(data, segments, _APP1, b"Exif\0\0"), None)
    orientation = exif_orientation(exif) if exif else 1

    def load() -> Raster:
        usual = bits == 8 and channels in _COLORS and frame.marker not in _LOSSLESS
        samples = _checked(data, _COLORS[channels]) if usual else None
        return _raster(data, segments, _unchecked(data) if samples is None else samples, bits, orientation)

    dtype = "uint8" if bits <= 8 else "uint16" if bits == 16 else "float32"
    return Header(rows, columns, load, channels < 3, dtype, orientation)


def _segments(data: bytes, wanted: Container[int], last: int) -> Iterator[_Segment]:
    """Walk to `last`, or the first picture's end marker. Previews, gain maps and videos come after that."""
    position = 2
    while found := _MARKER.search(data, position):
        marker, after = data[found.end() - 1], found.end()
        if marker == _END:
            yield _Segment(marker, after, after)
            return
        position = after + max(2, int.from_bytes(data[after : after + 2]))
        if position > len(data):
            break
        if marker == last:
            return
        if marker in wanted:
            yield _Segment(marker, after + 2, position)
    raise cut_short("JPEG")


def _picture(data: bytes) -> bytes:
    """The file up to its end marker, which a file that is cut short lacks."""
    (end,) = _segments(data, (), _END)
    return data[: end.start - 2]


def _checked(data: bytes, colors: str) -> Pixels | None:
    """None for a file that is odd but shows no damage."""
    try:
        return np.asarray(simplejpeg.decode_jpeg(data, colors, strict=True))
    except ValueError as warning:
        if _is_harmless(str(warning), _picture(data)) or _has_odd_header(data):
            return None
        raise ImageError("The JPEG file is damaged: part of its picture is missing or garbled.") from warning


def _is_harmless(warning: str, picture: bytes) -> bool:
    """The words are those of libjpeg's jerror.h."""
    if spare := re.search(r"(\d+) extraneous bytes before marker 0x(..)", warning):
        # Either the camera has padded its data, or damage has made the decoder finish early.
        count, is_last = int(spare[1]), int(spare[2], 16) == _END
        return count <= _STRAY_BYTES or (is_last and len(set(picture.rstrip(b"\xff")[-count:])) == 1)
    return "Invalid SOS parameters" in warning  # as Samsung's phones write them


def _has_odd_header(data: bytes) -> bool:
    """Such as an unknown JFIF version, or a sampling for which TurboJPEG has no name."""
    try:
        simplejpeg.decode_jpeg_header(data, strict=True)
    except ValueError:
        return True
    except KeyError:  # TurboJPEG has a name, and only simplejpeg lacks it
        pass
    return False


def _unchecked(data: bytes) -> Pixels:
    """imagecodecs reads every kind of JPEG, but hides the warnings."""
    import imagecodecs

    return np.asarray(imagecodecs.jpeg8_decode(_picture(data) + bytes([0xFF, _END])))


def _contents(data: bytes, segments: list[_Segment], marker: int, prefix: bytes) -> Iterator[bytes]:
    for segment in segments:
        if segment.marker == marker and data.startswith(prefix, segment.start):
            yield data[segment.start + len(prefix) : segment.stop]


def _raster(data: bytes, segments: list[_Segment], samples: Pixels, bits: int, orientation: int) -> Raster:
    # A large profile is split into parts, each led by its number and the count of parts.
    profile = b"".join(part[2:] for part in sorted(_contents(data, segments, _APP2, b"ICC_PROFILE\0")))
    space, white = grey_or_rgb(samples), 2**bits - 1
    if samples.shape[2:] == (4,):
        # Four-channel JPEGs follow Photoshop, which stores the absence of ink.
        space, samples = "cmyk", np.subtract(white, samples, out=samples)
    return Raster(samples, space, profile, orientation, None if bits == 16 else white, lossy=True)
