"""The files of zarr v3 groups and arrays.

zarr reads them, but does not write them: it takes milliseconds to create an array, which is as long as it
takes to segment a photograph.
"""

import json
from collections.abc import Sequence
from compression import zstd
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEVEL = 1
# Where under this share of the values repeat the one before, as in a photograph's colour bins, zstd finds
# little. Skimming those takes half the time, for a quarter more space.
_SMOOTH, _SKIMMING, _PROBES = 2 / 3, -10, 2048

type_name = cache(attrgetter("name"))  # NumPy spells a type's name anew each time


def group_file(attributes: dict[str, Any]) -> bytes:
    """A group's `zarr.json`."""
    return _node("group", attributes=attributes)


def array_file(values: NDArray[Any], chunk_shape: Sequence[int], **optional: Any) -> bytes:
    """An array's `zarr.json`. Its chunks are named like `c.0.0`."""
    return _node(
        "array",
        shape=values.shape,
        data_type=type_name(values.dtype),
        chunk_grid={"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        chunk_key_encoding={"name": "default", "configuration": {"separator": "."}},
        fill_value=values.dtype.type(0).item(),
        codecs=[
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": _LEVEL, "checksum": False}},
        ],
        **optional,
    )


def chunk_file(values: NDArray[Any]) -> bytes:
    """The values must fill the chunk, even on the array's edge."""
    little = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    flat = little.reshape(-1)
    step = len(flat) // _PROBES | 1
    is_rough = step > 1 and (flat[:-1:step] == flat[1::step]).mean() < _SMOOTH
    return zstd.compress(flat.view(np.uint8).data, _SKIMMING if is_rough else _LEVEL)


def _node(kind: str, **metadata: Any) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": kind, **metadata}, separators=(",", ":")).encode()
