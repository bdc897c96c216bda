"""Frames with nothing in them to segment: black, burnt out or blank."""

import numpy as np

from ifsce.pipeline.units.histogram import Histogram

# The colours of fewer pixels than this share are hot pixels, or the far tails of noise.
_STRAY = 2e-4
# In 8-bit levels: nothing can be made out within this of black or white, or a quarter of it of the mean.
_NEAR = 16


def empty_frame(histogram: Histogram) -> str:
    """What is wrong with the frame, as it is shown, or else "". It needs at least one pixel."""
    shown, counts = np.ascontiguousarray(histogram.shown.T), histogram.counts
    pixels = counts.sum()
    exceptions = {
        "The frame is black, or nearly.": shown >= _NEAR,
        "The frame is burnt out.": shown <= 255 - _NEAR,
        "The frame is blank.": abs(shown - (shown @ counts / pixels)[:, None]) >= _NEAR / 4,
    }
    faults = (fault for fault, beyond in exceptions.items() if counts @ beyond.any(axis=0) <= _STRAY * pixels)
    return next(faults, "")
