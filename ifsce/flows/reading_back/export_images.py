"""One image of an export: the labels that the run computed, and the original that they are of."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import IfsceError, ImageError, StoreError
from ifsce.flows.jobs.planes import chosen_channels, plane_values
from ifsce.flows.jobs.reading import Reader, failing_alone, picture_of
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.stages import Stage
from ifsce.settings.units import METRES
from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs.sources import Window, open_source, source_entry
from ifsce.storage.outputs import mask_files, masks
from ifsce.storage.outputs.exports._collection import Original, windows_of
from ifsce.storage.outputs.exports._png import labels_of
from ifsce.storage.store.catalog import Item

if TYPE_CHECKING:
    from ifsce.flows.reading_back.open_run import Run

_COUNTED_SIDE = 2048
_CHANGED = "The input has changed since the run; repeat the run."


class Origins:
    """Where the images of one export come from. Threads share it."""

    def __init__(
        self, out: Folder, reader: Reader, palette: dict[str, Any] | None, remark: Callable[[str, str], None]
    ) -> None:
        self.out, self.reader, self.remark = out, reader, remark
        self._palette, self._lock = palette, threading.Lock()
        self._run: Run | None = None
        self._checked: dict[str, str] = {}
        self._checking = threading.Lock()

    @cached_property
    def picture_stage(self) -> Stage:
        palette = Palette.of(self._palette) if self._palette else None
        return method_for(self.reader.settings, palette).stages["picture"]

    def check_original(self, item: Item) -> None:
        """A mask must not be paired with an image that it is not of. A file's planes share one check."""
        if not item.file:
            doubt = self._doubt(item)
        else:
            with self._checking:
                if item.file not in self._checked:
                    self._checked = {item.file: self._doubt(item)}
                doubt = self._checked[item.file]
        if doubt == _CHANGED:
            raise ImageError(doubt)
        if doubt:
            self.remark(item.path, doubt)

    def _doubt(self, item: Item) -> str:
        root, given = self.reader.root, self.reader.masks
        if (entry := source_entry(root, item.file_path)) is None or entry.problem:
            return f"The original is not in {root.location}; see --images."
        if given and given.entry(item.mask) is None:
            return f"The mask in {given.location} has gone, so the original was not checked."
        return "" if entry.stamp == item.stamp or self.reader.is_unchanged(item) else _CHANGED

    def checkpoint(self, path: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """The labels and the colours."""
        from ifsce.flows.reading_back.open_run import open_run

        with self._lock:
            try:
                if self._run is None:
                    self._run = open_run(self.out.location)
                result = self._run[path]
                return result.labels, result.colors
            except KeyError:
                raise self.overtaken() from None
            except StoreError:
                raise ImageError("Neither masks/ nor the store has its labels; repeat the run.") from None

    def overtaken(self) -> IfsceError:
        return IfsceError(f"A run changed {self.out.location} during the export; export again when it ends.")


class ExportImage:
    """The `Segmented` that a format is given. Making it checks the original and the mask."""

    def __init__(self, origins: Origins, item: Item) -> None:
        if not (item.outcome and item.has_result):
            raise ImageError("The run has no result; `ifsce status` gives the reason.")
        if item.path.encode(errors="replace").decode() != item.path:
            raise ImageError("The name is not valid UTF-8; rename the file.")
        origins.check_original(item)
        self._origins, self._settings = origins, origins.reader.settings
        self.item, self.path, self.outcome = item, item.path, item.outcome
        self.shape = item.outcome.height or 0, item.outcome.width or 0
        self.level = self._settings.level
        self._is_huge = self.shape[0] * self.shape[1] > self._settings.max_pixels
        self._stamp: str | None = None
        self._mask: bytes | None = None  # the file, unless it is read in parts from OUT
        if not self._is_mask_sound():
            self._mask = self._repainted()

    @cached_property
    def reduction(self) -> tuple[float, float]:
        if not self.level:
            return 1, 1
        with self.original() as (scene, _):
            return scene.rows / self.shape[0], scene.columns / self.shape[1]

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """`--pixel-size` goes before the file's own, and is that of the full size."""
        if (given := self._settings.given_size) is None:
            return (size[0], size[1]) if (size := self.item.pixel_size) else None
        if (metres := METRES.get(given.unit)) is None:
            return None
        return given.height * metres * self.reduction[0], given.width * metres * self.reduction[1]

    def _is_mask_sound(self) -> bool:
        out, path = self._origins.out, self.item.mask_path
        with suppress(FileNotFoundError):
            self._stamp = self._mask_stamp()
            self._mask = None if self.item.is_tiled else out.read(path)
            if (
                masks.is_untouched(self._mask)
                if self._mask is not None
                else mask_files.is_untouched(out, path)
            ):
                # In a copy of OUT, no file has its stamp.
                return self._stamp == self.outcome.mask_stamp == self._mask_stamp() or self._agrees()
        return False

    def _mask_stamp(self) -> str | None:
        entry = self._origins.out.entry(self.item.mask_path)
        return entry.stamp if entry else None

    def _repainted(self) -> bytes:
        if self._is_huge:
            raise ImageError(
                "Its file in masks/ is edited, damaged or lost; repeat the run to paint it again."
            )
        self._mask = mask = masks.encode_mask(*self._origins.checkpoint(self.path))
        if not self._agrees():
            raise self._origins.overtaken()
        self._origins.remark(
            self.path, "The file in masks/ is edited, damaged or lost; the run's own labels were exported."
        )
        return mask

    def _agrees(self) -> bool:
        """Whether the mask has the size and the areas that the catalog gives."""
        with masks.open_mask(self._origins.out, self.item.mask_path, self._mask) as file:
            if file.shape() != self.shape:
                return False
        k, counts = len(self.outcome.pixels), np.zeros(2**16, np.int64)
        for labels in self.label_windows(windows_of(self.shape, _COUNTED_SIDE, _COUNTED_SIDE)):
            found = np.bincount(labels.ravel())
            counts[: len(found)] += found
        return counts[1 : k + 1].tolist() == self.outcome.pixels and not counts[k + 1 :].any()

    @property
    def _png(self) -> bytes | None:
        return self._mask if self._mask and self._mask.startswith(b"\x89PNG") else None

    def png(self) -> bytes:
        return self._png or masks.encode_mask(
            self.labels(), np.zeros((len(self.outcome.pixels), 3), np.uint8)
        )

    def labels(self) -> NDArray[Any]:
        if self._is_huge:
            raise ImageError(
                f"This format holds a mask whole, and this is over {self._settings.max_pixels:,} pixels; "
                "export it as geojson or ome-zarr, or take its TIFF from masks/."
            )
        (labels,) = self.label_windows([Window(0, 0, *self.shape)])
        return labels

    def label_windows(self, windows: Iterable[Window]) -> Iterator[NDArray[Any]]:
        if self._png:
            labels = labels_of(self._png)
            yield from (labels[window.slices] for window in windows)
            return
        with masks.open_mask(self._origins.out, self.item.mask_path, self._mask) as file:
            if self._mask is None and self._mask_stamp() != self._stamp:
                raise self._origins.overtaken()
            yield from map(file.read, windows)

    @contextmanager
    def original(self) -> Iterator[Original]:
        root, path = self._origins.reader.root, self.item.file_path
        if root.entry(path) is None and not root.is_folder(path):
            raise ImageError(f"The original is not in {root.location}; give its folder as --images.")
        with failing_alone(root, path), open_source(root, path, self._settings.max_pixels) as source:
            number = self.item.plane[0] if self.item.plane else 0
            if [scene.levels[self.level :][:1] for scene in source.scenes[number:][:1]] != [(self.shape,)]:
                raise ImageError(_CHANGED)
            channels = chosen_channels(source.scenes[number], None)
            yield Original(
                source.scenes[number],
                partial(plane_values, source, self.item.plane, self._settings, channels),
            )

    def picture(self) -> NDArray[np.uint8]:
        with self.original() as (scene, read):
            values, valid = read(None)
        values = values.take(chosen_channels(scene, self._settings.channels), axis=2)
        return picture_of(self.item, self._origins.picture_stage, values, valid).shown
