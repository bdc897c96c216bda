"""A worker's job for the review page: draw some images, and write the packs."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ifsce.errors import IfsceError
from ifsce.flows.jobs.checkpoints import Checkpoints, Lineage
from ifsce.flows.jobs.visit import Visit
from ifsce.pipeline.picture import picture
from ifsce.pipeline.result import Result
from ifsce.report.album import Pack, write_pack
from ifsce.report.pictures import Pictures, draw
from ifsce.storage.catalog import Item
from ifsce.storage.store import Store

_QUICK_PIXELS, _QUICK_SECONDS = 500_000, 0.025  # for one image
_WARMING_SECONDS = 0.1  # the first picture loads libraries


class Drawn(NamedTuple):
    pack: Pack | None
    faults: dict[str, str]  # why an image has no pictures, by its path


@dataclass(frozen=True)
class Drawing:
    """It raises nothing, since pictures are not worth a run."""

    visit: Visit

    def __call__(self) -> Drawn:
        visit = self.visit
        pictures: dict[str, Pictures] = {}
        faults = {}
        try:
            # Opening a batch's checkpoints takes longer than a quick method needs for a few small images.
            is_quick = sum(item.pixels for item in visit.items) < _QUICK_PIXELS * len(visit.items)
            allowed = time.thread_time() + _WARMING_SECONDS
            for item in visit.items:
                try:
                    checkpoints = Checkpoints(Store(visit.out), []) if is_quick else self._stored
                    pictures[item.id] = self._draw(checkpoints, item)
                except Exception as error:
                    faults[item.path] = _reason(error)
                is_quick &= time.thread_time() < (allowed := allowed + _QUICK_SECONDS)
            return Drawn(write_pack(visit.out, pictures) if pictures else None, faults)
        except Exception as error:
            return Drawn(None, {item.path: _reason(error) for item in visit.items})

    @cached_property
    def _stored(self) -> Checkpoints:
        return Checkpoints(Store(self.visit.out), self.visit.commits())

    def _draw(self, checkpoints: Checkpoints, item: Item) -> Pictures:
        """What the checkpoints lack is computed again, and not committed."""
        method, (image, mask) = self.visit.method, self.visit.pixels(item)
        root = method.stages["picture"]
        lineage = Lineage(checkpoints, item.id, lambda: root.compute(image, mask, **root.options))
        return draw(picture(image, bit_depth=root.options["bit_depth"]), Result(method, lineage.record))


def _reason(error: Exception) -> str:
    if isinstance(error, IfsceError):
        return str(error)
    return f"{type(error).__name__} stopped its pictures: {error}"
