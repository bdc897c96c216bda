"""Frames that are black, burnt out or blank. They stay out of a fit, and are flagged."""

import operator
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.collection.lighting import scattered
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.sampling import sample_values

_BLACK, _WHITE = 40, 239
_CONTRAST = 64  # a frame whose few pixels differ by more needs no closer look
_MOST_PIXELS = 2**21
# In pure noise, the darkest and the brightest square lie about 3.3 deviations apart.
_NOISE_RANGE, _ROUNDING = 4.5, 2
_FAR = 3  # times nearer to black, or to white, than the classes are


class Tones(NamedTuple):
    """Levels from 0 to 255, of whichever channel is the most extreme."""

    darkest: float
    """Of any square of 2 x 2 pixels, so that a small object counts and a dead pixel does not."""
    dark: float
    """That of all but a twentieth of the frame."""
    bright: float
    brightest: float
    is_blank: float
    """1 if the frame holds nothing but noise."""


def tones_of(picture: Picture) -> Tones:
    """The picture has a kept pixel."""
    few = np.sort(scattered(picture).T, kind="stable")  # which for bytes is by counting
    twentieth = few.shape[1] // 20
    lows, darks, brights, highs = few.take((0, twentieth, -1 - twentieth, -1), axis=1).T.tolist()
    dark, bright = min(darks), max(brights)
    step = 1 + int((picture.keep.size / _MOST_PIXELS) ** 0.5)
    if max(map(operator.sub, highs, lows, strict=True)) > _CONTRAST or not picture.keep[::step, ::step].any():
        return Tones(min(lows), dark, bright, max(highs), False)
    squares = sample_values(picture.rgb[::step, ::step], picture.keep[::step, ::step]).astype(float)
    darkest, brightest = squares.max(axis=1).min(axis=0), squares.min(axis=1).max(axis=0)
    # The mean gap between two normal numbers is 1.13 deviations.
    noise = np.abs(squares[:, 0] - squares[:, 3]).mean(axis=0) / 1.13
    is_blank = (brightest - darkest <= _ROUNDING + _NOISE_RANGE * noise).all()
    return Tones(darkest.min(), dark, bright, brightest.max(), bool(is_blank))


def emptiness(tones: Tones, darkest: float, brightest: float) -> str:
    """`black`, `burnt out`, `blank` or nothing, in a collection whose classes lie between these levels.

    A black frame may have a lamp or a time stamp, but only if no class is nearly as dark as the rest of it.
    """
    if tones.bright < min(_BLACK, darkest / _FAR) or tones.brightest < min(_BLACK, brightest / _FAR):
        return "black"
    if tones.dark > max(_WHITE, 255 - (255 - brightest) / _FAR):
        return "burnt out"
    if tones.darkest > max(_WHITE, 255 - (255 - darkest) / _FAR):
        return "burnt out"
    return "blank" if tones.is_blank else ""
