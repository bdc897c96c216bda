"""IFSCE as published: the interval fuzzy spectral clustering ensemble."""

from ifsce.errors import UsageError
from ifsce.pipeline.ensemble import ensemble
from ifsce.pipeline.histogram import MAX_CLASSES, histogram
from ifsce.pipeline.members import members
from ifsce.pipeline.memberships import memberships
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.nystrom import nystrom
from ifsce.pipeline.stages import Method, Stage
from ifsce.settings import Settings

THRESHOLD = 2400.0
SPACE = "rgb"


def declare(settings: Settings) -> Method:
    if settings.k is not None and settings.k > MAX_CLASSES:
        raise UsageError(
            f"k must be at most {MAX_CLASSES} for the method {settings.method}, not {settings.k}."
        )
    seed = {"seed": settings.seed}
    fitting = {
        "k": settings.k,
        "max_k": None if settings.k else settings.max_k,
        "space": settings.space or SPACE,
        "fuzzifiers": settings.fuzzifiers,
    }
    choosing = {"best_pairs": settings.best_pairs, "landmarks": settings.landmarks}

    pixels = picture_stage(settings)
    bins = Stage("histogram", histogram, (pixels,), {"threshold": settings.threshold or THRESHOLD})
    fits = Stage("memberships", memberships, (bins,), fitting | seed)
    blocks = Stage("nystrom", nystrom, (bins, fits), choosing)
    partitions = Stage("members", members, (bins, fits, blocks), seed)
    return Method(units=bins, final=Stage("ensemble", ensemble, (bins, fits, partitions), seed))
