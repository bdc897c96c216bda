"""Any colour method, with one more stage that removes its speckle."""

from ifsce.pipeline.smoothing.stage import smooth
from ifsce.pipeline.stages import Method, Stage


def smoothed(method: Method, *, shared: bool = False) -> Method:
    """`shared` says that other images have the same classes, so their numbers and colours must stay."""
    parents = method.stages["picture"], method.units, method.final
    stage = Stage("smooth", smooth, parents, {"shared": shared})
    return Method(units=stage, final=stage)
