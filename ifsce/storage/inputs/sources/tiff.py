"""TIFF and its kin, through tifffile: which pages are the images, and how they stack.

That covers ImageJ and OME-TIFF, GeoTIFF and COG, slides and other pyramids.
"""

import re
import struct
from functools import cached_property
from math import prod

import numpy as np
from tifffile import TiffFile, TiffFrame, TiffPage, TiffPageSeries

from ifsce.errors import ImageError
from ifsce.storage.inputs.decoding.orientation import stored_window, turned_shape
from ifsce.storage.inputs.decoding.raster import Pixels, Raster, cut_short, unreadable
from ifsce.storage.inputs.sources import geotiff, tiff_metadata, tiff_windows
from ifsce.storage.inputs.sources.axes import Axes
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
from ifsce.storage.inputs.sources.source import Opening, Source
from ifsce.storage.inputs.sources.tiff_samples import meaning_of, orientation_of, raster_of, with_mask

_SENSOR = (32803, 34892)  # values of the PhotometricInterpretation tag
_SIDE_PICTURE = re.compile(r"(thumbnail|label|macro|overview|map)( image)?", re.IGNORECASE)
_THUMBNAIL_SIDE = 256
_TYPICAL_PIXELS, _TYPICAL_SIDE = 2**24, 512
# The kinds of series that are plain pictures. The others come from instruments.
_PICTURES = ("generic", "uniform", "shaped")


class TiffSource(Source):
    def _describe(self, opening: Opening) -> list[Scene]:
        # With these flags on, tifffile would look for the other files of a data set.
        options = {"is_mmstack": False, "is_ndtiff": False, "is_scanimage": False}
        name = opening.path.rpartition("/")[2] or None
        file = opening.closing.enter_context(TiffFile(opening.file, name=name, **options))  # type: ignore[arg-type]
        if not file.pages:
            raise cut_short("TIFF")
        if _is_raw(file.pages.first):
            raise unreadable("a camera raw image")
        _check_whole(file)
        tiff_metadata.screen(file)
        masks = [
            level.keyframe for series in file.series for level in series.levels if level.keyframe.is_mask
        ]
        self._stacks = [_Stack(series, masks, self.max_pixels) for series in _images(file)]
        return [stack.describe(file) for stack in self._stacks]

    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        return self._stacks[plane.scene].raster(plane, level, window)


def _is_raw(page: TiffPage) -> bool:
    """Raw files lead with a preview, and keep the sensor's data in a directory below it."""
    below = page.pages if page.subifds else None
    return page.is_dng or any(part.aspage().photometric in _SENSOR for part in (page, *(below or ())))


def _check_whole(file: TiffFile) -> None:
    """tifffile stops without an error at a link to a page that is not there."""
    if (link := file.pages.next_page_offset) is None:
        raise cut_short("TIFF")
    handle = file.filehandle
    handle.seek(link)
    if struct.unpack(file.tiff.offsetformat, handle.read(file.tiff.offsetsize))[0] >= handle.size:
        raise cut_short("TIFF")


def _images(file: TiffFile) -> list[TiffPageSeries]:
    """The series that are not masks, previews or a slide's label."""
    found = [each for each in file.series if not each.keyframe.is_mask and not each.keyframe.is_reduced]
    if not found:
        raise unreadable("a camera raw image or another TIFF that shows only a preview")
    if file.is_imagej and (file.imagej_metadata or {}).get("images", 1) > sum(map(_page_count, found)):
        raise cut_short("TIFF")
    found = [each for each in found if not _SIDE_PICTURE.fullmatch(each.name)] or found
    largest = max((each.keyframe for each in found), key=lambda page: page.imagelength * page.imagewidth)
    return [each for each in found if not _is_thumbnail(each, largest)]


def _page_count(series: TiffPageSeries) -> int:
    return series.size // series.keyframe.size * series.keyframe.samplesperpixel


def _is_thumbnail(series: TiffPageSeries, largest: TiffPage) -> bool:
    """One page with no flag, at most half as large as the picture, and either tiny or of the same shape."""
    page = series.keyframe
    down, across = largest.imagelength / page.imagelength, largest.imagewidth / page.imagewidth
    is_like = abs(down / across - 1) < 0.05 or max(page.imagelength, page.imagewidth) <= _THUMBNAIL_SIDE
    return series.kind != "ome" and series.size == page.size and min(down, across) >= 2 and is_like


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


class _Stack:
    """One series, which is one scene."""

    def __init__(self, series: TiffPageSeries, masks: list[TiffPage], max_pixels: int) -> None:
        self.series, self.page = series, series.keyframe
        self.masks = {(mask.imagelength, mask.imagewidth): mask for mask in masks}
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
        self.meaning = meaning_of(self.page, self.axes.channels, is_display, lambda: self._typical)

    def describe(self, file: TiffFile) -> Scene:
        meaning, page = self.meaning, self.page
        names, pixel_size = tiff_metadata.describe(file, self.series)
        if meaning.space != "bands" and meaning.is_rgb:
            channels: tuple[str, ...] = RGB
        else:
            channels = channel_names(meaning.channels, names or (RGB if meaning.is_rgb else ()))
        levels = tuple(self._shape(level) for level in range(len(self.levels)))
        place = geotiff.georeference_of(page) if self.orientation == 1 else None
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
        is_one_picture = self.series.size == page.size == window.rows * window.columns * page.samplesperpixel
        needs_depth = self.meaning.has_alpha or raster.profile or raster.space == "inverted grey"
        if needs_depth and self.meaning.dtype == "uint16" and not is_one_picture:
            return raster._replace(
                typical=self._typical[..., : self.meaning.channels + self.meaning.has_alpha]
            )
        return raster

    def _shape(self, level: int) -> tuple[int, int]:
        page = self.levels[level].keyframe
        return turned_shape(page.imagelength, page.imagewidth, self.orientation)

    @cached_property
    def _typical(self) -> Pixels:
        """The first plane, or nine patches of a large one, so that no window is judged by itself."""
        rows, columns = self.page.imagelength, self.page.imagewidth
        if rows * columns <= _TYPICAL_PIXELS:
            return self._samples(Plane(), 0, Window(0, 0, rows, columns))
        height, width = min(rows, _TYPICAL_SIDE), min(columns, _TYPICAL_SIDE)
        corners = [
            ((rows - height) * y // 4, (columns - width) * x // 4) for y in (1, 2, 3) for x in (1, 2, 3)
        ]
        return np.vstack([self._samples(Plane(), 0, Window(*corner, height, width)) for corner in corners])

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
