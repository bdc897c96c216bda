"""One module per method, named after it, with `declare(settings) -> Method`."""

from functools import lru_cache
from importlib import import_module

from ifsce.pipeline.stages import Method
from ifsce.settings import Settings


@lru_cache(maxsize=32)
def method_for(settings: Settings) -> Method:
    """The stages that these settings ask for."""
    method: Method = import_module(f"{__name__}.{settings.method.replace('-', '_')}").declare(settings)
    return method
