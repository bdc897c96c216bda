"""IFSCE as published: the interval fuzzy spectral clustering ensemble."""

from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.methods._spectral import fitting_options, members_stage
from ifsce.pipeline.paper.ensemble import ensemble
from ifsce.pipeline.paper.memberships import memberships
from ifsce.pipeline.pixels.color import USUAL_JND
from ifsce.pipeline.stages import Method, Stage
from ifsce.pipeline.units.histogram import histogram
from ifsce.settings import Settings


def declare(settings: Settings) -> Method:
    seed = {"seed": settings.seed}
    fitting = fitting_options(settings) | {"space": settings.space or "rgb"}

    pixels = picture_stage(settings)
    bins = Stage("histogram", histogram, (pixels,), {"threshold": settings.threshold or USUAL_JND})
    fits = Stage("memberships", memberships, (bins,), fitting | seed)
    partitions = members_stage(settings, bins, fits)
    return Method(units=bins, final=Stage("ensemble", ensemble, (bins, fits, partitions), seed))
