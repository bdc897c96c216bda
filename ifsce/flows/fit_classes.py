"""Fitting a collection's classes: the workers segment a sample of the images, and the driver joins those."""

import heapq
from dataclasses import replace
from functools import partial

from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.members import FindingMembers
from ifsce.flows.progress import Progress
from ifsce.flows.workers.pool import Work
from ifsce.pipeline.collection.fit import fit
from ifsce.pipeline.collection.members import Member
from ifsce.pipeline.collection.palette import Palette
from ifsce.storage.store.catalog import Item

SAMPLE = 64


def fit_classes(fan_out: FanOut, inputs: list[Item], progress: Progress) -> Palette | None:
    """None if no image has a pixel to fit."""
    by_id, asked = {item.id: item for item in inputs if not item.outcome}, fan_out.settings
    items = [by_id[each] for each in heapq.nsmallest(SAMPLE, by_id)]
    settings = replace(asked, smooth=False, bit_depth=asked.bit_depth or _common_depth(fan_out, items))
    fan_out = replace(fan_out, settings=settings)
    work = Work[Item, list[tuple[str, Member | None]]](
        "members", lambda some: FindingMembers(fan_out.to(some)), lambda item: [(item.id, None)]
    )
    found: dict[str, Member | None] = {}
    with progress.bar("Finding classes", len(items)) as advance:
        for some in fan_out.map(work, items):
            found.update(some)
            advance(len(some))
    if not (members := [each for item in items if (each := found[item.id])]):
        progress.say("No image has pixels to fit the collection's classes to.")
        return None
    progress.say(f"Fitting classes to {len(members):,} of {len(inputs):,} images.")
    return fit(members, settings.k, settings.space or "lab", bit_depth=settings.bit_depth)


def _common_depth(fan_out: FanOut, items: list[Item]) -> int | None:
    """One scale for all 16-bit images, or else a dark one would be brightened against the others."""
    work = Work[Item, int]("depth", lambda some: partial(fan_out.reader.depth, some), lambda item: 0)
    return max(fan_out.map(work, [item for item in items if item.deep]), default=0) or None
