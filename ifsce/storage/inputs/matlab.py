"""Labels in MATLAB files, as research data sets keep them."""

from io import BytesIO
from typing import Any

import numpy as np

from ifsce.errors import ImageError
from ifsce.storage.inputs.decoding.raster import Pixels

SIGNATURE = b"MATLAB"


def label_arrays(data: bytes) -> list[Pixels]:
    """BSDS keeps a cell array of structs, each with a `Segmentation`; its benchmark, one of plain arrays."""
    from scipy.io import loadmat

    try:
        variables = loadmat(BytesIO(data))
    except NotImplementedError:
        raise ImageError("The file is in MATLAB's 7.3 format; save it again with -v7.") from None
    except Exception as error:  # as with images, bad bytes raise nearly any type of exception
        raise ImageError("The MATLAB file is damaged or cut short.") from error
    found = [
        each for name, value in variables.items() if not name.startswith("__") for each in _arrays(value)
    ]
    if not found:
        raise ImageError("The MATLAB file holds no array of whole numbers.")
    return found


def _arrays(value: Any) -> list[Pixels]:
    if not isinstance(value, np.ndarray):
        return []
    if "Segmentation" in (value.dtype.names or ()):
        value = value["Segmentation"]
    if value.dtype == object:
        return [array for cell in value.flat for array in _arrays(cell)]
    if value.ndim != 2 or value.size < 2 or value.dtype.kind not in "buif":
        return []
    if value.dtype.kind != "f":
        return [value]
    return [value.astype(np.int64)] if np.isfinite(value).all() and (value == value.round()).all() else []
