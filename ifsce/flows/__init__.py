"""Runs over collections. `segment_collection` is an ordinary Prefect flow, for users' own deployments."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ifsce.flows.collection import segment_collection

__all__ = ["segment_collection"]


def __getattr__(name: str) -> Any:
    # Workers import this package, and must not pay for Prefect.
    if name not in __all__:
        raise AttributeError(f"module 'ifsce.flows' has no attribute {name!r}")
    from ifsce.flows import collection

    return getattr(collection, name)
