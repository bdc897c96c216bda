"""A writer of small, uncompressed CZI files: a header, a segment for each tile, XML and a directory."""

import struct

import numpy as np

_KINDS = {("uint8", 1): 0, ("uint16", 1): 1, ("float32", 1): 2, ("uint8", 3): 3, ("uint16", 3): 4}
_HEADER = 32 + 512  # bytes


def czi(tiles, names=(), pixel_size=(0, 0)):
    """Each tile is grey or RGB pixels, and a dict of where they start along axes such as X, Y, C, S and M.

    A `step` in that dict makes the tile a reduced copy, of which each pixel stands for step x step.
    """
    body, entries = b"", []
    for pixels, place in tiles:
        entries.append(_entry(np.atleast_3d(pixels), _HEADER + len(body), **place))
        samples = np.atleast_3d(pixels)[..., ::-1].tobytes()
        head = struct.pack("<iiq", 0, 0, len(samples)) + entries[-1]
        body += _segment(b"ZISRAWSUBBLOCK", head.ljust(256, b"\0") + samples)
    xml = _xml(names, pixel_size)
    metadata = _segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    directory = _segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    end = _HEADER + len(body)
    header = struct.pack("<i48xqq", 1, end + len(metadata), end).ljust(512, b"\0")
    return _segment(b"ZISRAWFILE", header) + body + metadata + directory


def _segment(name, content):
    room = -(-len(content) // 32) * 32
    return struct.pack("<16sqq", name, room, len(content)) + content.ljust(room, b"\0")


def _entry(pixels, position, step=1, **place):
    rows, columns, samples = pixels.shape
    sizes = {"X": (columns * step, columns), "Y": (rows * step, rows)}
    axes = [
        struct.pack("<4siifi", axis.encode(), start, size, 0, stored)
        for axis, start in ({"X": 0, "Y": 0, "C": 0} | place).items()
        for size, stored in [sizes.get(axis, (1, 1))]
    ]
    kind = _KINDS[pixels.dtype.name, samples]
    return struct.pack("<2siq14xi", b"DV", kind, position, len(axes)) + b"".join(axes)


def _xml(names, pixel_size):
    channels = "".join(f'<Channel Name="{name}"/>' for name in names)
    distances = "".join(
        f'<Distance Id="{axis}"><Value>{size}</Value></Distance>'
        for axis, size in zip("YX", pixel_size, strict=True)
    )
    return (
        f"<ImageDocument><Metadata><Information><Image><Dimensions><Channels>{channels}</Channels>"
        f"</Dimensions></Image></Information><Scaling><Items>{distances}</Items></Scaling></Metadata>"
        "</ImageDocument>"
    ).encode()
