"""One image's pictures, as the page reads them.

Labels and confidence travel as numbers, not as colours. So the page can paint them in any palette and tell
what lies under the pointer, and renaming or recolouring a class outdates no picture.
"""

import io
import math
from base64 import b64encode
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from imagecodecs import deflate_encode
from numpy.typing import NDArray
from PIL import Image

from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.result import Result

_VIEW_SIDE, _TILE_SIDE = 1200, 320
_CONFIDENCE_STEPS = 20
_BACKDROP = 230  # the grey that stands for transparent pixels


class Pictures(NamedTuple):
    """Both are plain JSON. The gallery reads only tiles, which are a tenth of the bytes."""

    tile: dict[str, Any]
    view: dict[str, Any]


def draw(original: Picture, result: Result) -> Pictures:
    """`original` is the image without the run's mask, so that users see what was left out."""
    rgb = original.rgb
    if not original.keep.all():
        rgb = np.where(original.keep[..., None], rgb, np.uint8(_BACKDROP))
    step = math.ceil(max(rgb.shape[:2]) / _VIEW_SIDE)
    photo = Image.fromarray(rgb).reduce(step)
    further = math.ceil(max(photo.size) / _TILE_SIDE)
    colors = result.colors.tobytes().hex()
    large, small = (result.at(partial(_thinned, step=each)) for each in (step, step * further))
    confidence = large.confidence * _CONFIDENCE_STEPS + 0.5
    tile = {
        "photo": _jpeg(photo.reduce(further)),
        "labels": _grid(small.labels),
        "colors": colors,
    }
    view = {
        "photo": _jpeg(photo),
        "labels": _grid(large.labels),
        "colors": colors,
        "pixels": result.pixels.tolist(),
        "confidence": _grid(confidence.astype(np.uint8)),
        "steps": _CONFIDENCE_STEPS,
        "sample": tile["labels"],  # the final labels at the very pixels that the members show
        "members": [
            {"pair": pair, "labels": _grid(labels)} for pair, labels in getattr(small, "members", {}).items()
        ],
    }
    return Pictures(tile, view)


def _thinned(values: NDArray[Any], step: int) -> NDArray[Any]:
    """The middle value of each block that `Image.reduce` would average."""
    for axis, size in enumerate(values.shape if step > 1 else ()):
        values = values.take(np.arange(0, size, step) + step // 2, axis, mode="clip")
    return values


def _grid(values: NDArray[Any]) -> dict[str, Any]:
    """Rows of one or two bytes a value, little-endian, in zlib's format."""
    plain = np.ascontiguousarray(values, "u1" if values.itemsize == 1 else "<u2")
    height, width = values.shape
    data = deflate_encode(plain.tobytes(), level=1)
    return {"width": width, "height": height, "data": b64encode(data).decode()}


def _jpeg(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return b64encode(file.getvalue()).decode()
