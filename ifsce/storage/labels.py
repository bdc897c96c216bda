"""Files whose pixels are labels and not colours: reference segmentations, and masks."""

import re
from functools import reduce
from io import BytesIO
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.storage.decoding import formats, png
from ifsce.storage.decoding.orientation import ORIENTATION_TAG, upright
from ifsce.storage.decoding.raster import CHANNELS, Pixels, Raster
from ifsce.storage.images import opened

_JPEG, _MATLAB = b"\xff\xd8\xff", b"MATLAB"
# JPEG, AVIF, and WebP whose picture is a "VP8 " chunk.
_LOSSY = re.compile(rb"\xff\xd8\xff|.{4}ftyp|RIFF.{4}WEBPVP8 ", re.DOTALL)
_FAINT = 64
_PNG_COLOR_TYPE = 25  # its place in the file


def decode_labels(data: bytes, *, max_pixels: int) -> list[Pixels]:
    """One upright (rows, columns) array of whole numbers per annotator.

    An indexed image gives its indices, a grey one its values, and a coloured one 0xRRGGBB. Where a file
    without a palette is transparent, it gives -1.
    """
    if data.startswith(_MATLAB):
        return _matlab(data)
    if data.startswith(_JPEG):
        raise ImageError("The file is a JPEG, which blurs labels; save the original as a PNG.")
    samples, hidden = _samples(data, max_pixels)
    values = samples[..., 0]
    if samples.shape[2] > 1 and any((samples[..., channel] != values).any() for channel in (1, 2)):
        values = values.astype(np.int32 if samples.itemsize == 1 else np.int64)
        for channel in 1, 2:
            values <<= 8 * samples.itemsize
            values |= samples[..., channel]
    return [values if hidden is None else np.where(hidden, np.int32(-1), values)]


def decode_mask(data: bytes, *, max_pixels: int) -> NDArray[np.bool_]:
    """Where to keep pixels: where the file is not zero or, if it has transparency, where it is opaque."""
    if data.startswith(_MATLAB):
        first, *others = _matlab(data)
        if others:
            raise ImageError("The file holds several masks; save the one that you want as a PNG.")
        return np.asarray(first != 0)
    samples, hidden = _samples(data, max_pixels)
    if hidden is not None:
        return ~hidden
    brightest = reduce(np.maximum, np.moveaxis(samples, 2, 0))
    if not _LOSSY.match(data):
        return np.asarray(brightest > 0)
    # Compression leaves black a little above zero.
    if 0 < brightest.max() < _FAINT:
        raise ImageError("The file is lossy, and too dark to tell what it keeps; save the original as a PNG.")
    return np.asarray(brightest > brightest.max() // 2)


def _samples(data: bytes, max_pixels: int) -> tuple[Pixels, NDArray[np.bool_] | None]:
    """Upright (rows, columns, 1 or 3), with no profile applied; and any pixels under half alpha."""
    with opened(data, max_pixels) as header:
        raster = _indexed(data) or header.load()
    samples = upright(np.ascontiguousarray(np.atleast_3d(raster.samples)), raster.orientation)
    channels, white = CHANNELS[raster.space], raster.white or np.iinfo(samples.dtype).max
    color, hidden = samples[..., :channels], samples[..., channels:] <= white // 2
    if raster.space in ("inverted grey", "cmyk"):
        color = white - color
    if raster.space == "cmyk":
        color = np.minimum(color[..., :3], color[..., 3:])
    return color, hidden[..., 0] if hidden.any() else None


def _indexed(data: bytes) -> Raster | None:
    """The palette's indices, if the file has a palette."""
    name = formats.identify(data)[0]
    if name == "TIFF":
        from tifffile import TiffFile

        with TiffFile(BytesIO(data)) as file:
            if (page := file.pages.first).photometric != 3:
                return None
            indices = page.asarray().astype(page.dtype if page.bitspersample > 1 else np.uint8, copy=False)
            return Raster(indices, "grey", orientation=int(page.tags.valueof(ORIENTATION_TAG, 1)))
    if name not in ("PNG", "GIF", "BMP") or (name == "PNG" and data[_PNG_COLOR_TYPE] != 3):
        return None
    image = resolve_name(f"PIL.{name.title()}ImagePlugin:{name.title()}ImageFile")(BytesIO(data))
    if image.mode != "P":
        return None
    orientation = png.describe(data)[1] if name == "PNG" else 1
    return Raster(np.asarray(image), "grey", orientation=orientation)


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
