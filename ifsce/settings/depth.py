"""The default of `bit_depth`. The decoders and the pipeline both go by it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Steps of two bits match cameras, and keep similar exposures on one scale. Under 64 levels, there is
# little but noise to bring out.
_DEPTHS = (6, 8, 10, 12, 14, 16)


def used_bits(color: NDArray[Any], visible: NDArray[np.bool_] | None = None) -> int:
    """The fewest bits that hold 16-bit (rows, columns, channels) colours, where they are `visible`."""
    if visible is None or visible.all():
        largest = color.max()
    else:
        largest = max(channel.max(where=visible, initial=0) for channel in np.moveaxis(color, 2, 0))
    return next(bits for bits in _DEPTHS if largest < 2**bits)
