"""k-means on the pixels."""

from ifsce.pipeline.methods._baselines import on_pixels
from ifsce.pipeline.stages import Method
from ifsce.settings import Settings


def declare(settings: Settings) -> Method:
    return on_pixels(settings, m=1.0)
