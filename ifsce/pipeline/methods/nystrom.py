"""Spectral clustering with a Gaussian kernel, from sampled landmarks."""

from ifsce.pipeline.baselines.gaussian import spectral
from ifsce.pipeline.methods._baselines import gaussian_stage, on_points
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings


def declare(settings: Settings) -> Method:
    return on_points(settings, spectral, gaussian_stage(settings, [1.0]), seed=settings.seed)
