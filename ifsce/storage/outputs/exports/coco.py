"""COCO: one JSON file, with a compressed run-length mask for each class of each image.

As in COCO-Stuff, a class is one annotation however many parts it has, and `iscrowd` is 0.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.storage.outputs.exports._collection import Collection, Segmented, remark_on_parts
from ifsce.storage.outputs.exports._cvat import KEEP_MASKS
from ifsce.storage.outputs.exports._file import to_json, write_file
from ifsce.storage.outputs.exports._runs import Counts, class_runs
from ifsce.storage.outputs.spool import Spool

_ANNOTATION = (
    b'"category_id":%d,"iscrowd":0,"area":%d,"bbox":[%d,%d,%d,%d],'
    b'"segmentation":{"size":[%d,%d],"counts":"%s"}}'
)
_BAND = 256


def write(collection: Collection, location: str) -> list[str]:
    write_file(location, _document(collection), end=b'"}}\n')
    return [f"Its file names are relative to {collection.originals.location}.", KEEP_MASKS]


def _document(collection: Collection) -> Iterator[bytes]:
    categories = [
        {"id": label, "name": name, "supercategory": ""}
        for label, name in enumerate(collection.names, 1)
        if label not in collection.ignored
    ]
    yield b'{"licenses":[],"categories":%s,"annotations":[' % to_json(categories)
    ids = count(1)
    with Spool[bytes]() as images:
        for image_id, (image, annotations) in enumerate(collection.map(partial(_encode, collection)), 1):
            images.append(b"%s\n%s" % (b"," * (image_id > 1), to_json({"id": image_id} | image)))
            for annotation, number in zip(annotations, ids, strict=False):
                yield b'%s\n{"id":%d,"image_id":%d,' % (b"," * (number > 1), number, image_id)
                yield annotation
        yield b'\n],"images":['
        yield from images
    yield b'\n],"info":{"description":"Colour classes found by ifsce","checksum":"'


def _encode(collection: Collection, image: Segmented) -> tuple[dict[str, Any], list[bytes]]:
    labels = image.labels()
    remark_on_parts(collection, image)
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


def _characters(values: NDArray[Any], width: int) -> NDArray[np.uint16]:
    """(values, width / 2): the characters of each number in pairs, with zeros after the last.

    A number is written in signed groups of five bits, low ones first. A group is the character 48 + group,
    plus 32 if another follows.
    """
    rests = values[:, None].astype(np.int64) >> 5 * np.arange(width)
    follows = (rests < -16) | (rests >= 16)
    characters: NDArray[np.uint8] = (48 + (rests & 31) + 32 * follows).astype(np.uint8)
    characters[:, 1:] *= follows[:, :-1]
    return characters.view(np.uint16)


_SMALL = _characters(np.arange(-512, 512), 2)[:, 0]


def _compressed(counts: Counts) -> bytes:
    """Run lengths as a JSON string's content. From the fourth on, each is less the last but one."""
    shifted = counts + np.int64(512)
    shifted[3:] -= counts[1:-2]
    pairs = _SMALL.take(shifted, mode="clip")
    if len(large := np.flatnonzero(shifted.view(np.uint64) >= len(_SMALL))):
        longer = _characters(shifted[large] - 512, 8)
        pairs[large] = longer[:, 0]
        pairs = np.insert(pairs, (large + 1).repeat(3), longer[:, 1:].reshape(-1))
    return pairs.tobytes().translate(None, b"\0").replace(b"\\", b"\\\\")
