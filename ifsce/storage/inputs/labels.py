"""Files whose pixels are labels and not colours: reference segmentations, and masks."""

from functools import reduce
from io import BytesIO
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.storage.inputs import formats
from ifsce.storage.inputs.decoding import png
from ifsce.storage.inputs.decoding.failures import explained
from ifsce.storage.inputs.decoding.orientation import upright
from ifsce.storage.inputs.decoding.raster import CHANNELS, Pixels, Raster
from ifsce.storage.inputs.decoding.srgb import with_full_alpha
from ifsce.storage.inputs.sources import Source, open_source
from ifsce.storage.inputs.sources.pictures import PictureSource

_MATLAB = b"MATLAB"
_FAINT = 64
_PNG_COLOR_TYPE = 25  # its place in the file
_ROWS_JUDGED, _MANY_COLORS = 64, 256


class _Samples(NamedTuple):
    color: Pixels  # upright (rows, columns, 1 or 3), with no profile applied
    hidden: NDArray[np.bool_] | None  # the pixels under half alpha, if there are any
    lossy: bool


def decode_labels(data: bytes, *, max_pixels: int) -> list[Pixels]:
    """One upright (rows, columns) array of whole numbers per annotator.

    An indexed image gives its indices, a grey one its values, and a coloured one 0xRRGGBB. Where a file
    without a palette is transparent, it gives -1.
    """
    if data.startswith(_MATLAB):
        return _matlab(data)
    samples, hidden, lossy = _samples(data, max_pixels)
    if lossy:
        name = formats.identify(data).name
        raise ImageError(f"The file is a lossy {name}, which blurs labels; save the original as a PNG.")
    values = samples[..., 0]
    if samples.shape[2] > 1 and any((samples[..., channel] != values).any() for channel in (1, 2)):
        values = values.astype(np.int32 if samples.itemsize == 1 else np.int64)
        for channel in 1, 2:
            values <<= 8 * samples.itemsize
            values |= samples[..., channel]
        if _is_photograph(values):
            raise ImageError("The file looks like a photograph; keep the labels in a folder of their own.")
    return [values if hidden is None else np.where(hidden, np.int32(-1), values)]


def _is_photograph(colors: Pixels) -> bool:
    """It has many colours, and most neighbours differ. No segmentation has both."""
    rows = colors[:: max(1, len(colors) // _ROWS_JUDGED)]
    return 2 * int(np.count_nonzero(np.diff(rows))) > rows.size and len(np.unique(rows)) > _MANY_COLORS


def decode_mask(data: bytes, *, max_pixels: int) -> NDArray[np.bool_]:
    """Where to keep pixels: where the file is not zero or, if it has transparency, where it is opaque."""
    if data.startswith(_MATLAB):
        first, *others = _matlab(data)
        if others:
            raise ImageError("The file holds several masks; save the one that you want as a PNG.")
        return np.asarray(first != 0)
    samples, hidden, lossy = _samples(data, max_pixels)
    if hidden is not None:
        return ~hidden
    brightest = reduce(np.maximum, np.moveaxis(samples, 2, 0))
    if not lossy:
        return np.asarray(brightest > 0)
    # Compression leaves black a little above zero.
    if 0 < brightest.max() < _FAINT:
        raise ImageError("The file is lossy, and too dark to tell what it keeps; save the original as a PNG.")
    return np.asarray(brightest > brightest.max() // 2)


def _samples(data: bytes, max_pixels: int) -> _Samples:
    with open_source(None, "", max_pixels, data) as source:
        source.check_single()
        with explained(source.name):
            raster = _indices(source) or source.raster()
    samples = upright(np.ascontiguousarray(np.atleast_3d(raster.samples)), raster.orientation)
    if raster.space == "bands":
        return _Samples(_whole_numbers(samples), None, raster.lossy)
    samples = with_full_alpha(raster._replace(samples=samples)).samples
    channels, white = CHANNELS[raster.space], raster.white or np.iinfo(samples.dtype).max
    color, hidden = samples[..., :channels], samples[..., channels:] <= white // 2
    if raster.space in ("inverted grey", "cmyk") and not _is_boolean(source):
        color = white - color
    if raster.space == "cmyk":
        color = np.minimum(color[..., :3], color[..., 3:])
    return _Samples(color, hidden[..., 0] if hidden.any() else None, raster.lossy)


def _whole_numbers(samples: Pixels) -> Pixels:
    if samples.shape[2] not in (1, 3):
        samples = samples[..., :3] if samples.shape[2] > 3 else samples[..., :1]
    if samples.dtype.kind != "f":
        return samples
    samples = np.nan_to_num(samples, posinf=0, neginf=0)
    is_whole = (samples == samples.round()).all()
    return (samples if is_whole else np.rint(samples * 65535)).astype(np.int32)


def _is_boolean(source: Source) -> bool:
    """tifffile marks an array of booleans as "white is zero", but its author means True to be kept."""
    page = getattr(source, "first_page", lambda: None)()
    return page is not None and page.is_shaped and page.bitspersample == 1


def _indices(source: Source) -> Raster | None:
    """The stored numbers of an indexed picture, where a viewer would show colours."""
    if not isinstance(source, PictureSource) or (name := source.name) not in ("PNG", "GIF", "BMP"):
        return None
    if name == "PNG":
        if source.data[_PNG_COLOR_TYPE] != 3:
            return None
        png.check(source.data)
    image = resolve_name(f"PIL.{name.title()}ImagePlugin:{name.title()}ImageFile")(BytesIO(source.data))
    return (
        Raster(np.asarray(image), "grey", orientation=source.header.orientation)
        if image.mode == "P"
        else None
    )


def _matlab(data: bytes) -> list[Pixels]:
    """BSDS keeps a cell array of structs, each with a `Segmentation`; its benchmark, one of plain arrays."""
    from scipy.io import loadmat

    try:
        variables = loadmat(BytesIO(data))  # type: ignore[arg-type]  # its stub forgets file objects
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
