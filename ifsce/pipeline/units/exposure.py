"""Frames with nothing in them to segment: black, burnt out or blank."""

import numpy as np

from ifsce.pipeline.units.histogram import Histogram

# The colours of fewer pixels than this share are hot pixels, or the far tails of noise.
_STRAY = 2e-4
# In 8-bit levels: as near as this to black or white, and half as near to each other, nothing can be made out.
_NEAR = 16


def empty_frame(histogram: Histogram) -> str:
    """What is wrong with the frame, as it is shown, or else "". It needs at least one pixel."""
    shown = histogram.shown.T
    order = shown.argsort(axis=1)
    passed = histogram.counts[order].cumsum(axis=1) / histogram.counts.sum()
    inner = np.array([(passed <= _STRAY).sum(axis=1), (passed < 1 - _STRAY).sum(axis=1)])
    channels = np.arange(3)
    low, high = shown[channels, order[channels, inner]].tolist()
    if max(high) < _NEAR:
        return "The frame is black, or nearly."
    if min(low) > 255 - _NEAR:
        return "The frame is burnt out."
    if all(top - bottom < _NEAR / 2 for bottom, top in zip(low, high, strict=True)):
        return "The frame is blank."
    return ""
