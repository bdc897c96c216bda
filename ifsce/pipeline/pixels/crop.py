"""Leaving out an image's margins."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError


def inside_crop(
    crop: Sequence[int], size: Sequence[int], window: Sequence[int] | None = None
) -> NDArray[np.bool_]:
    """Which pixels of a window lie within the margins (top, left, bottom, right) of an image.

    `size` is the image's rows and columns. `window` is (top, left, rows, columns); by default, all of it.
    """
    top, left, bottom, right = crop
    if top + bottom >= size[0] or left + right >= size[1]:
        raise ImageError(
            f"A crop of {top},{left},{bottom},{right} leaves nothing of {size[1]} x {size[0]} pixels; "
            "give the widths of the margins to leave out, as TOP,LEFT,BOTTOM,RIGHT."
        )
    first_row, first_column, height, width = window or (0, 0, *size)
    rows, columns = first_row + np.arange(height)[:, None], first_column + np.arange(width)
    return ((rows >= top) & (rows < size[0] - bottom)) & ((columns >= left) & (columns < size[1] - right))
