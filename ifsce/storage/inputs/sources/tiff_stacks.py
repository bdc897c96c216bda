"""One series of a TIFF as a scene: which of its pages make a plane, at each level."""

from functools import cached_property
from itertools import zip_longest
from math import prod

import numpy as np
from tifffile import TiffFrame, TiffPage, TiffPageSeries

from ifsce.errors import ImageError
from ifsce.storage.inputs.decoding.orientation import stored_window, turned_shape
from ifsce.storage.inputs.decoding.raster import Pixels, Raster
from ifsce.storage.inputs.sources import geotiff, tiff_windows
from ifsce.storage.inputs.sources.axes import Axes
from ifsce.storage.inputs.sources.instruments import bands_of, scene_of
from ifsce.storage.inputs.sources.scene import (
    GREY,
    RGB,
    Plane,
    Scene,
    Window,
    channel_names,
    check_counts,
    check_size,
)
from ifsce.storage.inputs.sources.tiff_metadata import SLIDES, Names, Size
from ifsce.storage.inputs.sources.tiff_samples import meaning_of, orientation_of, raster_of, with_mask

_TYPICAL_PIXELS, _TYPICAL_SIDE = 2**24, 512
# The kinds of series that are plain pictures. The others come from instruments.
_PICTURES = ("generic", "uniform", "shaped")
_MOST_BANDS = 16
_GLIMPSE_SIDE = 64


def _axes(series: TiffPageSeries) -> Axes:
    """The axes that lead up to a series' pages, and then the depth of a page that is a volume."""
    page = series.keyframe
    pages = series.size // page.size
    leading = next((at for at in range(series.ndim) if prod(series.shape[:at]) == pages), None)
    if leading is None or {"Y", "X"} & {*series.axes[:leading]}:
        if pages > 1:
            raise ImageError(
                f"The TIFF file's pages cut across its axes, {series.axes}; save it as OME-TIFF."
            )
        leading = 0
    return Axes(series.axes[:leading] + "Z", (*series.shape[:leading], page.imagedepth))


class Stack:
    """One series, which is one scene."""

    def __init__(
        self, series: TiffPageSeries, masks: dict[tuple[int, int], TiffPage], max_pixels: int
    ) -> None:
        self.series, self.page = series, series.keyframe
        self.masks = masks
        self.axes, self.orientation = _axes(series), orientation_of(self.page)
        check_counts(self.axes.times * self.axes.depths, self.axes.channels * self.page.samplesperpixel)
        self.block = tiff_windows.block_of(self.page)
        check_size(self.page.imagelength, self.page.imagewidth, max_pixels, is_windowed=bool(self.block))
        self.levels = [
            level
            for level in series.levels
            if level.keyframe.shaped[::4] == self.page.shaped[::4] and _axes(level).sizes == self.axes.sizes
        ]
        for level in self.levels:
            tiff_windows.check(level.keyframe)
        is_display = series.kind in _PICTURES
        self.meaning = meaning_of(
            self.page, self.axes.channels, is_display, self._glimpse, lambda: self._typical
        )

    def describe(self, names: Names, pixel_size: Size) -> Scene:
        meaning, page = self.meaning, self.page
        if meaning.space != "bands" and meaning.is_rgb:
            channels: tuple[str, ...] = RGB
        else:
            named = [name for at, name in enumerate(names) if at != meaning.alpha]
            pairs = zip_longest(named, RGB if meaning.is_rgb else ())
            channels = channel_names(meaning.channels, [name or color for name, color in pairs])
        levels = tuple(self._shape(level) for level in range(len(self.levels)))
        place = geotiff.georeference_of(page, self.orientation)
        if pixel_size and turned_shape(0, 1, self.orientation)[0]:
            pixel_size = pixel_size[::-1]
        return Scene(
            levels,
            GREY if channels == ("1",) else channels,
            meaning.dtype,
            self.axes.times,
            self.axes.depths,
            meaning.is_photo,
            self.block and turned_shape(*self.block, self.orientation),
            geotiff.pixel_size_of(place, *levels[0]) if place else pixel_size,
            place,
        )

    def raster(self, plane: Plane, level: int, window: Window) -> Raster:
        window = Window(*stored_window(window, self._shape(level), self.orientation))
        page = self.levels[level].keyframe
        raster = raster_of(self._samples(plane, level, window), page, self.meaning)
        if (mask := self.masks.get((page.imagelength, page.imagewidth))) is not None:
            raster = with_mask(raster, tiff_windows.read_window(mask, window)[..., 0] != 0)
        elif self.series.kind in SLIDES:  # a scanner may skip bare glass
            raster = raster._replace(valid=tiff_windows.scanned(page, window))
        is_one_picture = self.series.size == page.size == window.rows * window.columns * page.samplesperpixel
        needs_depth = self.meaning.alpha is not None or raster.profile or raster.space == "inverted grey"
        if needs_depth and self.meaning.dtype == "uint16" and not is_one_picture:
            return raster._replace(typical=self.meaning.taken(self._typical))
        return raster

    def _shape(self, level: int) -> tuple[int, int]:
        page = self.levels[level].keyframe
        return turned_shape(page.imagelength, page.imagewidth, self.orientation)

    def _glimpse(self) -> Pixels:
        return self._patch(2, 2, _GLIMPSE_SIDE)

    @cached_property
    def _typical(self) -> Pixels:
        """The first plane, or nine patches of a large one, so that no window is judged by itself."""
        rows, columns = self.page.imagelength, self.page.imagewidth
        if rows * columns <= _TYPICAL_PIXELS:
            return self._samples(Plane(), 0, Window(0, 0, rows, columns))
        return np.vstack([self._patch(y, x, _TYPICAL_SIDE) for y in (1, 2, 3) for x in (1, 2, 3)])

    def _patch(self, y: int, x: int, side: int) -> Pixels:
        """A square of the first plane, `y` quarters of the way down and `x` across."""
        rows, columns = self.page.imagelength, self.page.imagewidth
        height, width = min(rows, side), min(columns, side)
        return self._samples(
            Plane(), 0, Window((rows - height) * y // 4, (columns - width) * x // 4, height, width)
        )

    def _samples(self, plane: Plane, level: int, window: Window) -> Pixels:
        parts = []
        for channel in range(self.axes.channels):
            number, depth = divmod(self.axes.position(plane.t, plane.z, channel), self.page.imagedepth)
            page, shift = self._locate(self.levels[level], number)
            parts.append(tiff_windows.read_window(page, window, depth, shift))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)

    def _locate(self, series: TiffPageSeries, number: int) -> tuple[TiffPage | TiffFrame, int]:
        """Large stacks are written with a single directory, and their pages' samples follow each other."""
        if series.is_truncated:
            return series.keyframe, number * series.keyframe.nbytes
        if (page := series[number]) is None:
            raise ImageError("The TIFF file lacks this plane, although its description lists it.")
        return page, 0


def is_sideways(series: TiffPageSeries) -> bool:
    """tifffile saves an array of (rows, columns, bands) as a page for each row, unless it is told better."""
    if series.kind != "shaped" or series.ndim != 3 or series.keyframe.shape != series.shape[1:]:
        return False
    is_sliver = series.shape[2] <= _MOST_BANDS < min(series.shape[:2])
    return series.axes.startswith("YX") or (series.axes == "QYX" and is_sliver)


class Sideways:
    def __init__(self, series: TiffPageSeries) -> None:
        self.series = series

    def describe(self, names: Names, pixel_size: Size) -> Scene:
        rows, columns, bands = self.series.shape
        self._scene = scene_of([(rows, columns)], Axes("C", [bands]), 1, self.series.dtype, names)
        return self._scene

    def raster(self, plane: Plane, level: int, window: Window) -> Raster:
        return bands_of([self.series.asarray(maxworkers=1)], self._scene)
