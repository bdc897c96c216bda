"""TIFF and its kin, through tifffile: which pages are the images, and how they stack.

That covers ImageJ and OME-TIFF, GeoTIFF and COG, slides and other pyramids.
"""

import json
import re
import struct
from math import prod
from typing import Any

from tifffile import TiffFile, TiffPage, TiffPageSeries

from ifsce.storage.inputs.decoding.raster import Raster, cut_short, unreadable
from ifsce.storage.inputs.sources import ome_xml, tiff_metadata
from ifsce.storage.inputs.sources.scene import Plane, Scene, Window, check_counts
from ifsce.storage.inputs.sources.source import Opening, Source
from ifsce.storage.inputs.sources.tiff_stacks import Sideways, Stack, is_sideways

_SENSOR = (32803, 34892)  # values of the PhotometricInterpretation tag
_SIDE_PICTURE = re.compile(r"(thumbnail|label|macro|overview|map)( image)?", re.IGNORECASE)
_THUMBNAIL_SIDE = 256


class TiffSource(Source):
    def _describe(self, opening: Opening) -> list[Scene]:
        file = _open(opening)
        if not file.pages:
            raise cut_short("TIFF")
        if _is_raw(file.pages.first):
            raise unreadable("a camera raw image")
        _check_whole(file)
        claimed = _claimed_pages(file)
        if xml := ome_xml.own_part(file.ome_metadata, file.filename):
            file = _open(opening, xml)
        found = _images(file)
        if claimed > sum(each.size // each.keyframe.size * each.keyframe.samplesperpixel for each in found):
            raise cut_short("TIFF")
        pages = (level.keyframe for series in file.series for level in series.levels)
        masks = {(page.imagelength, page.imagewidth): page for page in pages if page.is_mask}
        # tifffile makes no series of an image that has no pixels.
        described = [each for each in ome_xml.images_of(file.ome_metadata) if each.findall("{*}TiffData")]
        ome = dict(zip(map(id, file.series), described, strict=False)) if found[0].kind == "ome" else {}
        self._stacks = [
            Sideways(series) if is_sideways(series) else Stack(series, masks, self.max_pixels)
            for series in found
        ]
        return [
            stack.describe(*tiff_metadata.describe(file, stack.series, ome.get(id(stack.series))))
            for stack in self._stacks
        ]

    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        return self._stacks[plane.scene].raster(plane, level, window)


def _open(opening: Opening, xml: str | None = None) -> TiffFile:
    # With these flags on, tifffile would look for the other files of a data set.
    options: dict[str, Any] = {"is_mmstack": False, "is_ndtiff": False, "is_scanimage": False}
    opening.file.seek(0)
    name = opening.path.rpartition("/")[2] or None
    return opening.closing.enter_context(TiffFile(opening.file, name=name, omexml=xml, **options))


def _claimed_pages(file: TiffFile) -> int:
    """Of a stack that may have one directory for all. tifffile takes one that is cut short for one page."""
    page, claimed = file.pages.first, 0
    if file.is_imagej and not file.is_ome:
        meta = file.imagej_metadata or {}
        check_counts(meta.get("frames", 1) * meta.get("slices", 1), meta.get("channels", 1))
        claimed = meta.get("images", 1)
    elif '"truncated": true' in (page.shaped_description or ""):
        check_counts(claimed := prod(json.loads(page.description)["shape"]) // page.size, 1)
        if page.dataoffsets[0] + claimed * page.nbytes > file.filehandle.size:
            raise cut_short("TIFF")
    return claimed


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
    found = [each for each in found if not _SIDE_PICTURE.fullmatch(each.name)] or found
    largest = max((each.keyframe for each in found), key=lambda page: page.imagelength * page.imagewidth)
    return [each for each in found if not _is_thumbnail(each, largest)]


def _is_thumbnail(series: TiffPageSeries, largest: TiffPage) -> bool:
    """One page with no flag, at most half as large as the picture, and either tiny or of the same shape."""
    page = series.keyframe
    down, across = largest.imagelength / page.imagelength, largest.imagewidth / page.imagewidth
    is_like = abs(down / across - 1) < 0.05 or max(page.imagelength, page.imagewidth) <= _THUMBNAIL_SIDE
    return series.kind != "ome" and series.size == page.size and min(down, across) >= 2 and is_like
