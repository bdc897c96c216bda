"""Pascal VOC segmentation, laid out as CVAT imports it: a folder, or a ZIP archive of one."""

import json
import posixpath
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import count
from urllib.parse import quote

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.settings.values import hex_color
from ifsce.storage.outputs.exports._archive import write_archive
from ifsce.storage.outputs.exports._collection import Collection, Segmented, remark_on_parts
from ifsce.storage.outputs.exports._colors import distinct_colors
from ifsce.storage.outputs.exports._cvat import KEEP_MASKS
from ifsce.storage.outputs.exports._png import labels_of, recolored
from ifsce.storage.outputs.exports._tree import Bundle, write_tree
from ifsce.storage.outputs.spool import Spool

ZIPS = True

_CVAT_LABELS = "cvat-labels.json"


def write(collection: Collection, location: str) -> list[str]:
    colors = distinct_colors(len(collection.names))
    zipped = location.lower().endswith(".zip")
    with Spool[bytes]() as image_set, closing(_Stems(collection.paths())) as stems:

        def bundles() -> Iterator[Bundle]:
            for path, mask, is_indexed in collection.map(partial(_encode, collection, colors)):
                name = stems.name(path)
                # Readers strip each line of an image set, and skip comments.
                line = f"./{name}" if re.match(r"[#\s]", name) else name
                if line != posixpath.splitext(path)[0]:
                    collection.remark(path, "CVAT cannot match this name to its image; rename the image.")
                image_set.append(f"{line}\n".encode())
                # From the objects, CVAT makes no shape of the pixels that are left out.
                folders = ("SegmentationClass", "SegmentationObject")[: 1 + is_indexed]
                yield {f"{folder}/{name}.png": mask for folder in folders}

        last = _legends(collection.names, colors)
        last |= {f"ImageSets/{task}/default.txt": image_set for task in ("Main", "Segmentation")}
        if zipped:
            write_archive(location, bundles(), last)
        else:
            write_tree(location, bundles(), last)
    archive = "the archive" if zipped else "the folder's content, zipped,"
    return [
        f"In CVAT, make a task of the images, with the text of the export's {_CVAT_LABELS} as raw labels.",
        f"Then upload {archive} as its annotations, in the format Segmentation mask 1.1.",
        KEEP_MASKS,
    ]


class _Stems:
    """VOC names an image by its path without the suffix. Where that would name two, both keep theirs."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._table = sqlite3.connect("", check_same_thread=False)  # in a temporary file
        self._table.execute("CREATE TABLE names (name BLOB PRIMARY KEY, uses INTEGER) WITHOUT ROWID")
        self._table.executemany(
            "INSERT INTO names VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET uses = uses + 1",
            (self._key(name) for path in paths for name in (path, posixpath.splitext(path)[0])),
        )

    @staticmethod
    def _key(name: str) -> tuple[bytes]:
        return (name.encode(errors="surrogatepass"),)

    def name(self, path: str) -> str:
        stem = posixpath.splitext(path)[0]
        (uses,) = self._table.execute("SELECT uses FROM names WHERE name = ?", self._key(stem)).fetchone()
        return stem if uses == 1 and stem == stem.rstrip() else path

    def close(self) -> None:
        self._table.close()


def _encode(collection: Collection, colors: NDArray[np.uint8], image: Segmented) -> tuple[str, bytes, bool]:
    if re.search(r"[\r\n\\]|\s$", image.path):
        raise ImageError("VOC cannot list a name with a line break, a backslash or a last space; rename it.")
    mask = image.png()
    remark_on_parts(collection, image)
    if (k := len(image.outcome.pixels)) <= 255:
        return image.path, recolored(mask, colors[: k + 1]), True
    return image.path, bytes(imagecodecs.png_encode(colors.take(labels_of(mask), 0), level=1)), False


def _legends(classes: list[str], colors: NDArray[np.uint8]) -> Bundle:
    """`labelmap.txt` has no escapes. So it percent-encodes, and readers prefer `dataset_meta.json` to it."""
    for_zero = (
        f"left out {number}" if number > 1 else ("background", "left out")[number] for number in count()
    )
    names = [next(name for name in for_zero if name not in classes), *classes]
    lines = ["# label:color_rgb:parts:actions"]
    for name, (red, green, blue) in zip(names, colors.tolist(), strict=True):
        encoded = re.sub(r"[:\r\n]|^[#\s]", lambda found: quote(found[0]), name)
        lines.append(f"{encoded}:{red},{green},{blue}::")
    meta = {"labels": names, "label_map": dict(enumerate(names)), "segmentation_colors": colors.tolist()}
    for_cvat = [
        {"name": name, "color": hex_color(color), "type": "any", "attributes": []}
        for name, color in zip(names, colors, strict=True)
    ]
    texts = {
        "labelmap.txt": "\n".join(lines),
        "dataset_meta.json": json.dumps(meta | {"background_label": "0"}),
        _CVAT_LABELS: json.dumps(for_cvat, indent=2),
    }
    return {path: f"{text}\n".encode() for path, text in texts.items()}
