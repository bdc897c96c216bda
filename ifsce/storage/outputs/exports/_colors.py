"""Pascal VOC's colour map. It tells labels apart, which the mean colours of classes need not do."""

import numpy as np
from numpy.typing import NDArray


def distinct_colors(k: int) -> NDArray[np.uint8]:
    """(k + 1, 3), from label 0, which is black. A label's bits are dealt to the channels, high end first."""
    labels = np.arange(k + 1)
    colors = np.zeros((k + 1, 3), np.uint8)
    for bit in range(k.bit_length()):
        colors[labels >> bit & 1 == 1, bit % 3] |= 128 >> bit // 3
    return colors
