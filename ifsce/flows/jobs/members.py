"""A worker's job before shared classes are fitted: segment some images, each alone."""

from dataclasses import dataclass

from ifsce.flows.jobs.checkpoints import Lineage
from ifsce.flows.jobs.image_batch import ImageBatch
from ifsce.pipeline.collection.members import Member, member
from ifsce.pipeline.result import Result
from ifsce.pipeline.stages import records_after
from ifsce.storage.store.catalog import Item


@dataclass(frozen=True)
class FindingMembers:
    """It stores nothing, since no later step could use it."""

    batch: ImageBatch

    def __call__(self) -> list[tuple[str, Member | None]]:
        """By id. An image that fails has none, and the next step reports it."""
        return [(each.item.id, each.answer) for each in self.batch.each(self._member)]

    def _member(self, item: Item, lineage: Lineage) -> Member | None:
        method = self.batch.method
        picture = lineage.record(root := method.stages["picture"])
        result = Result(method, records_after(method, {root: picture}).__getitem__)
        return member(picture, result.labels) if result.k else None
