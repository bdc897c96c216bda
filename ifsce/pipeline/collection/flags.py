"""Why an image's result under a palette is in doubt."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ifsce.pipeline.collection.stages import CLASSIFIED
from ifsce.pipeline.stages import Method, Stage

UNEXPLAINED = 0.05
"""An image is flagged if no class explains more than this share of its pixels."""


class Flag(NamedTuple):
    unexplained: float | None = None
    reason: str = ""


def flag(method: Method, record: Callable[[Stage], Any]) -> Flag:
    """For one image, whose records `record` gives. A method without a palette flags nothing."""
    if CLASSIFIED not in method.stages:
        return Flag()
    share = record(method.stages[CLASSIFIED]).unexplained.item()
    return Flag(share, f"The classes do not explain {share:.0%} of its pixels." * (share > UNEXPLAINED))
