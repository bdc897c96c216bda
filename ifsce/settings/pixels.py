"""The settings that decide which of an image's pixels count, and what their values mean."""

from dataclasses import dataclass

from ifsce.settings import values
from ifsce.settings.declaration import setting
from ifsce.settings.values import auto_or, number, one_of, whole

MOST_CHANNELS = 512


@dataclass(frozen=True, kw_only=True)
class PixelSettings:
    ignore_color: tuple[int, ...] | None = setting(
        None,
        values.color,
        "COLOR",
        "leave out pixels of this colour, such as white or '#00b140'",
        refits=True,
    )
    ignore_tolerance: float = setting(
        20.0,
        number(0, 442),
        "NUMBER",
        "the RGB distance within which a colour is ignored",
        advanced=True,
        refits=True,
    )
    bit_depth: int | None = setting(
        None,
        auto_or(whole(6, 16)),
        "N|auto",
        "the bits that 16-bit images use (default: auto)",
        advanced=True,
        refits=True,
    )
    range: tuple[float, float] | None = setting(
        None,
        auto_or(values.interval),
        "LO,HI|auto",
        "the values that are black and white in a deep image (default: auto)",
        refits=True,
    )
    channels: tuple[int | str, ...] | None = setting(
        None,
        values.channels,
        "1,3",
        "the channels to use, by number from 1 or by name (default: all but alpha)",
        refits=True,
    )
    light: str | None = setting(
        None,
        auto_or(one_of("fixed", "follow")),
        "auto|fixed|follow",
        "whether uneven or changing light is taken out (default: auto, on clear evidence)",
        refits=True,
    )
    crop: tuple[int, ...] | None = setting(
        None, values.margins, "TOP,LEFT,BOTTOM,RIGHT", "margins to leave out, in pixels", refits=True
    )
