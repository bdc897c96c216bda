"""What `ifsce` and `ifsce-paper` declare alike."""

from typing import Any

from ifsce.pipeline.methods._shared import checked_k
from ifsce.pipeline.paper.members import members
from ifsce.pipeline.paper.nystrom import nystrom
from ifsce.pipeline.stages import Stage
from ifsce.settings import Settings


def fitting_options(settings: Settings) -> dict[str, Any]:
    """With a given k, `max_k` stays out of the key."""
    return {
        "k": checked_k(settings),
        "max_k": None if settings.k else settings.max_k,
        "fuzzifiers": settings.fuzzifiers,
    }


def members_stage(settings: Settings, bins: Stage, fits: Stage) -> Stage:
    """The Nyström blocks of the best pairs, and from them the members."""
    choosing = {"best_pairs": settings.best_pairs, "landmarks": settings.landmarks}
    blocks = Stage("nystrom", nystrom, (bins, fits), choosing)
    return Stage("members", members, (bins, fits, blocks), {"seed": settings.seed})
