"""The records of a batch of images, as one zarr v3 group in memory.

Each field is one flat array, with the images' values end to end. The group's attributes give the images' ids
and, per field, each image's shape and data type.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.storage.store.zarr_files import array_file, chunk_file, group_file, type_name

Arrays = Mapping[str, NDArray[Any]]


def pack(images: Sequence[str], records: Sequence[Arrays]) -> dict[str, bytes]:
    """The files of the group, by name."""
    files, layout = {}, {}
    for name in records[0]:
        parts = [record[name] for record in records]
        layout[name] = {
            "shapes": [part.shape for part in parts],
            "dtypes": [type_name(p.dtype) for p in parts],
        }
        joined = parts[0].reshape(-1) if len(parts) == 1 else np.concatenate(parts, axis=None)
        files[f"{name}/zarr.json"] = array_file(joined, [max(joined.size, 1)])
        if joined.size:
            files[f"{name}/c.0"] = chunk_file(joined)
    return {"zarr.json": group_file({"images": list(images), "fields": layout}), **files}


def unpack(files: Mapping[str, bytes]) -> list[Arrays]:
    """The records, in the order in which they were packed."""
    import zarr
    from zarr.core.buffer.cpu import Buffer
    from zarr.storage import MemoryStore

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
