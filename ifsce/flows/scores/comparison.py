"""Several methods on the same images: their scores, their times and a picture."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError, UsageError
from ifsce.flows.discovery.inputs import Inputs
from ifsce.flows.discovery.listing import list_items
from ifsce.flows.jobs.reading import Reader, picture_of, segmented
from ifsce.flows.jobs.scoring import Judge, overall
from ifsce.flows.plan import cut
from ifsce.flows.progress import Progress
from ifsce.flows.workers.pool import Pool, Work
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.segment import apply
from ifsce.report import comparison_picture
from ifsce.settings import METHODS, RunSettings
from ifsce.storage.backends.locations import Location
from ifsce.storage.store.catalog import Catalog, Item

_PER_JOB = 16
_PICTURED = 8


@dataclass
class Trial:
    """One image under every method."""

    path: str
    problem: str = ""
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    tiles: dict[str, comparison_picture.Tile] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    rows: dict[str, dict[str, Any]]  # by method: the scores, and the mean milliseconds per image
    problems: dict[str, str]  # by path
    picture: bytes | None


def compare(named: Sequence[Location], methods: Sequence[str], settings: RunSettings) -> Comparison:
    """Nothing is checkpointed, so that no method's time profits from a stage that it shares with another."""
    if settings.classes == "collection":
        raise UsageError(
            "compare segments each image alone; leave classes and palette out of the config file."
        )
    rivals = [replace(settings, method=name) for name in dict.fromkeys(methods)]
    for name in () if methods else METHODS:  # by default, all that can honour the settings
        with suppress(UsageError):
            method_for(rival := replace(settings, method=name))
            rivals.append(rival)
    # A setting that a named method refuses, or that all do, stops the command before any work.
    for rival in rivals or [settings]:
        method_for(rival)
    inputs = Inputs(named, None, settings)
    with ExitStack() as resources:
        pool = Pool(settings, None, resources)
        items = list_items(inputs, inputs.entries, Catalog(), pool, Progress(quiet=True))
    pictured = frozenset(item.path for item in items[:: max(1, len(items) // _PICTURED)][:_PICTURED])
    contest = _Contest(inputs.reader, inputs.judge, rivals, pictured)
    work = Work[Item, list[Trial]](
        "compare",
        lambda some: partial(contest.try_all, some),
        lambda item: [Trial(item.path, "The image crashes its worker.")],
    )
    trials: list[Trial] = []
    with ExitStack() as resources, Progress(settings.quiet).bar("Comparing", len(items)) as advance:
        pool = Pool(settings, None, resources)
        pieces = list(cut(items, [1 / _PER_JOB] * len(items), pool.size))
        for some in pool.map(work, pieces, slight=len(pieces) == 1):
            trials += some
            advance(len(some))
    trials.sort(key=lambda trial: trial.path)
    rows = {}
    for name in (rival.method for rival in rivals):
        seconds = [trial.seconds[name] for trial in trials if trial.seconds]
        rows[name] = overall(trial.scores.get(name, {}) for trial in trials)
        rows[name]["ms"] = 1000 * sum(seconds) / len(seconds) if seconds else None
    tiles = {trial.path: trial.tiles for trial in trials if trial.tiles}
    problems = {trial.path: trial.problem for trial in trials if trial.problem}
    return Comparison(rows, problems, comparison_picture.draw(tiles) if tiles else None)


@dataclass(frozen=True)
class _Contest:
    reader: Reader
    judge: Judge | None
    rivals: list[RunSettings]
    pictured: frozenset[str]

    def try_all(self, items: list[Item]) -> list[Trial]:
        # A method's first call loads its kernels, which is no part of its time.
        noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
        for rival in self.rivals:
            apply(method_for(rival), noise)
        trials = []
        for item in items:
            try:
                if item.outcome:
                    raise ImageError(item.outcome.reason)
                trials.append(self._try(item, *self.reader.pixels(item)))
            except ImageError as error:  # an image counts for every method or for none
                trials.append(Trial(item.path, str(error)))
        return trials

    def _try(self, item: Item, image: NDArray[Any], mask: NDArray[Any] | None) -> Trial:
        trial, pictured = Trial(item.path), item.path in self.pictured
        references = []
        try:
            references = self.judge.references(item.truth) if self.judge else []
        except ImageError as error:
            trial.problem = f"Not scored. {error}"
        if pictured:
            root = method_for(self.rivals[0]).stages["picture"]
            original = picture_of(item, root, image, mask)
            trial.tiles["image"] = comparison_picture.photograph(original.shown, original.keep)
            if references and references[0].shape == original.keep.shape:
                trial.tiles["reference"] = comparison_picture.segments(
                    original.shown, original.keep, references[0]
                )
        for rival in self.rivals:
            start = time.thread_time()
            labels = segmented(item, method_for(rival), image, mask).labels
            trial.seconds[rival.method] = time.thread_time() - start
            scores: dict[str, float] = {}
            if self.judge and references and labels.any():  # an empty image has no fault
                scores, trial.problem = self.judge.against(labels, references)
            trial.scores[rival.method] = scores
            if pictured:
                caption = f"mIoU {scores['miou']:.3f}   covering {scores['covering']:.3f}" if scores else ""
                trial.tiles[rival.method] = comparison_picture.segments(
                    original.shown, original.keep, labels, caption
                )
        return trial
