"""The images to which shared classes are fitted, and when a collection has outgrown them."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ifsce.storage.store.catalog import Item
from ifsce.storage.store.checksums import digest

SAMPLE = 64


def sample_key(item: Item) -> str:
    """A plane goes by its name, since every id in a stack changes when the file gains a frame."""
    return digest(ascii(item.path).encode()) if item.file else item.id


def sample_of(items: Iterable[Item]) -> list[Item]:
    """Chosen and ordered by the hashes of their content, so names and workers make no difference."""
    by_key = {sample_key(item): item for item in items if item.id and not item.outcome}
    return [by_key[each] for each in heapq.nsmallest(SAMPLE, by_key)]


class Origin(NamedTuple):
    """Where a fit's classes came from."""

    sample: list[str]  # keys
    used: int  # of those, the images that had something in them
    images: int  # in the collection

    def is_outgrown(self, items: Sequence[Item]) -> bool:
        """Whether a fit would now see as many new images as this one used, or half a sample of them.

        That is about each time the collection doubles, so all the refits together cost as much as one run.
        """
        new = set(map(sample_key, sample_of(items))).difference(self.sample)
        return len(items) >= self.images and len(new) >= max(1, min(self.used, SAMPLE // 2))
