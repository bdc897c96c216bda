"""The records of a batch of images, as one zarr v3 group in memory.

Each field is one flat array, with the images' values end to end. The group's attributes give the images' ids
and, per field, each image's shape and data type.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, cast

import numpy as np
from imagecodecs import zstd_encode
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

_LEVEL = 1
_name = cache(attrgetter("name"))  # NumPy spells a type's name anew each time


def pack(images: Sequence[str], records: Sequence[Arrays]) -> dict[str, bytes]:
    """The files of the group, by name.

    zarr reads them, but does not write them: creating a batch's arrays with it takes as long as segmenting
    forty photographs.
    """
    files, layout = {}, {}
    for name in records[0]:
        parts = [record[name] for record in records]
        layout[name] = {"shapes": [part.shape for part in parts], "dtypes": [_name(p.dtype) for p in parts]}
        joined = parts[0].reshape(-1) if len(parts) == 1 else np.concatenate(parts, axis=None)
        files[f"{name}/zarr.json"] = _node("array", **_one_chunk(joined))
        if joined.size:
            little = joined.astype(joined.dtype.newbyteorder("<"), order="C", copy=False)
            files[f"{name}/c.0"] = bytes(zstd_encode(cast(bytes, little.view(np.uint8)), level=_LEVEL))
    return {"zarr.json": _node("group", attributes={"images": list(images), "fields": layout}), **files}


def _node(kind: str, **metadata: Any) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": kind, **metadata}, separators=(",", ":")).encode()


def _one_chunk(flat: NDArray[Any]) -> dict[str, Any]:
    return {
        "shape": [flat.size],
        "data_type": _name(flat.dtype),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [max(flat.size, 1)]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": flat.dtype.type(0).item(),
        "codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": _LEVEL, "checksum": False}},
        ],
    }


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
