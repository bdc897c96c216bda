"""From the input files to the catalog's items. Only new and changed files are read."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ifsce.flows.discovery.inputs import Inputs
from ifsce.flows.jobs.headers import DECODING, READ_WHOLE, band_samples, identity, survey
from ifsce.flows.plan import USUAL_BATCH, cut, load
from ifsce.flows.progress import Progress
from ifsce.flows.workers.pool import Pool, Work
from ifsce.pipeline.pixels.bands import projection
from ifsce.pipeline.pixels.scale import scale_options
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Entry
from ifsce.storage.inputs.formats import is_folder_image
from ifsce.storage.store.catalog import CRASHED, Catalog, Item
from ifsce.storage.store.checksums import digest

_JOB_FILES, _JOB_BYTES = 500, 128_000_000
_PROJECTION_IMAGES = 32
_PIXELS_EACH = 4  # to a byte of a usual JPEG


def list_items(
    inputs: Inputs, entries: Sequence[Entry], old: Catalog, pool: Pool, progress: Progress
) -> list[Item]:
    """Sorted by path."""
    reader, known = inputs.reader, _known(old, inputs)
    items: list[Item] = []
    unknown, shares, size = [], [], 0
    for entry in entries:
        file = inputs.item(entry)
        if file.outcome:
            items.append(file)
        elif file.stamp and (before := known.get(entry.path)) and before[0].stamp == file.stamp:
            items += (_carried(item, file) for item in before)
        else:
            unknown.append((file, entry.size <= READ_WHOLE and not is_folder_image(entry.path)))
            shares.append(min(1, max(1 / _JOB_FILES, entry.size / _JOB_BYTES)))
            size += entry.size
    work = Work[tuple[Item, bool], list[Item]](
        "survey", lambda some: partial(survey, reader, some), lambda one: [replace(one[0], outcome=CRASHED)]
    )
    likely = load(len(unknown), size * _PIXELS_EACH, by_palette=reader.settings.classes == "collection")
    pool.foresee(int(min(likely, len(unknown) / USUAL_BATCH)))  # a few large files may hold few pixels
    pieces, new = list(cut(unknown, shares)), list[Item]()
    with progress.bar("Reading", len(entries), len(entries) - len(unknown)) as advance:
        for found in pool.map(work, pieces, slight=len(pieces) == 1):
            new += found
            advance(len({item.file_path for item in found}))
    items = sorted(items + new, key=lambda item: item.path)
    is_alike = _reads_alike(old, reader.settings) and _scales_alike(old, reader.settings)
    _share_projections(items, old.items if is_alike else (), inputs, pool, progress)
    inputs.pair_planes(items)
    return items


def _reads_alike(old: Catalog, now: RunSettings) -> bool:
    before = RunSettings.of(old.settings)
    return old.format > 1 and (before.planes, before.level, before.channels) == (
        now.planes,
        now.level,
        now.channels,
    )


def _scales_alike(old: Catalog, now: RunSettings) -> bool:
    before = RunSettings.of(old.settings)
    return (scale_options(before), before.crop) == (scale_options(now), now.crop)


def _known(old: Catalog, inputs: Inputs) -> dict[str, list[Item]]:
    """By file, the items that the last run found, if this one would find the same."""
    before, now = RunSettings.of(old.settings), inputs.reader.settings
    if old.root != inputs.reader.root.location or old.decoding != DECODING or not _reads_alike(old, now):
        return {}
    same_scales = _scales_alike(old, now)
    known, outdated = defaultdict(list), set()
    for item in old.items:
        known[item.file_path].append(item)
        is_refused = item.pixels > now.max_pixels and now.max_pixels != before.max_pixels
        # A sample may hold only some of a file's planes.
        if not item.id or is_refused or (item.scale and not same_scales) or (item.file and before.sample):
            outdated.add(item.file_path)
    return {path: items for path, items in known.items() if path not in outdated}


def _carried(before: Item, file: Item) -> Item:
    item = Item(*before.__reduce__()[1])  # several times as fast as `replace`
    item.truth, item.truth_stamp, item.outcome, item.tiling = file.truth, file.truth_stamp, None, None
    return item


def _with_bands(items: Iterable[Item]) -> Iterator[tuple[Item, dict[str, Any]]]:
    return ((item, item.scale) for item in items if item.scale and "projection" in item.scale)


def _share_projections(
    items: list[Item], old: Iterable[Item], inputs: Inputs, pool: Pool, progress: Progress
) -> None:
    """Images with the same number of bands get one projection. It stays until their files have doubled."""
    groups = defaultdict(list)
    for item, _ in _with_bands(items):
        groups[item.channels].append(item)
    standing = {item.channels: scale for item, scale in _with_bands(old)} if groups else {}
    for bands, group in groups.items():
        files, before = min(len({item.file_path for item in group}), _PROJECTION_IMAGES), standing.get(bands)
        if before and files < 2 * before.get("files", 1):
            shared = {key: before[key] for key in ("projection", "files") if key in before}
        elif files > 1 and (found := _projection(group, inputs, pool)):
            shared = {"projection": found, "files": files}
            if before:
                progress.notify(
                    f"The images of {bands} bands have doubled, so their projection was found again."
                )
        else:
            continue
        for item, scale in _with_bands(group):
            item.scale = scale | shared
            item.id = identity(item, inputs.reader)


def _projection(items: list[Item], inputs: Inputs, pool: Pool) -> list[list[float]] | None:
    work = Work[Item, dict[str, Any]](
        "bands", lambda some: partial(band_samples, inputs.reader, some), lambda _: {}
    )
    some = heapq.nsmallest(
        _PROJECTION_IMAGES, items, key=lambda item: digest(ascii((item.content, item.plane)).encode())
    )
    pieces = list(cut(some, [1 / 8] * len(some)))
    samples = {k: v for found in pool.map(work, pieces, slight=len(pieces) == 1) for k, v in found.items()}
    ordered = [samples[item.id] for item in some if item.id in samples]
    return np.array(projection(np.concatenate(ordered))).tolist() if ordered else None
