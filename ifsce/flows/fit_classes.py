"""Fitting a collection's classes: the workers add up the histograms, and the driver fits their sum."""

import heapq
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.checkpoints import prefixes
from ifsce.flows.jobs.color_counts import Counted, Counting
from ifsce.flows.palettes import fit_settings
from ifsce.flows.plan import StoreIndex
from ifsce.flows.progress import Progress
from ifsce.flows.workers.pool import Work
from ifsce.pipeline.collection.census import SAMPLE, Census, space_of
from ifsce.pipeline.collection.fit import fit, palette_of
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import method_for
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.commits import Store


class Fitted(NamedTuple):
    palette: Palette | None  # None if no image has a pixel to fit
    histograms: int  # that were computed for it


def fit_classes(fan_out: FanOut, inputs: list[Item], progress: Progress) -> Fitted:
    items, asked = [item for item in inputs if not item.outcome], fan_out.settings
    settings = replace(asked, smooth=False, bit_depth=asked.bit_depth or _common_depth(fan_out, items))
    index = StoreIndex.read(Store(fan_out.out), [prefixes(method_for(settings))["histogram"]])
    fan_out = replace(fan_out, settings=settings, index=index)
    specimens = frozenset(heapq.nsmallest(SAMPLE, {item.id for item in items}))
    work = Work[Item, Counted](
        "census",
        lambda some: Counting(fan_out.to(some), specimens.intersection(item.id for item in some)),
        lambda item: Counted(Census(), 1, 0),
    )
    census, computed = Census(), 0
    with progress.bar("Counting colours", len(items)) as advance:
        for counted in fan_out.map(work, items):
            census += counted.census
            computed += counted.computed
            advance(counted.images)
    if not census.images:
        progress.say("No image has pixels to fit the collection's classes to.")
        return Fitted(None, computed)
    progress.say(f"Fitting classes to {census.images:,} of {len(inputs):,} images.")
    found = fit(census, k=settings.k, max_k=settings.max_k, space=space_of(settings), seed=settings.seed)
    return Fitted(palette_of(found, settings.bit_depth, fit_settings(asked)), computed)


def _common_depth(fan_out: FanOut, items: list[Item]) -> int | None:
    """One scale for all 16-bit images, or else a dark one would be brightened against the others."""
    work = Work[Item, int]("depth", lambda some: partial(fan_out.reader.depth, some), lambda item: 0)
    return max(fan_out.map(work, [item for item in items if item.deep]), default=0) or None
