"""GeoJSON: a file of class outlines for each image, in map coordinates for QGIS or in pixels for QuPath."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects

from ifsce.storage.outputs.exports._collection import Collection, Segmented, windows_of
from ifsce.storage.outputs.exports._file import to_json
from ifsce.storage.outputs.exports._outlines import outlines
from ifsce.storage.outputs.exports._tree import PAUSE, Bundle, named, write_listed
from ifsce.storage.outputs.spool import Spool

_SUFFIX = ".geojson"
_SIDE = 8192  # of the most that is outlined at once
# Of the unit steps between classes in one rectangle. GDAL refuses a feature that takes over 200 MB to parse.
_MOST_STEPS = 400_000
_LONGITUDE_FIRST = "urn:ogc:def:crs:OGC:1.3:CRS84"


def write(collection: Collection, location: str) -> list[str]:
    write_listed(location, collection.map(partial(_encode, collection)))
    return [
        f"Each image has a file named *{_SUFFIX}. Drag it into QGIS, or onto its open image in QuPath.",
        "A georeferenced image's outlines are in its own CRS, and any other's in its pixels at full size.",
    ]


def _encode(collection: Collection, image: Segmented) -> tuple[str, Iterable[Bundle]]:
    name, crs = named(image.path, _SUFFIX), b""
    if place := image.item.georeference:
        code, transform = place[:2]
        # RFC 7946 dropped this member, but GDAL honours it, and the outlines stay on the mask's own grid.
        urn = _LONGITUDE_FIRST if code == "EPSG:4326" else f"urn:ogc:def:crs:{code.replace(':', '::')}"
        crs = b'"crs":%s,' % to_json({"type": "name", "properties": {"name": urn}}) if code else b""
        if not code:
            collection.remark(
                image.path, "Its CRS has no EPSG code; in QGIS, give the layer the image's CRS."
            )
    else:
        transform = image.reduction[1], 0, 0, 0, image.reduction[0], 0

    def pieces() -> Iterator[bytes]:
        yield b'{"type":"FeatureCollection",%s"features":[' % crs
        for number, feature in enumerate(_features(collection, image, np.reshape(transform, (2, 3)))):
            if number == len(image.outcome.pixels):
                collection.remark(image.path, "Its outlines are so long that they are cut into rectangles.")
            yield b"%s\n%s" % (b"," * (number > 0), to_json(feature))
        yield b"\n]}\n"

    def spooled() -> Iterator[Bundle]:
        with Spool[bytes]() as file:
            for piece in pieces():
                file.append(piece)
            yield {name: file}
            yield PAUSE

    return name, spooled() if image.item.is_tiled else [{name: b"".join(pieces())}]


def _features(collection: Collection, image: Segmented, transform: NDArray[Any]) -> Iterator[dict[str, Any]]:
    """One for each class in each rectangle. The members beyond the standard's are those that QuPath reads."""
    _, t, z = image.item.plane or (0, 0, 0)
    plane = {"plane": {"c": -1, "z": z or 0, "t": t}} if t or z else {}
    windows = windows_of(image.shape, _SIDE, _SIDE)
    for window, labels in zip(windows, image.label_windows(windows), strict=True):
        for top, left, part in _rectangles(window.top, window.left, labels):
            for label, box in enumerate(find_objects(part), 1):
                if box is None:
                    continue
                inside, name = part[box] == label, collection.names[label - 1]
                color = list(bytes.fromhex(image.outcome.colors[label - 1][1:]))
                polygons = _polygons(inside, (left + box[1].start, top + box[0].start), transform)
                yield {
                    "type": "Feature",
                    "properties": {
                        "class": label,
                        "name": name,
                        "pixels": int(np.count_nonzero(inside)),
                        "objectType": "annotation",
                        "classification": {"name": name, "color": color},
                    },
                    "geometry": {"type": "MultiPolygon", "coordinates": polygons} | plane,
                }


def _rectangles(top: int, left: int, labels: NDArray[Any]) -> Iterator[tuple[int, int, NDArray[Any]]]:
    """The labels, halved until each part's outlines are short enough."""
    steps = np.count_nonzero(labels[1:] != labels[:-1]) + np.count_nonzero(labels[:, 1:] != labels[:, :-1])
    rows, columns = labels.shape
    if steps <= _MOST_STEPS:
        yield top, left, labels
    elif rows > columns:
        yield from _rectangles(top, left, labels[: rows // 2])
        yield from _rectangles(top + rows // 2, left, labels[rows // 2 :])
    else:
        yield from _rectangles(top, left, labels[:, : columns // 2])
        yield from _rectangles(top, left + columns // 2, labels[:, columns // 2 :])


def _polygons(inside: NDArray[np.bool_], corner: tuple[int, int], transform: NDArray[Any]) -> list[Any]:
    """Outer rings run anticlockwise, as RFC 7946 asks. Coordinates are kept to a 10,000th of a pixel."""
    corners, starts, polygons = outlines(inside)
    (a, b, c), (d, e, f) = transform
    x, y = (corners + corner).T
    points = np.column_stack([a * x + b * y + c, d * x + e * y + f])
    points = points.round(4 - math.floor(math.log10(abs(a * e - b * d)) / 2)).tolist()
    step = 1 if a * e > b * d else -1
    rings = [[*points[start:stop], points[start]][::step] for start, stop in pairwise(starts.tolist())]
    return [rings[start:stop] for start, stop in pairwise(polygons.tolist())]
