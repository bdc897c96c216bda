"""The steps of a run, written once. Prefect records them as tasks, or they are simply called."""

import gc
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ifsce.errors import UsageError
from ifsce.flows.classes import teach_summary
from ifsce.flows.classes.palettes import Settled, dormant_palette, given_palette, settle
from ifsce.flows.discovery.inputs import Inputs
from ifsce.flows.discovery.listing import list_items
from ifsce.flows.earlier_results.notices import Notices
from ifsce.flows.earlier_results.stale_masks import Sweep
from ifsce.flows.earlier_results.succession import Succession, with_absolute_paths
from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.checkpoints import prefixes
from ifsce.flows.jobs.headers import DECODING
from ifsce.flows.jobs.segmenting import Done, Segmenting
from ifsce.flows.jobs.worker_access import check_reach
from ifsce.flows.plan import StoreIndex, load
from ifsce.flows.progress import Progress
from ifsce.flows.steps.measuring import Measures
from ifsce.flows.steps.reporting import report_run
from ifsce.flows.steps.run_summary import earlier_work, summarise
from ifsce.flows.steps.study_tables import StudyTables, check_name_columns
from ifsce.flows.workers.pool import Pool, Work
from ifsce.pipeline import metrics
from ifsce.pipeline.methods import method_for
from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import Location, open_folder
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.outputs import documents, mask_files, tables
from ifsce.storage.store.catalog import CRASHED, Catalog, Item
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import Claim, Heartbeat, exclusive
from ifsce.storage.store.migration import migrate

if TYPE_CHECKING:
    from distributed import Client

Step = Callable[[], None]

_BEAT_SECONDS = 1.0
_GC_THRESHOLDS = 100_000, 1000


class Driver:
    """One run. Making it checks the call and lists the inputs, and writes nothing."""

    def __init__(
        self, named: Sequence[Location], out: Location, settings: RunSettings, client: Client | None = None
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
        self._measures: Measures | None = None
        self._has_changed_out = False
        check_name_columns(settings.names)
        method_for(settings)  # which refuses the settings that it cannot honour
        self._resources = ExitStack()
        self._pool = Pool(settings, client, self._resources)
        self._computed: Counter[str] = Counter()
        self._last_beat = 0.0
        documents.check_usable(self.out, self.store)
        self._inputs = Inputs(named, self.out.location, self.settings)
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
            self._notices = Notices(self.out, self.heartbeat, self.progress)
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
        for step in (
            self.discover,
            *shared,
            self.plan,
            self.segment,
            self.measure,
            self.publish,
            self.report,
        ):
            self._beat(step.__name__)
            start = time.monotonic()
            as_task(step)()
            self._timings[step.__name__] = self._timings.get(step.__name__, 0) + time.monotonic() - start
        self._notices.close()
        self._beat("finished")

    def _wait(self) -> None:
        self.progress.say(f"Another run is using {self.out.location}; waiting for it to end.")

    def discover(self) -> None:
        """Find the images in the inputs, and give each its id. Only new and changed files are read."""
        self._old = old = Catalog.load(self.store)
        self._pool.expects_crashes = self._follows_a_stop or any(i.outcome == CRASHED for i in old.items)
        self._succession = Succession(self.out, old, self.settings, self._inputs.reader.root.location)
        entries = self._succession.choose(self._inputs.listed, self._inputs.entries)
        self.heartbeat.total = len(entries)
        items = list_items(self._inputs, entries, old, self._pool, self.progress)
        self._items = {item.path: item for item in self._succession.choose_planes(items)}
        self.heartbeat.total = len(self._items)
        self._succession.check(self._items.values())

    def classes(self) -> None:
        """Settle the collection's classes: the given ones, the earlier run's, or a new fit."""
        items = list(self._items.values())
        if self.settings.examples and self.settings.sample:  # which may lack the marked images
            items = list_items(self._inputs, self._inputs.marked, self._old, self._pool, self.progress)
        self._settled = settle(self._fan_out(StoreIndex()), self._old, items, self.progress)
        self._palette = self._settled.palette if self._settled else None

    def plan(self) -> None:
        """Find what is done already, and clear away what no longer holds."""
        self._index = StoreIndex.read(self.store, self._prefixes.values())
        self._dormant = None if self._palette else dormant_palette(self.out, self._old)
        self._sample = self._succession.sample
        self._earlier_work = earlier_work(self.out) if self._old.prefixes == self._prefixes else {}
        self._measures = Measures(self._fan_out(self._index), self.catalog(), self.progress)
        catalog = self.catalog()
        sweep = Sweep(self.out, self._old, catalog, self._index)
        self._measures.forget_others(catalog.items)
        self._has_changed_out = True
        self._succession.announce(catalog, self.progress.notify)
        sweep.clear(self._pool)
        if self._settled:
            self._settled.write()
            if self._settled.notice:
                self.progress.notify(self._settled.notice)
        self.store.declare_groups(catalog.all_prefixes)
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
            lambda item: Done({item.path: CRASHED}, Counter()),
        )
        whole = [item for item in self._todo if not item.is_tiled]
        worth = load(len(whole), sum(item.pixels for item in whole), by_palette=self._palette is not None)
        with self.progress.bar("Segmenting", len(self._items), len(self._items) - len(whole)) as advance:
            for done in fan_out.map(work, whole, worth):
                for path, outcome in done.outcomes.items():
                    self._items[path].outcome = outcome
                self._computed += done.computed
                self._count(self._items[path] for path in done.outcomes)
                advance(len(done.outcomes))
        if tiled := [item for item in self._todo if item.is_tiled]:
            self._segment_tiled(fan_out, tiled)

    def _segment_tiled(self, fan_out: FanOut, items: list[Item]) -> None:
        from ifsce.flows.steps.tiled_images import TiledImages

        images = TiledImages(fan_out, items, self.progress)
        images.fit()
        self.catalog().save(self.store)  # so that a resumed run has the classes, and `clean` knows the tiles
        self.store.declare_groups(self.catalog().all_prefixes)
        self._count(item for item in items if item.outcome)
        for item, is_new in images.paint(self._claim):
            self._computed.update(list(self._prefixes) * is_new)
            self._count([item])

    def measure(self) -> None:
        """Areas on maps, zones and objects. They follow from the masks, so a change segments nothing."""
        if self._measures and self._measures.measure():
            self._computed["measures"] = self._measures.computed
            self.catalog().save(self.store)

    def _fan_out(self, index: StoreIndex) -> FanOut:
        slight = len(self._items) == 1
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
        for notice in StudyTables(self.store, catalog, repairs=True).publish(self.out, files):
            self.progress.notify(notice)
        self._notices.conclude()
        self.summary = summarise(
            replace(catalog, settings=self.settings.as_dict()),
            self.heartbeat,
            named=self.named,
            passed_over=self._inputs.passed_over,
            timings=self._timings | {"total": time.monotonic() - self._began},
            computed=self._computed,
            earlier=self._earlier_work,
        )
        if self._settled and self._settled.marked:
            self.summary["examples"] = teach_summary.summarised(catalog, self._settled.marked)
        files[documents.SUMMARY] = f"{json.dumps(self.summary, indent=2)}\n".encode()
        for notice in documents.publish_documents(self.out, files):
            self.progress.notify(notice)

    def report(self) -> None:
        """Write the review page, with pictures of the least confident images."""
        report_run(self.out, self.catalog(), self.summary, self._pool)

    def catalog(self) -> Catalog:
        items = list(self._items.values())
        settings, root = self.settings.as_dict() | {"sample": self._sample}, self._inputs.reader.root.location
        catalog = Catalog(settings, root, self._prefixes, items, dormant=self._dormant, decoding=DECODING)
        if self._settled and self._settled.origin:
            catalog.fitted_to = list(self._settled.origin)
        catalog.measures = self._measures.prefixes if self._measures else {}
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
