"""Reading a run back: `ifsce.open_run`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ifsce.errors import StoreError, UsageError
from ifsce.flows.jobs.checkpoints import Checkpoints, Lineage, prefixes
from ifsce.flows.reading_back.stored_records import StoredRecords
from ifsce.flows.reading_back.tiled_result import TiledResult
from ifsce.flows.steps.study_tables import StudyTables
from ifsce.pipeline import metrics
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.result import Result
from ifsce.pipeline.stages import Method
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, open_folder
from ifsce.storage.outputs import tables
from ifsce.storage.outputs.documents import SUMMARY, parse_summary
from ifsce.storage.store.catalog import Catalog, Item
from ifsce.storage.store.commits import Store

if TYPE_CHECKING:
    from pandas import DataFrame


def _palette(catalog: Catalog) -> Palette | None:
    return Palette.of(catalog.palette) if catalog.palette else None


def recipe_of(out: Folder, catalog: Catalog) -> tuple[RunSettings, Palette | None]:
    """What a stored run was computed with, provided that this release would compute the same."""
    recipe = RunSettings.of(catalog.settings), _palette(catalog)
    if prefixes(method_for(*recipe)) != catalog.prefixes:
        raise StoreError(f"Another release of ifsce made {out.location}; repeat the run to update it.")
    return recipe


class Run(Mapping[str, Result]):
    """The results in an output folder, by the `path` of `images.csv`. Each is read when it is asked for."""

    def __init__(self, out: Folder, catalog: Catalog, summary: dict[str, Any] | None) -> None:
        self._out = out
        self._store = Store(out)
        self._catalog = catalog
        self._summary = summary

    @property
    def out(self) -> str:
        return self._out.location

    @cached_property
    def settings(self) -> RunSettings:
        return RunSettings.of(self._catalog.settings)

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `run.json`."""
        if self._summary is None:
            raise UsageError(f"The run in {self.out} has not finished; repeat it to resume.")
        return self._summary

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each image that has no result."""
        items = self._catalog.items
        return {item.path: item.outcome.reason for item in items if item.outcome and not item.has_result}

    @property
    def names(self) -> list[str]:
        """With collection classes, their names, from label 1."""
        return self._catalog.names

    @property
    def images(self) -> DataFrame:
        """`images.csv` as a data frame."""
        scores = metrics.NAMES if self.settings.truth else ()
        return tables.frame(tables.images(self._catalog, scores), self._catalog)

    @property
    def areas(self) -> DataFrame:
        """`areas.csv` as a data frame."""
        return tables.frame(tables.areas(self._catalog), self._catalog)

    @property
    def fractions(self) -> DataFrame:
        """`fractions.csv` as a data frame."""
        return tables.fractions_frame(self._catalog)

    @property
    def zones(self) -> DataFrame:
        """`zones.csv` as a data frame."""
        return StudyTables(self._store, self._catalog).frame("zones")

    @property
    def objects(self) -> DataFrame:
        """`objects.csv` as a data frame, all in memory."""
        return StudyTables(self._store, self._catalog).frame("objects")

    @cached_property
    def _method(self) -> Method | None:
        """None if this release would compute other records."""
        with suppress(StoreError):
            return method_for(*recipe_of(self._out, self._catalog))
        return None

    @cached_property
    def _stored(self) -> StoredRecords:
        return StoredRecords(self._store, self._catalog.prefixes, _palette(self._catalog))

    @cached_property
    def _checkpoints(self) -> Checkpoints:
        stored = self._catalog.prefixes.values()
        return Checkpoints(
            self._store, (commit for prefix in stored for commit in self._store.commits(prefix))
        )

    @cached_property
    def _results(self) -> dict[str, Item]:
        items = self._catalog.items
        committed = set()
        if not all(
            item.outcome for item in items
        ):  # the run is unfinished: the store is ahead of its catalog
            *_, last = self._catalog.prefixes.values()
            committed = {row.image for commit in self._store.commits(last) for row in commit.rows}
        return {item.path: item for item in items if item.has_result or item.id in committed}

    def __getitem__(self, key: str | PurePath) -> Result:
        path = PurePath(key).as_posix() if isinstance(key, str | PurePath) else repr(key)  # without a `./`
        if path not in self._results:
            reason = self.failures.get(path)
            raise KeyError(f"{path} failed: {reason}" if reason else path)
        item = self._results[path]
        if item.tiling:
            palette = _palette(self._catalog) or Palette.of(item.tiling["palette"])
            return TiledResult(item, StoredRecords(self._store, item.tiling["prefixes"], palette))
        if self._method is None:
            return Result(self._stored.method, partial(self._stored.record, item.id))
        return Result(self._method, Lineage(self._checkpoints, item.id).record)

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"<ifsce.Run in {self.out}: {len(self)} with results, {len(self.failures)} failed>"


def open_run(out: Location) -> Run:
    """Open the results in an output folder, during a run or after it."""
    folder = open_folder(out)
    catalog = Catalog.load(Store.open(folder))
    if not catalog.prefixes:
        raise StoreError(f"{folder.location} has no readable catalog; repeat the run to restore it.")
    summary = folder.read_if_present(SUMMARY)
    return Run(folder, catalog, parse_summary(folder, summary) if summary else None)
