"""Connected regions that follow objects, in place of colour classes."""

import hashlib

from ifsce.errors import UsageError
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.regions.cut import cut
from ifsce.pipeline.regions.hierarchy import hierarchy
from ifsce.pipeline.regions.network import WEIGHTS
from ifsce.pipeline.regions.superpixels import superpixels
from ifsce.pipeline.stages import Method, Stage
from ifsce.settings import Settings

DETAIL = 0.5


def declare(settings: Settings) -> Method:
    if settings.k is not None and settings.detail is not None:
        raise UsageError("k and detail both choose the number of regions; give only one of them.")
    if settings.smooth:
        raise UsageError("smooth is for the colour methods; leave it out, since regions have no speckle.")
    detail = DETAIL if settings.k is None and settings.detail is None else settings.detail
    weights = hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:16]

    pixels = picture_stage(settings)
    units = Stage("histogram", superpixels, (pixels,), {})
    merges = Stage("hierarchy", hierarchy, (pixels, units), {"weights": weights})
    return Method(units, Stage("regions", cut, (units, merges), {"k": settings.k, "detail": detail}))
