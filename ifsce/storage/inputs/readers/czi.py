"""Zeiss CZI, through Zeiss's own reader, which also stitches the tiles of a mosaic."""

import shutil
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ifsce.storage.backends.locations import is_url
from ifsce.storage.inputs.decoding.raster import Raster
from ifsce.storage.inputs.sources.axes import Axes
from ifsce.storage.inputs.sources.instruments import bands_of, scene_of
from ifsce.storage.inputs.sources.lengths import in_metres
from ifsce.storage.inputs.sources.scene import Plane, Scene, Window
from ifsce.storage.inputs.sources.source import Opening, Source

NAME, SIGNATURE = "Zeiss CZI", rb"ZISRAWFILE"

_TYPES = {
    "Gray8": (1, "uint8"),
    "Gray16": (1, "uint16"),
    "Gray32Float": (1, "float32"),
    "Bgr24": (3, "uint8"),
    "Bgr48": (3, "uint16"),
    "Bgr96Float": (3, "float32"),
}

Place = frozenset[tuple[str, int]]  # along each axis but the scene's


class _Field:
    """One scene: the top, left, bottom and right of the tiles that it has at each place."""

    def __init__(self, number: int | None, tiles: dict[Place, list[tuple[int, int, int, int]]]) -> None:
        self.number, self.tiles = number, {place: np.array(boxes) for place, boxes in tiles.items()}
        boxes = np.vstack(list(self.tiles.values()))
        self.top, self.left = map(int, boxes[:, :2].min(axis=0))
        self.shape = int(boxes[:, 2].max()) - self.top, int(boxes[:, 3].max()) - self.left
        self.block = int(boxes[0, 2] - boxes[0, 0]), int(boxes[0, 3] - boxes[0, 1])
        # An extract from a larger file need not count from 0.
        self.steps: dict[str, list[int]] = defaultdict(list)
        for axis, step in sorted(frozenset().union(*tiles)):
            self.steps[axis].append(step)
        self.axes = Axes(list(self.steps), [len(steps) for steps in self.steps.values()])

    def place(self, plane: Plane, channel: int) -> dict[str, int]:
        index = self.axes.index(plane.t, plane.z, channel)
        return {axis: steps[at] for (axis, steps), at in zip(self.steps.items(), index, strict=True)}


class Reader(Source):
    def _describe(self, opening: Opening) -> list[Scene]:
        from pylibCZIrw.czi import open_czi  # type: ignore[import-untyped]

        self._file = file = opening.closing.enter_context(open_czi(_on_disk(opening)))
        tiles: dict[Any, dict[Place, list[tuple[int, int, int, int]]]] = defaultdict(
            lambda: defaultdict(list)
        )

        def add(_: int, tile: Any) -> bool:
            place, box = tile.coordinate.to_dict(), tile.logicalRect
            scene = place.pop("S", None)
            tiles[scene][frozenset(place.items())].append((box.y, box.x, box.y + box.h, box.x + box.w))
            return True

        file.enumerate_subblocks_subset(add, only_layer0=True)
        self._fields = [_Field(number, tiles[number]) for number in sorted(tiles)]
        meta = ElementTree.fromstring(file.raw_metadata)
        names = [
            each.get("Name") for each in meta.iterfind(".//Information/Image/Dimensions/Channels/Channel")
        ]
        down, across = (meta.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "YX")
        samples, dtypes = zip(*(_TYPES[kind] for kind in file.pixel_types.values()), strict=True)
        return [
            scene_of(
                [field.shape],
                field.axes,
                max(samples),
                np.result_type(*dtypes),
                names,
                block=field.block,
                pixel_size=in_metres(down, across, "m"),
            )
            for field in self._fields
        ]

    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        field, scene = self._fields[plane.scene], self.scenes[plane.scene]
        top, left = field.top + window.top, field.left + window.left
        places = [field.place(plane, channel) for channel in range(field.axes.channels)]
        shape = (window.rows, window.columns, len(scene.channels) // len(places))
        region = (left, top, window.columns, window.rows)
        channels = [
            np.broadcast_to(self._file.read(region, place, field.number)[..., ::-1], shape)
            for place in places
        ]
        # A mosaic has gaps where the microscope did not look.
        valid = np.zeros(shape[:2], bool)
        for known in field.tiles.keys() & {frozenset(place.items()) for place in places}:
            boxes = (field.tiles[known] - (top, left, top, left)).clip(0, shape[:2] * 2)
            for y0, x0, y1, x1 in boxes[(boxes[:, :2] < boxes[:, 2:]).all(axis=1)]:
                valid[y0:y1, x0:x1] = True
        return bands_of(channels, scene, valid)


def _on_disk(opening: Opening) -> str:
    """The reader takes no stream, so an object in a bucket is copied first."""
    if opening.folder and not is_url(opening.folder.location):
        return opening.folder.locate(opening.path)
    path = Path(opening.closing.enter_context(TemporaryDirectory()), "image.czi")
    with path.open("wb") as copy:
        shutil.copyfileobj(opening.file, copy, 2**24)
    return str(path)
