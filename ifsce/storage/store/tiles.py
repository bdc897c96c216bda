"""How a tiled image is cut. In the store, each tile is an image with an id of its own."""

from collections.abc import Iterator
from typing import NamedTuple

from ifsce.storage.inputs.sources.scene import Window
from ifsce.storage.store.catalog import Item


class Tile(NamedTuple):
    id: str
    window: Window  # that is segmented: the tile, and the margin on which its labels depend
    inner: Window  # the tile itself, in the image

    @property
    def crop(self) -> tuple[slice, slice]:
        """Of the tile within its window."""
        top, left = self.inner.top - self.window.top, self.inner.left - self.window.left
        return self.inner._replace(top=top, left=left).slices


def tiles_of(item: Item) -> Iterator[Tile]:
    assert item.tiling
    (height, width), margin, grid = (item.tiling[name] for name in ("size", "margin", "grid"))

    def spans(length: int, size: int) -> Iterator[tuple[int, int, int, int]]:
        for start in range(0, length, size):
            first = max(start - margin, 0) // grid * grid
            yield first, min(start + size + margin, length) - first, start, min(size, length - start)

    for top, rows, inner_top, inner_rows in spans(item.rows, height):
        for left, columns, inner_left, inner_columns in spans(item.columns, width):
            yield Tile(
                f"{item.id}:{top},{left},{rows},{columns}",
                Window(top, left, rows, columns),
                Window(inner_top, inner_left, inner_rows, inner_columns),
            )


def owner_of(record_id: str) -> str:
    """The id of the image, from that of the image or of one of its tiles."""
    return record_id.partition(":")[0]
