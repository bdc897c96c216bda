"""One module per method, named after it, with `declare(settings) -> Method`."""

from dataclasses import replace
from functools import lru_cache
from importlib import import_module

from ifsce.errors import UsageError
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings


@lru_cache(maxsize=32)
def method_for(settings: Settings, palette: Palette | None = None) -> Method:
    """The stages that these settings ask for. A palette takes the place of all that follow the histogram."""
    if settings.detail is not None and settings.method != "regions":
        raise UsageError(f"detail is for the method regions only; give k for the method {settings.method}.")
    if palette:
        settings = replace(settings, bit_depth=settings.bit_depth or palette.bit_depth)
    method: Method = import_module(f"{__name__}.{settings.method.replace('-', '_')}").declare(settings)
    if palette:
        from ifsce.pipeline.collection.stages import classified, recolored

        method = classified(method.stages["histogram"], palette)
    if settings.smooth:
        from ifsce.pipeline.methods._smoothed import smoothed

        method = smoothed(method, shared=palette is not None)
    return recolored(method, palette) if palette else method
