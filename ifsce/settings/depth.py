"""How many bits 16-bit colours and alpha use. The decoders and the pipeline both go by it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Steps of two bits match cameras, and keep similar exposures on one scale. Under 64 levels, there is
# little but noise to bring out.
DEPTHS = (6, 8, 10, 12, 14, 16)


def used_bits(color: NDArray[Any], visible: NDArray[np.bool_] | None = None) -> int:
    """The fewest bits that hold 16-bit (rows, columns, channels) colours, where they are `visible`."""
    if visible is None or visible.all():
        largest = color.max()
    else:
        largest = max(channel.max(where=visible, initial=0) for channel in np.moveaxis(color, 2, 0))
    return next(bits for bits in DEPTHS if largest < 2**bits)


def opaque_value(color: NDArray[Any], alpha: NDArray[Any]) -> int:
    """The value of opaque in a 16-bit (rows, columns) alpha, which may hold 8, 10, 12 or 14 bits.

    A small largest value is no proof, since true 16-bit alpha may be faint. It must be exactly the top of
    such a depth, and either the colours fit that depth too, or most pixels that show at all are at the top.
    """
    top = int(alpha.max())
    if top not in (255, 1023, 4095, 16383):
        return 65535
    fits = 2 ** used_bits(color, alpha > top // 2) <= top + 1
    # 16383 is also how 16 bits say a quarter, which is a usual opacity for a whole layer.
    is_solid = top != 16383 and 2 * np.count_nonzero(alpha == top) > np.count_nonzero(alpha)
    return top if fits or is_solid else 65535
