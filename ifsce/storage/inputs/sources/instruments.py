"""What the formats of microscopes share: samples that are values, of which only 8-bit pictures are photos."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ifsce.storage.inputs.decoding.raster import Pixels, Raster, unreadable
from ifsce.storage.inputs.sources.axes import Axes
from ifsce.storage.inputs.sources.scene import GREY, RGB, Scene, channel_names


def scene_of(
    levels: Sequence[tuple[int, int]],
    axes: Axes,
    samples: int,
    dtype: DTypeLike,
    names: Sequence[str | None],
    **further: Any,
) -> Scene:
    """Each channel along `axes` has `samples` samples, which are RGB if they are three."""
    dtype = np.dtype(np.uint8 if dtype == bool else dtype)  # noqa: E721
    if dtype.kind not in "uif":
        raise unreadable(f"an image of {dtype} values")
    if samples > 1:
        names = RGB if (samples, axes.channels) == (3, 1) else ()
    channels = channel_names(axes.channels * samples, names)
    is_photo = dtype == np.uint8 and (len(channels) == 1 or tuple(map(str.lower, channels)) == RGB)
    channels = GREY if channels == ("1",) else channels
    return Scene(tuple(levels), channels, dtype.name, axes.times, axes.depths, is_photo, **further)


def bands_of(channels: Sequence[Pixels], scene: Scene, valid: Pixels | None = None) -> Raster:
    """A copy of arrays that are each (rows, columns) or (rows, columns, samples)."""
    joined = np.concatenate([np.atleast_3d(each) for each in channels], axis=2, dtype=scene.dtype)
    return Raster(joined, "bands", valid=valid)
