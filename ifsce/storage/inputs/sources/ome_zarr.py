"""OME-Zarr 0.1 to 0.6: one image, a plate, or the series that bioformats2raw writes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, takewhile
from typing import Any

import numpy as np
import zarr

from ifsce.errors import ImageError
from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs.decoding.raster import Raster
from ifsce.storage.inputs.folder_images import ome_attributes
from ifsce.storage.inputs.sources.axes import Axes
from ifsce.storage.inputs.sources.instruments import bands_of, scene_of
from ifsce.storage.inputs.sources.lengths import in_metres
from ifsce.storage.inputs.sources.scene import Plane, Scene, Window, check_size
from ifsce.storage.inputs.sources.source import Opening, Source
from ifsce.storage.inputs.sources.zarr_store import FolderStore

_LETTERS = {"time": "T", "channel": "C", "space": "Z"}


class _Image:
    """The specification puts the axes of space last, and the levels from the largest down."""

    def __init__(self, folder: Folder, path: str, attributes: dict[str, Any]) -> None:
        self.attributes, self.about = attributes, attributes["multiscales"][0]
        paths = (f"{path}/{each['path']}".lstrip("/") for each in self.about["datasets"])
        arrays = [_array(folder, each, self.about.get("version")) for each in paths]
        # A level that has fewer slices does not show the same planes.
        self.arrays = [array for array in arrays if array.shape[:-2] == arrays[0].shape[:-2]]
        self.steps = self.about["datasets"][0].get("coordinateTransformations") or []
        if systems := self.about.get("coordinateSystems"):  # from 0.6, in which further steps lead elsewhere
            (step,) = self.steps
            listed = next(each["axes"] for each in systems if each["name"] == step["output"]["name"])
            self.steps = step.get("transformations", self.steps)
        else:
            listed = self.about.get("axes", "tczyx"[-arrays[0].ndim :])
            self.steps = [*self.steps, *(self.about.get("coordinateTransformations") or [])]
        self.described = [each if isinstance(each, dict) else {"name": each} for each in listed]
        letters = [_LETTERS.get(each.get("type", ""), each["name"].upper()) for each in self.described]
        if len(letters) != arrays[0].ndim or {"C", "T"} & {*letters[-2:]}:
            raise ImageError("The OME-Zarr image's axes do not end with its rows and columns.")
        self.axes = Axes(letters[:-2], arrays[0].shape[:-2])

    def describe(self, max_pixels: int) -> Scene:
        first = self.arrays[0]
        names = [each.get("label") for each in self.attributes.get("omero", {}).get("channels", [])]
        rows, columns = first.chunks[-2:]
        check_size(rows, columns, max_pixels)
        return scene_of(
            [(array.shape[-2], array.shape[-1]) for array in self.arrays],
            self.axes,
            1,
            first.dtype,
            names,
            block=(rows, columns),
            pixel_size=self._pixel_size(),
        )

    def _pixel_size(self) -> tuple[float, float] | None:
        scale = np.ones(2)
        for step in self.steps:
            if step.get("type") == "scale":  # its numbers may be in a file of their own, which is not read
                scale *= step.get("scale", (0, 0))[-2:]
        return in_metres(scale[0], scale[1], *(axis.get("unit") for axis in self.described[-2:]))


class OmeZarrSource(Source):
    def _describe(self, opening: Opening) -> list[Scene]:
        assert opening.folder is not None
        folder = opening.folder / opening.path
        self._images = list(_images(folder, "", ome_attributes(folder, "")))
        return [image.describe(self.max_pixels) for image in self._images]

    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        image = self._images[plane.scene]
        first, last = (
            image.axes.index(plane.t, plane.z, channel) for channel in (0, image.axes.channels - 1)
        )
        leading = (slice(start, stop + 1) for start, stop in zip(first, last, strict=True))
        values = np.asarray(image.arrays[level][(*leading, *window.slices)])
        return bands_of(list(values.reshape(-1, window.rows, window.columns)), self.scenes[plane.scene])


def _array(folder: Folder, path: str, version: str | None) -> zarr.Array[Any]:
    array = zarr.open_array(FolderStore(folder), path=path, mode="r")
    # These versions put chunks in folders before zarr could say so, and a missing chunk is read as zeros.
    if version in ("0.2", "0.3") and array.metadata.zarr_format == 2 and folder.is_folder(f"{path}/0"):
        return zarr.Array(zarr.AsyncArray(replace(array.metadata, dimension_separator="/"), array.store_path))
    return array


def _images(folder: Folder, path: str, attributes: dict[str, Any]) -> Iterator[_Image]:
    if "multiscales" in attributes:
        yield _Image(folder, path, attributes)
        return
    if listed := attributes.get("plate", {}).get("wells") or attributes.get("well", {}).get("images"):
        names = [each["path"] for each in listed]
    elif "bioformats2raw.layout" in attributes:
        numbers = takewhile(lambda name: ome_attributes(folder, f"{path}/{name}"), map(str, count()))
        names = ome_attributes(folder, f"{path}/OME").get("series") or list(numbers)
    else:
        raise ImageError("The OME-Zarr image is not whole: a part that it lists has no description.")
    for name in names:
        if {"", ".", ".."} & {*name.replace("\\", "/").split("/")}:
            raise ValueError("a part's path must lead below its parent")
        yield from _images(folder, f"{path}/{name}", ome_attributes(folder, f"{path}/{name}"))
