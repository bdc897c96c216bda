"""The default method: the paper's stages on an order-free histogram, started and judged by one energy."""

from ifsce.pipeline.energy.graph import graph
from ifsce.pipeline.energy.stages import guided_ensemble, guided_memberships
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.methods._spectral import fitting_options, members_stage
from ifsce.pipeline.stages import Method, Stage
from ifsce.pipeline.units.order_free import order_free_histogram
from ifsce.settings import Settings


def histogram_stage(settings: Settings) -> Stage:
    """The order-free histogram. It serves every k, space and seed."""
    options = {"threshold": settings.threshold}
    return Stage("histogram", order_free_histogram, (picture_stage(settings),), options)


def declare(settings: Settings) -> Method:
    common = {"binned": settings.threshold is not None, "seed": settings.seed}
    fitting = fitting_options(settings) | common

    bins = histogram_stage(settings)
    contacts = Stage("graph", graph, (bins,), {"space": settings.space}, cheap=True)
    fits = Stage("memberships", guided_memberships, (bins, contacts), fitting)
    partitions = members_stage(settings, bins, fits)
    return Method(
        units=bins, final=Stage("ensemble", guided_ensemble, (bins, contacts, fits, partitions), common)
    )
