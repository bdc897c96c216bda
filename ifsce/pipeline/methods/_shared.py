"""What methods of different families declare alike."""

from ifsce.errors import UsageError
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.pixels.scale import EIGHT_BITS, Scale, scale_options
from ifsce.pipeline.stages import Stage
from ifsce.pipeline.units.histogram import MAX_CLASSES
from ifsce.settings import Settings


def picture_stage(settings: Settings, scale: Scale | None = None, light: str | None = None) -> Stage:
    """The root of every method. Options that change nothing stay out of its key.

    `scale` is one that several images share, and `light` takes the place of the setting.
    """
    options = scale_options(settings)
    if scale is not None and (options.pop("stretch", False) or scale != EIGHT_BITS):
        options["scale"] = scale
    light = light or settings.light or ("auto" if settings.method == "ifsce" else "fixed")
    if light != "fixed":
        options["light"] = light
    if applied := {name: value for name in ("channels", "crop") if (value := getattr(settings, name))}:
        options["read_with"] = applied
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
