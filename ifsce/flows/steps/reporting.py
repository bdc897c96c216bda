"""The review page: the last step of a run, and `ifsce report`."""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

from ifsce.errors import StoreError, UsageError
from ifsce.flows import plan
from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.drawing import Drawing, Drawn
from ifsce.flows.jobs.reading import Reader
from ifsce.flows.progress import Progress
from ifsce.flows.reading_back.open_run import recipe_of
from ifsce.flows.workers.pool import Pool, Work
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.stages import Method
from ifsce.report import page, provenance
from ifsce.report.picture_files import PictureFiles, picture_key
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, open_folder
from ifsce.storage.outputs import documents
from ifsce.storage.store.catalog import HEAD, Catalog, Item
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import exclusive

# The least confident images get their pictures however short the run: so many, up to so many pixels.
ALWAYS, _ALWAYS_PIXELS = 36, 8_000_000

_SHARE = 0.025  # of a run's time, which leaves room for wrong estimates within the promised 15%
_PACK_IMAGES, _PACK_PIXELS = 32, 6_000_000  # so that the page loads a pack in a blink
_VIEW_PIXELS = 1_000_000  # about the most that a picture has
_SLIGHT_PIXELS = 40_000_000  # drawn in less time than a cluster takes to start
_OVERHEAD_PIXELS = 100_000  # any image costs about as much again as drawing this many
_SPARSE = 1 / 16  # so few of the images are segmented again sooner than their whole batches are read
_SAVE_SECONDS = 10


def report_run(out: Folder, catalog: Catalog, summary: Mapping[str, Any], pool: Pool) -> None:
    """Write the page, with pictures of the least confident images for as long as the run's time allows.

    The catalog must be saved, and OUT locked. A run that has changed nothing leaves the page as it is.
    """
    deadline = time.monotonic() + _SHARE * summary["timings"]["total"]
    report = _Report(out, catalog, summary, pool)
    if report.is_current():
        report.picture_files.remove_unused(out)
        return
    with report.rewritten():
        first = report.always()
        # Any other run has no warm worker. And listing the commits, if need be, costs less than planning did.
        is_warm = any(stage["computed"] for stage in summary["stages"].values())
        if first or (is_warm and deadline - time.monotonic() > summary["timings"]["plan"]):
            report.draw_until(deadline, first)


def picture_basis(catalog: Catalog) -> list[Any]:
    """All that decides an image's labels, besides its content."""
    return [catalog.prefixes, catalog.grouping, sorted(catalog.ignored)]


def method_of(out: Folder, catalog: Catalog) -> Method | None:
    """None for a run that this release would compute otherwise."""
    with suppress(StoreError):
        return method_for(*recipe_of(out, catalog))
    return None


class Reported(NamedTuple):
    location: str
    images: int  # that have a result
    pictured: int
    faults: dict[str, str]  # why an image has no pictures, by its path


def rebuild(location: Location, local: RunSettings, limit: int | None = None) -> Reported:
    """Write the page, with pictures of the `limit` least confident images. `local` says how to work."""
    out = open_folder(location)
    store, progress = Store.open(out), Progress(local.quiet)
    with ExitStack() as resources:
        waiting = f"A run is using {out.location}; waiting for it to end."
        resources.enter_context(exclusive(store, lambda: progress.say(waiting)))
        catalog, summary = Catalog.load(store), out.read_if_present(documents.SUMMARY)
        if not (summary and catalog.items and all(item.outcome for item in catalog.items)):
            raise UsageError(f"The run in {out.location} has not finished; repeat it to resume.")
        catalog.palette = catalog.palette and Palette.of(catalog.palette).content()  # in the present format
        report = _Report(out, catalog, documents.parse_summary(out, summary), Pool(local, None, resources))
        with report.rewritten():
            items = report.missing(limit)
            if items and not open_folder(catalog.root).is_folder(""):
                raise UsageError(
                    f"The images are no longer in {catalog.root}; repeat the run with their new place, "
                    "which reuses every result."
                )
            with progress.bar("Drawing", len(items)) as advance:
                for count in report.draw(items, slight=sum(item.pixels for item in items) < _SLIGHT_PIXELS):
                    advance(count)
    done, places = [picture_key(i) for i in catalog.items if i.has_result], report.picture_files.places()
    return Reported(out.locate(page.PATH), len(done), sum(image in places for image in done), report.faults)


class _Report:
    def __init__(self, out: Folder, catalog: Catalog, summary: Mapping[str, Any], pool: Pool) -> None:
        self._out, self._catalog, self._summary, self._pool = out, catalog, summary, pool
        self.picture_files = PictureFiles.open(out, picture_basis(catalog))
        self.faults: dict[str, str] = {}

    @cached_property
    def _method(self) -> Method | None:
        return method_of(self._out, self._catalog)

    def is_current(self) -> bool:
        return self.picture_files.page == self._fingerprint()

    def _fingerprint(self) -> str:
        """It changes with anything that the page shows, but for the run's timings, and with the page."""
        written = self._out.entry(page.PATH)
        head = Store(self._out).folder.read(HEAD)  # it names the rest of the catalog by hash
        parts = [
            written and written.stamp,
            [pack.files for pack in self.picture_files.packs],
            [self._out.location, self._summary.get("versions"), self._summary.get("passed_over")],
        ]
        return digest(json.dumps(parts).encode(), head, page.frame().encode())

    @contextmanager
    def rewritten(self) -> Iterator[None]:
        """Write the page after the block, with the pictures made so far even if it is interrupted."""
        document = page.Page(self._out, self._catalog, self._summary, self._method)
        provenance.list_inputs(self._out, self._catalog, self._summary)
        self.picture_files.keep_only(self._out, set(map(picture_key, self._ranked)))
        try:
            yield
        finally:
            documents.write_documents(self._out, {page.PATH: document.render(self.picture_files)})
            self.picture_files.page = self._fingerprint()
            self.picture_files.save(self._out)
            self.picture_files.remove_unused(self._out)

    @cached_property
    def _ranked(self) -> list[Item]:
        """One item for each set of pictures: the least confident first, in turn with the worst scored."""
        items = {picture_key(item): item for item in self._catalog.items if item.has_result}.values()
        doubtful = sorted(items, key=trust)
        if not (wrong := sorted((item for item in items if _miou(item) < math.inf), key=_miou)):
            return doubtful
        turns = (item for pair in zip_longest(doubtful, wrong) for item in pair if item)
        return list({item.path: item for item in turns}.values())

    def always(self) -> list[Item]:
        """Those that any run draws, if they lack pictures. A large one leaves room for those after it."""
        chosen, room = set[str](), _ALWAYS_PIXELS
        for item in self._ranked[:ALWAYS]:
            if item.pixels <= room or not chosen:
                chosen.add(item.path)
                room -= min(item.pixels, _ALWAYS_PIXELS // 2)
        return [item for item in self.missing(ALWAYS) if item.path in chosen]

    def missing(self, limit: int | None = None) -> list[Item]:
        """Those of the `limit` least confident that have no pictures, and have not been tried."""
        places = self.picture_files.places()
        return [i for i in self._ranked[:limit] if not (picture_key(i) in places or i.path in self.faults)]

    def draw_until(self, deadline: float, first: list[Item]) -> None:
        """Draw `first`, and then others in rounds, each sized by the speed of the one before."""
        chosen = {item.path for item in first}
        waiting = [*first, *(item for item in self.missing() if item.path not in chosen)]
        count = len(first) or self._pool.size
        while items := waiting[:count]:
            del waiting[:count]
            start = time.monotonic()
            list(self.draw(items, slight=True))
            now = time.monotonic()
            # A round takes only part of the time left, and grows only so fast, in case it runs slower.
            room = sum(map(_cost, items)) * min(8, 0.7 * (deadline - now) / max(now - start, 1e-3))
            count = 0
            while count < len(waiting) and (room := room - _cost(waiting[count])) >= 0:
                count += 1
            if count < min(len(waiting), 2 * self._pool.size):
                return

    @cached_property
    def _index(self) -> plan.StoreIndex:
        return plan.StoreIndex.read(Store(self._out), self._catalog.prefixes.values())

    def draw(self, items: Sequence[Item], *, slight: bool) -> Iterator[int]:
        """Add these images' pictures to the files, and yield the size of each job that ends."""
        if not items:
            return
        settings, content = RunSettings.of(self._catalog.settings), self._catalog.palette
        palette = Palette.of(content) if content else None
        earlier = None if self._method else replace(self._catalog, items=[])
        is_sparse = len(items) < _SPARSE * len(self._ranked)
        index = plan.StoreIndex() if is_sparse else self._index
        reader = Reader.at(self._catalog.root, settings)
        fan_out = FanOut(reader, self._out, settings, palette, index, self._pool, slight)
        work = Work[Item, Drawn](
            "report",
            lambda some: Drawing(fan_out.to(some), earlier),
            lambda item: Drawn(None, {item.path: "Its pictures crash their worker."}),
        )
        # Images that were committed together stay together, so a job opens few commits.
        together = sorted(items, key=lambda item: index.holders(item.id))
        shares = [max(1 / _PACK_IMAGES, min(item.pixels, _VIEW_PIXELS) / _PACK_PIXELS) for item in together]
        saved = time.monotonic()
        for pack, faults in self._pool.map(
            work, list(plan.cut(together, shares, self._pool.size)), slight=slight
        ):
            self.picture_files.packs += [pack] if pack else []
            self.faults |= faults
            if time.monotonic() - saved > _SAVE_SECONDS:
                self.picture_files.save(self._out)
                saved = time.monotonic()
            yield len(faults) + (len(pack.images) if pack else 0)


def trust(item: Item) -> float:
    """Empty images come last, as in the gallery."""
    return math.inf if item.outcome is None or item.outcome.confidence is None else item.outcome.confidence


def _miou(item: Item) -> float:
    return item.outcome.scores.get("miou", math.inf) if item.outcome else math.inf


def _cost(item: Item) -> int:
    return item.pixels + _OVERHEAD_PIXELS
