"""A worker's job for the review page: draw some images, and write the packs."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ifsce.errors import IfsceError, ImageError
from ifsce.flows.jobs.checkpoints import Checkpoints, Lineage
from ifsce.flows.jobs.image_batch import ImageBatch
from ifsce.flows.jobs.reading import picture_of
from ifsce.flows.jobs.scoring import Judge
from ifsce.pipeline.pixels.picture import Picture, picture
from ifsce.pipeline.result import Result
from ifsce.report.layers import WholeImage, renumbered
from ifsce.report.picture_files import Pack, picture_key, write_pack
from ifsce.report.pictures import Pictures, draw
from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.store.catalog import Item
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
    def _stored(self) -> Checkpoints:
        return Checkpoints(Store(self.batch.out), self.batch.commits())

    def _draw(self, checkpoints: Checkpoints, item: Item) -> Pictures:
        """What the checkpoints lack is computed again, and not committed."""
        method, (image, mask) = self.batch.method, self.batch.pixels(item)
        root = method.stages["picture"]
        lineage = Lineage(checkpoints, item.id, lambda: picture_of(item, root, image, mask))
        original = picture(image, alpha=False, scale=lineage.record(root).scale)
        return draw(whole_image(item, self.batch.settings, original, Result(method, lineage.record)))


def whole_image(item: Item, settings: RunSettings, original: Picture, result: Result) -> WholeImage:
    subject = WholeImage(original, result)
    if settings.truth and item.outcome and item.outcome.scores:
        with suppress(ImageError):  # the rest is worth seeing, even if the truth has gone
            first, *_ = Judge(open_folder(settings.truth), settings).references(item.truth[:1])
            subject.truth = renumbered(first, result.labels, result.k, settings.ignore_label)
    return subject


def _reason(error: Exception) -> str:
    if isinstance(error, IfsceError):
        return str(error)
    return f"{type(error).__name__} stopped its pictures: {error}"
