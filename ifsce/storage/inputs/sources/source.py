"""An open image file of any format: its scenes from the header, and its pixels by window."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError, count
from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs.decoding.failures import explained
from ifsce.storage.inputs.decoding.orientation import upright
from ifsce.storage.inputs.decoding.raster import Pixels, Raster
from ifsce.storage.inputs.decoding.srgb import to_srgb
from ifsce.storage.inputs.sources.scene import Plane, Scene, Window, check_counts, check_size

Values = tuple[Pixels, NDArray[np.bool_] | None]
FIRST = Plane()


class Opening(NamedTuple):
    """What a format's reader starts from."""

    name: str  # of the format
    folder: Folder | None  # None for bytes that come from no file
    path: str
    file: BinaryIO  # at its start
    max_pixels: int
    closing: ExitStack  # of what must be closed with the source


class Source(ABC):
    """For one thread at a time. A subclass reads the header in `_describe`, and pixels in `_raster`."""

    def __init__(self, opening: Opening) -> None:
        self.name, self.max_pixels = opening.name, opening.max_pixels
        self._latest: tuple[object, Values] | None = None
        with explained(self.name):
            self.scenes = tuple(self._describe(opening))
        if not self.scenes:
            raise ImageError(f"The {self.name} file holds no image.")
        planes = sum(scene.times * scene.depths for scene in self.scenes)
        for scene in self.scenes:
            check_counts(planes, len(scene.channels))
            check_size(scene.rows, scene.columns, self.max_pixels, is_windowed=scene.is_windowed)

    @abstractmethod
    def _describe(self, opening: Opening) -> Sequence[Scene]: ...

    @abstractmethod
    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        """The samples of an upright window, which is all of the level unless the scene is windowed."""

    @property
    def planes(self) -> list[Plane]:
        return [
            Plane(number, t, z)
            for number, scene in enumerate(self.scenes)
            for t, z in np.ndindex(scene.times, scene.depths)
        ]

    def check_single(self) -> None:
        """Raise if the file holds more than one plane."""
        if len(self.scenes) > 1 or self.scenes[0].times * self.scenes[0].depths > 1:
            raise ImageError(
                f"The {self.name} file holds several pages (slices, frames or scenes) where one is needed; "
                "only a run takes them all."
            )

    def read(self, plane: Plane = FIRST, level: int = 0, window: Window | None = None) -> Values:
        """C-contiguous upright (rows, columns, channels) values of the scene's `dtype`, with no alpha; and
        which (rows, columns) are valid, or None if all are. A window must lie within the level.

        Colours are in sRGB, and all else is in the file's own numbers. A pixel is not valid if it is under
        half opacity, has no data, or is NaN or infinite in some channel.
        """
        if window is None or self.scenes[plane.scene].is_windowed:
            return self._values(plane, level, window)
        part = self._within(plane, level, window).slices
        if self._latest is None or self._latest[0] != (plane, level):
            self._latest = (plane, level), self._values(plane, level, None)
        values, valid = self._latest[1]
        return values[part].copy(), None if valid is None or valid[part].all() else valid[part].copy()

    def raster(self, plane: Plane = FIRST, level: int = 0, window: Window | None = None) -> Raster:
        """The samples as the file holds them, not yet turned. Only a windowed scene takes a window."""
        window = self._within(plane, level, window)
        check_size(window.rows, window.columns, self.max_pixels)
        with explained(self.name):
            return self._raster(plane, level, window)

    def _within(self, plane: Plane, level: int, window: Window | None) -> Window:
        scene = self.scenes[plane.scene]
        if not 0 <= level < len(scene.levels):
            raise ImageError(
                f"The image has no level {level}: it has {count(len(scene.levels), 'level')}, from 0."
            )
        rows, columns = scene.levels[level]
        top, left, height, width = window = Window(*window or (0, 0, rows, columns))
        is_inside = 0 <= top < top + height <= rows and 0 <= left < left + width <= columns
        if not (is_inside and 0 <= plane.t < scene.times and 0 <= plane.z < scene.depths):
            raise IndexError(f"{window} of {plane} is outside the image")
        return window

    def _values(self, plane: Plane, level: int, window: Window | None) -> Values:
        channels = len(self.scenes[plane.scene].channels)
        raster = self.raster(plane, level, window)
        values, valid, orientation = raster.samples, raster.valid, raster.orientation
        with explained(self.name):
            if raster.space != "bands":
                values = to_srgb(raster, channels)
            elif values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
                valid = _both(valid, np.asarray(finite.all(axis=2)))
            del raster  # so that its samples are freed before a turned copy is made
            if values.shape[2] > channels:
                half = 0.5 if values.dtype.kind == "f" else 2 ** (8 * values.itemsize - 1)
                values, valid = _first_channels(values, channels), _both(valid, values[..., channels] >= half)
            values = np.ascontiguousarray(upright(values, orientation))
        return values, None if valid is None or valid.all() else upright(valid[..., None], orientation)[
            ..., 0
        ]


def _both(first: Pixels | None, second: Pixels) -> Pixels:
    return second if first is None else first & second


def _first_channels(values: Pixels, channels: int) -> Pixels:
    """One channel at a time gives NumPy a long inner loop."""
    kept = np.empty((*values.shape[:2], channels), values.dtype)
    for channel in range(channels):
        kept[..., channel] = values[..., channel]
    return kept
