"""Names for array types. The digit is the number of axes, from which `kernel` takes a signature."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Singles1 = Annotated[NDArray[np.float32], 1]
Singles2 = Annotated[NDArray[np.float32], 2]
Singles3 = Annotated[NDArray[np.float32], 3]
Doubles1 = Annotated[NDArray[np.float64], 1]
Doubles2 = Annotated[NDArray[np.float64], 2]
Doubles3 = Annotated[NDArray[np.float64], 3]
Ints1 = Annotated[NDArray[np.int64], 1]
Ints2 = Annotated[NDArray[np.int64], 2]
Counts = Annotated[NDArray[np.int32], 1]
Flags1 = Annotated[NDArray[np.bool_], 1]
Flags2 = Annotated[NDArray[np.bool_], 2]
Bytes1 = Annotated[NDArray[np.uint8], 1]
Bytes2 = Annotated[NDArray[np.uint8], 2]
Bytes3 = Annotated[NDArray[np.uint8], 3]
Shorts1 = Annotated[NDArray[np.uint16], 1]
Shorts2 = Annotated[NDArray[np.uint16], 2]
Unsigned = NDArray[np.unsignedinteger[Any]]

type Out[A] = A
"""Marks an argument that a kernel writes to. The others may be read-only."""


def narrowed(values: NDArray[Any], largest: int) -> Unsigned:
    """Whole numbers from 0 to `largest`, in the narrowest type that holds them."""
    return values.astype(np.min_scalar_type(largest), copy=False)
