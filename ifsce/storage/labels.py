"""Files whose pixels are labels and not colours: reference segmentations, and masks."""

from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.storage.decoding import formats
from ifsce.storage.decoding.orientation import upright
from ifsce.storage.decoding.raster import Pixels
from ifsce.storage.images import opened

# Pillow's readers for the formats that may have a palette.
_INDEXED = {"PNG": "Png", "GIF": "Gif", "BMP": "Bmp", "TIFF": "Tiff"}
_JPEG = b"\xff\xd8\xff"


def decode_labels(data: bytes, *, max_pixels: int) -> list[Pixels]:
    """One upright (rows, columns) array of whole numbers per annotator.

    An indexed image gives its indices, a grey one its values, and a coloured one 0xRRGGBB. Where a file
    without a palette is transparent, it gives -1.
    """
    if data.startswith(b"MATLAB"):
        return _matlab(data)
    if data.startswith(_JPEG):
        raise ImageError("The file is a JPEG, which blurs labels; save the original as a PNG.")
    return [_values(data, max_pixels)]


def decode_mask(data: bytes, *, max_pixels: int) -> NDArray[np.bool_]:
    """Where to keep pixels: where the file is not zero or, if it has transparency, where it is opaque."""
    if data.startswith(_JPEG):  # compression leaves its black a little above zero
        return np.asarray(_values(data, max_pixels, brightest=True) >= 128)
    first, *others = decode_labels(data, max_pixels=max_pixels)
    if others:
        raise ImageError("The file holds several masks; save the one that you want as a PNG.")
    return np.asarray(first >= 0 if first.min() < 0 else first > 0)


def _values(data: bytes, max_pixels: int, brightest: bool = False) -> Pixels:
    with opened(data, max_pixels) as header:
        raster = header.load()
        indices = _indices(data)
        samples = np.atleast_3d(raster.samples if indices is None else indices)
    samples = upright(np.ascontiguousarray(samples), raster.orientation)
    full = 2**raster.bits - 1 if raster.bits else np.iinfo(samples.dtype).max
    values = samples[..., 0]
    if indices is None and raster.space == "inverted grey":
        values = full - values
    if samples.shape[2] >= 3 and brightest:
        values = samples[..., :3].max(axis=2)
    elif samples.shape[2] >= 3 and (samples[..., 1:3] != samples[..., :1]).any():
        bits = 8 * samples.itemsize
        values = (
            values.astype(np.int64) << 2 * bits | samples[..., 1].astype(np.int64) << bits | samples[..., 2]
        )
    if (
        samples.shape[2] in (2, 4)
        and raster.space != "cmyk"
        and (hidden := samples[..., -1] <= full // 2).any()
    ):
        values = np.where(hidden, np.int64(-1), values)
    return values


def _indices(data: bytes) -> Pixels | None:
    """The palette's indices, as stored, if the file has a palette."""
    if (kind := _INDEXED.get(formats.identify(data)[0])) is None:
        return None
    if kind == "Tiff":
        from tifffile import TiffFile

        with TiffFile(BytesIO(data)) as file:
            return None if file.pages.first.colormap is None else file.pages.first.asarray()
    image = getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")(BytesIO(data))
    return np.asarray(image) if image.mode == "P" else None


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
