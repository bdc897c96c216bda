"""`zones.csv` and `objects.csv`, from the measurements in a run's store. Neither is ever held whole."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ifsce.errors import UsageError, count
from ifsce.flows.jobs.measuring import text_in
from ifsce.pipeline import metrics
from ifsce.pipeline.measures.objects import MEASURES, Columns, as_table, in_reading_order
from ifsce.pipeline.measures.zones import named
from ifsce.settings.name_patterns import NamePattern
from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs import documents, tables
from ifsce.storage.outputs.csv_files import Block, stream_csv
from ifsce.storage.store.catalog import Catalog, Item
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Store
from ifsce.storage.store.measure_records import COVER, OBJECTS, MeasureRecords, find_places, part_basis

if TYPE_CHECKING:
    from pandas import DataFrame

_HEADERS = {
    "zones": ("path", "zone", "class", "name", "pixels", "fraction", "area", "unit"),
    "objects": ("path", "object", "class", "name", "zone", "pixels", "area", "unit", *MEASURES),
}


def check_name_columns(pattern: str | None) -> None:
    taken = {*tables.COLUMNS, *metrics.NAMES, *_HEADERS["zones"], *_HEADERS["objects"]}
    for name in NamePattern(pattern).columns if pattern else ():
        if name in taken:
            raise UsageError(
                f"The tables have a column {name} of their own; in names, choose another, as {{my_{name}}}."
            )


def _unnamed_notices(catalog: Catalog) -> Iterator[str]:
    """Of the paths that give no values to the pattern's columns."""
    if not (given := catalog.settings.get("names")):
        return
    pattern, paths = NamePattern(given), defaultdict(list)
    for item in catalog.items:
        readings = pattern.readings(item.file_path, item.path.removeprefix(item.file_path))
        paths[len(readings)].append(item.path)
    faults = {
        0: f"not match {given}",
        2: f"match {given} in more than one way (a width, as in {{date:10}}, settles that)",
    }
    for ways, fault in faults.items():
        if found := paths[ways]:
            start = f"{count(len(found), 'path')} {'does' if len(found) == 1 else 'do'} {fault}"
            yield f"{start}, such as {found[0]}; those columns are left empty."


class StudyTables:
    """With `repairs`, which only a run may ask for, a damaged record is withdrawn."""

    def __init__(self, store: Store, catalog: Catalog, *, repairs: bool = False) -> None:
        self._store, self._catalog, self._repairs = store, catalog, repairs
        self._names = tables.NameColumns(catalog)
        self._blocks: dict[str, Callable[[Item, Mapping[str, Any]], Iterator[Block]]] = {
            "zones": self._zones,
            "objects": self._objects,
        }

    def publish(self, out: Folder, others: Iterable[str]) -> list[str]:
        """Write those that the settings ask for, make way for the run's `others`, and say what to tell."""
        catalog, about = self._catalog, [(item.path, found["basis"]) for item, found in self._measured()]
        basis = digest(json.dumps([about, catalog.names, catalog.settings["names"], _HEADERS]).encode())
        asked = {
            f"{name}.csv": documents.Stream(basis, partial(self._chunks, name))
            for name in _HEADERS
            if catalog.settings[name]
        }
        notices = documents.make_way(out, [*asked, *others])
        return [*notices, *documents.publish_documents(out, asked), *_unnamed_notices(catalog)]

    def _chunks(self, name: str) -> Iterator[bytes]:
        return stream_csv(self._header(name), self._table(name))

    def frame(self, name: str) -> DataFrame:
        if not self._catalog.settings.get(name):
            raise UsageError(
                f"The run has no {name}; repeat it with {name} set, which segments nothing again."
            )
        texts = ["zone", *self._names.header]
        return tables.frame_of_blocks(self._header(name), self._table(name), texts)

    def _header(self, name: str) -> list[str]:
        return [*_HEADERS[name], *self._names.header]

    def _measured(self) -> Iterator[tuple[Item, Mapping[str, Any]]]:
        for item in self._catalog.items:
            if item.outcome and "basis" in (found := item.outcome.measures or {}):
                yield item, found

    def _table(self, name: str) -> Iterator[Block]:
        for item, found in self._measured():
            own = {"path": item.path, **dict(zip(self._names.header, self._names.of(item), strict=True))}
            yield from ({**own, **block} for block in self._blocks[name](item, found))

    @cached_property
    def _records(self) -> MeasureRecords:
        prefixes = self._catalog.measures
        return MeasureRecords(
            self._store, prefixes, find_places(self._store, prefixes), repairs=self._repairs
        )

    def _class_names(self, found: Mapping[str, Any]) -> Sequence[str]:
        return self._catalog.names or [self._catalog.name(label + 1) for label in range(len(found["areas"]))]

    def _zones(self, item: Item, found: Mapping[str, Any]) -> Iterator[Block]:
        record, names = self._records.load(COVER, found["basis"]), self._class_names(found)
        zone_names, present = text_in(record, "names"), record["zones"][1:]
        zones = np.arange(1, len(zone_names) + 1) if zone_names else present
        pixels = np.zeros((len(zones), len(names)), np.int64)
        areas, place = np.zeros(pixels.shape), (np.searchsorted(zones, present), slice(len(found["areas"])))
        pixels[place], areas[place] = record["pixels"][1:, 1:], record["areas"][1:, 1:]
        with np.errstate(invalid="ignore"):
            fractions = pixels / pixels.sum(axis=1, keepdims=True)
        kept = np.setdiff1d(np.arange(len(names)), [label - 1 for label in self._catalog.ignored])
        yield {
            "zone": named(zones, zone_names).repeat(len(kept)),
            "class": np.tile(kept + 1, len(zones)),
            "name": np.tile(np.array(names, object)[kept], len(zones)),
            "pixels": pixels[:, kept].ravel(),
            "fraction": fractions[:, kept].ravel(),
            "area": areas[:, kept].ravel(),
            "unit": found["unit"],
        }

    def _objects(self, item: Item, found: Mapping[str, Any]) -> Iterator[Block]:
        zone_names = text_in(self._records.load(COVER, found["basis"]), "names")
        number = 1
        for objects in self._bands(found):
            yield as_table(objects, number, self._class_names(found), zone_names, found["unit"])
            number += len(objects["class"])

    def _bands(self, found: Mapping[str, Any]) -> Iterator[Columns]:
        """An image's objects in reading order. Only those of one row of tiles, and of the seams, are held."""
        parts = defaultdict(list)
        for part, top in enumerate(found["tops"]):
            parts[top].append(part_basis(found["basis"], part))
        tops = sorted(parts)
        later: list[Columns] = []
        for top, bottom in zip(tops, [*tops[1:], np.inf], strict=True):
            objects = in_reading_order([*later, *(dict(self._records.load(OBJECTS, b)) for b in parts[top])])
            ready = np.searchsorted(objects["first"][:, 0], bottom)
            later = [{name: values[ready:].copy() for name, values in objects.items()}]
            yield {name: values[:ready] for name, values in objects.items()}
