"""The step after the labels: areas on maps, zones and objects, measured on the workers."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import Any

from ifsce.errors import ImageError, count
from ifsce.flows import plan
from ifsce.flows.discovery.zone_files import ZoneFiles
from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.measured_image import Study
from ifsce.flows.jobs.measuring import Answers, Measuring, Task, tiles_of
from ifsce.flows.progress import Progress
from ifsce.flows.workers.pool import Work
from ifsce.pipeline.measures.objects import class_labels
from ifsce.settings import RunSettings
from ifsce.storage.store.catalog import CRASHED, Catalog, Item
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Store
from ifsce.storage.store.measure_records import COVER, OBJECTS, SEAMS, find_places, part_basis

_VERSION = 1  # raise it when the same labels would give other records
_SETTINGS = ("pixel_size", "zone_field", "min_area", "split", "crop")
_MOST_REGIONS = 2**16 - 1


def object_classes(settings: RunSettings, catalog: Catalog) -> list[int]:
    """The labels whose objects are measured."""
    if not settings.objects:
        return []
    most = settings.k or (_MOST_REGIONS if settings.method == "regions" else settings.max_k)
    names = catalog.names or list(map(catalog.name, range(1, most + 1)))
    return class_labels(settings.objects, names, sorted(catalog.ignored))


def is_wanted(settings: RunSettings, item: Item) -> bool:
    """Whether an image needs a worker. Any other has just its classes' areas, in pixels of one size."""
    return bool(
        settings.zones or settings.objects or (settings.level if settings.pixel_size else item.georeference)
    )


class Measures:
    """Making it refuses zones and classes that cannot be used, and changes nothing."""

    def __init__(self, fan_out: FanOut, catalog: Catalog, progress: Progress) -> None:
        self._fan_out, self._progress, self._settings = fan_out, progress, fan_out.settings
        self._items = [item for item in catalog.items if item.id and is_wanted(self._settings, item)]
        self._study = Study(
            fan_out.reader, fan_out.out, fan_out.palette, object_classes(self._settings, catalog)
        )
        self._zones = ZoneFiles(self._settings, catalog.items, catalog.root)
        zones = self._zones.shared.id if self._zones.shared else self._settings.zones
        options = [getattr(self._settings, name) for name in _SETTINGS]
        self._key = _hash(_VERSION, catalog.prefixes, catalog.grouping, self._study.classes, zones, options)[
            :16
        ]
        kinds = {COVER: True, OBJECTS: self._study.classes, SEAMS: any(item.is_tiled for item in self._items)}
        self.prefixes = {kind: f"{kind}/{self._key}" for kind, used in kinds.items() if used and self._items}
        self.computed = 0  # images

    def forget_others(self, items: Sequence[Item]) -> None:
        """Take from outcomes that are carried over what was measured with other settings."""
        wanted = {item.path for item in self._items}
        for item in items:
            if item.outcome and (item.path not in wanted or _measures(item).get("key") != self._key):
                item.outcome.measures = None

    def measure(self) -> bool:
        """Give each image with a result its `measures`. Return whether any are new."""
        items = [item for item in self._items if item.has_result]
        before = list(map(_measures, items))
        self._places = find_places(Store(self._fan_out.out), self.prefixes)
        self._found: dict[str, Any] = {}  # by path: its measures, or the reason for none
        tasks = [task for task in self._fan_out.reader.root.each(self._task, items) if task]
        self.computed = sum(not self._holds(task.basis, 0) for task in tasks)
        whole = [task for task in tasks if task.kind == "image"]
        with self._progress.bar("Measuring", len(items), len(items) - len(whole)) as advance:
            self._found.update(self._run(whole, advance))
        self._measure_tiled([task for task in tasks if task.kind == "seams"])
        for item in items:
            if item.outcome and (found := self._found.get(item.path)):
                item.outcome.measures = (
                    {"reason": found} if isinstance(found, str) else found | {"key": self._key}
                )
        for notice in self._notices(items):
            self._progress.notify(notice)
        return before != list(map(_measures, items))

    def _task(self, item: Item) -> Task | None:
        """None if there is nothing to do, or nothing can be done."""
        assert item.outcome
        try:
            zone_file = self._zones.of(item)
        except ImageError as error:
            self._found[item.path] = str(error)
            return None
        place = item.georeference and [item.georeference, find_spec("rasterio") is not None]
        labels = item.id, item.outcome.pixels, item.tiling
        basis = _hash(self._key, labels, item.pixel_size, place, zone_file and zone_file.id)
        known = _measures(item)
        is_in_place = not zone_file or known.get("drawn", [None])[-1] == list(zone_file)
        if known.get("basis") == basis and is_in_place and self._holds(basis, len(known["tops"])):
            return None
        if item.tiling:
            return Task("seams", item, basis, zone_file, len(tiles_of(item)))
        return Task("image", item, basis, zone_file)

    def _holds(self, basis: str, parts: int) -> bool:
        objects = ((OBJECTS, part_basis(basis, part)) for part in range(parts))
        return all(key in self._places for key in [(COVER, basis), *objects])

    def _measure_tiled(self, images: list[Task]) -> None:
        needed = 2 if self._study.classes else 1
        tiles = [task._replace(kind="tile", part=part) for task in images for part in range(task.part)]
        tiles = [task for task in tiles if not all(key in self._places for key in task.records[:needed])]
        with self._bar("Measuring", tiles) as advance:
            self._found.update((path, failure) for path, failure in self._run(tiles, advance) if failure)
        self._found.update(self._run([task for task in images if task.item.path not in self._found]))
        groups = [
            task._replace(kind="group", part=part)
            for task in images
            if not isinstance(found := self._found[task.item.path], str)
            for part in range(task.part + 1, len(found["tops"]))
        ]
        with self._bar("Parting", groups) as advance:
            for path, counts in self._run(groups, advance):
                if isinstance(counts, str):
                    self._found[path] = counts
                elif not isinstance(found := self._found[path], str):
                    found["counts"] = list(map(sum, zip(found["counts"], counts, strict=True)))

    def _bar(self, title: str, tasks: list[Task]) -> AbstractContextManager[Callable[[int], object]]:
        return self._progress.bar(title, len(tasks), unit="tiles")

    def _run(self, tasks: list[Task], advance: Callable[[int], object] = int) -> Iterator[tuple[str, Any]]:
        if not tasks:
            return
        work = Work[Task, Answers](
            "measure", self._job, lambda task: Answers([(task.item.path, CRASHED.reason)], {})
        )
        shares = [
            min(1, max(1 / self._settings.batch_size, _pixels(task) / plan.BATCH_PIXELS)) for task in tasks
        ]
        pieces = list(plan.cut(tasks, shares, self._fan_out.pool.size))
        for answers in self._fan_out.pool.map(work, pieces, slight=self._fan_out.slight and len(pieces) == 1):
            self._places |= answers.places
            advance(len(answers.found))
            yield from answers.found

    def _job(self, tasks: list[Task]) -> Measuring:
        keys = [key for task in tasks for key in [(COVER, task.basis), *task.records]]
        for task in tasks:
            keys += [
                (SEAMS, part_basis(task.basis, part)) for part in range(task.part * (task.kind == "seams"))
            ]
        places = {key: self._places[key] for key in keys if key in self._places}
        return Measuring(self._study, self.prefixes, places, tasks)

    def _notices(self, items: Sequence[Item]) -> Iterator[str]:
        failed, noted, missed = [], defaultdict(list), []
        for item in items:
            found = _measures(item)
            if "reason" in found:
                failed.append(item)
                continue
            for note in found["notes"]:
                noted[note].append(item.path)
            if self._settings.zones and not found["zones"] and item.outcome and item.outcome.pixels:
                missed.append(item.path)
        if failed:
            reason = _measures(failed[0])["reason"]
            yield f"Not measured: {_some([item.path for item in failed])}. {reason}"
        if missed:
            yield (
                f"No zone holds a counted pixel of {_some(missed)}; check that the zones are this image's, "
                "and in its coordinates."
            )
        for note, paths in noted.items():
            yield f"{note} This concerns {_some(paths)}."


def _measures(item: Item) -> dict[str, Any]:
    return (item.outcome and item.outcome.measures) or {}


def _pixels(task: Task) -> int:
    """About as many as it reads."""
    if task.kind == "seams" or not task.item.tiling:
        return task.item.pixels
    rows, columns = task.item.tiling["size"]
    return int(rows * columns)


def _some(paths: Sequence[str]) -> str:
    return paths[0] if len(paths) == 1 else f"{count(len(paths), 'image')}, such as {paths[0]}"


def _hash(*parts: Any) -> str:
    return digest(json.dumps(parts, sort_keys=True).encode())
