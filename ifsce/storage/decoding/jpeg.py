"""JPEG. libjpeg pads missing data with grey and imagecodecs hides its warning, so we check for that here."""

import re
import struct
from collections.abc import Iterator
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from ifsce.errors import ImageError
from ifsce.storage.decoding.orientation import exif_orientation
from ifsce.storage.decoding.raster import Header, Pixels, Raster, cut_short, grey_or_rgb

_END, _SCAN, _RESTART_INTERVAL, _APP1, _APP2 = 0xD9, 0xDA, 0xDD, 0xE1, 0xE2
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL = (0xC0, 0xC1)
_BLANK_SECTOR = bytes(512)

# Inside a scan, FF is followed only by a stuffed zero or a restart number, so this search skips scans.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_RESTART = re.compile(rb"\xff([\xd0-\xd7])")


class _Segment(NamedTuple):
    marker: int
    start: int  # of the content, after the marker and the length
    stop: int


def read_header(data: bytes) -> Header:
    frame = next((segment for segment in _segments(data) if segment.marker in _FRAMES), None)
    if frame is None:
        raise ImageError("The JPEG file is damaged: it holds no picture.")
    bits, rows, columns = struct.unpack_from(">BHH", data, frame.start)
    return Header(rows, columns, lambda: _load(data, frame, bits))


def _segments(data: bytes) -> Iterator[_Segment]:
    """Walk to the first picture's end marker. Previews, gain maps and videos come after that."""
    position = 2
    while found := _MARKER.search(data, position):
        marker, after = data[found.end() - 1], found.end()
        if marker == _END:
            yield _Segment(marker, after + 2, after + 2)
            return
        position = after + max(2, int.from_bytes(data[after : after + 2]))
        if position > len(data):
            break
        yield _Segment(marker, after + 2, position)
    raise cut_short("JPEG")


def _load(data: bytes, frame: _Segment, bits: int) -> Raster:
    import imagecodecs

    segments = list(_segments(data))
    samples = imagecodecs.jpeg8_decode(data)
    if _lost_restarts(data, frame, segments) or _misfits(data, frame, segments, samples):
        raise ImageError("The JPEG file is damaged: part of its picture is missing.")

    exif = next(_contents(data, segments, _APP1, b"Exif\0\0"), b"")
    # A large profile is split into parts, each led by its number and the count of parts.
    profile = b"".join(part[2:] for part in sorted(_contents(data, segments, _APP2, b"ICC_PROFILE\0")))
    space = grey_or_rgb(samples)
    if samples.shape[2:] == (4,):
        # Four-channel JPEGs follow Photoshop, which stores the absence of ink.
        space, samples = "cmyk", np.subtract(2**bits - 1, samples, out=samples)
    return Raster(samples, space, profile, exif_orientation(exif), bits)


def _contents(data: bytes, segments: list[_Segment], marker: int, prefix: bytes) -> Iterator[bytes]:
    for segment in segments:
        if segment.marker == marker and data.startswith(prefix, segment.start):
            yield data[segment.start + len(prefix) : segment.stop]


def _misfits(data: bytes, frame: _Segment, segments: list[_Segment], samples: Pixels) -> bool:
    """Whether the last scan is shorter than its picture, or longer because a part was overwritten with zeros.

    Each has a cheap sign that a sound file may show too. A second decoding, with an altered end, settles it.
    """
    start, end = segments[-2].stop, segments[-1].start - 4
    if _ends_grey(samples, bits=data[frame.start]):
        # The decoder uses bytes put before the end marker only if it is short of data.
        return not _decodes_to(data[:end].rstrip(b"\xff") + bytes(range(1, 255)), samples)
    if frame.marker in _SEQUENTIAL and data.find(_BLANK_SECTOR, start, end) >= 0:
        # Zeros that only pad the end are harmless. Others have put the decoder out of step if it
        # finishes without the last bytes.
        kept = data[:end].rstrip(b"\0\xff")[:-64]
        return kept.find(_BLANK_SECTOR, start) >= 0 and _decodes_to(kept, samples)
    return False


def _ends_grey(samples: Pixels, bits: int) -> bool:
    """Whether the last pixel could be padding."""
    last = samples[-1, -1:].ravel().tolist()
    if len(last) == 3 and 1 in (samples.shape[0] % 8, samples.shape[1] % 8):
        # On the edge of its block, a pixel takes some chroma from the next block, so only luma tells.
        last = [0.299 * last[0] + 0.587 * last[1] + 0.114 * last[2]]
    return all(abs(value - 2 ** (bits - 1)) <= 1.5 for value in last)


def _decodes_to(unended: bytes, samples: Pixels) -> bool:
    import imagecodecs

    return all(map(np.array_equal, samples, imagecodecs.jpeg8_decode(unended + b"\xff\xd9")))


def _lost_restarts(data: bytes, frame: _Segment, segments: list[_Segment]) -> bool:
    """Whether restart markers are missing. After such a gap the decoder recovers, and leaves a grey band."""
    interval = 0
    for segment, following in pairwise(segments):
        if segment.marker == _RESTART_INTERVAL:
            interval = int.from_bytes(data[segment.start : segment.stop])
        elif segment.marker == _SCAN and interval:
            numbers = b"".join(_RESTART.findall(data, segment.stop, following.start - 4))
            if not (bytes(range(0xD0, 0xD8)) * (len(numbers) // 8 + 1)).startswith(numbers):
                return True
            whole = frame.marker in _SEQUENTIAL and data[segment.start] == data[frame.start + 5]
            if whole and len(numbers) < ceil(_coded_units(data, frame) / interval) - 1:
                return True
    return False


def _coded_units(data: bytes, frame: _Segment) -> int:
    """The minimum coded units in a scan of all components (ITU-T T.81, A.2)."""
    rows, columns, components = struct.unpack_from(">HHB", data, frame.start + 1)
    sampling = data[frame.start + 7 : frame.stop : 3] if components > 1 else b"\x11"
    across, down = max(factors >> 4 for factors in sampling), max(factors & 15 for factors in sampling)
    return int(ceil(rows / (8 * down)) * ceil(columns / (8 * across)))
