"""A worker's job after the labels: measure whole images, or the parts of a tiled one, and commit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError, StoreError, count
from ifsce.flows.jobs.measured_image import MeasuredImage, Study, ZoneFile
from ifsce.pipeline.compiled.arrays import Ints1
from ifsce.pipeline.measures import tiles
from ifsce.pipeline.measures.frames import Frame, around
from ifsce.pipeline.measures.pieces import MARGIN, Pieces, number_pieces, sum_pieces
from ifsce.pipeline.measures.seams import Crossing, across_seams
from ifsce.pipeline.measures.zones import NO_ZONE, Cover, cover
from ifsce.storage.store.batch_groups import Arrays
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.commits import Store
from ifsce.storage.store.measure_records import COVER, OBJECTS, SEAMS, MeasureRecords, Places, part_basis

_EDITED = "Its mask changed during the run; run again to paint it anew."


class Task(NamedTuple):
    """An image's objects are stored in *parts*: one or, for a tiled image, its tiles, its seams and then the
    groups of pieces on the seams that are to be parted.
    """

    kind: Literal["image", "tile", "seams", "group"]
    item: Item
    basis: str
    zone_file: ZoneFile | None
    part: int = 0

    @property
    def records(self) -> list[tuple[str, str]]:
        """The kinds and bases of those that it leaves, in a run with objects."""
        own = part_basis(self.basis, self.part)
        first = {"tile": [(SEAMS, own)], "group": []}.get(self.kind, [(COVER, self.basis)])
        return [*first, (OBJECTS, own)]


class Answers(NamedTuple):
    found: list[tuple[str, Any]]  # for each task, its path and its answer; that is text if it failed
    places: Places


def tiles_of(item: Item) -> list[Frame]:
    assert item.tiling
    return Frame(0, 0, item.rows, item.columns).tiles(*item.tiling["size"])


def text_in(record: Arrays, name: str) -> Any:
    return json.loads(record[name].tobytes())


def _as_text(content: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(content).encode(), np.uint8)


@dataclass(frozen=True)
class Measuring:
    """Safe to repeat, and to run twice at once."""

    study: Study
    prefixes: Mapping[str, str]
    places: Places  # of the records that the tasks may need
    tasks: list[Task]

    def __call__(self) -> Answers:
        records = MeasureRecords(Store(self.study.out), self.prefixes, self.places, repairs=True)
        found = []
        for path, same in groupby(self.tasks, lambda task: task.item.path):
            tasks = list(same)
            with MeasuredImage(self.study, tasks[0].item, tasks[0].zone_file) as image:
                found += [(path, _attempt(_Work(image, task, records))) for task in tasks]
        return Answers(found, records.commit())


def _attempt(work: _Work) -> Any:
    try:
        return getattr(work, f"of_{work.task.kind}")()
    except StoreError, OSError:
        raise
    except ImageError as error:
        return str(error)
    except MemoryError:
        return "It does not fit in the worker's memory; use fewer workers."
    except Exception as error:  # not even a fault of ours may cost the other images their measures
        return f"An unexpected {type(error).__name__} stopped it: {error}"


class _Work:
    def __init__(self, image: MeasuredImage, task: Task, records: MeasureRecords) -> None:
        assert task.item.outcome
        self.task, self._image, self._records = task, image, records
        self._classes, self._split = image.study.classes, image.settings.split
        self._pixels = task.item.outcome.pixels
        self._is_done = records.holds(task.records if self._classes else task.records[:-1])

    def of_image(self) -> dict[str, Any]:
        """What the catalog keeps."""
        if self._is_done:
            return self._summary(self._records.load(COVER, self.task.basis))
        image, whole = self._image, self._image.whole
        if not (self._classes or image.zones) and image.calibration.is_even:
            pixels = np.array([[0, *self._pixels]])
            return self._finish(Cover(np.array([NO_ZONE]), pixels, pixels * image.calibration.areas), [], [])
        labels = image.labels(whole)
        covered = self._cover(labels, whole)
        if not self._classes:
            return self._finish(covered, [], [])
        ids = number_pieces(labels, self._classes, self._split)
        counts = self._keep_objects(sum_pieces(ids, labels, whole, whole, image.colors(whole)))
        return self._finish(covered, counts, [0])

    def of_tile(self) -> None:
        image, tile = self._image, tiles_of(self.task.item)[self.task.part]
        labels = image.labels(window := tile.grown(MARGIN, image.whole))
        record = vars(self._cover(labels[tile.within(window)], tile))
        if self._classes:
            rgb = image.colors(tile) if np.isin(labels, self._classes).any() else None
            whole, crossing = tiles.tile_pieces(labels, self._classes, self._split, image.whole, tile, rgb)
            record = record | {"counts": self._keep_objects(whole), "links": crossing.links}
            record |= {f"piece_{name}": array for name, array in vars(crossing.pieces).items()}
        self._records.add(SEAMS, self.task.item.id, part_basis(self.task.basis, self.task.part), record)

    def of_seams(self) -> dict[str, Any]:
        """What the catalog keeps, less the objects of the groups."""
        if self._is_done:
            return self._summary(self._records.load(COVER, self.task.basis))
        frames = tiles_of(self.task.item)
        stored = [self._records.load(SEAMS, part_basis(self.task.basis, part)) for part in range(len(frames))]
        covered = Cover.sum([Cover(*(each[field.name] for field in fields(Cover))) for each in stored])
        if not self._classes:
            return self._finish(covered, [], [])
        pieces = across_seams(list(map(_crossing, stored)))
        pieces = pieces.take(self._image.ruler.is_large(pieces))
        groups = tiles.groups_to_part(pieces.box) if self._split else []
        group_of = np.full(len(pieces), -1)
        for number, group in enumerate(groups):
            group_of[group] = len(frames) + 1 + number
        if self._split and (left := np.count_nonzero(group_of < 0)):
            limit = f"{tiles.LARGEST_PARTED // 10**6} megapixels"
            self._image.notes.append(f"Not parted, as they span over {limit}: {count(int(left), 'object')}.")
        counts = self._keep_objects(pieces.take(group_of < 0)) + sum(each["counts"] for each in stored)
        band = frames[0].bottom
        tops = [
            *(tile.top for tile in frames),
            0,
            *(around(pieces.box[g]).top // band * band for g in groups),
        ]
        waiting = np.column_stack([group_of, pieces.first, pieces.box])[group_of >= 0]
        return self._finish(covered, counts, tops, waiting)

    def of_group(self) -> list[int]:
        """Its objects, by class."""
        if self._is_done:
            return list(self._counts(self._records.load(*self.task.records[-1])).tolist())
        image, waiting = self._image, self._records.load(COVER, self.task.basis)["waiting"]
        firsts, boxes = np.hsplit(waiting[waiting[:, 0] == self.task.part, 1:], [2])
        labels = image.labels(window := around(boxes))
        parts = tiles.parted(labels, self._classes, firsts, image.whole, window, image.colors(window))
        return list(self._keep_objects(parts).tolist())

    def _cover(self, labels: NDArray[Any], frame: Frame) -> Cover:
        if labels.shape != frame.shape or labels.max() > len(self._pixels):
            raise ImageError(_EDITED)
        return cover(labels, len(self._pixels), frame, self._image.zones, self._image.calibration)

    def _keep_objects(self, pieces: Pieces) -> Ints1:
        objects = self._image.ruler.measure(pieces)
        self._records.add(OBJECTS, self.task.item.id, part_basis(self.task.basis, self.task.part), objects)
        return self._counts(objects)

    def _counts(self, objects: Arrays) -> Ints1:
        return np.bincount(objects["class"] - 1, minlength=len(self._pixels))

    def _finish(self, covered: Cover, counts: Any, tops: list[int], waiting: Any = ()) -> dict[str, Any]:
        """No object of a part begins above that part's row in `tops`."""
        if covered.pixels[0, 1:].tolist() != self._pixels:
            raise ImageError(_EDITED)
        image = self._image
        names = list(image.zones.names) if image.zones else []
        about = {"unit": image.calibration.unit, "counts": list(map(int, counts)), "tops": tops}
        record: dict[str, Any] = vars(covered) | {
            "names": _as_text(names),
            "about": _as_text(about | {"notes": image.notes}),
            "waiting": np.reshape(waiting, (-1, 7)).astype(np.int64),
        }
        self._records.add(COVER, self.task.item.id, self.task.basis, record)
        return self._summary(record)

    def _summary(self, record: Arrays) -> dict[str, Any]:
        """`zones` counts those that hold pixels."""
        about = text_in(record, "about")
        held = int(np.count_nonzero(record["pixels"][1:, 1:].any(axis=1)))
        areas = record["areas"][0, 1:].tolist()
        if self._classes or self._image.settings.zones:
            about["drawn"] = [self._classes, self.task.zone_file and list(self.task.zone_file)]
        return {**about, "basis": self.task.basis, "areas": areas, "zones": held}


def _crossing(record: Arrays) -> Crossing:
    return Crossing(Pieces(*(record[f"piece_{each.name}"] for each in fields(Pieces))), record["links"])
