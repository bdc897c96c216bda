"""A worker's job for the review page: draw some images, and write the packs."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ifsce.errors import IfsceError
from ifsce.flows.jobs.checkpoints import Checkpoints, Lineage
from ifsce.flows.jobs.image_batch import ImageBatch
from ifsce.flows.jobs.subjects import Subjects
from ifsce.flows.reading_back.open_run import Run
from ifsce.pipeline.result import Result
from ifsce.report.picture_files import Pack, picture_key, write_pack
from ifsce.report.pictures import Pictures, draw
from ifsce.storage.store.catalog import Catalog, Item
from ifsce.storage.store.commits import Store

_QUICK_PIXELS, _QUICK_SECONDS = 500_000, 0.025  # for one image
_WARMING_SECONDS = 0.1  # the first picture loads libraries


class Drawn(NamedTuple):
    pack: Pack | None
    faults: dict[str, str]  # why an image has no pictures, by its path


@dataclass(frozen=True)
class Drawing:
    """It raises nothing, since pictures are not worth a run."""

    batch: ImageBatch
    earlier: Catalog | None = None  # less its items, that of a run whose results can only be read

    def __call__(self) -> Drawn:
        batch = self.batch
        pictures: dict[str, Pictures] = {}
        faults = {}
        try:
            # Opening a batch's checkpoints takes longer than a quick method needs for a few small images.
            is_quick = sum(item.pixels for item in batch.items) < _QUICK_PIXELS * len(batch.items)
            allowed = time.thread_time() + _WARMING_SECONDS
            for item in batch.items:
                try:
                    checkpoints = Checkpoints(Store(batch.out), []) if is_quick else self._stored
                    pictures[picture_key(item)] = self._draw(checkpoints, item)
                except Exception as error:
                    faults[item.path] = _reason(error)
                is_quick &= time.thread_time() < (allowed := allowed + _QUICK_SECONDS)
            return Drawn(write_pack(batch.out, pictures) if pictures else None, faults)
        except Exception as error:
            return Drawn(None, {item.path: _reason(error) for item in batch.items})

    @cached_property
    def _subjects(self) -> Subjects:
        return Subjects(self.batch.reader, self.batch.out, self.batch.palette)

    @cached_property
    def _stored(self) -> Checkpoints:
        return Checkpoints(Store(self.batch.out), self.batch.commits())

    @cached_property
    def _earlier_run(self) -> Run | None:
        return (
            Run(self.batch.out, replace(self.earlier, items=self.batch.items), None) if self.earlier else None
        )

    def _draw(self, checkpoints: Checkpoints, item: Item) -> Pictures:
        """What the checkpoints lack is computed again, and not committed."""
        if item.is_tiled:
            return draw(self._subjects.tiled(item))
        pixels = self.batch.pixels(item)
        if self._earlier_run is not None:
            return draw(self._subjects.whole(item, pixels, self._earlier_run[item.path]))
        picture = self._subjects.picture(item, pixels)
        result = Result(self.batch.method, Lineage(checkpoints, item.id, lambda: picture).record)
        return draw(self._subjects.whole(item, pixels, result, picture))


def _reason(error: Exception) -> str:
    if isinstance(error, IfsceError):
        return str(error)
    return f"{type(error).__name__} stopped its pictures: {error}"
