"""The consensus of interval type-2 fuzzy c-means under the best pairs of fuzzifiers."""

from ifsce.pipeline.baselines.fits import strongest
from ifsce.pipeline.methods._baselines import interval_stage, on_points
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings


def declare(settings: Settings) -> Method:
    return on_points(settings, strongest, interval_stage(settings), most=None)
