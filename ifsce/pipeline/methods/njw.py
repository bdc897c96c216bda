"""The spectral clustering of Ng, Jordan and Weiss: a Gaussian kernel, exact eigenvectors and k-means."""

from ifsce.pipeline.baselines.gaussian import exact_spectral
from ifsce.pipeline.methods._baselines import on_points, points_stage
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings


def declare(settings: Settings) -> Method:
    return on_points(
        settings, exact_spectral, points_stage(settings), sigma=settings.sigma, seed=settings.seed
    )
