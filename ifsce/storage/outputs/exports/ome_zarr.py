"""OME-Zarr 0.5: a folder that holds an image with labels for each input, both as pyramids."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.storage.outputs.exports._collection import Collection, Segmented
from ifsce.storage.outputs.exports._file import to_json
from ifsce.storage.outputs.exports._png import labels_of
from ifsce.storage.outputs.exports._tree import Bundle, write_tree
from ifsce.storage.outputs.spool import Spool
from ifsce.storage.store.zarr_files import array_file, chunk_file, group_file

_VERSION = "0.5"
_SUFFIX = ".ome.zarr"
_LABELS = "classes"
_SIDE = 1024  # of a chunk, and the most of the smallest level
_CHANNELS = {1: {"grey": "FFFFFF"}, 3: {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}}


def write(collection: Collection, location: str) -> list[str]:
    with Spool[bytes]() as index:

        def bundles() -> Iterator[Bundle]:
            for path, files in collection.map(partial(_encode, collection.names)):
                index.append(b"%s\n%s" % (b"," if len(index) else b"[", to_json(path + _SUFFIX)))
                yield {f"{path}{_SUFFIX}/{name}": data for name, data in files.items()}
            index.append(b"\n]\n")

        write_tree(location, bundles(), {"images.json": index})
    return [f"Each image is a folder named *{_SUFFIX}, which `napari --plugin napari-ome-zarr FOLDER` opens."]


def _encode(names: list[str], image: Segmented) -> tuple[str, Bundle]:
    if len(os.fsencode(image.path.rpartition("/")[2] + _SUFFIX)) > 255:
        raise ImageError(f"Its name is too long to take the suffix {_SUFFIX}; rename it.")
    outcome = image.outcome
    classes = [
        (label, names[label - 1], pixels, [*bytes.fromhex(color[1:]), 255])
        for label, (pixels, color) in enumerate(zip(outcome.pixels, outcome.colors, strict=True), 1)
    ]
    return image.path, labelled_image(image.path, image.original(), labels_of(image.mask), classes)


def labelled_image(
    name: str, pixels: NDArray[Any], labels: NDArray[Any], classes: list[tuple[int, str, int, list[int]]]
) -> Bundle:
    """The files of one image, its own `zarr.json` last. A class is its label, name, area and RGBA."""
    planes = _planes(pixels)
    white = np.iinfo(planes.dtype).max
    window = {"min": 0, "max": white, "start": 0, "end": white if white == 255 else max(int(planes.max()), 1)}
    channels = [
        {"label": label, "color": color, "active": True, "window": window}
        for label, color in _CHANNELS[len(planes)].items()
    ]
    classes = [(0, "left out", labels.size - sum(area for _, _, area, _ in classes), [0, 0, 0, 0]), *classes]
    legend = {
        "version": _VERSION,
        "source": {"image": "../../"},
        "colors": [{"label-value": label, "rgba": rgba} for label, _, _, rgba in classes],
        "properties": [
            {"label-value": label, "name": text, "pixels": area} for label, text, area, _ in classes
        ],
    }
    label_files, label_scales = _pyramid(_LABELS, labels, "nearest", lambda level: level[::2, ::2])
    files, scales = _pyramid(name, planes, "mean", _halved)
    label_files["zarr.json"] = _group({"multiscales": [label_scales], "image-label": legend})
    files |= {f"labels/{_LABELS}/{path}": data for path, data in label_files.items()}
    files["labels/zarr.json"] = _group({"labels": [_LABELS]})
    omero = {"channels": channels, "rdefs": {"model": "color" if len(planes) > 1 else "greyscale"}}
    return files | {"zarr.json": _group({"multiscales": [scales], "omero": omero})}


def _planes(pixels: NDArray[Any]) -> NDArray[Any]:
    """(channels, rows, columns), with one channel if the image is grey. Alpha shows in label 0 instead."""
    if pixels.dtype.kind == "f":
        pixels = np.rint(pixels * 65535).astype(np.uint16)
    planes = np.ascontiguousarray(np.moveaxis(pixels[..., :3], 2, 0))
    return planes[:1] if all(np.array_equal(planes[0], other) for other in planes[1:]) else planes


def _halved(planes: NDArray[Any]) -> NDArray[Any]:
    """The rounded means of 2 x 2 pixels. An odd last row or column counts twice."""
    channels, rows, columns = planes.shape
    halved = np.empty((channels, -(-rows // 2), -(-columns // 2)), planes.dtype)
    wide = np.min_scalar_type(4 * np.iinfo(planes.dtype).max)
    for channel, row in product(range(channels), range(0, rows, _SIDE)):
        band = planes[channel, row : row + _SIDE]
        if len(band) % 2 or columns % 2:
            band = np.pad(band, [(0, len(band) % 2), (0, columns % 2)], "edge")
        pairs = np.add(band[::2], band[1::2], dtype=wide)
        halved[channel, row // 2 : (row + _SIDE) // 2] = (pairs[:, ::2] + pairs[:, 1::2] + 2) >> 2
    return halved


def _pyramid(
    name: str, level: NDArray[Any], kind: str, halve: Callable[[NDArray[Any]], NDArray[Any]]
) -> tuple[Bundle, dict[str, Any]]:
    """The arrays of all the levels, and the entry in `multiscales`."""
    axes = {"c": "channel", "y": "space", "x": "space"} if level.ndim == 3 else {"y": "space", "x": "space"}
    files: Bundle = {}
    datasets: list[dict[str, Any]] = []
    while True:
        path, scale = str(len(datasets)), 2.0 ** len(datasets)
        files |= {f"{path}/{file}": data for file, data in _array(level, list(axes)).items()}
        # Coordinates are those of pixels' centres, and a mean lies between the pixels that it is of.
        shift = (scale - 1) / 2 if kind == "mean" else 0.0
        transformations = [
            {"type": "scale", "scale": [1.0, scale, scale][-level.ndim :]},
            {"type": "translation", "translation": [0.0, shift, shift][-level.ndim :]},
        ]
        datasets.append({"path": path, "coordinateTransformations": transformations})
        if max(level.shape) <= _SIDE:
            break
        level = halve(level)
    described = [{"name": axis, "type": meaning} for axis, meaning in axes.items()]
    about = {"description": f"Each level halves the last, by the {kind} of 2 x 2 pixels"}
    return files, {"name": name, "axes": described, "datasets": datasets, "type": kind, "metadata": about}


def _array(values: NDArray[Any], axes: list[str]) -> Bundle:
    shape = (1, *(min(side, _SIDE) for side in values.shape[-2:]))[-values.ndim :]
    files: Bundle = {}
    for index in np.ndindex(*(-(-side // step) for side, step in zip(values.shape, shape, strict=True))):
        part = values[tuple(slice(at * step, (at + 1) * step) for at, step in zip(index, shape, strict=True))]
        if part.shape != shape:  # a chunk on the edge is stored whole too
            part = np.pad(part, [(0, whole - side) for whole, side in zip(shape, part.shape, strict=True)])
        files[".".join(["c", *map(str, index)])] = chunk_file(part)
    # It comes last, since a missing chunk is read as zeros.
    return files | {"zarr.json": array_file(values, shape, dimension_names=axes)}


def _group(ome: dict[str, Any]) -> bytes:
    return group_file({"ome": {"version": _VERSION} | ome})
