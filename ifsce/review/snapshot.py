"""A run as one page shows it. Reading takes no lock, and no run waits for it."""

import threading
from functools import cached_property, lru_cache
from typing import Any

from ifsce.errors import ImageError, StoreError
from ifsce.flows.jobs.reading import Reader
from ifsce.flows.jobs.subjects import Subjects
from ifsce.flows.reading_back.open_run import Run
from ifsce.flows.steps.reporting import method_of, picture_basis
from ifsce.pipeline.collection.palette import Palette
from ifsce.report.layers import Patch, Subject
from ifsce.report.page import Page
from ifsce.report.picture_files import PictureFiles
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs import documents
from ifsce.storage.store.catalog import HEAD, Catalog, Item
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import is_running

TILE = 512  # values a side


_asking = threading.Lock()


def has_live_run(out: Folder) -> bool:
    """Asking holds the run's lock for an instant, so two requests at once would take each other for a run."""
    with _asking:
        return is_running(Store(out))


def version_of(out: Folder) -> str:
    """It changes with the results, and is empty while a run has not finished."""
    if out.entry(documents.SUMMARY) is None:
        return ""
    return digest(Store(out).folder.read_if_present(HEAD) or b"")


class Snapshot:
    """The page knows an image by its row among those with a result, and so can name no other file."""

    def __init__(self, out: Folder) -> None:
        self.out, self.version = out, version_of(out)
        self.catalog = catalog = Catalog.load(Store.open(out))
        if not catalog.prefixes:
            raise StoreError(f"{out.location} has no results yet; wait for its run, or repeat that.")
        self.items = [item for item in catalog.items if item.has_result]
        self.settings = RunSettings.of(catalog.settings)
        self.palette = Palette.of(catalog.palette) if catalog.palette else None
        catalog.palette = self.palette.content() if self.palette else None  # in the present format
        summary = out.read_if_present(documents.SUMMARY)
        self.summary = documents.parse_summary(out, summary) if summary else _stand_in(catalog)
        self.subjects = Subjects(Reader.at(catalog.root, self.settings), out, self.palette)
        self._run = Run(out, catalog, None)
        self.subject = lru_cache(maxsize=2)(self._subject)

    def item(self, row: int) -> Item:
        if not 0 <= row < len(self.items):
            raise ImageError("This run has no such image.")
        return self.items[row]

    def _subject(self, row: int) -> Subject:
        item = self.item(row)
        if item.is_tiled:
            return self.subjects.tiled(item)
        return self.subjects.whole(item, self.subjects.reader.pixels(item), self._run[item.path])

    def shape(self, row: int) -> tuple[int, int]:
        outcome = self.item(row).outcome
        assert outcome
        return outcome.height or 0, outcome.width or 0

    def tile(self, row: int, step: int, down: int, across: int) -> Patch:
        (rows, columns), side = self.shape(row), TILE * step
        top, left = down * side, across * side
        if not (0 < step <= max(rows, columns) and 0 <= top < rows and 0 <= left < columns):
            raise ImageError("The image has no such tile.")
        return Patch(top, left, min(side, rows - top), min(side, columns - left), step)

    @cached_property
    def page(self) -> Page:
        return Page(self.out, self.catalog, self.summary, method_of(self.out, self.catalog))

    def picture_files(self) -> PictureFiles:
        return PictureFiles.open(self.out, picture_basis(self.catalog))


def _stand_in(catalog: Catalog) -> dict[str, Any]:
    """For the `run.json` of a run that has not finished."""
    return {
        "started": None,
        "input": catalog.root,
        "settings": catalog.settings,
        "timings": {"total": 0},
        "passed_over": 0,
    } | {name: {} for name in ("versions", "images", "stages")}
