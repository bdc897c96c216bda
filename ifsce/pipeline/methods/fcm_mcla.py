"""The consensus of fuzzy c-means under each fuzzifier, from different starts."""

from ifsce.pipeline.baselines.fits import plain_fits, strongest
from ifsce.pipeline.methods._baselines import on_points, points_stage
from ifsce.pipeline.stages import Method, Stage
from ifsce.settings import Settings


def declare(settings: Settings) -> Method:
    options = {"fuzzifiers": settings.fuzzifiers, "seed": settings.seed}
    fits = Stage("memberships", plain_fits, (points_stage(settings),), options)
    return on_points(settings, strongest, fits, most=None)
