"""One image's pictures, as the page reads them.

Labels and confidence travel as numbers, not as colours. So the page can paint them in any palette and tell
what lies under the pointer, and renaming or recolouring a class outdates no picture.
"""

import io
import math
from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np
from imagecodecs import deflate_encode
from numpy.typing import NDArray
from PIL import Image

from ifsce.report.layers import Layers, Patch, Subject, any_in_block, thinned

_VIEW_SIDE, _TILE_SIDE = 1200, 320
_CONFIDENCE_STEPS = 20


class Pictures(NamedTuple):
    """Both are plain JSON. The gallery reads only tiles, which are a tenth of the bytes."""

    tile: dict[str, Any]
    view: dict[str, Any]


def draw(subject: Subject) -> Pictures:
    rows, columns = subject.shape
    whole = Patch(0, 0, rows, columns, math.ceil(max(rows, columns) / _VIEW_SIDE))
    large = subject.layers(whole)
    further = math.ceil(max(large.labels.shape) / _TILE_SIDE)
    small = Layers(np.asarray(Image.fromarray(large.photo).reduce(further)), thinned(large.labels, further))
    if large.zoning is not None:
        small = small._replace(zoning=any_in_block(large.zoning, further))
    members = subject.members(lambda values: thinned(thinned(values, whole.step), further))
    tile = sheet(small, whole._replace(step=whole.step * further))
    both = {"colors": subject.colors.tobytes().hex(), "zones": subject.zones}
    view = {
        "pixels": subject.pixels,
        "sample": tile["labels"],  # the final labels at the very pixels that the members show
        "members": [{"pair": pair, "labels": grid(labels)} for pair, labels in members.items()],
    }
    return Pictures(tile | both, sheet(large, whole) | both | view)


def sheet(layers: Layers, patch: Patch, *, lossless: bool = False) -> dict[str, Any]:
    """The layers of a patch, and where they lie."""
    grids = {name: values for name, values in layers._asdict().items() if values is not None}
    photo = _address(grids.pop("photo"), lossless)
    return placed(grids, patch) | {"photo": photo}


def placed(grids: dict[str, NDArray[Any]], patch: Patch) -> dict[str, Any]:
    """A sheet of grids alone. `confidence` is in 0..1, and the others hold whole numbers."""
    if "confidence" in grids:
        grids = grids | {"confidence": (grids["confidence"] * _CONFIDENCE_STEPS + 0.5).astype(np.uint8)}
    place = {"top": patch.top, "left": patch.left, "step": patch.step, "steps": _CONFIDENCE_STEPS}
    return place | {name: grid(values) for name, values in grids.items()}


def grid(values: NDArray[Any]) -> dict[str, Any]:
    """Rows of one, two or four bytes a value, little-endian, in zlib's format."""
    plain = np.ascontiguousarray(values, f"<u{min(values.itemsize, 4)}")
    height, width = values.shape
    data = deflate_encode(plain.tobytes(), level=1)
    return {"width": width, "height": height, "data": b64encode(data).decode()}


def _address(photo: NDArray[np.uint8], lossless: bool) -> str:
    file = io.BytesIO()
    kind, options = ("png", {"compress_level": 1}) if lossless else ("jpeg", {"quality": 80})
    Image.fromarray(photo).save(file, kind, **options)
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"
