"""Segmenting the images that are too large to read whole. Each is a collection of tiles under one palette."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.flows import plan
from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.checkpoints import prefixes
from ifsce.flows.jobs.image_batch import Attempt
from ifsce.flows.jobs.segmenting import georeference_of, with_mask
from ifsce.flows.jobs.tiles import SURE, Fitted, FittingTiled, Painted, PaintingTiles
from ifsce.flows.progress import Progress
from ifsce.flows.workers.pool import Work
from ifsce.pipeline.classes import doubt_bounds
from ifsce.pipeline.collection.flags import UNEXPLAINED
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import margin_of, method_for
from ifsce.pipeline.pixels.color import from_hex
from ifsce.storage.outputs.tiff_masks import Layout, MaskWriter
from ifsce.storage.store.catalog import CRASHED, NOT_SCORED, Item, Outcome
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import Claim
from ifsce.storage.store.previews import save_preview
from ifsce.storage.store.tiles import Tile, tiles_of

_LOWEST = 512  # rows of a tile
_SMALLER = "choose a smaller level of its pyramid with --level"


class _Task(NamedTuple):
    path: str  # of the image
    tile: Tile


class TiledImages:
    def __init__(self, fan_out: FanOut, items: Sequence[Item], progress: Progress) -> None:
        self._asked, self._items, self._progress = fan_out.settings, items, progress
        self._fan_out = replace(fan_out, settings=replace(fan_out.settings, light="fixed"), slight=False)

    def fit(self) -> None:
        """Give each item its `tiling`, or else a failed outcome."""
        shared = self._fan_out.palette
        if refusal := self._refusal():
            for item in self._items:
                item.fail(f"It is too large to read whole, and {refusal}.")
            return
        palettes = {i.path: (i.tiling["palette"], i.tiling["reason"]) for i in self._items if i.tiling}
        plain = replace(
            self._fan_out, settings=replace(self._fan_out.settings, smooth=False), index=plan.StoreIndex()
        )
        work = Work[Item, list[Attempt[Fitted]]](
            "fit",
            lambda some: FittingTiled(plain.to(some)),
            lambda item: [Attempt(item, None, CRASHED.reason)],
        )
        unfitted = {item.path: item for item in self._items if not (shared or item.tiling)}
        for attempts in plain.pool.map(work, [[item] for item in unfitted.values()], slight=False):
            for attempt in attempts:
                if attempt.answer is None:
                    unfitted[attempt.item.path].fail(attempt.reason)
                else:
                    palettes[attempt.item.path] = attempt.answer
        for item in (item for item in self._items if not item.outcome):
            own, reason = palettes.get(item.path, (None, ""))
            palette = shared or Palette.of(own)
            method = method_for(self._fan_out.settings, palette)
            margin, grid = margin_of(self._fan_out.settings, palette)
            item.tiling = {"size": self._tile_size(item), "margin": margin, "grid": grid} | {
                "palette": own,
                "reason": reason,
                "prefixes": prefixes(method),
                "picture": method.stages["picture"].key,
            }

    def _tile_size(self, item: Item) -> list[int]:
        """A file of strips would be decoded again for each tile across, so its tiles are wide and low."""
        side = self._asked.tile_size
        return [_LOWEST, side * side * 4 // _LOWEST] if item.is_striped else [side, side]

    def _refusal(self) -> str:
        shared = self._fan_out.palette
        if self._asked.method == "regions":
            return f"the method regions cannot work in tiles; {_SMALLER}"
        if (self._asked.light or (shared and shared.light)) == "follow":
            return f"the light cannot be followed in tiles; give --light fixed, or {_SMALLER}"
        return ""

    def paint(self, claim: Claim) -> Iterator[tuple[Item, bool]]:
        """Give each item its mask and its outcome. Yield each, and whether any tile was computed."""
        indexes = plan.TileIndexes(Store(self._fan_out.out))
        images = {
            item.path: _Image(item, self._fan_out, indexes.of(item))
            for item in self._items
            if not item.outcome
        }
        work = Work[_Task, tuple[str, list[Attempt[Painted]]]](
            "tiles",
            lambda some: _Job(some[0].path, images[some[0].path].job([task.tile for task in some])),
            lambda task: (task.path, [Attempt(Item(task.path), None, CRASHED.reason)]),
        )
        pieces = [
            [_Task(path, tile) for tile in piece]
            for path, image in images.items()
            for piece in image.pieces()
        ]
        with (
            ExitStack() as resources,
            self._progress.bar("Tiling", sum(map(len, pieces)), unit="tiles") as advance,
        ):
            for image in images.values():
                resources.enter_context(image.files)
            for path, attempts in self._fan_out.pool.map(work, pieces, slight=False):
                advance(len(attempts))
                if (image := images[path]).add(attempts):
                    image.finish(claim)
                    yield image.item, image.is_new


@dataclass(frozen=True)
class _Job:
    path: str
    painting: PaintingTiles

    def __call__(self) -> tuple[str, list[Attempt[Painted]]]:
        return self.path, self.painting()


class _Image:
    """One image's tiles as they come in. Its mask waits on disk, so the driver's memory stays flat."""

    def __init__(self, item: Item, fan_out: FanOut, index: plan.StoreIndex) -> None:
        assert item.tiling
        self.item, self.is_new = item, False
        self._palette = fan_out.palette or Palette.of(item.tiling["palette"])
        self._is_shared = fan_out.palette is not None
        self._fan_out = replace(fan_out, palette=self._palette, index=index)
        self._tiles = {tile.id: tile for tile in tiles_of(item)}
        self._left = len(self._tiles)
        self._totals = np.zeros((2, len(self._palette.names)), np.int64)
        self._unexplained = 0
        self._failure = ""
        self._previews: dict[tuple[int, int], NDArray[np.uint8]] = {}  # by the corner of their tile
        self.files = ExitStack()
        self._writer: MaskWriter | None = None

    def _as_item(self, tile: Tile) -> Item:
        pixels = tile.window.rows * tile.window.columns
        return replace(self.item, id=tile.id, window=list(tile.window), pixels=pixels, tiling=None)

    def pieces(self) -> Iterator[list[Tile]]:
        items, fan_out = list(map(self._as_item, self._tiles.values())), self._fan_out
        for piece in plan.batches(items, fan_out.index, fan_out.settings.batch_size, fan_out.pool.size):
            yield [self._tiles[item.id] for item in piece]

    def job(self, tiles: list[Tile]) -> PaintingTiles:
        return PaintingTiles(
            self._fan_out.to(list(map(self._as_item, tiles))), {tile.id: tile for tile in tiles}
        )

    def add(self, attempts: list[Attempt[Painted]]) -> bool:
        """Whether these were the last."""
        for attempt in attempts:
            self._left -= 1
            self.is_new |= bool(attempt.computed)
            if attempt.answer is None:
                self._failure = self._failure or attempt.reason
                continue
            self._totals += attempt.answer.totals
            self._unexplained += attempt.answer.unexplained
            self._writer = self._writer or self._new_writer()
            self._writer.add(attempt.answer.block)
            if attempt.answer.preview is not None:
                self._previews[self._tiles[attempt.item.id].inner[:2]] = attempt.answer.preview
        return not self._left

    def _new_writer(self) -> MaskWriter:
        layout = Layout(self.item.rows, self.item.columns, len(self._palette.names))
        return self.files.enter_context(MaskWriter(layout))

    def finish(self, claim: Claim) -> None:
        if self._failure or self._writer is None:
            self.item.fail(self._failure)
        else:
            colors = from_hex(self._palette.colors)
            chunks = self._writer.chunks(colors, georeference_of(self.item))
            self.item.outcome = with_mask(self._outcome(), self._fan_out.out, self.item, chunks, claim)
        if len(self._previews) == len(self._tiles):
            tops, lefts = (sorted(set(starts)) for starts in zip(*self._previews, strict=True))
            rows = [np.hstack([self._previews.pop((top, left)) for left in lefts]) for top in tops]
            save_preview(Store(self._fan_out.out), self.item, np.vstack(rows))
        self._previews.clear()
        self.files.close()

    def _outcome(self) -> Outcome:
        (pixels, sure), size = self._totals, (self.item.columns, self.item.rows)
        if not (kept := int(pixels.sum())):
            return Outcome("empty", "Every pixel is left out.", *size)
        bounds = doubt_bounds(
            np.arange(len(pixels)), pixels, sure / SURE / np.maximum(pixels, 1), len(pixels)
        )
        outcome = Outcome("ok", "", *size, float(sure.sum() / SURE / kept), pixels=pixels.tolist())
        outcome.colors, outcome.bounds = self._palette.colors, (bounds / kept).clip(0, 1).round(6).tolist()
        reasons = [self.item.tiling["reason"]] if self.item.tiling else []
        if self._is_shared:
            outcome.unexplained = share = min(self._unexplained / kept, 1)
            reasons += [f"The classes do not explain {share:.0%} of its pixels."] * (share > UNEXPLAINED)
        if self._fan_out.settings.truth:
            reasons.append(f"{NOT_SCORED} It is too large to read whole; {_SMALLER}.")
        outcome.reason = " ".join(filter(None, reasons))
        return outcome
