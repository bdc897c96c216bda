"""One module per method, named after it, with `declare(settings) -> Method`."""

from dataclasses import replace
from functools import lru_cache
from importlib import import_module

from ifsce.errors import UsageError
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.collection.stages import classified, recolored
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.methods._smoothed import smoothed, smoothed_under
from ifsce.pipeline.smoothing.speckle import MARGIN
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings


@lru_cache(maxsize=32)
def method_for(settings: Settings, palette: Palette | None = None) -> Method:
    """The stages that find classes as these settings ask, or else those that apply a palette's."""
    if settings.detail is not None and settings.method != "regions":
        raise UsageError(f"detail is for the method regions only; give k for the method {settings.method}.")
    if palette is None:
        method: Method = import_module(f"{__name__}.{settings.method.replace('-', '_')}").declare(settings)
        return smoothed(method) if settings.smooth else method
    settings = replace(settings, bit_depth=settings.bit_depth or palette.bit_depth)
    follow = (settings.light or palette.light) == "follow"
    falloff = settings.light or (palette.falloff if follow else "fixed")
    method = classified(picture_stage(settings, palette.scale, falloff), palette, follow=follow)
    return recolored(smoothed_under(method, palette) if settings.smooth else method, palette)


def margin_of(settings: Settings, palette: Palette) -> tuple[int, int]:
    """A window with this margin, which starts on a multiple of this grid, gets the whole image's labels."""
    return palette.model.margin + MARGIN * settings.smooth, palette.model.grid
