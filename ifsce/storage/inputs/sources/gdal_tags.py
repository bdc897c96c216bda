"""GDAL's own TIFF tags: the names of the bands, and the value that stands for no data."""

import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffPage

from ifsce.storage.inputs.decoding.raster import Pixels
from ifsce.storage.inputs.sources.scene import RGB

_METADATA, _NODATA = 42112, 42113
_LIGHT = re.compile(r"(?<![a-z])(?:red.?edge|(?:near.?)?infra.?red|(?:n|sw|t)?ir|red|green|blue)(?![a-z])")
_NO_LIGHT = ("undefined", "gray", "palette", "alpha")


def band_names(page: TiffPage) -> list[str | None]:
    """Each sample's description, or else its colour interpretation."""
    try:
        items = ElementTree.fromstring(page.tags.valueof(_METADATA, ""))
    except ElementTree.ParseError:
        return []
    names: dict[str | None, str] = {}
    for item in items.iterfind("Item[@role='colorinterp']"):
        if (color := (item.text or "").lower()) not in _NO_LIGHT:
            names[item.get("sample")] = color
    for item in items.iterfind("Item[@role='description']"):
        if item.text:
            names[item.get("sample")] = item.text
    found = [names.get(str(sample)) for sample in range(page.samplesperpixel)]
    return [*RGB, *found[3:]] if tuple(str(name).lower() for name in found[:3]) == RGB else found


def is_false_color(page: TiffPage) -> bool:
    """Whether a name puts other light where red, green or blue belongs. GDAL calls any three bytes RGB."""
    found = (_LIGHT.search((name or "").lower()) for name in band_names(page))
    return any(light and light[0] != color for light, color in zip(found, RGB, strict=False))


def nodata_of(page: TiffPage) -> float | None:
    """None too if no sample can have the value. tifffile's own is 0 for some that they can."""
    try:
        nodata = float(str(page.tags.valueof(_NODATA)).replace(",", "."))
    except ValueError:
        return None
    dtype: np.dtype[Any] = np.dtype(np.uint8 if page.dtype == bool else page.dtype)
    if dtype.kind != "f":
        fits = nodata.is_integer() and np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max
        return int(nodata) if fits else None
    most = float(np.finfo(dtype).max)
    if abs(abs(nodata) / most - 1) < 1e-5:  # a type's extreme is often written with too few digits
        return most if nodata > 0 else -most
    return nodata * np.inf if abs(nodata) > most else nodata


def has_data(samples: Pixels, page: TiffPage) -> Pixels | None:
    """An unsigned nodata, such as 0, is also a real value, so every band must have it."""
    if (nodata := nodata_of(page)) is None:
        return None
    combine = np.logical_or if samples.dtype.kind == "u" else np.logical_and
    valid: Pixels = samples[..., 0] != nodata
    for channel in range(1, samples.shape[2]):
        combine(valid, samples[..., channel] != nodata, out=valid)
    return valid
