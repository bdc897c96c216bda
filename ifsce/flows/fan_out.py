"""Sending images to the workers in batches, each with the names of the commits that it can reuse."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ifsce.flows import plan
from ifsce.flows.jobs.image_batch import ImageBatch
from ifsce.flows.jobs.reading import Reader
from ifsce.flows.workers.pool import Pool, Work
from ifsce.pipeline.collection.palette import Palette
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.store.catalog import Item


@dataclass(frozen=True)
class FanOut:
    reader: Reader
    out: Folder
    settings: RunSettings
    palette: Palette | None
    index: plan.StoreIndex
    pool: Pool
    slight: bool  # see `Pool.map`

    def to(self, items: list[Item]) -> ImageBatch:
        return ImageBatch(
            self.reader, self.out, self.settings, self.palette, self.index.batches(items), items
        )

    def map[R](self, work: Work[Item, R], items: list[Item], load: float = math.inf) -> Iterator[R]:
        pieces = list(plan.batches(items, self.index, self.settings.batch_size, self.pool.size))
        return self.pool.map(work, pieces, slight=self.slight, load=load)
