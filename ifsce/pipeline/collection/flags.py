"""Why an image's result under a palette is in doubt."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from ifsce.pipeline.collection.empty_frames import Tones, emptiness
from ifsce.pipeline.collection.model import model_of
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
    found = record(stage := method.stages[CLASSIFIED])
    share = found.unexplained.item()
    if found.tones.size and (word := emptiness(Tones(*found.tones), *_levels(stage.options["model"]))):
        return Flag(share, f"The frame is {word}.")
    return Flag(share, f"The classes do not explain {share:.0%} of its pixels." * (share > UNEXPLAINED))


@lru_cache(maxsize=4)
def _levels(model: str) -> tuple[float, float]:
    """Of the darkest class and the brightest, each in its brightest channel."""
    levels = model_of(model).colors.max(axis=1)
    return levels.min(), levels.max()
