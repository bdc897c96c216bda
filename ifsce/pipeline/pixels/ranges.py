"""Which values are black and white."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Doubles1
from ifsce.settings.depth import DEPTHS

Range = tuple[float, float]

_TAIL = 0.005
# Rare objects may widen the range to this many times the grain. Beyond that they would stand out no better,
# and all else would lose its levels.
_GRAINS = 128
# Resampling leaves floats a little outside their range.
_OVERSHOOT = 0.1
_LEAST_SHARE = 1 / 8


def robust_range(squares: NDArray[Any]) -> Range:
    """The range of (n, 4) squares of neighbours, less stray pixels. It follows any gain and offset.

    It holds the bulk of the values, and any rare object that fills a square. A lone pixel counts only
    if it is within half a range of those.
    """
    corners = np.array(squares.T, float, order="C")
    values = np.sort(corners, axis=None)
    tail = int(_TAIL * len(values))
    low, high = values[tail], values[-1 - tail]
    darkest, brightest = corners.max(axis=0).min(), corners.min(axis=0).max()
    reach = np.inf
    if high > low:
        reach = (high - low) / 2
    if max(low - darkest, brightest - high) > reach:
        reach = max(reach, _GRAINS * _grain(values) - (high - low))
    low, high = np.clip(darkest, low - reach, low), np.clip(brightest, high, high + reach)
    # Just over a half, so that no whole number lies on the fence, where rounding would decide.
    fence = 0.5001 * (high - low) or np.inf
    first, last = values.searchsorted(low - fence), values.searchsorted(high + fence, "right") - 1
    return float(min(low, values[first])), float(max(high, values[last]))


def _grain(values: Doubles1) -> float:
    """The noise of sorted values: the span of their densest quarter, or else their smallest step."""
    quarter, steps = len(values) // 4, np.diff(values)
    return float(max((values[quarter:] - values[:-quarter]).min(), steps[steps > 0].min()))


def stretched_range(squares: NDArray[Any], found: Range) -> Range:
    """The range found, unless the squares are only noise, which then keeps to a few levels.

    Noise is bell-shaped, so its range is about eight deviations, and neighbours say nothing of each other.
    """
    low, high = found
    corners = (np.array(squares.T, float, order="C").clip(low, high) - low) / (high - low)
    variance = corners.var()
    correlation = (4 * corners.mean(axis=0).var() - variance) / (3 * variance)
    if abs(correlation) > 0.05 or not 5 < variance**-0.5 < 12:
        return found
    return low - 8 * (high - low), high + 8 * (high - low)


def customary_range(dtype: np.dtype[Any], found: Range) -> Range | None:
    """From 0 to the white that such values usually have, unless that would leave them few levels.

    White is 1 for fractions, and else the top of the fewest bits that hold the values.
    """
    low, high = found
    if dtype.kind == "b":
        return 0.0, 1.0
    if dtype.kind != "f" and dtype.name != "uint16" and low >= 0 and high <= 255:
        return 0.0, 255.0
    slack = _OVERSHOOT * (dtype.kind == "f")
    for white in [1] * (dtype.kind == "f") + [2**bits - 1 for bits in DEPTHS]:
        if high <= white * (1 + slack):
            is_spread = high == low or high - low >= _LEAST_SHARE * white
            return (0.0, float(white)) if is_spread and low >= -slack * white else None
    return None
