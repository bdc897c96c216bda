"""What is left to do, and how it is cut into jobs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Self

from ifsce.storage.store.catalog import Item
from ifsce.storage.store.commits import Store
from ifsce.storage.store.tiles import tiles_of

# A batch's pixel maps stay in memory until its commit, so its pixels bound a worker's memory.
BATCH_PIXELS = 16_000_000
# A commit costs about the same for one image as for many. So work is spread over more workers only while each
# batch keeps this share of a full one.
_SMALLEST_SHARE = 1 / 3
# Larger batches are cheaper, but each worker should get several, or progress would hardly show.
USUAL_BATCH, _BATCHES_EACH = 64, 8
# A fit is many small steps in Python, which threads take in turns. A palette needs an eighth as many.
_LOOKUPS_EACH = 8


@dataclass(frozen=True)
class StoreIndex:
    """Which committed batches hold each image, on some prefixes."""

    _batches: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)

    @classmethod
    def read(cls, store: Store, prefixes: Iterable[str]) -> Self:
        index = cls({prefix: {} for prefix in prefixes})
        for prefix, held in index._batches.items():
            for commit in store.commits(prefix):
                alone = (commit.batch,)
                for row in commit.rows:
                    held[row.image] = held[row.image] + alone if row.image in held else alone
        return index

    def is_complete(self, image: str) -> bool:
        return all(image in held for held in self._batches.values())

    def holders(self, image: str) -> list[tuple[str, ...]]:
        return [held.get(image, ()) for held in self._batches.values() if held]

    def batches(self, items: Sequence[Item]) -> dict[str, list[str]]:
        return {
            prefix: sorted({batch for item in items for batch in held.get(item.id, ())})
            for prefix, held in self._batches.items()
            if held
        }


class TileIndexes:
    """Tiled images have prefixes of their own, or under one palette share them."""

    def __init__(self, store: Store) -> None:
        self._read = cache(partial(StoreIndex.read, store))

    def of(self, item: Item) -> StoreIndex:
        assert item.tiling
        return self._read(tuple(item.tiling["prefixes"].values()))

    def is_complete(self, item: Item) -> bool:
        return bool(item.tiling) and all(self.of(item).is_complete(tile.id) for tile in tiles_of(item))


def load(images: int, pixels: int, *, by_palette: bool) -> float:
    """How much so many images would gain from processes, in usual batches."""
    return max(images / USUAL_BATCH, pixels / BATCH_PIXELS) / (_LOOKUPS_EACH if by_palette else 1)


def cut[T](things: Sequence[T], shares: Sequence[float], workers: int = 1) -> Iterator[list[T]]:
    """Runs of things whose shares add up to at most 1, as even as may be. A larger thing goes alone."""
    left = sum(shares)
    count = math.ceil(left - 1e-9)
    count = max(count, min(math.ceil(count / workers) * workers, int(left / _SMALLEST_SHARE)))
    piece: list[T] = []
    held = 0.0
    for thing, share in zip(things, shares, strict=True):
        if piece and (held + share > 1 + 1e-9 or held + share / 2 > left / max(count, 1)):
            yield piece
            left, count, piece, held = left - held, count - 1, [], 0.0
        piece.append(thing)
        held += share
    if piece:
        yield piece


def batches(items: Sequence[Item], index: StoreIndex, batch_size: int, workers: int) -> Iterator[list[Item]]:
    """Images that were committed together stay together, so a job opens few commits. So do copies."""
    copies: dict[str, list[Item]] = defaultdict(list)
    for item in sorted(items, key=lambda item: index.holders(item.id)):
        copies[item.id].append(item)
    groups = list(copies.values())
    size = min(batch_size, max(USUAL_BATCH, len(items) // (workers * _BATCHES_EACH)))
    shares = [min(1, max(len(group) / size, group[0].pixels / BATCH_PIXELS)) for group in groups]
    for piece in cut(groups, shares, workers):
        yield [item for group in piece for item in group]
