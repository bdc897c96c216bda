"""COCO: one JSON file, with a compressed run-length mask for each class of each image.

As in COCO-Stuff, a class is one annotation however many parts it has, and `iscrowd` is 0.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.storage.exports._collection import Collection, Segmented, labels_of
from ifsce.storage.exports._file import to_json, write_file
from ifsce.storage.exports._runs import Counts, class_runs
from ifsce.storage.spool import Spool

_ANNOTATION = (
    b'"category_id":%d,"iscrowd":0,"area":%d,"bbox":[%d,%d,%d,%d],'
    b'"segmentation":{"size":[%d,%d],"counts":"%s"}}'
)
_BAND = 256


def write(collection: Collection, location: str) -> list[str]:
    write_file(location, _document(collection), end=b'"}}\n')
    return [f"Its file names are relative to {collection.originals.location}."]


def _document(collection: Collection) -> Iterator[bytes]:
    categories = [
        {"id": label, "name": name, "supercategory": ""} for label, name in enumerate(collection.names, 1)
    ]
    yield b'{"licenses":[],"categories":%s,"annotations":[' % to_json(categories)
    ids = count(1)
    with Spool[bytes]() as images:
        for image_id, (image, annotations) in enumerate(collection.map(_encode), 1):
            images.append(b"%s\n%s" % (b"," * (image_id > 1), to_json({"id": image_id} | image)))
            for annotation, number in zip(annotations, ids, strict=False):
                yield b'%s\n{"id":%d,"image_id":%d,' % (b"," * (number > 1), number, image_id)
                yield annotation
        yield b'\n],"images":['
        yield from images
    yield b'\n],"info":{"description":"Colour classes found by ifsce","checksum":"'


def _encode(image: Segmented) -> tuple[dict[str, Any], list[bytes]]:
    labels = labels_of(image.mask)
    return {"file_name": image.path, "height": len(labels), "width": labels.shape[1]}, annotations(labels)


def annotations(labels: NDArray[Any]) -> list[bytes]:
    """For each class that is present, the JSON of its annotation from after the ids."""
    found = []
    for label, edges in class_runs(_by_column(labels)):
        counts = edges[1:] - edges[:-1]
        box = _box(edges, len(labels))
        found.append(_ANNOTATION % (label, counts[1::2].sum(), *box, *labels.shape, _compressed(counts)))
    return found


def _by_column(labels: NDArray[Any]) -> NDArray[Any]:
    turned = np.empty(labels.shape[::-1], labels.dtype)
    for row in range(0, len(labels), _BAND):  # a band's rows stay in the cache
        turned[:, row : row + _BAND] = labels[row : row + _BAND].T
    return turned.reshape(-1)


def _box(edges: Counts, rows: int) -> tuple[int, int, int, int]:
    """Left, top, width and height."""
    starts, stops = edges[1:-1:2], edges[2::2]
    offsets = starts // rows * rows
    top, bottom = int((starts - offsets).min()), int((stops - offsets).max())
    if bottom > rows:  # a run goes on in the next column
        top, bottom = 0, rows
    left = int(starts[0]) // rows
    return left, top, (int(stops[-1]) - 1) // rows + 1 - left, bottom - top


def _compressed(counts: Counts) -> bytes:
    """The string form of run lengths, escaped for JSON.

    From the fourth on, a count is the difference from the last but one. It is written in signed groups of
    five bits, low ones first, each as the character 48 + group, plus 32 if another follows.
    """
    values = counts.copy()
    values[3:] -= counts[1:-2]
    magnitudes = values ^ values >> 31
    groups = int(magnitudes.max()).bit_length() // 5 + 1
    characters = np.empty((len(values), groups), np.uint8)
    needed = np.ones(len(values), np.uint8)
    for group in range(groups):
        follows = (magnitudes >= 16 << 5 * group).view(np.uint8)
        bits = (values >> 5 * group).astype(np.uint8) & 31
        characters[:, group] = (48 + bits + 32 * follows) * needed
        needed = follows
    return characters.tobytes().translate(None, b"\0").replace(b"\\", b"\\\\")
