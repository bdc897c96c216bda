"""The `Result` of a tiled image, put together from its tiles' checkpoints."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.flows.reading_back.stored_records import StoredRecords
from ifsce.pipeline.classes import Classes
from ifsce.pipeline.pixels.color import from_hex
from ifsce.pipeline.result import Result
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.tiles import tiles_of


class TiledResult(Result):
    """Its areas cost nothing. `labels` and `confidence` are whole arrays, read on demand."""

    def __init__(self, item: Item, records: StoredRecords) -> None:
        super().__init__(records.method, partial(records.record, item.id))
        self._item, self._stored = item, records

    @cached_property
    def _classes(self) -> Classes:
        outcome = self._item.outcome
        assert outcome
        pixels = np.array(outcome.pixels, np.int64)
        return Classes(
            labels=np.zeros(0, np.uint8),
            confidence=np.zeros(0, np.float32),
            colors=from_hex(outcome.colors),
            pixels=pixels,
            summary=np.array([outcome.confidence or 0, np.inf, np.inf]),
            bounds=np.rint(np.array(outcome.bounds).reshape(-1, 2) * pixels.sum()).astype(np.int64),
        )

    @property
    def reason(self) -> str:
        return str(self._item.tiling["reason"]) if self._item.tiling else ""

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        return self._joined("labels", np.uint8)

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        return self._joined("confidence", np.float32)

    def _joined(self, name: str, dtype: type[np.generic]) -> NDArray[Any]:
        whole = np.empty((self._item.rows, self._item.columns), dtype)
        for tile in tiles_of(self._item):
            part = Result(self._stored.method, partial(self._stored.record, tile.id))
            whole[tile.inner.slices] = getattr(part, name)[tile.crop]
        return whole
