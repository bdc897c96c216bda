"""The objects of one array of labels, for `Result.objects`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from ifsce.errors import ImageError
from ifsce.pipeline.measures.calibration import Calibration
from ifsce.pipeline.measures.frames import Frame
from ifsce.pipeline.measures.objects import Ruler, as_table, class_labels, in_reading_order
from ifsce.pipeline.measures.pieces import number_pieces, sum_pieces
from ifsce.pipeline.pixels.picture import picture
from ifsce.settings.declaration import parse_fields
from ifsce.settings.measures import MeasureSettings

if TYPE_CHECKING:
    from pandas import DataFrame


def measure_objects(
    labels: NDArray[Any], k: int, options: Mapping[str, Any], image: ArrayLike | None
) -> DataFrame:
    """The columns of `objects.csv` but `path` and `zone`, and with no image, but `color` too."""
    import pandas as pd

    parse_fields(settings := MeasureSettings(**options))
    names = [f"class {label}" for label in range(1, k + 1)]
    rgb = None if image is None else picture(image).shown
    if rgb is not None and rgb.shape[:2] != labels.shape:
        raise ImageError(f"The image has shape {rgb.shape[:2]}, but the labels have {labels.shape}.")
    frame, calibration = Frame(0, 0, *labels.shape), Calibration.of(settings.given_size)
    ids = number_pieces(labels, class_labels(settings.objects or (), names), settings.split)
    found = Ruler(calibration, frame, settings.least_area).measure(sum_pieces(ids, labels, frame, frame, rgb))
    table = pd.DataFrame(as_table(in_reading_order([found]), 1, names, (), calibration.unit))
    table = table.astype(dict.fromkeys(["name", "unit", "color"], "string[python]"))
    return table.drop(columns=["zone", *["color"] * (rgb is None)])
