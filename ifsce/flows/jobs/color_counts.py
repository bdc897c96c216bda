"""A worker's job before collection classes are fitted: commit some images' histograms, and add them up."""

from dataclasses import dataclass
from typing import NamedTuple

from ifsce.flows.jobs.checkpoints import Lineage
from ifsce.flows.jobs.image_batch import ImageBatch
from ifsce.pipeline.collection.census import Census, space_of
from ifsce.pipeline.stages import records_after
from ifsce.pipeline.units.order_free import OrderFreeHistogram
from ifsce.storage.store.catalog import Item


class Counted(NamedTuple):
    census: Census
    images: int  # failed ones too, which the next step reports
    computed: int


@dataclass(frozen=True)
class Counting:
    batch: ImageBatch
    specimens: frozenset[str]  # the ids of the images that the fit studies one by one

    def __call__(self) -> Counted:
        census, attempts = Census(), self.batch.each(self._histogram)
        for each in attempts:
            if each.answer:
                histogram, k = each.answer
                census.count(histogram)
                if each.item.id in self.specimens:
                    census.sample(each.item.id, histogram, k, space_of(self.batch.settings))
        return Counted(census, len(attempts), sum(bool(each.computed) for each in attempts))

    def _histogram(self, item: Item, lineage: Lineage) -> tuple[OrderFreeHistogram, int]:
        """And the number of classes: the given one, or else the one that a specimen has by itself."""
        method, k = self.batch.method, self.batch.settings.k
        histogram = lineage.record(method.stages["histogram"])
        if k is None and item.id in self.specimens:
            k = len(records_after(method, {method.stages["histogram"]: histogram})[method.final].pixels)
        return histogram, k or 1
