"""One module per method, named after it, with `declare(settings) -> Method`."""

from functools import lru_cache
from importlib import import_module

from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings


@lru_cache(maxsize=32)
def method_for(settings: Settings, palette: Palette | None = None) -> Method:
    """The stages that these settings ask for. A palette takes the place of all that follow the histogram."""
    method: Method = import_module(f"{__name__}.{settings.method.replace('-', '_')}").declare(settings)
    if palette:
        from ifsce.pipeline.collection.stages import classified, recolored

        method = recolored(classified(method.stages["histogram"], palette), palette)
    return method
