"""The steps of a run, written once. Prefect records them as tasks, or they are simply called."""

import gc
import json
import platform
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import ifsce
from ifsce.errors import UsageError
from ifsce.flows.fan_out import FanOut
from ifsce.flows.inputs import Inputs
from ifsce.flows.jobs.checkpoints import prefixes
from ifsce.flows.jobs.scoring import overall
from ifsce.flows.jobs.segmenting import Done, Segmenting
from ifsce.flows.jobs.worker_access import check_reach
from ifsce.flows.palettes import Settled, dormant_palette, given_palette, settle
from ifsce.flows.plan import StoreIndex, cut
from ifsce.flows.progress import Progress
from ifsce.flows.reporting import report_run
from ifsce.flows.stale_masks import Sweep
from ifsce.flows.succession import Succession, with_absolute_paths
from ifsce.flows.workers.pool import Pool, Work
from ifsce.flows.workers.remote import LIBRARIES
from ifsce.pipeline import metrics
from ifsce.pipeline.collection.flags import UNEXPLAINED
from ifsce.pipeline.methods import method_for
from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import Location, open_folder
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.outputs import documents, mask_files, replaced, tables
from ifsce.storage.store.catalog import Catalog, Item, Outcome
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import Claim, Heartbeat, exclusive
from ifsce.storage.store.migration import migrate

if TYPE_CHECKING:
    from distributed import Client

Step = Callable[[], None]

_SURVEY_FILES, _SURVEY_BYTES = 500, 128_000_000  # in one job
_BEAT_SECONDS = 1.0
_PATHS_SHOWN = 5
_GC_THRESHOLDS = 100_000, 1000
_CRASHED = Outcome(
    "failed", "The image crashes its worker, even alone; it may need more memory than the machine has."
)


class Driver:
    """One run. Making it checks the call and lists the inputs, and writes nothing."""

    def __init__(
        self, named: Sequence[Location], out: Location, settings: RunSettings, client: "Client | None" = None
    ) -> None:
        self._began = time.monotonic()
        self.named, self.settings, self.out = named, with_absolute_paths(settings), open_folder(out)
        self.store = Store(self.out)
        self.progress = Progress(settings.quiet)
        self.heartbeat = Heartbeat(datetime.now(UTC).isoformat(timespec="seconds"))
        self.summary: dict[str, Any] = {}
        self._palette = given_palette(settings)
        self._settled: Settled | None = None
        self._dormant: dict[str, Any] | None = None
        self._has_changed_out = False
        method_for(settings)  # which refuses the settings that it cannot honour
        self._resources = ExitStack()
        self._pool = Pool(settings, client, self._resources)
        self._computed: Counter[str] = Counter()
        self._last_beat = 0.0
        self._told: set[str] = set()
        documents.check_usable(self.out, self.store)
        self._inputs = Inputs(named, self.out.location, settings)
        self._timings = {"discover": time.monotonic() - self._began}

    def execute(self, as_task: Callable[[Step], Step] = lambda step: step) -> None:
        with self._resources:
            # The catalog is millions of objects and no cycle. Collecting garbage took a quarter of our time.
            self._resources.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(*_GC_THRESHOLDS)
            self._pool.connect()
            self.store.create()
            self._resources.enter_context(exclusive(self.store, self._wait))
            migrate(self.store)
            self._claim = Claim.stake(self.store)
            self._pool.admit(partial(check_reach, self._claim, self._inputs.examples()))
            last = Heartbeat.load(self.store)
            self._follows_a_stop = last is not None and last.step != "finished"
            if last:
                self.heartbeat.follow(last)
            try:
                self._take_steps(as_task)
            except (UsageError, OutageError) as error:
                if last and not self._has_changed_out:  # so the last run's results stand
                    refusal = f"A run that started {self.heartbeat.started} changed nothing: {error}"
                    with suppress(OSError):
                        replace(last, refusal=refusal).save(self.store)
                raise

    def _take_steps(self, as_task: Callable[[Step], Step]) -> None:
        shared = [self.classes] if self.settings.classes == "collection" else []
        for step in (self.discover, *shared, self.plan, self.segment, self.publish, self.report):
            self._beat(step.__name__)
            start = time.monotonic()
            as_task(step)()
            self._timings[step.__name__] = self._timings.get(step.__name__, 0) + time.monotonic() - start
        self._arrivals.mark_as_told()
        self._beat("finished")

    def _notify(self, notice: str) -> None:
        if notice not in self.heartbeat.notices:
            self.heartbeat.notices.append(notice)
            self.heartbeat.save(self.store)
        self._told.add(notice)
        self.progress.notify(notice)

    def _wait(self) -> None:
        self.progress.say(f"Another run is using {self.out.location}; waiting for it to end.")

    def discover(self) -> None:
        """Give each file its id. Only new and changed files are read."""
        reader = self._inputs.reader
        self._old = Catalog.load(self.store)
        known = {item.path: item for item in self._old.items if self._old.root == reader.root.location}
        self._had_failures = any(item.outcome and not item.has_result for item in self._old.items)
        self._pool.expects_crashes = self._follows_a_stop or any(
            i.outcome == _CRASHED for i in self._old.items
        )
        self._items: dict[str, Item] = {}
        unknown, shares = [], []
        self._succession = Succession(self.out, self._old, self.settings, reader.root.location)
        for entry in self._succession.choose(self._inputs.listed, self._inputs.entries):
            item = self._items[entry.path] = self._inputs.item(entry)
            if item.outcome:
                continue
            before = known.get(entry.path, item)
            if before.id and item.stamp and before.stamp == item.stamp and before.pixels <= reader.max_pixels:
                item.id, item.pixels, item.deep = before.id, before.pixels, before.deep
            else:
                unknown.append(item)
                shares.append(min(1, max(1 / _SURVEY_FILES, entry.size / _SURVEY_BYTES)))
        self.heartbeat.total = len(self._items)
        work = Work[Item, list[Item]](
            "survey", lambda items: partial(reader.survey, items), lambda i: [replace(i, outcome=_CRASHED)]
        )
        pieces = list(cut(unknown, shares))
        with self.progress.bar("Reading", len(self._items), len(self._items) - len(unknown)) as advance:
            for surveyed in self._pool.map(
                work, pieces, slight=len(pieces) == 1 and not self._follows_a_stop
            ):
                self._items.update((item.path, item) for item in surveyed)
                advance(len(surveyed))
        self._succession.check(self._items.values())

    def classes(self) -> None:
        """Settle the collection's classes: the given ones, the earlier run's, or a new fit."""
        items = list(self._items.values())
        self._settled = settle(self._fan_out(StoreIndex()), self._old, items, self.progress)
        self._palette = self._settled.palette if self._settled else None

    def plan(self) -> None:
        """Find what is done already, and clear away what no longer holds."""
        self._index = StoreIndex.read(self.store, self._prefixes.values())
        self._dormant = None if self._palette else dormant_palette(self.out, self._old)
        self._sample, self._arrivals = self._succession.sample, replaced.Arrivals(self.out)
        catalog = self.catalog()
        sweep = Sweep(self.out, self._old, catalog, self._index)
        self._has_changed_out = True
        self._succession.announce(catalog, self._notify)
        sweep.clear(self._pool)
        if self._settled:
            self._settled.write()
        self.store.declare_groups(self._prefixes.values())
        self._todo = [item for item in catalog.items if item.outcome is None]
        if catalog != self._old:
            catalog.save(self.store)
        if self._dormant and documents.was_written(self.out, documents.PALETTE):
            documents.remove_documents(self.out, [documents.PALETTE])
        del self._old, self._succession
        self._count(item for item in catalog.items if item.outcome)

    def segment(self) -> None:
        """Fan the batches out. Each worker commits its own checkpoints and paints its own masks."""
        fan_out = self._fan_out(self._index)
        work = Work[Item, Done](
            "segment",
            lambda items: Segmenting(fan_out.to(items), self._inputs.judge, self._claim),
            lambda item: Done({item.path: _CRASHED}, Counter()),
        )
        with self.progress.bar("Segmenting", len(self._items), len(self._items) - len(self._todo)) as advance:
            for done in fan_out.map(work, self._todo):
                for path, outcome in done.outcomes.items():
                    self._items[path].outcome = outcome
                self._computed += done.computed
                self._count(self._items[path] for path in done.outcomes)
                advance(len(done.outcomes))

    def _fan_out(self, index: StoreIndex) -> FanOut:
        # An image that crashes must not take this process with it, if there are others or if it did before.
        slight = len(self._items) == 1 and not (self._follows_a_stop or self._had_failures)
        return FanOut(self._inputs.reader, self.out, self.settings, self._palette, index, self._pool, slight)

    def publish(self) -> None:
        """Write the catalog, the tables and, last, `run.json`."""
        catalog = self.catalog()
        if self._todo:
            failed = [self._items[path].mask_path for path in self.heartbeat.failures if self._items[path].id]
            mask_files.remove_masks(self.out, [entry.path for entry in self.out.entries(failed) if entry])
            catalog.save(self.store)
        if self.out.leaves_partials and (self._todo or self._follows_a_stop):
            # No worker writes in OUT itself, but an export may be doing so.
            left = (entry.path for entry in documents.partials(self.out))
            self.out.remove(path for path in left if self._follows_a_stop or "/" in path)
        files = tables.files(catalog, metrics.NAMES if self._inputs.judge else ())
        self._tell_of_edits()
        self.summary = self._summarise()
        files[documents.SUMMARY] = f"{json.dumps(self.summary, indent=2)}\n".encode()
        documents.write_documents(self.out, files)

    def _tell_of_edits(self) -> None:
        """And repeat what a stopped run said, which nobody may have seen."""
        for notice in self.heartbeat.notices:
            if notice not in self._told:
                self.progress.notify(notice)
        documents.keep_edits(self.out, documents.DOCUMENTS)
        if moved := self._arrivals.paths():
            more = f" and {len(moved) - _PATHS_SHOWN:,} more" if len(moved) > _PATHS_SHOWN else ""
            place = self.out.locate(replaced.FOLDER)
            self._notify(
                f"Moved to {place}/, as edited or unknown to ifsce: {', '.join(moved[:_PATHS_SHOWN])}{more}."
            )

    def report(self) -> None:
        """Write the review page, with pictures of the least confident images."""
        report_run(self.out, self.catalog(), self.summary, self._pool)

    def catalog(self) -> Catalog:
        items = list(self._items.values())
        settings, root = self.settings.as_dict() | {"sample": self._sample}, self._inputs.reader.root.location
        catalog = Catalog(settings, root, self._prefixes, items, dormant=self._dormant)
        if self._palette:
            catalog.palette, catalog.names = self._palette.content(), self._palette.names
            catalog.grouping = method_for(self.settings, self._palette).final.parents[0].key
        return catalog

    @property
    def _prefixes(self) -> dict[str, str]:
        return prefixes(method_for(self.settings, self._palette))

    def _count(self, items: Iterable[Item]) -> None:
        for item in items:
            assert item.outcome
            self.heartbeat.images[item.outcome.status] += 1
            self.heartbeat.flagged += item.outcome.is_flagged
            if not item.has_result:
                self.heartbeat.failures[item.path] = item.outcome.reason
        if time.monotonic() - self._last_beat > _BEAT_SECONDS:
            self._beat(self.heartbeat.step)

    def _beat(self, step: str) -> None:
        self.heartbeat.step, self._last_beat = step, time.monotonic()
        self.heartbeat.save(self.store)

    def _summarise(self) -> dict[str, Any]:
        images = self.heartbeat.images
        results = images["ok"] + images["empty"]
        timings = self._timings | {"total": time.monotonic() - self._began}
        summary: dict[str, Any] = {
            "started": self.heartbeat.started,
            "input": self._inputs.reader.root.location,
            "settings": self.settings.as_dict(),
            "versions": {"ifsce": ifsce.__version__, "python": platform.python_version()}
            | {name: version(name) for name in (*LIBRARIES, "distributed", "prefect")},
            "timings": {step: round(seconds, 3) for step, seconds in timings.items()},
            "images": images,
            "flagged": self.heartbeat.flagged,
            "notices": self.heartbeat.notices,
            "passed_over": self._inputs.passed_over,
            "stages": {
                name: {"computed": self._computed[name], "reused": max(0, results - self._computed[name])}
                for name in self._prefixes
            },
        }
        if self._palette:
            shares = (item.outcome.unexplained or 0 for item in self._items.values() if item.outcome)
            summary |= {"classes": self._palette.names, "unexplained": sum(s > UNEXPLAINED for s in shares)}
        if self._inputs.judge:
            summary["scores"] = overall(item.outcome.scores for item in self._items.values() if item.outcome)
        return summary
