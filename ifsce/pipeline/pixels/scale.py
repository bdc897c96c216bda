"""How an image's own numbers become 8-bit channels. One scale can serve many planes, tiles or images."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes1, Bytes3, Out
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.pixels.bands import Mixture, composite, projection
from ifsce.pipeline.pixels.ranges import Range, customary_range, robust_range, stretched_range
from ifsce.pipeline.pixels.sampling import is_grey, pieces
from ifsce.settings import Settings

_MOST_SQUARES = 2**17


class Scale(NamedTuple):
    dtype: str
    """The name of the type whose values it describes."""
    ranges: tuple[Range, ...]
    """Black and white: one pair for grey or colour, or one for each band."""
    display: Range | None = None
    """For grey or colour, the black and white to show, where they differ."""
    projection: Mixture | None = None
    """For bands, the mixture that is clustered."""
    composite: Mixture | None = None
    """For bands, the mixture that is shown."""

    def content(self) -> dict[str, Any]:
        """As JSON holds it."""
        parts = {name: part for name, part in self._asdict().items() if part is not None}
        return {name: np.array(part).tolist() for name, part in parts.items()}

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        """Read `content` back. Raises ValueError, with the words that complete "... must be"."""
        try:
            bands = len(content["ranges"])
            parts = {"ranges": _rows(content["ranges"], (bands, 2))}
            if bands != 1:
                parts |= {name: _rows(content[name], (3, bands + 1)) for name in ("projection", "composite")}
            shown = _rows([content["display"]], (1, 2)) if content.get("display") else ()
            if all(low < high for low, high in parts["ranges"] + shown):
                return cls(np.dtype(content["dtype"]).name, display=shown[0] if shown else None, **parts)
        except KeyError, TypeError, ValueError:
            pass
        raise ValueError("a scale as ifsce wrote it")


EIGHT_BITS = Scale("uint8", ((0.0, 255.0),))
"""8-bit grey or colour, just as it is."""


def scale_options(settings: Settings) -> dict[str, Any]:
    """The options of `scale_of` that these settings ask for, less those at their default."""
    options = {
        "value_range": settings.range,
        "stretch": settings.method in ("ifsce", "regions"),
        "bands": len(settings.channels or ()) > 1,
    }
    return {"bit_depth": settings.bit_depth} | {name: value for name, value in options.items() if value}


def find_scale(samples: Iterable[NDArray[Any]], settings: Settings, *, bands: bool = False) -> Scale | None:
    """One scale for all that these came from, each by `sample_values`; None if they have no pixels.

    `bands` says that three channels are separate measurements, and not red, green and blue. Of several types
    or numbers of bands, the commonest counts, and a deep one before any of 8 bits.
    """
    options = scale_options(settings)
    options["bands"] = bands or "bands" in options
    found = [each.repeat(3, axis=2) if each.shape[2] == 1 and not bands else each for each in samples]
    kinds = Counter((each.dtype.name, each.shape[2]) for each in found if len(each))
    if not kinds:
        return None
    kind = max(kinds, key=lambda each: (each[0] != "uint8", kinds[each], each))
    found = [each for each in found if len(each) and (each.dtype.name, each.shape[2]) == kind]
    step = -(-sum(map(len, found)) // _MOST_SQUARES)
    rare = 2 * kind[1]  # each sample ends in its extremes
    thinned = [part for each in found for part in (each[:-rare:step], each[-rare:])]
    return scale_of(np.concatenate(thinned), **options)


def scale_of(
    sample: NDArray[Any],
    *,
    bit_depth: int | None = None,
    value_range: Range | None = None,
    stretch: bool = False,
    bands: bool = False,
) -> Scale:
    """The scale for (n, 4, channels) squares of neighbours. With `stretch`, grey fills all 256 levels."""
    dtype, count = sample.dtype, sample.shape[2]
    given = given_range(dtype, bit_depth, value_range)
    if has_bands(count, bands):
        ranges = tuple(given or _widened(robust_range(sample[..., band])) for band in range(count))
        return Scale(dtype.name, ranges, None, projection(eight_bits(sample, ranges)), composite(count))
    if given:
        return Scale(dtype.name, (given,))
    grey = is_grey(sample)
    each = [robust_range(sample[..., channel]) for channel in range(1 if grey else 3)]
    found = min(low for low, _ in each), max(high for _, high in each)
    shown = customary_range(dtype, found) or _widened(found)
    used = stretched_range(sample[..., 0], found) if stretch and grey and found[0] < found[1] else shown
    return Scale(dtype.name, (used,), None if shown == used else shown)


def has_bands(channels: int, bands: bool) -> bool:
    """Whether so many channels are neither grey nor colour."""
    return channels != 1 and (bands or channels != 3)


def given_range(dtype: np.dtype[Any], bit_depth: int | None, value_range: Range | None) -> Range | None:
    """What the user's settings make black and white. A range meant for deep images spares 8-bit ones."""
    if value_range and (dtype != np.uint8 or 1 < value_range[1] <= 255):
        return value_range
    return (0.0, 2.0**bit_depth - 1) if bit_depth and dtype.type is np.uint16 else None


def eight_bits(values: NDArray[Any], ranges: tuple[Range, ...]) -> Bytes3:
    """Scale and clip (rows, columns, channels). Under one range, there are three channels. NaN becomes 0."""
    count = values.shape[2] if len(ranges) > 1 else 3
    if values.dtype == np.uint8 and ranges == EIGHT_BITS.ranges and values.shape[2] == 3:
        return np.ascontiguousarray(values)
    scaled = np.empty((*values.shape[:2], count), np.uint8)
    if values.dtype == np.uint8 and len(ranges) == 1:
        _translate(np.ascontiguousarray(values).reshape(-1), _table(256, ranges[0]), scaled.reshape(-1))
        return scaled
    for piece in pieces(values):
        # NumPy is several times faster along rows than across a few channels.
        for channel in range(count):
            if channel < values.shape[2]:
                levels = _levels(values[(*piece, channel)], ranges[channel % len(ranges)])
            scaled[(*piece, channel)] = levels
    return scaled


def _levels(values: NDArray[Any], ends: Range) -> NDArray[Any]:
    if values.dtype.kind == "u" and values.itemsize <= 2 and values.size > 256**values.itemsize:
        return _table(256**values.itemsize, ends).take(values)
    low, high = ends
    levels = np.fmin(np.fmax(values, low, dtype=float), high) - low
    # Just over a half, so that whole numbers never land where a rounding error would choose their level.
    return np.asarray(levels / (high - low) * 255 + 0.5001, np.uint8)


@lru_cache(maxsize=64)
def _table(size: int, ends: Range) -> Bytes1:
    return _levels(np.arange(size), ends)


@rare_kernel
def _translate(values: Bytes1, table: Bytes1, rgb: Out[Bytes1]) -> None:
    """`values` has one channel or three."""
    if len(values) == len(rgb):
        for each in range(len(values)):
            rgb[each] = table[values[each]]
    else:
        for pixel in range(len(values)):
            level, place = table[values[pixel]], np.uint64(3 * pixel)
            rgb[place] = rgb[place + np.uint64(1)] = rgb[place + np.uint64(2)] = level


def _widened(ends: Range) -> Range:
    low, high = ends
    return ends if high > low else (low, low + max(abs(low), 1))


def _rows(given: Any, shape: tuple[int, int]) -> Any:
    numbers = np.array(given, float)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise ValueError
    return tuple(map(tuple, numbers.tolist()))
