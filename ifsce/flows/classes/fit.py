"""Fitting a collection's classes: the workers segment a sample of the images, and the driver joins those."""

from collections.abc import Callable
from dataclasses import replace

from ifsce.errors import count
from ifsce.flows.classes.fit_sample import Origin, sample_key, sample_of
from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.image_batch import ImageBatch
from ifsce.flows.jobs.members import FindingMembers, SamplingValues
from ifsce.flows.progress import Progress
from ifsce.flows.workers.pool import Work
from ifsce.pipeline.collection.fit import fit, usable
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.pixels.scale import EIGHT_BITS, Scale, find_scale
from ifsce.storage.store.catalog import Item

# Of a stretched range, on either side: room for other light, and for values that no class should explain.
_HEADROOM = 0.25


def fit_classes(fan_out: FanOut, inputs: list[Item], progress: Progress) -> tuple[Palette, Origin] | None:
    """None if no image has a pixel to fit."""
    items, settings = sample_of(inputs), replace(fan_out.settings, smooth=False)
    if any(item.is_tiled for item in inputs):  # a tile cannot know its image's light
        settings = replace(settings, light=settings.light or "fixed")
    fan_out = replace(fan_out, settings=settings)
    scale = shared_scale(fan_out, items, progress)
    found = _gathered(fan_out, items, progress, "Finding classes", lambda some: FindingMembers(some, scale))
    if not found:
        progress.say("No image has pixels to fit the collection's classes to.")
        return None
    members = usable(found)
    progress.say(f"Fitting classes to {len(members or found)} of {count(len(inputs), 'image')}.")
    palette = fit(members or found, settings, scale=scale, bit_depth=settings.bit_depth)
    return palette, Origin(list(map(sample_key, items)), len(members), len(inputs))


def shared_scale(fan_out: FanOut, items: list[Item], progress: Progress) -> Scale:
    """One scale for these images and their like, or a dark one would be brightened against the others."""
    settings = fan_out.settings
    bands = any(item.scale and "projection" in item.scale for item in items)
    is_plain = not bands and all(not item.deep and item.channels in (0, 1, 3) for item in items)
    if is_plain and not (settings.range or settings.channels):
        return EIGHT_BITS
    scale = find_scale(
        _gathered(fan_out, items, progress, "Finding the scale", SamplingValues), settings, bands=bands
    )
    if scale and scale.display:
        ((low, high),) = scale.ranges
        return scale._replace(ranges=((low - _HEADROOM * (high - low), high + _HEADROOM * (high - low)),))
    return scale or EIGHT_BITS


def _gathered[T](
    fan_out: FanOut,
    items: list[Item],
    progress: Progress,
    title: str,
    job: Callable[[ImageBatch], Callable[[], list[tuple[str, T | None]]]],
) -> list[T]:
    """The job's answers, in the order of the items that have one."""
    work = Work[Item, list[tuple[str, T | None]]](
        "fit", lambda some: job(fan_out.to(some)), lambda item: [(item.id, None)]
    )
    found: dict[str, T | None] = {}
    with progress.bar(title, len(items)) as advance:
        for some in fan_out.map(work, items):
            found.update(some)
            advance(len(some))
    return [answer for item in items if (answer := found[item.id]) is not None]
