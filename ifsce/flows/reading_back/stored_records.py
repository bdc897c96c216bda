"""Records read by what they hold, for a run whose method this release computes differently, or not at all."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from ifsce.errors import StoreError
from ifsce.flows.jobs.checkpoints import CommitDamagedError
from ifsce.pipeline.baselines.cosine import Cosine
from ifsce.pipeline.baselines.fits import Fits
from ifsce.pipeline.baselines.gaussian import Gaussian
from ifsce.pipeline.baselines.pixels import Assignment
from ifsce.pipeline.classes import Classes
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.collection.stages import merged, recolored
from ifsce.pipeline.paper.memberships import Memberships
from ifsce.pipeline.paper.nystrom import Nystrom
from ifsce.pipeline.smoothing.stage import Smoothed, SmoothedShared
from ifsce.pipeline.stages import Method, Stage
from ifsce.pipeline.units.histogram import Histogram
from ifsce.storage.store.batch_groups import Arrays
from ifsce.storage.store.commits import Commit, Store

# The records that have methods. So none of these may lose a field, or gain one without a default.
_TYPES = (
    SmoothedShared,
    Smoothed,
    Classes,
    Histogram,
    Memberships,
    Nystrom,
    Assignment,
    Fits,
    Gaussian,
    Cosine,
)


def _record(arrays: Arrays) -> Any:
    for kind in _TYPES:
        if all(
            each.name in arrays or each.default is not MISSING or each.default_factory is not MISSING
            for each in fields(kind)
        ):
            return kind(**{each.name: arrays[each.name] for each in fields(kind) if each.name in arrays})
    return SimpleNamespace(**arrays)


def _uncomputable() -> None:
    raise StoreError("This stage can only be read; repeat the run to compute it.")


@dataclass(frozen=True)
class StoredRecords:
    store: Store
    prefixes: Mapping[str, str]  # by the stage's name, in the order of the stages
    palette: Palette | None

    @cached_property
    def _slots(self) -> dict[str, dict[str, tuple[Commit, int]]]:
        """By stage and image, a commit and a position in it."""
        return {
            name: {
                row.image: (commit, position)
                for commit in self.store.commits(prefix)
                for position, row in enumerate(commit.rows)
            }
            for name, prefix in self.prefixes.items()
        }

    @cached_property
    def _open(self) -> dict[str, tuple[Commit, list[Arrays]]]:
        """The last commit that was read of each stage."""
        return {}

    @cached_property
    def method(self) -> Method:
        """The stored stages as a chain. Its units are those of the last that has a map of pixels."""
        chain: list[Stage] = []
        for name in self.prefixes:
            chain.append(Stage(name, _uncomputable, tuple(chain[-1:]), {}))
        mapped = (stage for stage in reversed(chain) if self._has_map(stage.name))
        method = Method(next(mapped, chain[0]), chain[-1])
        if self.palette is None:
            return method
        if "smooth" not in self.prefixes:
            parents, options = (method.units, method.final), {"groups": self.palette.groups}
            method = Method(method.units, Stage("merge", merged, parents, options, cheap=True))
        return recolored(method, self.palette)

    def _has_map(self, name: str) -> bool:
        return any("index/zarr.json" in commit.files for commit, _ in self._slots[name].values())

    def record(self, image: str, stage: Stage) -> Any:
        if stage.cheap:
            return stage.compute(*(self.record(image, parent) for parent in stage.parents), **stage.options)
        if image not in self._slots[stage.name]:
            raise StoreError(f"The store has no {stage.name} for this image; repeat the run to restore it.")
        commit, position = self._slots[stage.name][image]
        opened, records = self._open.get(stage.name, (None, []))
        if opened is not commit:
            try:
                records = self.store.load(commit)
            except StoreError as error:
                raise CommitDamagedError(commit, error) from None
            self._open[stage.name] = commit, records
        return _record(records[position])
