"""Load it, or compute and commit it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from ifsce.errors import StoreError
from ifsce.pipeline.stages import Method, Stage
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Commit, Row, Store

Batches = Mapping[str, Iterable[str]]  # names of committed batches, by prefix


def prefix(stage: Stage) -> str:
    """Where a stage's commits are in the store."""
    return f"{stage.name}/{stage.key}"


def prefixes(method: Method) -> dict[str, str]:
    """The prefix of each stage that is stored, by name."""
    return {name: prefix(stage) for name, stage in method.stages.items() if stage.is_stored}


class CommitDamagedError(StoreError):
    def __init__(self, commit: Commit, cause: StoreError) -> None:
        super().__init__(f"{cause} Run `ifsce verify`, then the run again, to repair it.")
        self.commit = commit


class _Slot(NamedTuple):
    """Where a record is."""

    row: Row
    commit: Commit | None  # None until it is committed
    position: int


class Checkpoints:
    """The records of some images: those in known commits, and those that wait to be committed.

    A record is looked up by its basis, which hashes the very records that it was computed from. So a parent
    that is computed again, on a processor that rounds differently, is never paired with an old child.
    """

    def __init__(self, store: Store, commits: Iterable[Commit | None]) -> None:
        self.store = store
        self._slots: dict[tuple[str, str], _Slot] = {}
        self._waiting: dict[str, list[tuple[Row, Any]]] = defaultdict(list)
        self._open: dict[str, tuple[Commit, list[Any]]] = {}  # the last commit read on each prefix
        for commit in filter(None, commits):
            for position, row in enumerate(commit.rows):
                self._slots.setdefault((commit.prefix, row.basis), _Slot(row, commit, position))

    def find(self, stage: Stage, basis: str) -> _Slot | None:
        return self._slots.get((prefix(stage), basis))

    def add(self, stage: Stage, image: str, basis: str, record: Any) -> _Slot:
        arrays = {field.name: np.asarray(getattr(record, field.name), order="C") for field in fields(record)}
        layout = str([(array.shape, array.dtype.str) for array in arrays.values()]).encode()
        row = Row(image, basis, digest(layout, *(array.data for array in arrays.values())))
        waiting = self._waiting[prefix(stage)]
        slot = self._slots[prefix(stage), basis] = _Slot(row, None, len(waiting))
        waiting.append((row, arrays))
        return slot

    def load(self, stage: Stage, slot: _Slot) -> Any:
        if slot.commit is None:
            return stage.record(**self._waiting[prefix(stage)][slot.position][1])
        commit, records = self._open.get(prefix(stage), (None, []))
        if commit is not slot.commit:
            try:
                records = self.store.load(slot.commit)
            except StoreError as error:
                raise CommitDamagedError(slot.commit, error) from None
            self._open[prefix(stage)] = slot.commit, records
        return stage.record(**records[slot.position])

    def commit(self) -> Commit | None:
        """Commit what waits, parents first. Stop at, and return, a rival's commit that differs from ours."""
        for name, waiting in self._waiting.items():
            rows = [row for row, _ in waiting]
            winner = self.store.commit(name, rows, [arrays for _, arrays in waiting])
            if set(winner.rows) != set(rows):
                return winner
        return None


class Lineage:
    """One image's records. Without `picture`, which makes the root's record, nothing is computed."""

    def __init__(
        self, checkpoints: Checkpoints, image: str, picture: Callable[[], Any] | None = None
    ) -> None:
        self._checkpoints = checkpoints
        self._image = image
        self._picture = picture
        self._slots: dict[str, _Slot] = {}
        self._records: dict[str, Any] = {}
        self.computed: set[str] = set()

    def secure(self, stage: Stage) -> _Slot:
        """Find a stage's record, or compute it, and the same for all that come before it."""
        if stage.name not in self._slots:
            basis = digest(*(part.encode() for part in (self._image, *self._inherited(stage))))
            self._slots[stage.name] = self._checkpoints.find(stage, basis) or self._compute(stage, basis)
        return self._slots[stage.name]

    def _inherited(self, stage: Stage) -> Iterator[str]:
        """The digests of the nearest stored records before a stage."""
        for parent in stage.parents:
            yield from [self.secure(parent).row.digest] if parent.is_stored else self._inherited(parent)

    def _compute(self, stage: Stage, basis: str) -> _Slot:
        if self._picture is None:
            raise StoreError(f"The store has no {stage.name} for this image; repeat the run to restore it.")
        record = stage.compute(*map(self.record, stage.parents), **stage.options)
        self._records[stage.name] = record
        self.computed.add(stage.name)
        return self._checkpoints.add(stage, self._image, basis, record)

    def record(self, stage: Stage) -> Any:
        if stage.name not in self._records:
            if not stage.parents and self._picture:
                self._records[stage.name] = self._picture()
            elif stage.cheap:
                self._records[stage.name] = stage.compute(*map(self.record, stage.parents), **stage.options)
            else:
                slot = self.secure(stage)
                if stage.name not in self._records:
                    self._records[stage.name] = self._checkpoints.load(stage, slot)
        return self._records[stage.name]
