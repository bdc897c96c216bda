"""Channel names and pixel sizes, from the descriptions that instruments and programs put into a TIFF."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from tifffile import TiffFile, TiffPage, TiffPageSeries

from ifsce.storage.inputs.sources import gdal_tags, ome_xml
from ifsce.storage.inputs.sources.lengths import in_metres

Names = Sequence[str | None]
Size = tuple[float, float] | None

_CENTIMETRE = 3  # a value of the ResolutionUnit tag
_CALIBRATED = ("ndpi", "qpi", "bif", "scn")  # the kinds of series whose resolution tags are true
SLIDES = ("svs", "philips", *_CALIBRATED)


def describe(file: TiffFile, series: TiffPageSeries, ome: Element | None) -> tuple[Names, Size]:
    """`ome` is the series' `Pixels` element. A photograph's or a scan's dpi is never a pixel size."""
    page = series.keyframe
    if ome is not None:
        return ome_xml.channel_names(ome), ome_xml.pixel_size(ome)
    if file.is_imagej:
        meta = file.imagej_metadata or {}
        labels = meta.get("Labels") if meta.get("images") == meta.get("channels") else None
        names = [label.partition("\n")[0] for label in labels] if isinstance(labels, list) else []
        unit = meta.get("unit")
        if unit == "um" and page.resolutionunit == _CENTIMETRE:  # ImageJ then believes the tag
            unit = "cm"
        return names, _from_resolution(page, meta.get("yunit", unit), unit)
    if page.is_svs and (found := re.search(r"\|\s*MPP = ([\d.,]+)", page.description)):
        return (), in_metres(side := found[1].replace(",", "."), side, "um")
    if series.kind == "lsm" and (lsm := file.lsm_metadata):
        return (), in_metres(lsm.get("VoxelSizeY"), lsm.get("VoxelSizeX"), "m")
    if page.is_fei and (scan := (file.fei_metadata or {}).get("Scan")):
        return (), in_metres(scan.get("PixelHeight"), scan.get("PixelWidth"), "m")
    is_calibrated = series.kind in _CALIBRATED and page.resolutionunit == _CENTIMETRE
    return gdal_tags.band_names(page), _from_resolution(page, "cm") if is_calibrated else None


def _from_resolution(page: TiffPage, *units: object) -> Size:
    across, down = page.resolution
    return in_metres(1 / down, 1 / across, *units) if across and down else None
