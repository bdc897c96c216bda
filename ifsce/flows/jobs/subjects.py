"""A run's images as the review page sees them: whole, or read by window from overviews."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ifsce.errors import ImageError
from ifsce.flows.jobs.overlay import Overlay, overlay
from ifsce.flows.jobs.planes import Values, chosen_channels, plane_values
from ifsce.flows.jobs.reading import CHANGED, Reader, failing_alone, picture_of
from ifsce.flows.jobs.scoring import Judge
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.pixels.color import from_hex
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.result import Pair, Result
from ifsce.pipeline.stages import Method
from ifsce.report.layers import Layers, Patch, Pick, WholeImage, photo_of, renumbered
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.inputs.sources import Window, open_source
from ifsce.storage.outputs.masks import read_mask
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.commits import Store
from ifsce.storage.store.previews import load_preview, preview_step

_BLOCK = 2048  # pixels a side that are read at once


@dataclass(frozen=True)
class Subjects:
    reader: Reader
    out: Folder
    palette: Palette | None

    @cached_property
    def method(self) -> Method:
        return method_for(self.reader.settings, self.palette)

    def picture(self, item: Item, pixels: Values) -> Picture:
        """Any window of a tiled image has the scale of the whole."""
        method = self.method
        if item.tiling and not self.palette:
            method = method_for(
                replace(self.reader.settings, light="fixed"), Palette.of(item.tiling["palette"])
            )
        return picture_of(item, method.stages["picture"], *pixels)

    def whole(self, item: Item, pixels: Values, result: Result, picture: Picture | None = None) -> WholeImage:
        """`picture` is that of the pixels, if it has been made already."""
        settings, shown = self.reader.settings, (picture or self.picture(item, pixels)).shown
        # What a mask or a crop leaves out must be seen, to be judged.
        subject = WholeImage(photo_of(shown, None if settings.mask or settings.crop else pixels[1]), result)
        if settings.truth and item.outcome and item.outcome.scores:
            with suppress(ImageError):  # the rest is worth seeing, even if the truth has gone
                first, *_ = Judge(open_folder(settings.truth), settings).references(item.truth[:1])
                subject.truth = renumbered(first, result.labels, result.k, settings.ignore_label)
        if found := overlay(self.reader, self.out, item):
            subject.objects, subject.zoning = _grids(found, item)
            subject.zones = _zones(found, 1)
        return subject

    def tiled(self, item: Item) -> TiledImage:
        if self.reader.stamp(item) != item.file_stamp and not self.reader.is_unchanged(item):
            raise ImageError(CHANGED)
        return TiledImage(self, item)


@dataclass(frozen=True)
class TiledImage:
    """A subject of any size. A patch takes memory for its own values and for one block, and no more."""

    run: Subjects
    item: Item

    @property
    def shape(self) -> tuple[int, int]:
        return self.item.rows, self.item.columns

    @property
    def colors(self) -> NDArray[np.uint8]:
        return from_hex(self.item.outcome.colors if self.item.outcome else ())

    @property
    def pixels(self) -> list[int]:
        return self.item.outcome.pixels if self.item.outcome else []

    @cached_property
    def zones(self) -> list[dict[str, Any]]:
        step = preview_step(self.item)
        found = overlay(self.run.reader, self.run.out, self.item, None, step)
        return _zones(found, step) if found else []

    def members(self, pick: Pick) -> Mapping[Pair, NDArray[Any]]:
        return {}

    def layers(self, patch: Patch) -> Layers:
        layers = Layers(self._photo(patch), self._labels(patch))
        # A window's own edge would count as that of its zones.
        top, left = (min(start, patch.step) for start in patch[:2])
        rows, columns = (
            min(part.stop + patch.step, side) - part.start
            for part, side in zip(patch.slices, self.shape, strict=True)
        )
        window = (patch.top - top, patch.left - left, rows + top, columns + left)
        if found := overlay(self.run.reader, self.run.out, self.item, window, patch.step):
            inner = Patch(int(top > 0), int(left > 0), *patch.shape)
            objects, zoning = (
                None if each is None else inner.pick(each) for each in _grids(found, self.item)
            )
            return layers._replace(objects=objects, zoning=zoning)
        return layers

    def _labels(self, patch: Patch) -> NDArray[Any]:
        """From the mask's coarsest overview that has a label for each value."""
        level = patch.step.bit_length() - 1
        down, across = (
            np.minimum(np.arange(part.start, part.stop, patch.step) + patch.step // 2, part.stop - 1) >> level
            for part in patch.slices
        )
        window = [int(n) for n in (down[0], across[0], down[-1] - down[0] + 1, across[-1] - across[0] + 1)]
        labels = read_mask(self.run.out, self.item.mask_path, window, level)
        return np.asarray(labels[np.ix_(down - down[0], across - across[0])])

    @cached_property
    def _preview(self) -> NDArray[np.uint8] | None:
        return load_preview(Store(self.run.out), self.item)

    def _photo(self, patch: Patch) -> NDArray[np.uint8]:
        """From the run's preview, or else the file's coarsest level, that has a pixel for each value."""
        item, reader = self.item, self.run.reader
        if patch.step >= (step := preview_step(item)) and (preview := self._preview) is not None:
            return _resampled(patch, preview.shape[:2], (step, step), lambda window: preview[window.slices])
        path = item.file_path
        with failing_alone(reader.root, path), open_source(reader.root, path, reader.max_pixels) as source:
            scene = source.scenes[item.plane[0] if item.plane else 0]
            # A level's size is rounded, so its reduction may be a little over a whole number.
            level = max(
                n for n, size in enumerate(scene.levels) if item.columns <= (size[1] + 1) * patch.step
            )
            size, settings = scene.levels[level], replace(reader.settings, level=level)
            channels = chosen_channels(scene, settings.channels)

            def read(window: Window) -> NDArray[np.uint8]:
                pixels = plane_values(source, item.plane, settings, channels, window)
                return photo_of(self.run.picture(item, pixels).shown, pixels[1])

            return _resampled(patch, size, (item.rows / size[0], item.columns / size[1]), read)


def _grids(found: Overlay, item: Item) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
    """The objects, if any class has them, and the edges of zones that have no rings."""
    objects = found.objects if item.outcome and (item.outcome.measures or {})["drawn"][0] else None
    return objects, found.zone_edges if found.zone_names and not found.zone_rings else None


def _zones(found: Overlay, step: int) -> list[dict[str, Any]]:
    if not found.zone_rings:
        places = ((name, [column * step, row * step]) for name, row, column in found.zone_names)
        return [{"name": name, "rings": [], "corner": place} for name, place in places]
    return [
        {"name": name, "rings": [ring.round(1).tolist() for ring in rings]}
        for name, rings in found.zone_rings
        if rings
    ]


def _resampled(
    patch: Patch, size: Sequence[int], reduction: Sequence[float], read: Callable[[Window], NDArray[np.uint8]]
) -> NDArray[np.uint8]:
    """A patch's RGB, a block at a time, from a copy of the image that has this size and reduction."""
    photo = np.empty((*patch.shape, 3), np.uint8)
    side = max(1, int(_BLOCK * reduction[1] / patch.step))
    for corner in product(*(range(0, length, side) for length in patch.shape)):
        block = photo[corner[0] : corner[0] + side, corner[1] : corner[1] + side]
        (top, bottom), (left, right) = (
            [min((start + at * patch.step) / factor, length) for at in (first, first + count)]
            for start, first, count, length, factor in zip(
                patch[:2], corner, block.shape[:2], size, reduction, strict=True
            )
        )
        y, x = int(top), int(left)
        image = Image.fromarray(read(Window(y, x, math.ceil(bottom) - y, math.ceil(right) - x)))
        box = (left - x, top - y, right - x, bottom - y)
        block[...] = np.asarray(image.resize((block.shape[1], block.shape[0]), Image.Resampling.BOX, box))
    return photo
