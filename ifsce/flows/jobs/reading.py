"""Reading a run's inputs on a worker: an item's pixels, provided that they are still what was surveyed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from posixpath import dirname
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.flows.jobs.planes import Values, chosen_channels, plane_values
from ifsce.pipeline.pixels.crop import inside_crop
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.scale import Scale
from ifsce.pipeline.result import Result
from ifsce.pipeline.stages import Method, Stage, records_after
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, absolute, open_folder, split
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.inputs.formats import IMAGE_SUFFIXES
from ifsce.storage.inputs.labels import decode_mask, open_labels
from ifsce.storage.inputs.sources import Source, Window, open_source, source_id
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.checksums import digest

CHANGED = "The file changed during the run; run again to take it in."
_UNCHANGED: deque[tuple[str, str, str]] = deque(maxlen=16)


class Files(NamedTuple):
    content: str  # the hash of the two
    image: bytes
    mask: bytes | None


@contextmanager
def failing_alone(folder: Folder, path: str) -> Iterator[None]:
    """Make a failure to read one file that image's, unless the storage as a whole has gone."""
    try:
        yield
    except OutageError:
        raise
    except OSError as error:
        # A drive that is taken away gives no error of its own: it leaves a broken link, or an empty folder.
        beside = (
            entry.path.lower() for entry in folder.walk(dirname(path), lambda _: False) if not entry.problem
        )
        if not any(file.endswith((*IMAGE_SUFFIXES, ".mat")) for file in beside):
            raise OutageError(
                f"The files in {folder.locate(dirname(path))} have gone, or cannot be listed; "
                "check that its drive is connected, and repeat the command."
            ) from None
        raise ImageError(f"The file cannot be read: {error.strerror or error}.") from None
    except MemoryError:
        raise ImageError("The file does not fit in memory.") from None


def read_file(folder: Folder, path: str) -> bytes:
    with failing_alone(folder, path):
        return folder.read(path)


def is_one_mask(location: str) -> bool:
    """Whether `--mask` names a file for every image, and not a folder."""
    return location.lower().endswith(tuple(IMAGE_SUFFIXES)) and not open_folder(location).is_folder("")


def picture_of(item: Item, stage: Stage, values: NDArray[Any], keep: NDArray[np.bool_] | None) -> Picture:
    """The record of a method's root. A palette's scale, in the options, goes before the item's own."""
    own = {"scale": Scale.of(item.scale)} if item.scale else {}
    found: Picture = stage.compute(values, keep, alpha=False, **own | dict(stage.options))
    return found


def segmented(item: Item, method: Method, values: NDArray[Any], keep: NDArray[np.bool_] | None) -> Result:
    """In memory, with no checkpoint."""
    root = method.stages["picture"]
    return Result(method, records_after(method, {root: picture_of(item, root, values, keep)}).__getitem__)


class OpenFiles(ExitStack):
    """Keeps the last source open, since the planes or tiles of one file come in a row."""

    _last: tuple[str, Source] | None = None

    def source(self, folder: Folder, path: str, max_pixels: int) -> Source:
        if self._last is None or self._last[0] != path:
            self.close()
            self._last = path, self.enter_context(open_source(folder, path, max_pixels))
            self.callback(setattr, self, "_last", None)
        return self._last[1]


@dataclass(frozen=True)
class Reader:
    """Where a run's images and masks are, and which parts of them it takes."""

    root: Folder
    masks: Folder | None
    settings: RunSettings

    @classmethod
    def at(cls, root: Location, settings: RunSettings) -> Self:
        if settings.mask and is_one_mask(settings.mask):
            return cls(open_folder(root), split(absolute(settings.mask))[0], settings)
        return cls(open_folder(root), open_folder(settings.mask) if settings.mask else None, settings)

    @property
    def max_pixels(self) -> int:
        return self.settings.max_pixels

    def files(self, item: Item) -> Files:
        image = read_file(self.root, item.file_path)
        if self.masks is None:
            return Files(digest(image), image, None)
        with blaming(f"mask {item.mask}"):
            mask = read_file(self.masks, item.mask)
        return Files(digest(digest(image).encode(), digest(mask).encode()), image, mask)

    def content(self, item: Item) -> str:
        """That of `files`, found in little memory."""
        with failing_alone(self.root, item.file_path):
            image = source_id(self.root, item.file_path)
        if self.masks is None:
            return image
        with blaming(f"mask {item.mask}"), failing_alone(self.masks, item.mask):
            return digest(image.encode(), source_id(self.masks, item.mask).encode())

    def stamp(self, item: Item) -> str:
        """Of the image's file and its mask's, as they are now."""
        entries = self.root.entry(item.file_path), self.masks and self.masks.entry(item.mask)
        return " ".join(entry.stamp if entry else "-" for entry in entries)

    def is_unchanged(self, item: Item) -> bool:
        """Whether the files hold what the item's result was computed from, even if they have been copied."""
        entry = self.root.entry(item.file_path)
        # A file that is read in parts is asked about for each, and must not be hashed as often.
        key = self.root.locate(item.file_path), self.stamp(item), item.content or item.id
        if key in _UNCHANGED:
            return True
        with suppress(ImageError):
            if self.content(item) == key[2]:
                if item.file_stamp and entry and entry.settled:
                    _UNCHANGED.append(key)
                return True
        return False

    def fetch(self, items: Sequence[Item]) -> dict[str, Files]:
        """Read ahead, several files at once where that helps. `pixels` explains those that fail."""

        def attempt(item: Item) -> Files | None:
            with suppress(ImageError):
                return self.files(item)
            return None

        whole = [item for item in items if not item.file_stamp]
        return {
            i.path: files for i, files in zip(whole, self.root.each(attempt, whole), strict=True) if files
        }

    def pixels(self, item: Item, fetched: Files | None = None, files: OpenFiles | None = None) -> Values:
        """The chosen channels of the item's plane or window, and which pixels count, or None if all do.

        A tiled item with no window gives a mosaic of patches from all over it.
        """
        if not item.file_stamp:
            content, image, mask = fetched or self.files(item)
            if item.id and content != (item.content or item.id):
                raise ImageError(CHANGED)
            with open_source(self.root, item.file_path, self.max_pixels, image) as source:
                return self.values(item, source, mask)
        with OpenFiles() as own, failing_alone(self.root, item.file_path):
            found = self.values(
                item, (own if files is None else files).source(self.root, item.file_path, self.max_pixels)
            )
        if self.stamp(item) != item.file_stamp and not self.is_unchanged(item):
            raise ImageError(CHANGED)
        return found

    def values(self, item: Item, source: Source, mask: bytes | None = None) -> Values:
        """`pixels` from a source that is open, with no check."""
        settings, scene = self.settings, source.scenes[item.plane[0] if item.plane else 0]
        channels, size = chosen_channels(scene, settings.channels), scene.levels[settings.level]
        with ExitStack() as closing:
            masked = self._mask(item, size, mask, closing)

            def read(window: Window | None) -> Values:
                values, keep = plane_values(source, item.plane, settings, channels, window)
                others = [masked(window)] if masked else []
                others += [inside_crop(settings.crop, size, window)] if settings.crop else []
                for other in others:
                    keep = other if keep is None else keep & other
                return values, keep

            if item.window:
                return read(Window(*item.window))
            if not item.is_tiled:
                return read(None)
            from ifsce.flows.jobs.mosaic import mosaic

            top, left, bottom, right = settings.crop or (0, 0, 0, 0)
            area = Window(top, left, size[0] - top - bottom, size[1] - left - right)
            return mosaic(
                area if min(area[2:]) > 0 else Window(0, 0, *size), read
            )  # `read` refuses that crop

    def _mask(
        self, item: Item, size: tuple[int, int], data: bytes | None, closing: ExitStack
    ) -> Callable[[Window | None], NDArray[np.bool_]] | None:
        """What gives the pixels that the user's mask keeps. A tiled image's TIFF is read by window."""
        if self.masks is None:
            return None
        keep: Callable[[Window | None], NDArray[np.bool_]]
        with blaming(f"mask {item.mask}"), failing_alone(self.masks, item.mask):
            if item.is_tiled and item.mask.lower().endswith((".tif", ".tiff")):
                file = closing.enter_context(open_labels(self.masks, item.mask, self.max_pixels))
                shape, keep = file.shape, file.keep
            else:
                whole = _decoded_mask(data or self.masks.read(item.mask), self.max_pixels)
                shape, keep = whole.shape, partial(_part, whole)
        if shape != size:
            sizes = [f"{each[1]} x {each[0]}" for each in (shape, size)]
            raise ImageError(f"Its mask {item.mask} is {sizes[0]} pixels, but the image is {sizes[1]}.")
        return keep


def _part(whole: NDArray[np.bool_], window: Window | None) -> NDArray[np.bool_]:
    return whole[window.slices] if window else whole


@lru_cache(maxsize=1)
def _decoded_mask(mask: bytes, max_pixels: int) -> NDArray[np.bool_]:
    """One mask may serve every image, plane or tile."""
    keep = decode_mask(mask, max_pixels=max_pixels)
    keep.flags.writeable = False
    return keep


@contextmanager
def blaming(companion: str) -> Iterator[None]:
    """Say that a fault lies in a file that goes with the image, such as `mask a.png`."""
    try:
        yield
    except ImageError as error:
        raise ImageError(f"Its {companion} cannot be used. {error}") from None
