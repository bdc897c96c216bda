"""A worker's first job: the id and size of each file, from which the driver plans."""

from dataclasses import dataclass

from ifsce.errors import ImageError
from ifsce.storage.catalog import Item
from ifsce.storage.folders import Folder
from ifsce.storage.images import measure
from ifsce.storage.sealed import digest


def read_input(root: Folder, path: str) -> tuple[bytes, str]:
    """A file's content and id."""
    try:
        data = root.read(path)
    except OSError as error:
        raise ImageError(f"The file cannot be read: {error.strerror or error}.") from None
    return data, digest(data)


@dataclass(frozen=True)
class Survey:
    root: Folder
    max_pixels: int
    items: list[Item]

    def __call__(self) -> list[Item]:
        return [self._survey(item) for item in self.items]

    def _survey(self, listed: Item) -> Item:
        item = Item(listed.path)
        try:
            data, found = read_input(self.root, item.path)
            return Item(item.path, listed.stamp, found, measure(data, max_pixels=self.max_pixels))
        except (ImageError, MemoryError) as error:
            item.fail(str(error) or "The file does not fit in memory.")
            return item
