"""What methods of different families declare alike."""

from typing import Any

from ifsce.errors import UsageError
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.stages import Stage
from ifsce.pipeline.units.histogram import MAX_CLASSES
from ifsce.settings import Settings


def picture_stage(settings: Settings) -> Stage:
    """The root of every method. A tolerance with no colour to ignore stays out of its key."""
    options: dict[str, Any] = {"bit_depth": settings.bit_depth}
    if settings.ignore_color is not None:
        options |= {"ignore_color": settings.ignore_color, "ignore_tolerance": settings.ignore_tolerance}
    return Stage("picture", picture, (), options)


def checked_k(settings: Settings) -> int | None:
    """k, provided that a colour histogram has room for it."""
    if settings.k is not None and settings.k > MAX_CLASSES:
        raise UsageError(
            f"k must be at most {MAX_CLASSES} for the method {settings.method}, not {settings.k}."
        )
    return settings.k
