"""What measuring keeps in the store: ordinary commits, on a prefix for each kind of record.

    cover     for each image: its zones' pixels and areas, and what its tiles add up to
    objects   for each part of an image: its objects' measures
    seams     for each tile: its cover, and the sums of the pieces that go on in other tiles

A record is found by its basis, which hashes all that it was computed from.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ifsce.errors import StoreError
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Commit, Row, Store

if TYPE_CHECKING:
    from ifsce.storage.store.batch_groups import Arrays

COVER, OBJECTS, SEAMS = KINDS = "cover", "objects", "seams"
Places = dict[tuple[str, str], str]
"""The batch that holds each record, by kind and basis."""

_KEPT_BYTES = 2**26


def part_basis(basis: str, part: int) -> str:
    return digest(f"{basis} {part}".encode())


def find_places(store: Store, prefixes: Mapping[str, str]) -> Places:
    commits = ((kind, commit) for kind, prefix in prefixes.items() for commit in store.commits(prefix))
    return {(kind, row.basis): commit.batch for kind, commit in commits for row in commit.rows}


class MeasureRecords:
    """Only the last few commits that were read stay in memory. With `repairs`, a damaged one is withdrawn."""

    def __init__(self, store: Store, prefixes: Mapping[str, str], places: Places, *, repairs: bool) -> None:
        self._store, self._prefixes, self._places, self._repairs = store, prefixes, places, repairs
        self._open: OrderedDict[tuple[str, str], tuple[int, dict[str, Arrays]]] = OrderedDict()
        self._waiting: dict[str, dict[str, tuple[Row, Arrays]]] = defaultdict(dict)

    def holds(self, keys: Iterable[tuple[str, str]]) -> bool:
        return all(key in self._places for key in keys)

    def load(self, kind: str, basis: str) -> Arrays:
        place = kind, self._places.get((kind, basis), "")
        if place not in self._open:
            if (commit := self._store.marker(self._prefixes[kind], place[1])) is None:
                raise StoreError("The store lacks some measurements; repeat the run to restore them.")
            self._open[place] = self._read(commit)
        self._open.move_to_end(place)
        while len(self._open) > 1 and sum(size for size, _ in self._open.values()) > _KEPT_BYTES:
            self._open.popitem(last=False)
        return self._open[place][1][basis]

    def _read(self, commit: Commit) -> tuple[int, dict[str, Arrays]]:
        try:
            records = self._store.load(commit)
        except StoreError as error:
            if self._repairs:
                self._store.revoke(commit)
            advice = "Repeat the run" if self._repairs else "Run `ifsce verify`, then the run again,"
            raise StoreError(f"{error} {advice} to repair it.") from None
        size = sum(array.nbytes + 2**10 for record in records for array in record.values())
        return size, {row.basis: record for row, record in zip(commit.rows, records, strict=True)}

    def add(self, kind: str, image: str, basis: str, record: Arrays) -> None:
        if (kind, basis) not in self._places:
            row = Row(image, basis, digest(*(array.tobytes() for array in record.values())))
            self._waiting[kind][basis] = row, record

    def commit(self) -> Places:
        """Store what was added, and say where. A rival's commit serves as well as ours."""
        places: Places = {}
        for kind, waiting in self._waiting.items():
            rows, records = zip(*waiting.values(), strict=True)
            batch = self._store.commit(self._prefixes[kind], rows, records).batch
            places |= {(kind, basis): batch for basis in waiting}
        return places
