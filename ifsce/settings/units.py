"""Lengths and areas as people type them: `0.5um`, `0,5 mm`, `300 DPI`, `2 mm²`."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

PIXEL = "px"
METRES = {"um": 1e-6, "mm": 1e-3, "m": 1.0}
"""The units that the tables use, besides `px`."""

# Each unit that may be typed, as a unit of the tables and a multiple of it.
_SPELLINGS = {
    r"nm|nanomet(?:er|re)s?": ("um", 1e-3),
    r"[uμ]m?|microns?|micromet(?:er|re)s?": ("um", 1.0),
    r"mm|millimet(?:er|re)s?": ("mm", 1.0),
    r"cm|centimet(?:er|re)s?": ("mm", 10.0),
    r"in|inch(?:es)?": ("mm", 25.4),
    r"m|met(?:er|re)s?": ("m", 1.0),
    r"ft|foot|feet": ("m", 0.3048),
    r"km|kilomet(?:er|re)s?": ("m", 1e3),
}
_NUMBER = r"((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)"
_PIXELS = r"(?:px|pix|pixels?)"
_PER = r" ?(?:/|per ) ?"
_SIZE = re.compile(rf"(?:{_NUMBER} ?([^\W\d]*?) ?[x*\N{{MULTIPLICATION SIGN}}] ?)?{_NUMBER} ?(.+)")
_SIZE_FORMS = "auto, px, or a size with its unit, such as 0.5um, 2mm, 0.2x0.3mm or 300dpi"
_AREA_FORMS = "a number of pixels, or an area such as 2mm2"
_TINY, _HUGE = 1e-12, 1e15


class PixelSize(NamedTuple):
    width: float
    height: float
    unit: str

    def __str__(self) -> str:
        if self.unit == PIXEL:
            return PIXEL
        return "x".join(f"{side:.15g}" for side in dict.fromkeys([self.width, self.height])) + self.unit


class Area(NamedTuple):
    size: float
    unit: str  # of length; `size` is in its square

    def __str__(self) -> str:
        return f"{self.size:.15g}{'' if self.unit == PIXEL else f'{self.unit}2'}"


def pixel_size(value: Any) -> PixelSize:
    """One side or width x height, as a length, as pixels to a length, or as dpi."""
    text = _plain(value)
    if re.fullmatch(rf"(?:1 ?)?{_PIXELS}", text):
        return PixelSize(1.0, 1.0, PIXEL)
    if not (parts := _SIZE.fullmatch(text)):
        raise ValueError(_SIZE_FORMS)
    first, first_unit, second, unit = parts.groups()
    width, height = _side(first or second, first_unit or unit), _side(second, unit)
    return PixelSize(width[0] * (METRES[width[1]] / METRES[height[1]]), *height)


def _side(number: str, spelling: str) -> tuple[float, str]:
    if density := re.fullmatch(rf"[dp]pi|{_PIXELS}{_PER}(.+)", spelling):
        unit, multiple = _unit(density[1] or "in", _SIZE_FORMS)
        side = multiple / (_number(number, is_count=True) or math.inf)
    else:
        unit, multiple = _unit(re.sub(rf"{_PER}{_PIXELS}$", "", spelling).replace("mpp", "um"), _SIZE_FORMS)
        side = multiple * _number(number)
    if not _TINY < side < _HUGE:
        raise ValueError(_SIZE_FORMS)
    return side, unit


def area(value: Any) -> Area:
    parts = re.fullmatch(rf"{_NUMBER} ?(.*)", _plain(value))
    if not parts or _number(parts[1]) > _HUGE:
        raise ValueError(_AREA_FORMS)
    if re.fullmatch(rf"(?:{_PIXELS}\^?2?)?", parts[2]):
        return Area(math.ceil(_number(parts[1], is_count=isinstance(value, str))), PIXEL)
    if not (square := re.fullmatch(r"sq(?:uare|\.)? ?(.+)|(.+?) ?(?:\^|\*\*)?2", parts[2])):
        raise ValueError(_AREA_FORMS)
    unit, multiple = _unit(square[1] or square[2], _AREA_FORMS)
    return Area(_number(parts[1]) * multiple**2, unit)


def stated_size(metres: Sequence[float] | None, is_map: bool) -> PixelSize:
    """From a file's own pixel size, down and across. All microscopes share a unit, and so do all maps."""
    if not metres:
        return PixelSize(1.0, 1.0, PIXEL)
    unit = "m" if is_map else "um"
    return PixelSize(metres[1] / METRES[unit], metres[0] / METRES[unit], unit)


def _plain(value: Any) -> str:
    """NFKC makes one letter of the micro sign and mu, and a 2 of ²."""
    return " ".join(normalize("NFKC", str(value)).lower().split())


def _number(text: str, is_count: bool = False) -> float:
    """A comma is a decimal point, unless it may part thousands. In a count of pixels, so may a point."""
    if re.fullmatch(rf"[1-9]\d{{0,2}}{'[.,]' if is_count else ','}\d{{3}}", text):
        whole, rest = text[:-4], text[-3:]
        raise ValueError(f"written so that it has one meaning, with {whole}{rest} or {whole}.{rest}0")
    return float(text.replace(",", "."))


def _unit(spelling: str, forms: str) -> tuple[str, float]:
    for pattern, unit in _SPELLINGS.items():
        if re.fullmatch(pattern, spelling):
            return unit
    raise ValueError(forms)
