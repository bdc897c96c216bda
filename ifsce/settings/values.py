"""Parsers for the values of settings.

Each takes what a user gives, whether text from the command line or a value from Python or TOML, and returns
one canonical form, so that equal settings make equal stage keys. A bad value raises ValueError with the
words that complete "... must be".
"""

import math
import os
import re
from collections.abc import Callable, Iterable
from typing import Any, SupportsInt

Parser = Callable[[Any], Any]


def _finite(value: Any) -> float:
    """The value as a float, or NaN, which fails every range check."""
    try:
        parsed = float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan
    return parsed if math.isfinite(parsed) and not isinstance(value, bool) else math.nan


def whole(low: int, high: int) -> Parser:
    def parse(value: Any) -> int:
        parsed = _finite(value)
        if not (low <= parsed <= high and parsed.is_integer()):
            raise ValueError(f"a whole number from {low} to {high}")
        return int(parsed)

    return parse


def number(low: float, high: float) -> Parser:
    def parse(value: Any) -> float:
        if not low <= (parsed := _finite(value)) <= high:
            raise ValueError(f"a number from {low:g} to {high:g}")
        return parsed

    return parse


def one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if (word := str(value).strip().lower()) not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return word

    return parse


def auto_or(parser: Parser) -> Parser:
    """`auto` becomes None."""

    def parse(value: Any) -> Any:
        if isinstance(value, str) and value.strip().lower() == "auto":
            return None
        try:
            return parser(value)
        except ValueError as error:
            raise ValueError(f"auto or {error}") from None

    return parse


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def location(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError("a path or an address")
    return os.fsdecode(value)


def _numbers(value: Any) -> list[float]:
    items = value.replace(",", " ").split() if isinstance(value, str) else value
    return [_finite(item) for item in items] if hasattr(items, "__iter__") else []


def interval(value: Any) -> tuple[float, float]:
    ends = _numbers(value)
    if not (len(ends) == 2 and 0 < ends[1] - ends[0] < math.inf):
        raise ValueError("two numbers, the lower first, such as 100,4095")
    return ends[0], ends[1]


def margins(value: Any) -> tuple[int, ...] | None:
    """Four margins, or None if all are zero."""
    widths = _numbers(value)
    if not (len(widths) == 4 and all(0 <= width < 2**31 and width.is_integer() for width in widths)):
        raise ValueError("four whole numbers of pixels, for the top, left, bottom and right: say 0,0,60,0")
    return tuple(map(int, widths)) if any(widths) else None


def channels(value: Any) -> tuple[int | str, ...]:
    """Numbers from 1 and names, in the order given. A name may hold spaces."""
    if isinstance(value, str):
        value = value.replace(",", " ").split() if re.fullmatch(r"[\d\s,]+", value) else value.split(",")
    words = [str(item).strip() for item in (value if hasattr(value, "__iter__") else [value])]
    parsed = tuple(int(word) if re.fullmatch(r"-?\d{1,9}", word) else word for word in words)
    is_sound = all(each >= 1 if isinstance(each, int) else each for each in parsed)
    if not (parsed and is_sound and len(set(parsed)) == len(parsed)):
        raise ValueError("different numbers from 1, or names, such as 1,3 or DAPI,GFP")
    return parsed


def fuzzifiers(value: Any) -> tuple[float, ...]:
    parsed = set(_numbers(value))
    if not (2 <= len(parsed) <= 32 and all(1.01 <= m <= 100 for m in parsed)):
        raise ValueError("2 to 32 different numbers from 1.01 to 100")
    return tuple(sorted(parsed))


def hex_color(rgb: Iterable[SupportsInt]) -> str:
    """Three values from 0 to 255 as `#rrggbb`."""
    return f"#{bytes(map(int, rgb)).hex()}"


def color(value: Any) -> tuple[int, ...]:
    """`#rrggbb`, `#rgb`, a CSS name, `r,g,b` or three numbers, as three values from 0 to 255."""
    from PIL import ImageColor

    try:
        if isinstance(value, str):
            text = value.strip()
            if re.fullmatch(r"[0-9a-fA-F]{6}", text):
                text = f"#{text}"
            value = re.split(r"\s*,\s*|\s+", text) if text[:1].isdigit() else ImageColor.getrgb(text)
        red, green, blue = map(whole(0, 255), value)
        if max(red, green, blue) == 1 and any(isinstance(part, float) for part in value):
            raise ValueError  # (1.0, 1.0, 1.0) is meant as white, and would be read as black
    except TypeError, ValueError:
        raise ValueError("a colour such as white, #00b140 or 0,177,64") from None
    return red, green, blue
