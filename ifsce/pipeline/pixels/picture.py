"""From an array of any type and number of channels to 8-bit colours, and which of its pixels count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ifsce.errors import ImageError
from ifsce.pipeline.compiled.arrays import Bytes3
from ifsce.pipeline.pixels.bands import mixed
from ifsce.pipeline.pixels.checks import checked_image, kept_by, without_alpha
from ifsce.pipeline.pixels.light import evenly_lit
from ifsce.pipeline.pixels.ranges import Range
from ifsce.pipeline.pixels.sampling import finite, is_grey, pieces, sample_values
from ifsce.pipeline.pixels.scale import EIGHT_BITS, Scale, eight_bits, given_range, has_bands, scale_of
from ifsce.pipeline.stages import recipe


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: Bytes3
    """(rows, columns, 3), C-contiguous: what is clustered. It may be the caller's own array."""
    keep: NDArray[np.bool_]
    """(rows, columns): false where a pixel is left out. It may be a read-only view."""
    display: Bytes3 | None = None
    """What to show, where that is not `rgb`."""
    bands: Bytes3 | None = None
    """The channels, where they are neither grey nor colour."""
    scale: Scale = EIGHT_BITS

    @property
    def shown(self) -> Bytes3:
        """(rows, columns, 3): the colours to show, and to give to classes."""
        return self.rgb if self.display is None else self.display

    @property
    def channels(self) -> Bytes3:
        """(rows, columns, channels): each band on its own scale; for grey or colour, `rgb`."""
        return self.rgb if self.bands is None else self.bands


@recipe("picture")
def picture(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    alpha: bool = True,
    scale: Scale | None = None,
    bit_depth: int | None = None,
    value_range: Range | None = None,
    stretch: bool = False,
    bands: bool = False,
    light: str = "fixed",
    ignore_color: Sequence[int] | None = None,
    ignore_tolerance: float = 0.0,
    read_with: Mapping[str, Any] | None = None,
) -> Picture:
    """Scale an image, by `scale` or else by its own, as `scale_of` finds it from the pixels that count.

    A pixel is left out where a value is not finite, `mask` is zero, or the colour shown is within
    `ignore_tolerance` of `ignore_color`; with `alpha`, also where a second or fourth channel is under half.
    Unless `light` is `fixed`, its fall-off is taken out of all but what is shown.
    `read_with` only enters the stage's key: it holds the settings that whoever read the image has applied.
    """
    values = checked_image(image)
    kept = None if mask is None else kept_by(mask, values.shape[:2])
    if alpha:
        values, opaque = without_alpha(values, is_sure=True)
        kept = kept if opaque is None else opaque if kept is None else kept & opaque
    kept = finite(values, kept)
    keep = _everywhere(values.shape[:2]) if kept is None else kept

    stretch = stretch and scale is None
    shared = scale if scale is not None and _describes(scale, values) else None

    def own(keep: NDArray[np.bool_] | None, stretch: bool) -> Scale:
        return _own_scale(values, keep, bit_depth, value_range, stretch, bands)

    if ignore_color is None:
        return _lit(_scaled(values, keep, shared or own(kept, stretch)), light)
    whole = _ignoring(_scaled(values, keep, shared or own(kept, False)), ignore_color, ignore_tolerance)
    # An ignored backdrop has no say in the stretch, nor in whether the image is grey.
    if stretch and is_grey(values, whole.keep):
        whole = _scaled(values, whole.keep, own(whole.keep, True))
    return _lit(whole, light)


@lru_cache(maxsize=8)
def _everywhere(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return np.broadcast_to(True, shape)


def _describes(scale: Scale, values: NDArray[Any]) -> bool:
    """Grey and colour of another type can go by their own scale, but bands must be the same bands."""
    count, expected = values.shape[2], len(scale.ranges)
    if expected == 1 and count in (1, 3):
        return values.dtype.name == scale.dtype
    if (count, values.dtype.name) != (expected, scale.dtype):
        others = "are grey or colour" if expected == 1 else f"have {expected} of {scale.dtype}"
        raise ImageError(
            f"The image has {count} channel{'s' * (count != 1)} of {values.dtype.name}, but those that set "
            f"the scale {others}; segment the two kinds apart, or choose their channels."
        )
    return True


def _own_scale(
    values: NDArray[Any],
    keep: NDArray[np.bool_] | None,
    bit_depth: int | None,
    value_range: Range | None,
    stretch: bool,
    bands: bool,
) -> Scale:
    count = values.shape[2]
    if not has_bands(count, bands):
        if given := given_range(values.dtype, bit_depth, value_range):
            return Scale(values.dtype.name, (given,))
        if values.dtype == np.uint8:
            if not (stretch and is_grey(values, keep)):
                return EIGHT_BITS
            values = np.ascontiguousarray(values[..., :1])
    sample = sample_values(values, keep)
    if not len(sample):
        sample = np.zeros((1, 4, count), values.dtype)
    return scale_of(sample, bit_depth=bit_depth, value_range=value_range, stretch=stretch, bands=bands)


def _scaled(values: NDArray[Any], keep: NDArray[np.bool_], scale: Scale) -> Picture:
    channels = eight_bits(values, scale.ranges)
    if scale.projection and scale.composite:
        rgb, shown = mixed(channels, scale.projection), mixed(channels, scale.composite)
        return Picture(rgb, keep, shown, channels, scale)
    return Picture(channels, keep, scale.display and eight_bits(values, (scale.display,)), None, scale)


def _lit(whole: Picture, light: str) -> Picture:
    if whole.bands is None or whole.scale.projection is None:
        even = evenly_lit(whole.rgb, whole.keep, light)
        return whole if even is whole.rgb else replace(whole, rgb=even, display=whole.shown)
    if light == "fixed":
        return whole
    # Each band has its own lamp or filter.
    each = [np.ascontiguousarray(band) for band in np.split(whole.bands, whole.bands.shape[2], axis=2)]
    bands = np.concatenate([evenly_lit(band, whole.keep, light) for band in each], axis=2)
    return replace(whole, rgb=mixed(bands, whole.scale.projection), bands=bands)


def _ignoring(whole: Picture, color: Sequence[int], tolerance: float) -> Picture:
    keep = whole.keep.copy()
    squares = (np.arange(256) - np.array(color)[:, None]) ** 2
    for piece in pieces(keep):
        distance = sum(squares[channel].take(whole.shown[piece][..., channel]) for channel in range(3))
        keep[piece] &= distance > tolerance**2
    return replace(whole, keep=keep)
