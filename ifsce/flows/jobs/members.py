"""A worker's jobs before shared classes are fitted: sample some images' values, and segment each alone."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ifsce.flows.jobs.checkpoints import Lineage
from ifsce.flows.jobs.image_batch import ImageBatch
from ifsce.flows.jobs.reading import picture_of, segmented
from ifsce.pipeline.collection.members import Member, member
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.pixels.sampling import sample_values
from ifsce.pipeline.pixels.scale import Scale
from ifsce.storage.store.catalog import Item


@dataclass(frozen=True)
class FindingMembers:
    """It stores nothing, since no later step could use it."""

    batch: ImageBatch
    scale: Scale

    def __call__(self) -> list[tuple[str, Member | None]]:
        """By id. An image that fails has none, and the next step reports it."""
        return [(each.item.id, each.answer) for each in self.batch.each(self._member)]

    def _member(self, item: Item, _: Lineage) -> Member | None:
        pixels, root = self.batch.pixels(item), picture_stage(self.batch.settings, self.scale, "fixed")
        result = segmented(item, self.batch.method, *pixels)
        return member(picture_of(item, root, *pixels), result.labels) if result.k else None


@dataclass(frozen=True)
class SamplingValues:
    batch: ImageBatch

    def __call__(self) -> list[tuple[str, NDArray[Any] | None]]:
        """By id, as `sample_values` gives them."""
        return [(each.item.id, each.answer) for each in self.batch.each(self._sample)]

    def _sample(self, item: Item, _: Lineage) -> NDArray[Any]:
        return sample_values(*self.batch.pixels(item))
