"""The default method."""

from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.methods.ifsce_paper import declare
from ifsce.pipeline.order_free import order_free_histogram
from ifsce.pipeline.stages import Stage
from ifsce.settings import Settings

__all__ = ["declare", "histogram_stage"]


def histogram_stage(settings: Settings) -> Stage:
    """The order-free histogram. It serves every k, space and seed."""
    options = {"threshold": settings.threshold}
    return Stage("histogram", order_free_histogram, (picture_stage(settings),), options)
