"""OME-Zarr 0.5: a folder that holds an image with labels for each input, both as pyramids."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.storage.inputs.sources.scene import GREY, RGB
from ifsce.storage.outputs.exports._collection import Collection, Segmented, windows_of
from ifsce.storage.outputs.exports._pyramid import SIDE, Pyramid
from ifsce.storage.outputs.exports._tree import PAUSE, Bundle, named, write_listed
from ifsce.storage.store.zarr_files import group_file

_VERSION = "0.5"
_SUFFIX = ".ome.zarr"
_CLASSES = "classes"
_LABELS = f"labels/{_CLASSES}"
_COLORS = ("FF0000", "00FF00", "0000FF", "FF00FF", "00FFFF", "FFFF00")
_STRIPED_WIDTH = 32 * SIDE  # a strip is decoded again for each window across


def write(collection: Collection, location: str) -> list[str]:
    write_listed(location, collection.map(partial(_encode, collection)))
    return [f"Each image is a folder named *{_SUFFIX}, which `napari --plugin napari-ome-zarr FOLDER` opens."]


def _encode(collection: Collection, image: Segmented) -> tuple[str, Iterable[Bundle]]:
    name = named(image.path, _SUFFIX)
    bundles = ({f"{name}/{path}": file for path, file in each.items()} for each in _files(collection, image))
    if not image.item.is_tiled:
        return name, [{path: file for bundle in bundles for path, file in bundle.items()}]
    with image.original():  # so that a lost one costs only this image
        return name, bundles


def _files(collection: Collection, image: Segmented) -> Iterator[Bundle]:
    """Those of one image, its own `zarr.json` last."""
    size = (
        (SIDE, _STRIPED_WIDTH if image.item.is_striped else 2 * SIDE) if image.item.is_tiled else image.shape
    )
    windows = windows_of(image.shape, *size)
    pixels = labels = None
    ranges = []
    with image.original() as (scene, read):
        for window, classes in zip(windows, image.label_windows(windows), strict=True):
            values, valid = read(window if image.item.is_tiled else None)
            planes = _planes(values, valid, scene.is_photo)
            if len(windows) == 1 and scene.channels == RGB and (planes[1:] == planes[0]).all():
                planes = planes[:1]
            pixels = pixels or Pyramid((len(planes), *image.shape), planes.dtype)
            labels = labels or Pyramid(image.shape, classes.dtype)
            if valid is None or valid.any():
                counted = planes.reshape(len(planes), -1) if valid is None else planes[:, valid]
                ranges += [counted.min(axis=1), counted.max(axis=1)]
            files: Bundle = dict(pixels.add(window.top, window.left, planes))
            yield files | {f"{_LABELS}/{path}": file for path, file in labels.add(*window[:2], classes)}
    assert pixels
    assert labels
    yield PAUSE
    names = scene.channels if len(planes) == len(scene.channels) else GREY
    channels = list(_channels(names, np.array(ranges or [np.zeros(len(names))], planes.dtype)))
    omero = {"channels": channels, "rdefs": {"model": "color" if len(names) > 1 else "greyscale"}}
    legend = {"multiscales": [labels.multiscale(_CLASSES, image.pixel_size)], **_legend(collection, image)}
    yield {
        **pixels.arrays(),
        **{f"{_LABELS}/{path}": file for path, file in labels.arrays().items()},
        f"{_LABELS}/zarr.json": _group(legend),
        "labels/zarr.json": _group({"labels": [_CLASSES]}),
        "zarr.json": _group(
            {"multiscales": [pixels.multiscale(image.path, image.pixel_size)], "omero": omero}
        ),
    }


def _planes(values: NDArray[Any], valid: NDArray[np.bool_] | None, is_photo: bool) -> NDArray[Any]:
    """(channels, rows, columns). Alpha shows in label 0 instead, and floats with no data are NaN."""
    if values.dtype.kind == "f" and is_photo:
        values = np.rint(values * 65535).astype(np.uint16)
    elif values.dtype.kind == "f" and valid is not None:
        values = np.where(valid[..., None], values, np.nan)
    return np.ascontiguousarray(np.moveaxis(values, 2, 0))


def _channels(names: Sequence[str], extremes: NDArray[Any]) -> Iterator[dict[str, Any]]:
    """`extremes` is (n, channels), and holds each channel's least and greatest value."""
    if names == RGB:  # colours share one range
        extremes = np.tile(extremes.reshape(-1, 1), 3)
    colors = cycle(_COLORS if len(names) > 1 else ["FFFFFF"])
    for number, (name, values, color) in enumerate(zip(names, extremes.T, colors, strict=False)):
        start, end = (0, 255) if values.dtype == np.uint8 else (values.min().item(), values.max().item())
        start = min(start, 0) if names == RGB else start
        end = end if end > start else start + 1
        low, high = start, end
        if values.dtype.kind != "f":
            low, high = int(np.iinfo(values.dtype).min), int(np.iinfo(values.dtype).max)
        window = {"min": low, "max": high, "start": start, "end": end}
        yield {"label": name, "color": color, "active": number < len(_COLORS), "window": window}


def _legend(collection: Collection, image: Segmented) -> dict[str, Any]:
    outcome = image.outcome
    classes = [(0, "left out", image.shape[0] * image.shape[1] - sum(outcome.pixels), [0, 0, 0, 0])]
    classes += [
        (label, collection.names[label - 1], pixels, [*bytes.fromhex(color[1:]), 255])
        for label, (pixels, color) in enumerate(zip(outcome.pixels, outcome.colors, strict=True), 1)
        if label not in collection.ignored
    ]
    colors = [{"label-value": label, "rgba": rgba} for label, _, _, rgba in classes]
    properties = [{"label-value": label, "name": name, "pixels": area} for label, name, area, _ in classes]
    source = {"image": "../../"}
    return {
        "image-label": {"version": _VERSION, "source": source, "colors": colors, "properties": properties}
    }


def _group(ome: dict[str, Any]) -> bytes:
    return group_file({"ome": {"version": _VERSION} | ome})
