"""Channel names and pixel sizes, from the descriptions that instruments and programs put into a TIFF."""

import re
from collections.abc import Sequence
from contextlib import suppress
from math import prod
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPage, TiffPageSeries

from ifsce.storage.inputs.sources.lengths import in_metres
from ifsce.storage.inputs.sources.scene import check_counts

Names = Sequence[str | None]
Size = tuple[float, float] | None

_GDAL_TAG = 42112
_CENTIMETRE = 3  # a value of the ResolutionUnit tag
_SLIDES = ("ndpi", "qpi", "bif", "scn", "philips")  # kinds whose resolution tags are a calibration


def screen(file: TiffFile) -> None:
    """Refuse absurd counts before tifffile lists the pages, and keep it from opening other files."""
    if file.is_imagej:
        meta = file.imagej_metadata or {}
        check_counts(meta.get("frames", 1) * meta.get("slices", 1), meta.get("channels", 1))
    planes, owners = 0, set()
    for pixels in _ome_pixels(file):
        planes += prod(int(pixels.get(f"Size{axis}", 1)) for axis in "TZ")
        check_counts(planes, int(pixels.get("SizeC", 1)))
        owners |= {uuid.text for uuid in pixels.iterfind("{*}TiffData/{*}UUID")}
    if len(owners) > 1:
        file.is_ome = False


def describe(file: TiffFile, series: TiffPageSeries) -> tuple[Names, Size]:
    """A photograph's or a scan's dpi is never taken for a pixel size."""
    page = series.keyframe
    if images := _ome_pixels(file):
        number = next(at for at, each in enumerate(file.series) if each is series)
        size = (str(page.imagelength), str(page.imagewidth))
        own = images[number] if series.kind == "ome" and len(images) == len(file.series) else None
        alike = [each for each in images if (each.get("SizeY"), each.get("SizeX")) == size]
        if own is not None or alike:
            return _ome(alike[0] if own is None else own, has_all_channels=series.kind == "ome")
    if file.is_imagej:
        meta = file.imagej_metadata or {}
        labels = meta.get("Labels") if meta.get("images") == meta.get("channels") else None
        names = [label.partition("\n")[0] for label in labels] if isinstance(labels, list) else []
        return names, _from_resolution(page, meta.get("unit"))
    if page.is_svs and (found := re.search(r"\|\s*MPP = ([\d.,]+)", page.description)):
        return (), in_metres(*[found[1].replace(",", ".")] * 2, "um")  # type: ignore[call-arg]
    if series.kind == "lsm" and (lsm := file.lsm_metadata):
        return (), in_metres(lsm.get("VoxelSizeY"), lsm.get("VoxelSizeX"), "m")
    if page.is_fei and (scan := (file.fei_metadata or {}).get("Scan")):
        return (), in_metres(scan.get("PixelHeight"), scan.get("PixelWidth"), "m")
    is_calibrated = series.kind in _SLIDES and page.resolutionunit == _CENTIMETRE
    return _gdal_names(page), _from_resolution(page, "cm") if is_calibrated else None


def _from_resolution(page: TiffPage, unit: object) -> Size:
    across, down = page.resolution
    return in_metres(1 / down, 1 / across, unit) if across and down else None


def _ome_pixels(file: TiffFile) -> list[ElementTree.Element]:
    with suppress(ElementTree.ParseError):
        if file.pages.first.is_ome:
            return ElementTree.fromstring(file.pages.first.description).findall("{*}Image/{*}Pixels")
    return []


def _ome(pixels: ElementTree.Element, *, has_all_channels: bool) -> tuple[Names, Size]:
    channels = pixels.findall("{*}Channel")
    is_named = has_all_channels and len(channels) == int(pixels.get("SizeC", 0))
    down, across = (
        in_metres(pixels.get(f"PhysicalSize{axis}"), 1, pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "YX"
    )
    return [each.get("Name") for each in channels if is_named], down and across and (down[0], across[0])


def _gdal_names(page: TiffPage) -> Names:
    try:
        items = ElementTree.fromstring(page.tags.valueof(_GDAL_TAG, "")).iterfind("Item[@role='description']")
    except ElementTree.ParseError:
        return ()
    names = {item.get("sample"): item.text for item in items}
    return [names.get(str(sample)) for sample in range(page.samplesperpixel)] if names else ()
