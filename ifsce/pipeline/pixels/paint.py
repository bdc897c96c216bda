"""From a value per unit to a value per pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes1, Out, Shorts1, Unsigned
from ifsce.pipeline.compiled.kernels import kernel

_PIECE = 2**15


def paint(index: Unsigned, per_unit: NDArray[Any]) -> NDArray[Any]:
    """Give each pixel the value of its unit. `index` counts units from 1, and its zeros stay zero."""
    table = np.concatenate([np.zeros(1, per_unit.dtype), per_unit])
    painted = np.empty(index.shape, table.dtype)
    source, target = index.ravel(), painted.ravel()
    if source.dtype == table.dtype == np.uint8:
        _translate(source, table, target)
        return painted
    # `take` widens its indices to eight bytes each, so it gets them in pieces.
    for start in range(0, index.size, _PIECE):
        table.take(source[start : start + _PIECE], out=target[start : start + _PIECE], mode="clip")
    return painted


@kernel
def renumber(index: Out[Shorts1], table: Shorts1) -> None:
    """Replace each value of a flat index by its entry in the table."""
    for pixel in range(len(index)):
        index[pixel] = table[index[pixel]]


@kernel
def _translate(source: Bytes1, table: Bytes1, target: Out[Bytes1]) -> None:
    for pixel in range(len(source)):
        target[pixel] = table[source[pixel]]
