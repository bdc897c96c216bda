"""Stages that several methods declare alike, and so share in the store."""

from typing import Any

from ifsce.pipeline.picture import picture
from ifsce.pipeline.stages import Stage
from ifsce.settings import Settings


def picture_stage(settings: Settings) -> Stage:
    """The root of every method. A tolerance with no colour to ignore stays out of its key."""
    options: dict[str, Any] = {"bit_depth": settings.bit_depth}
    if settings.ignore_color is not None:
        options |= {"ignore_color": settings.ignore_color, "ignore_tolerance": settings.ignore_tolerance}
    return Stage("picture", picture, (), options)
