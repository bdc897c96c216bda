"""An image's zones and objects as the page draws them. They come from the same code as the tables."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.flows.jobs.measured_image import MeasuredImage, Study, ZoneFile
from ifsce.flows.jobs.reading import Reader
from ifsce.pipeline.compiled.arrays import Doubles2
from ifsce.pipeline.measures.frames import Frame
from ifsce.pipeline.measures.pieces import number_pieces, sum_pieces
from ifsce.pipeline.measures.zones import LabelZones, PolygonZones, Zones, named, zone_map
from ifsce.storage.backends.folders import Folder
from ifsce.storage.store.catalog import Item

_MARGIN = 256  # an object that reaches further beyond a window may be drawn otherwise than it was measured
_LARGEST_WINDOW = 2**25  # pixels of a tiled image, above which its objects are too small to see
_BAND = 512  # rows of a label image that are read at once


@dataclass
class Overlay:
    """Arrays and places are in every `step`-th pixel of the window."""

    zone_edges: NDArray[np.bool_]
    objects: NDArray[np.int32]  # 0, or a number that differs between objects; not that of `objects.csv`
    zone_names: list[tuple[str, int, int]] = field(
        default_factory=list
    )  # with a row and column to write it at
    zone_rings: list[tuple[str, list[Doubles2]]] = field(default_factory=list)
    """For a grid or GeoJSON: each zone's rings of (n, 2) x and y, in the whole image's pixels."""


def overlay_key(item: Item) -> str:
    """Changes whenever the overlay would. Empty if the image has none."""
    found = (item.outcome and item.outcome.measures) or {}
    return str(found["basis"]) if found.get("drawn") else ""


def overlay(reader: Reader, out: Folder, item: Item, window: Any = None, step: int = 1) -> Overlay | None:
    """`reader` has the run's settings, and `window` is a top, left, rows and columns.

    None if the image has neither zones nor objects, or if its zones are no longer those that were measured.
    """
    if not (item.outcome and item.outcome.measures and overlay_key(item)):
        return None
    classes, zone_file = item.outcome.measures["drawn"]
    top, left, rows, columns = window or (0, 0, item.rows, item.columns)
    frame = Frame(top, left, top + rows, left + columns)
    shape = -(-rows // step), -(-columns // step)
    drawn = Overlay(np.zeros(shape, bool), np.zeros(shape, np.int32))
    try:
        with MeasuredImage(
            Study(reader, out, None, classes), item, zone_file and ZoneFile(*zone_file)
        ) as image:
            if image.zones:
                _add_zones(drawn, image.zones, frame, step)
            if classes and not (item.is_tiled and rows * columns > _LARGEST_WINDOW):
                drawn.objects = _objects(image, frame)[::step, ::step].copy()
    except ImageError:
        return None
    return drawn


def _objects(image: MeasuredImage, frame: Frame) -> NDArray[np.int32]:
    window = frame.grown(_MARGIN, image.whole) if image.item.is_tiled else image.whole
    ids = number_pieces(labels := image.labels(window), image.study.classes, image.settings.split)
    if image.settings.min_area:
        is_large = image.ruler.is_large(sum_pieces(ids, labels, window, window, None))
        ids *= np.append(False, is_large)[ids]
    return ids[frame.within(window)]


def _add_zones(drawn: Overlay, zones: Zones, frame: Frame, step: int) -> None:
    if isinstance(zones, PolygonZones):
        rings = ([ring for polygon in shape for ring in polygon] for shape in zones.shapes)
        drawn.zone_rings = list(zip(zones.names, rings, strict=True))
        corner = np.array([frame.left, frame.top]) + 0.5
        shapes = [
            [[(r - corner) / step + 0.5 for r in polygon] for polygon in shape] for shape in zones.shapes
        ]
        painted = zone_map(PolygonZones(zones.names, shapes), Frame(0, 0, *drawn.objects.shape))
    else:
        assert isinstance(zones, LabelZones)
        bands = frame.tiles(-(-_BAND // step) * step, frame.shape[1])
        painted = np.concatenate([zones.read(band)[::step, ::step].clip(min=0) for band in bands])
    drawn.zone_edges = _edges(painted)
    present, firsts = np.unique(painted[drawn.zone_edges], return_index=True)
    places = np.argwhere(drawn.zone_edges)[firsts].tolist()
    drawn.zone_names = [
        (name, *place) for name, place in zip(named(present, zones.names), places, strict=True)
    ]


def _edges(numbers: NDArray[Any]) -> NDArray[np.bool_]:
    """The pixels above 0 that have another number, or the array's edge, beside them."""
    padded = np.pad(numbers, 1)
    sides = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.asarray((numbers > 0) & np.logical_or.reduce([side != numbers for side in sides]))
