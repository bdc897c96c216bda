"""A picture of each tiled image, taken as its tiles pass, so that the page need not read them again."""

import math
from base64 import b64decode, b64encode

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import StoreError
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.checksums import seal, unseal
from ifsce.storage.store.commits import Store

FOLDER = "runs/previews"
_SIDE = 2400
_SMALLEST_TILE = 512


def preview_step(item: Item) -> int:
    """The side of the square that one pixel of the preview stands for. It divides any tile's corner."""
    return min(1 << max(math.ceil(math.log2(max(item.rows, item.columns) / _SIDE)), 0), _SMALLEST_TILE)


def preview_path(item: Item) -> str:
    assert item.tiling
    return f"{FOLDER}/{item.id}-{item.tiling['picture']}.json"


def save_preview(store: Store, item: Item, rgb: NDArray[np.uint8]) -> None:
    from simplejpeg import encode_jpeg  # type: ignore[import-untyped]

    store.folder.replace(preview_path(item), seal(b64encode(encode_jpeg(rgb, 90)).decode()))


def load_preview(store: Store, item: Item) -> NDArray[np.uint8] | None:
    """(rows, columns, 3). There is none if the image's tiles were not all computed by one run."""
    from simplejpeg import decode_jpeg

    try:
        return np.asarray(decode_jpeg(b64decode(unseal(store.folder.read(preview_path(item)), FOLDER))))
    except FileNotFoundError, StoreError:
        return None
