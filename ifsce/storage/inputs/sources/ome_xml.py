"""The description in an OME-TIFF: channel names, pixel sizes, and which planes of a set this file holds."""

from math import prod
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from ifsce.errors import ImageError
from ifsce.storage.inputs.sources.lengths import in_metres
from ifsce.storage.inputs.sources.scene import check_counts

_PIXELS, _OWNER = "{*}Image/{*}Pixels", "{*}UUID"


def images_of(xml: str | None) -> list[Element]:
    """The `Pixels` element of each."""
    try:
        return ElementTree.fromstring(xml or "").findall(_PIXELS)
    except ElementTree.ParseError:
        return []


def channel_names(pixels: Element) -> list[str | None]:
    """No names where a channel has several samples."""
    channels = pixels.findall("{*}Channel")
    return [each.get("Name") for each in channels if len(channels) == int(pixels.get("SizeC", 0))]


def pixel_size(pixels: Element) -> tuple[float, float] | None:
    down, across = (pixels.get(f"PhysicalSize{axis}") for axis in "YX")
    return in_metres(down, across, *(pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "YX"))


def own_part(xml: str | None, name: str) -> str | None:
    """A description that names no file, of just the planes in this one; None if `xml` is such already.

    A data set may be spread over files that each describe all of it. tifffile would open the others.
    """
    planes = 0
    for pixels in (images := images_of(xml)):
        planes += prod(int(pixels.get(f"Size{axis}", 1)) for axis in "TZ")
        check_counts(planes, int(pixels.get("SizeC", 1)))
    if not any(pixels.find(f"{{*}}TiffData/{_OWNER}") is not None for pixels in images):
        return None
    root = ElementTree.fromstring(xml or "")
    names = {each.text: each.get("FileName") for each in root.iterfind(f"{_PIXELS}/{{*}}TiffData/{_OWNER}")}
    fitting = [each for each in names if each == root.get("UUID")] or [
        each for each in names if names[each] == name
    ]
    if len(fitting := fitting or list(names)) > 1:
        raise ImageError("The OME-TIFF file is part of a set that does not list it; restore its name.")
    for image in root.findall("{*}Image"):
        if not _narrow(image.findall("{*}Pixels")[0], fitting[0], is_alone=len(names) == 1):
            root.remove(image)
    return ElementTree.tostring(root, "unicode")


def _narrow(pixels: Element, owner: str | None, *, is_alone: bool) -> bool:
    """Leave the planes of one file, numbered from 0. Return whether there are any."""
    own = []
    for part in pixels.findall("{*}TiffData"):
        if (uuid := part.find(_OWNER)) is not None and uuid.text != owner:
            pixels.remove(part)
        else:
            part[:] = []
            own.append(part)
    if is_alone or not own:
        return bool(own)
    channels = pixels.findall("{*}Channel")
    samples = int(channels[0].get("SamplesPerPixel", 1)) if channels else 1
    axes = pixels.attrib["DimensionOrder"][:1:-1]
    sizes = [int(pixels.attrib[f"Size{axis}"]) // (samples if axis == "C" else 1) for axis in axes]
    numbers = []
    for part in own:
        first = int(np.ravel_multi_index([int(part.get(f"First{axis}", 0)) for axis in axes], sizes))
        numbers.append(np.arange(first, min(prod(sizes), first + int(part.get("PlaneCount", 1)))))
    for axis, steps in zip(axes, np.unravel_index(np.concatenate(numbers), sizes), strict=True):
        places = {step: at for at, step in enumerate(np.unique(steps).tolist())}
        pixels.set(f"Size{axis}", str(len(places) * (samples if axis == "C" else 1)))
        for part in own:
            part.set(f"First{axis}", str(places[int(part.get(f"First{axis}", 0))]))
        if axis == "C":
            pixels[:] = [each for each in pixels if each not in channels or channels.index(each) in places]
    return True
