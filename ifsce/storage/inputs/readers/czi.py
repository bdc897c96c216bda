"""Zeiss CZI, whose tiles czifile lists and decodes. Those of a scene are stitched as Zeiss's library does."""

from collections import defaultdict
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from ifsce.storage.inputs.decoding.raster import Pixels, Raster, unreadable
from ifsce.storage.inputs.sources.axes import Axes
from ifsce.storage.inputs.sources.instruments import scene_of
from ifsce.storage.inputs.sources.lengths import in_metres
from ifsce.storage.inputs.sources.scene import Plane, Scene, Window, check_size
from ifsce.storage.inputs.sources.source import Opening, Source

if TYPE_CHECKING:
    from czifile import CziDirectoryEntryDV as Tile

NAME, SIGNATURE = "Zeiss CZI", rb"ZISRAWFILE"

Place = frozenset[tuple[str, int]]  # along each axis but the scene's

_OF_A_TILE = ("Y", "X", "S")  # S is the samples of a pixel


class _Field:
    """One scene: the tiles that it has at each place, from the undermost up, and where they lie."""

    def __init__(self, tiles: list[Tile]) -> None:
        self.tiles: dict[Place, list[Tile]] = defaultdict(list)
        for tile in sorted(tiles, key=lambda tile: tile.mosaic_index):
            self.tiles[_place(tile)].append(tile)
        self.boxes = {place: np.array(list(map(_box, found))) for place, found in self.tiles.items()}
        boxes = np.vstack(list(self.boxes.values()))
        self.top, self.left = map(int, boxes[:, :2].min(axis=0))
        self.shape = int(boxes[:, 2].max()) - self.top, int(boxes[:, 3].max()) - self.left
        self.block = int(boxes[0, 2] - boxes[0, 0]), int(boxes[0, 3] - boxes[0, 1])
        # An extract from a larger file need not count from 0.
        self.steps: dict[str, list[int]] = defaultdict(list)
        for axis, step in sorted(frozenset().union(*self.tiles)):
            self.steps[axis].append(step)
        self.axes = Axes(list(self.steps), [len(steps) for steps in self.steps.values()])

    def tiles_in(self, plane: Plane, channel: int, window: Window) -> list[tuple[Tile, Window, Window]]:
        """Each tile that the window meets, and where they overlap: in the tile, and in the window."""
        index = self.axes.index(plane.t, plane.z, channel)
        place = frozenset((axis, self.steps[axis][at]) for axis, at in zip(self.steps, index, strict=True))
        if place not in self.boxes:
            return []
        boxes = self.boxes[place] - (self.top + window.top, self.left + window.left) * 2
        shared = boxes.clip(0, (window.rows, window.columns) * 2)
        starts, sizes = shared[:, :2], shared[:, 2:] - shared[:, :2]
        return [
            (
                self.tiles[place][at],
                Window(*starts[at] - boxes[at, :2], *sizes[at]),
                Window(*starts[at], *sizes[at]),
            )
            for at in np.flatnonzero((sizes > 0).all(axis=1))
        ]


class Reader(Source):
    def _describe(self, opening: Opening) -> list[Scene]:
        from czifile import CziFile, CziSegment, CziSegmentId

        self._file = file = CziFile(opening.file)
        # With no directory czifile takes what tiles it can find, and the lost ones would pass for gaps.
        if CziSegment(file, file.header.directory_position).sid != CziSegmentId.ZISRAWDIRECTORY:
            raise ValueError("no directory")
        scenes = defaultdict(list)
        for tile in file.subblock_directory:
            if not tile.is_pyramid:
                scenes[tile.scene_index].append(tile)
        self._fields = [_Field(scenes[number]) for number in sorted(scenes)]
        meta = ElementTree.fromstring(file.metadata())
        names = [
            each.get("Name") for each in meta.iterfind(".//Information/Image/Dimensions/Channels/Channel")
        ]
        down, across = (meta.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "YX")
        kinds = {tile.pixel_type for tile in file.subblock_directory}
        if any(kind.name == "UNKNOWN" for kind in kinds):
            raise unreadable("a CZI with an unknown type of pixel")
        return [
            scene_of(
                [field.shape],
                field.axes,
                min(3, max(kind.samples for kind in kinds)),  # a fourth sample is padding
                np.result_type(*(kind.dtype for kind in kinds)),
                names,
                block=field.block,
                pixel_size=in_metres(down, across, "m"),
            )
            for field in self._fields
        ]

    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        field, scene = self._fields[plane.scene], self.scenes[plane.scene]
        values = np.zeros((window.rows, window.columns, len(scene.channels)), scene.dtype)
        valid = np.zeros(values.shape[:2], bool)  # a mosaic has gaps where the microscope did not look
        for channel, samples in enumerate(np.split(values, field.axes.channels, axis=2)):
            for tile, taken, put in field.tiles_in(plane, channel, window):
                samples[put.slices], valid[put.slices] = self._decoded(tile)[taken.slices], True
        return Raster(values, "bands", valid=valid)

    def _decoded(self, tile: Tile) -> Pixels:
        """(rows, columns, samples), grey or RGB."""
        from czifile import CziSubBlockSegmentData

        top, left, bottom, right = _box(tile)
        check_size(bottom - top, right - left, self.max_pixels)
        if not isinstance(segment := tile.read_segment_data(self._file), CziSubBlockSegmentData):
            raise ValueError("no tile where the directory has one")
        return segment.data().reshape(bottom - top, right - left, tile.pixel_type.samples)[..., :3]


def _place(tile: Tile) -> Place:
    outer = [at for at, axis in enumerate(tile.dims) if axis not in _OF_A_TILE]
    if any(tile.shape[at] > 1 for at in outer):
        raise unreadable("a CZI with several planes in one block, such as a line scan")
    return frozenset((tile.dims[at], tile.start[at]) for at in outer)


def _box(tile: Tile) -> tuple[int, int, int, int]:
    """Its top, left, bottom and right."""
    y, x = tile.dims.index("Y"), tile.dims.index("X")
    return tile.start[y], tile.start[x], tile.stop[y], tile.stop[x]
