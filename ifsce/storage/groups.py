"""The records of a batch of images, as one zarr v3 group in memory.

Each field is one flat array, with the images' values end to end. The group's attributes give the images' ids
and, per field, each image's shape and data type.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import ZstdCodec
from zarr.core.buffer.cpu import Buffer
from zarr.storage import MemoryStore

Arrays = Mapping[str, NDArray[Any]]

# Fixed here, so that a program's own zarr settings cannot change what is stored.
_ARRAY_FORMAT: dict[str, Any] = {
    "compressors": ZstdCodec(level=1),
    "chunk_key_encoding": {"name": "default", "separator": "."},
    "config": {"write_empty_chunks": True},
}


_name = cache(attrgetter("name"))  # NumPy spells a type's name anew each time


def pack(images: Sequence[str], records: Sequence[Arrays]) -> dict[str, bytes]:
    """The files of the group, by name."""
    columns = {name: [record[name] for record in records] for name in records[0]}
    layout = {
        name: {"shapes": [part.shape for part in parts], "dtypes": [_name(part.dtype) for part in parts]}
        for name, parts in columns.items()
    }
    files: dict[str, Any] = {}
    attributes = {"images": list(images), "fields": layout}
    group = zarr.create_group(MemoryStore(files), zarr_format=3, attributes=attributes)
    for name, parts in columns.items():
        flat = [part.reshape(-1) for part in parts]
        joined = flat[0] if len(flat) == 1 else np.concatenate(flat)
        group.create_array(name, data=joined, chunks=(max(joined.size, 1),), **_ARRAY_FORMAT)
    return {name: buffer.to_bytes() for name, buffer in files.items()}


def unpack(files: Mapping[str, bytes]) -> list[Arrays]:
    """The records, in the order in which they were packed."""
    store = MemoryStore({name: Buffer.from_bytes(data) for name, data in files.items()}, read_only=True)
    group = zarr.open_group(store, mode="r", zarr_format=3, use_consolidated=False)
    attributes: dict[str, Any] = group.attrs.asdict()
    records: list[dict[str, NDArray[Any]]] = [{} for _ in attributes["images"]]
    for name, layout in attributes["fields"].items():
        joined, start = np.asarray(group[name]), 0
        for record, shape, dtype in zip(records, layout["shapes"], layout["dtypes"], strict=True):
            stop = start + math.prod(shape)
            record[name] = joined[start:stop].astype(dtype, copy=False).reshape(shape)
            start = stop
    return list(records)
