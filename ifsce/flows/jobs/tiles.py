"""A worker's jobs for an image too large to read whole: fit its classes once, and apply them to each tile."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ifsce.errors import ImageError
from ifsce.flows.jobs.checkpoints import Lineage
from ifsce.flows.jobs.image_batch import Attempt, ImageBatch
from ifsce.pipeline.collection.fit import palette_from
from ifsce.pipeline.collection.flags import flag
from ifsce.pipeline.pixels.paint import paint
from ifsce.pipeline.result import Result
from ifsce.pipeline.stages import records_after
from ifsce.storage.outputs.tiff_masks import Layout, Piece, encode_block
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.previews import preview_step
from ifsce.storage.store.tiles import Tile

SURE = 2**16  # a confidence of 1. Whole numbers add up the same in any order, and for any size of tile


Fitted = tuple[dict[str, Any], str]  # the content of a palette, and any reason to doubt it


@dataclass(frozen=True)
class FittingTiled:
    """The catalog keeps the answer, so no stage of the fit is committed."""

    batch: ImageBatch

    def __call__(self) -> list[Attempt[Fitted]]:
        return self.batch.each(self._fit)

    def _fit(self, item: Item, lineage: Lineage) -> Fitted:
        method = self.batch.method
        picture = lineage.record(root := method.stages["picture"])
        result = Result(method, records_after(method, {root: picture}).__getitem__)
        if not result.k:
            raise ImageError("Too few of its pixels count for classes to be found; try a higher --level.")
        return palette_from(picture, result, picture.scale).content(), result.reason


class Painted(NamedTuple):
    block: list[Piece]
    totals: NDArray[np.int64]  # (2, k): each class's pixels, and the sum of their confidence
    unexplained: int  # pixels
    preview: NDArray[np.uint8] | None  # if its pixels were read


@dataclass(frozen=True)
class PaintingTiles:
    """The batch's items are these tiles of one image. Safe to repeat, and to run twice at once."""

    batch: ImageBatch
    tiles: dict[str, Tile]  # by id

    def __call__(self) -> list[Attempt[Painted]]:
        return self.batch.each(self._paint)

    def _paint(self, item: Item, lineage: Lineage) -> Painted:
        assert self.batch.palette
        method, tile, k = self.batch.method, self.tiles[item.id], len(self.batch.palette.names)
        units, classes = lineage.record(method.units), lineage.record(method.final)
        index = np.ascontiguousarray(units.index[tile.crop])
        if tile.window == tile.inner and hasattr(units, "counts"):
            counts = units.counts
        else:
            counts = np.bincount(index.ravel(), minlength=len(classes.labels) + 1)[1:]
        totals = np.zeros((2, k + 1), np.int64)
        np.add.at(totals[0], classes.labels, counts)
        np.add.at(totals[1], classes.labels, counts * np.rint(classes.confidence * SURE).astype(np.int64))
        share = flag(method, lineage.record)[0] if counts.sum() else None
        block = encode_block(
            paint(index, classes.labels), tile.inner.top, tile.inner.left, Layout(item.rows, item.columns, k)
        )
        shown = lineage.record(method.stages["picture"]).shown[tile.crop] if lineage.computed else None
        preview = None if shown is None else _reduced(shown, preview_step(item))
        return Painted(block, totals[:, 1:], round((share or 0) * counts.sum()), preview)


def _reduced(rgb: NDArray[np.uint8], step: int) -> NDArray[np.uint8]:
    """Each value is the mean of four pixels of its square, which is enough to calm a fine texture."""
    stride = max(step // 2, 1)
    return np.asarray(Image.fromarray(rgb[::stride, ::stride]).reduce(step // stride))
