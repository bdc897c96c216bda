"""Reading inputs on a worker. Its first job is the id and size of each, from which the driver plans."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from posixpath import dirname
from typing import Any

from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, open_folder
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.inputs.images import IMAGE_SUFFIXES, bit_depth, decode, opened
from ifsce.storage.inputs.labels import decode_mask
from ifsce.storage.store.catalog import Item, Outcome
from ifsce.storage.store.checksums import digest

Files = tuple[str, bytes, bytes | None]  # the id, the image's file and its mask's


def read_file(folder: Folder, path: str) -> bytes:
    try:
        return folder.read(path)
    except OutageError:  # no fault of this file
        raise
    except OSError as error:
        _check_present(folder, dirname(path))
        raise ImageError(f"The file cannot be read: {error.strerror or error}.") from None
    except MemoryError:
        raise ImageError("The file does not fit in memory.") from None


def _check_present(folder: Folder, path: str) -> None:
    """A drive that is taken away gives no error of its own: it leaves a broken link, or an empty folder."""
    files = (entry.path.lower() for entry in folder.walk(path, lambda _: False) if not entry.problem)
    if not any(file.endswith((*IMAGE_SUFFIXES, ".mat")) for file in files):
        raise OutageError(
            f"The files in {folder.locate(path)} have gone, or cannot be listed; "
            "check that its drive is connected, and repeat the command."
        )


@dataclass(frozen=True)
class Reader:
    """Where a run's images and masks are."""

    root: Folder
    masks: Folder | None
    max_pixels: int

    @classmethod
    def at(cls, root: Location, settings: RunSettings) -> "Reader":
        """That of a stored run."""
        masks = open_folder(settings.mask) if settings.mask else None
        return cls(open_folder(root), masks, settings.max_pixels)

    def _read(self, item: Item) -> Files:
        image = read_file(self.root, item.path)
        if self.masks is None:
            return digest(image), image, None
        try:
            mask = read_file(self.masks, item.mask)
        except ImageError as error:
            raise _mask_error(item, error) from None
        return digest(digest(image).encode(), digest(mask).encode()), image, mask

    def survey(self, items: list[Item]) -> list[Item]:
        return self.root.each(self._survey, items)

    def _survey(self, item: Item) -> Item:
        try:
            found, image, _ = self._read(item)
            with opened(image, self.max_pixels) as header:
                return replace(item, id=found, pixels=header.rows * header.columns, deep=header.deep)
        except ImageError as error:
            return replace(item, outcome=Outcome("failed", str(error)))

    def depth(self, items: list[Item]) -> int:
        """The most bits that these files use, or 0 if none is a 16-bit file that can be read."""
        most = 0
        for item in items:
            with suppress(ImageError):
                most = max(most, bit_depth(read_file(self.root, item.path), max_pixels=self.max_pixels))
        return most

    def fetch(self, items: Sequence[Item]) -> dict[str, Files]:
        """Read ahead, several files at once where that helps. `pixels` explains those that fail."""

        def attempt(item: Item) -> Files | None:
            with suppress(ImageError):
                return self._read(item)
            return None

        return {
            i.path: files for i, files in zip(items, self.root.each(attempt, items), strict=True) if files
        }

    def pixels(self, item: Item, fetched: Files | None = None) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """The image and its mask, provided that they are still what was surveyed."""
        found, data, mask = fetched or self._read(item)
        if item.id and found != item.id:
            raise ImageError("The file changed during the run; run again to take it in.")
        image = decode(data, max_pixels=self.max_pixels)
        try:
            keep = None if mask is None else decode_mask(mask, max_pixels=self.max_pixels)
        except ImageError as error:
            raise _mask_error(item, error) from None
        if keep is not None and keep.shape != image.shape[:2]:
            sizes = [f"{shape[1]} x {shape[0]}" for shape in (keep.shape, image.shape)]
            raise ImageError(f"Its mask {item.mask} is {sizes[0]} pixels, but the image is {sizes[1]}.")
        return image, keep


def _mask_error(item: Item, error: ImageError) -> ImageError:
    return ImageError(f"Its mask {item.mask} cannot be used. {error}")
