"""Frames with nothing in them to segment: black, burnt out or blank."""

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.units.histogram import Histogram

# The colours of fewer pixels than this share are hot pixels, or the far tails of noise.
_STRAY = 2e-4
# In 8-bit levels: nothing can be made out within this of black or white, or a quarter of it of the mean.
_NEAR = 16


def empty_frame(histogram: Histogram) -> str:
    """What is wrong with the frame, as it is shown, or else "". It needs at least one pixel."""
    shown, counts = histogram.shown, histogram.counts
    pixels = counts.sum()
    # Nearly every frame has two common colours that are too far apart for any of the faults.
    reds = shown[:, 0][counts > _STRAY * pixels]
    if reds.size and reds.max() - reds.min() >= _NEAR:
        return ""
    mean = counts @ shown / pixels

    def is_rare(exceptions: NDArray[np.bool_]) -> bool:
        return bool(counts @ exceptions.any(axis=1) <= _STRAY * pixels)

    if mean[0] < _NEAR and is_rare(shown >= _NEAR):
        return "The frame is black, or nearly."
    if mean[0] > 255 - _NEAR and is_rare(shown <= 255 - _NEAR):
        return "The frame is burnt out."
    return "The frame is blank." * is_rare(abs(shown - mean) >= _NEAR / 4)
