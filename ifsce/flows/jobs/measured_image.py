"""One segmented image as measuring and drawing see it: its labels, colours, calibration and zones."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.flows.jobs.reading import OpenFiles, Reader, blaming, failing_alone, picture_of, read_file
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.compiled.arrays import Bytes3
from ifsce.pipeline.measures import maps
from ifsce.pipeline.measures.calibration import Calibration
from ifsce.pipeline.measures.frames import Frame
from ifsce.pipeline.measures.objects import Ruler
from ifsce.pipeline.measures.zones import LabelZones, PolygonZones, Zones, grid
from ifsce.pipeline.methods import method_for
from ifsce.settings.measures import grid_of
from ifsce.settings.units import PIXEL, stated_size
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import split
from ifsce.storage.inputs.labels import open_labels
from ifsce.storage.inputs.sources import Georeference, Window, open_source
from ifsce.storage.inputs.zones import is_geojson, parse_geojson
from ifsce.storage.outputs.masks import MaskFile, open_mask
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.checksums import digest

ROUGH = (
    "Areas on a map go by the size of a pixel at its centre, as the map's own grid gives it; "
    'for true areas on the ground, run pip install "ifsce[geo]".'
)


class ZoneFile(NamedTuple):
    location: str
    id: str = ""  # the hash of its content, where it must be no other


class Study(NamedTuple):
    """What is the same for all the images of a run."""

    reader: Reader
    out: Folder
    palette: Palette | None
    classes: list[int]  # whose objects are measured


class MeasuredImage(ExitStack):
    """Files are opened when they are first needed, and stay open until it is closed."""

    def __init__(self, study: Study, item: Item, zone_file: ZoneFile | None) -> None:
        super().__init__()
        self.study, self.item, self._zone_file = study, item, zone_file
        self.settings, self.whole = study.reader.settings, Frame(0, 0, item.rows, item.columns)
        top, left, bottom, right = self.settings.crop or (0, 0, 0, 0)
        self.frame = Frame(top, left, item.rows - bottom, item.columns - right)
        self.notes: list[str] = []  # for the user

    def labels(self, frame: Frame) -> NDArray[Any]:
        return self._mask.read(frame.window)

    def colors(self, frame: Frame) -> Bytes3:
        """Those that are shown. Only a tiled image may be asked for less than its whole."""
        item, palette = self.item, self.study.palette
        if item.tiling:
            palette, item = palette or Palette.of(item.tiling["palette"]), replace(item, window=frame.window)
        stage = method_for(self.settings, palette).stages["picture"]
        unlit = replace(stage, options={**stage.options, "light": "fixed"})
        return picture_of(item, unlit, *self.study.reader.pixels(item, None, self._files)).shown

    @cached_property
    def ruler(self) -> Ruler:
        return Ruler(self.calibration, self.frame, self.settings.least_area, self.zones)

    @cached_property
    def calibration(self) -> Calibration:
        if size := self.settings.given_size:
            down, across = (1, 1) if size.unit == PIXEL else self._reduction
            return Calibration.of(size._replace(width=size.width * across, height=size.height * down))
        try:
            found = self._georeference and Calibration.on_map(self._georeference, *self.whole.shape)
        except maps.MissingPartError:
            found = None
            self.notes.append(ROUGH)
        return found or Calibration.of(stated_size(self.item.pixel_size, bool(self.item.georeference)))

    @cached_property
    def zones(self) -> Zones | None:
        if cells := self.settings.zones and grid_of(self.settings.zones):
            return grid(*cells, self.frame)
        if self._zone_file is None:
            return None
        folder, name = split(self._zone_file.location)
        with blaming(f"zones in {name}"):
            if not is_geojson(name):
                return LabelZones(self._zone_reader(folder, name))
            if digest(data := read_file(folder, name)) != self._zone_file.id and self._zone_file.id:
                raise ImageError("It changed during the run; run again to take it in.")
            place = self._georeference
            return _polygons(data, self.settings.zone_field, place, (1, 1) if place else self._reduction)

    def _zone_reader(self, folder: Folder, name: str) -> Callable[[Frame], NDArray[Any]]:
        with failing_alone(folder, name):
            file = self.enter_context(open_labels(folder, name, self.settings.max_pixels))
        if file.shape != self.whole.shape:
            sizes = [f"{columns} x {rows}" for rows, columns in (file.shape, self.whole.shape)]
            raise ImageError(f"It is {sizes[0]} pixels, but the image is {sizes[1]}.")

        def read(frame: Frame) -> NDArray[Any]:
            with blaming(f"zones in {name}"):
                return file.labels(Window(*frame.window))

        return read

    @cached_property
    def _mask(self) -> MaskFile:
        return self.enter_context(open_mask(self.study.out, self.item.mask_path))

    @cached_property
    def _files(self) -> OpenFiles:
        return self.enter_context(OpenFiles())

    @cached_property
    def _reduction(self) -> tuple[float, float]:
        """Down and across: full-size pixels in one that is read. Outlines and given sizes go by those."""
        if not self.settings.level:
            return 1, 1
        root, path = self.study.reader.root, self.item.file_path
        with failing_alone(root, path), open_source(root, path, self.settings.max_pixels) as source:
            scene = source.scenes[self.item.plane[0] if self.item.plane else 0]
        return scene.rows / self.item.rows, scene.columns / self.item.columns

    @cached_property
    def _georeference(self) -> maps.Georeference | None:
        if not self.item.georeference:
            return None
        from ifsce.storage.outputs.tiff_masks import encode_tiff_mask

        place = Georeference(*self.item.georeference)
        # A system with no code is spelt out in GeoTIFF keys, which GDAL reads only from a file.
        dot = np.ones((1, 1), np.uint8), np.zeros((1, 3), np.uint8)
        return place.crs or maps.crs_in(encode_tiff_mask(*dot, place)), tuple(place.transform)


@lru_cache(maxsize=1)
def _polygons(
    geojson: bytes, field: str | None, place: maps.Georeference | None, reduction: tuple[float, float]
) -> PolygonZones:
    """One file may serve every image or tile."""
    names, shapes, crs = parse_geojson(geojson, field)
    rings = [ring for shape in shapes for polygon in shape for ring in polygon]
    if crs and not place:
        raise ImageError(f"It is in {crs}, but the image has no place on a map.")
    placed = iter(maps.rings_in_pixels(rings, crs, place) if place else (r / reduction[::-1] for r in rings))
    return PolygonZones(names, [[[next(placed) for _ in polygon] for polygon in shape] for shape in shapes])
