"""The consensus of Nyström spectral clustering under several widths of the kernel."""

from ifsce.pipeline.baselines.gaussian import spectral
from ifsce.pipeline.methods._baselines import gaussian_stage, on_points
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings

# Multiples of sigma. A tie goes to the earliest.
_SCALES = (1.0, 0.7, 1.4, 0.5, 2.0)


def declare(settings: Settings) -> Method:
    return on_points(settings, spectral, gaussian_stage(settings, _SCALES), seed=settings.seed)
