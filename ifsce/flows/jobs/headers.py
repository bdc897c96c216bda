"""A worker's first job: the images in each input file, with their ids and sizes."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.flows.jobs.planes import chosen_channels, planes_of
from ifsce.flows.jobs.reading import CHANGED, Reader, failing_alone
from ifsce.pipeline.pixels.sampling import sample_values
from ifsce.pipeline.pixels.scale import Scale, eight_bits, find_scale, has_bands
from ifsce.storage.inputs.sources import Source, open_source
from ifsce.storage.inputs.sources.scene import RGB
from ifsce.storage.store.catalog import LARGE, Item, Outcome
from ifsce.storage.store.checksums import digest

READ_WHOLE = 2**25  # bytes; of a larger file, only the header is held in memory

_SCALE_PLANES = 32
# It is part of the id of all but 8-bit photographs. Raise it when such a file would give other values.
DECODING = 3


def survey(reader: Reader, files: list[tuple[Item, bool]]) -> list[Item]:
    """Each file comes with whether it may be read whole. One that cannot be used gives one failed item."""
    return [item for items in reader.root.each(partial(_survey, reader), files) for item in items]


def _survey(reader: Reader, given: tuple[Item, bool]) -> list[Item]:
    file, is_small = given
    try:
        stamp = "" if is_small else reader.stamp(file)
        content, data, mask = reader.files(file) if is_small else ("", None, None)
        with (
            failing_alone(reader.root, file.path),
            open_source(reader.root, file.path, reader.max_pixels, data) as source,
        ):
            items = _items(reader, file, source)
            in_parts = items[0].is_tiled or items[0].plane or (not is_small and source.scenes[0].is_windowed)
            if in_parts and is_small:
                stamp = reader.stamp(file)
            _give_scales(reader, items, source, mask)
        if in_parts or not is_small:
            described, content = content, reader.content(file)
            if reader.stamp(file) != stamp or (data and content != described):
                raise ImageError(CHANGED)
    except ImageError as error:
        return [replace(file, outcome=Outcome("failed", str(error)))]
    for item in items:
        item.id, item.file_stamp = content, stamp if in_parts else ""
        if (
            item.deep
            or item.plane
            or item.scale
            or reader.settings.level
            or source.name not in ("JPEG", "PNG", "BMP")
        ):
            item.content = content
            item.id = identity(item, reader)
    return items


def identity(item: Item, reader: Reader) -> str:
    """The id of an image whose values depend on more than its file's bytes."""
    planes = item.plane and item.plane[2] is None and reader.settings.planes
    parts = [item.content, DECODING, item.plane, planes, reader.settings.level, item.scale]
    return digest(json.dumps(parts, sort_keys=True).encode())


def _items(reader: Reader, file: Item, source: Source) -> list[Item]:
    settings, items = reader.settings, []
    for end, plane in planes_of(source, projected=settings.planes != "each"):
        scene = source.scenes[plane[0] if plane else 0]
        if settings.level >= len(scene.levels):
            raise ImageError(f"The image has no level {settings.level}; its last is {len(scene.levels) - 1}.")
        item = replace(file, path=file.path + end, file=file.path * bool(end), plane=plane)
        item.rows, item.columns = scene.levels[settings.level]
        item.pixels, item.deep = item.rows * item.columns, scene.dtype != "uint8"
        item.channels = len(chosen_channels(scene, settings.channels))
        item.is_tiled = scene.is_windowed and item.pixels > LARGE
        item.is_striped = item.is_tiled and scene.block is not None and scene.block[1] >= scene.columns
        size, place = scene.pixel_size_at(settings.level), scene.georeference_at(settings.level)
        item.pixel_size = list(size) if size else None
        item.georeference = [place.crs, list(place.transform), place.keys] if place else None
        items.append(item)
    return items


def _give_scales(reader: Reader, items: list[Item], source: Source, mask: bytes | None) -> None:
    """The planes of a file share one scale. Bands get theirs now, so as to share a projection."""
    kinds: dict[tuple[str, int, bool], list[Item]] = {}
    for item in items:
        scene = source.scenes[item.plane[0] if item.plane else 0]
        is_color = scene.channels == RGB and not reader.settings.channels
        kinds.setdefault((scene.dtype, item.channels, has_bands(item.channels, not is_color)), []).append(
            item
        )
    for (_, _, bands), alike in kinds.items():
        if bands or len(alike) > 1:
            count = min(len(alike), _SCALE_PLANES)
            some = (alike[number * (len(alike) - 1) // max(count - 1, 1)] for number in range(count))
            samples = [sample_values(*reader.values(item, source, mask)) for item in some]
            scale = find_scale(samples, reader.settings, bands=bands)
            content = scale.content() if scale else None
            for item in alike:
                item.scale = content


def band_samples(reader: Reader, items: list[Item]) -> dict[str, NDArray[Any]]:
    """By id, a sample of each image's bands in 8 bits."""
    samples = {}
    for item in items:
        assert item.scale
        try:
            samples[item.id] = eight_bits(sample_values(*reader.pixels(item)), Scale.of(item.scale).ranges)
        except ImageError:
            continue  # it fails when it is segmented
    return samples
