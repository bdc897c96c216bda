"""Segment large image collections by colour, with no training labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ifsce.errors import IfsceError, ImageError, StoreError, UsageError

if TYPE_CHECKING:
    from ifsce.flows.launch import run
    from ifsce.flows.reading_back.open_run import Run, open_run
    from ifsce.pipeline.result import Result
    from ifsce.pipeline.segment import segment
    from ifsce.storage.inputs.images import read_image

__version__ = "0.1.0"
__all__ = [
    "IfsceError",
    "ImageError",
    "Result",
    "Run",
    "StoreError",
    "UsageError",
    "open_run",
    "read_image",
    "run",
    "segment",
]

# Loaded on first use, so that `ifsce --help` and `segment` pay only for the libraries that they need.
_HOMES = {
    "Result": "pipeline.result",
    "Run": "flows.reading_back.open_run",
    "open_run": "flows.reading_back.open_run",
    "read_image": "storage.inputs.images",
    "run": "flows.launch",
    "segment": "pipeline.segment",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ifsce' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"ifsce.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
