"""`read_image`: a file of one picture in, upright RGB pixels out."""

from pathlib import Path

import numpy as np

from ifsce.errors import ImageError, count
from ifsce.settings import RunSettings
from ifsce.settings.depth import used_bits
from ifsce.storage.backends.locations import Location, absolute, split
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.inputs.decoding.failures import explained
from ifsce.storage.inputs.decoding.orientation import upright
from ifsce.storage.inputs.decoding.raster import Pixels, Raster
from ifsce.storage.inputs.decoding.srgb import to_srgb
from ifsce.storage.inputs.sources import Source, open_source
from ifsce.storage.inputs.sources.scene import RGB

_ROUNDING = 1e-3  # how far arithmetic may have pushed floats outside 0..1


def read_image(path: Location, *, max_pixels: int = RunSettings.max_pixels) -> Pixels:
    """Read an image file or object, upright as a viewer shows it, in sRGB.

    The result is C-contiguous and writable. Its shape is (rows, columns, 3), or (rows, columns, 4) with
    straight alpha when some pixel is not opaque or has no data. It is uint8; for a 16-bit file, uint16 with
    the file's own colour values, and 65535 for opaque; and for a deep file that states its scale, such as a
    12-bit JPEG or a TIFF of fractions, float32 in 0..1. Any other numbers are kept as floats, with no alpha,
    and NaN where there is no data. The format is found from the content.

    Raises `ImageError`, naming the file and the cause, for any file that cannot be read as one picture.
    """
    if max_pixels != RunSettings.max_pixels:  # a bad limit must not pass for a damaged file
        max_pixels = RunSettings(max_pixels=max_pixels).max_pixels
    folder, name = split(location := absolute(path))
    try:
        with open_source(folder, name, max_pixels) as source:
            return _picture(source)
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error.__cause__
    except OutageError:
        raise
    except OSError as error:
        raise ImageError(f"{path}: {_why_unopened(Path(location), error)}") from None


def decode(data: bytes, *, max_pixels: int = RunSettings.max_pixels) -> Pixels:
    """`read_image` for a file's bytes."""
    with open_source(None, "", max_pixels, data) as source:
        return _picture(source)


def _picture(source: Source) -> Pixels:
    source.check_single()
    channels = source.scenes[0].channels
    if len(channels) not in (1, 3) and channels[:3] != RGB:
        raise ImageError(
            f"The {source.name} file has {count(len(channels), 'channel')} that are not grey or RGB; "
            "a run reads them all, or those that `channels` names."
        )
    raster = source.raster()
    orientation = raster.orientation
    with explained(source.name):
        pixels = _of_bands(raster) if raster.space == "bands" else _with_alpha(to_srgb(raster), raster.valid)
        del raster  # so that its samples are freed before a turned copy is made
        return upright(pixels, orientation)


def _of_bands(raster: Raster) -> Pixels:
    """In the type of a picture if the numbers fit one. Nothing is stretched to an image's own range."""
    values = np.repeat(raster.samples[..., :3], 3 if raster.samples.shape[2] == 1 else 1, axis=2)
    valid = np.isfinite(values).all(axis=2) & (True if raster.valid is None else raster.valid)
    values[~valid] = 0
    low, high = float(values.min()), float(values.max())
    if values.dtype == np.uint8:
        return _with_alpha(values, valid)
    if values.dtype.kind == "f" and low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return _with_alpha(values.clip(0, 1).astype(np.float32), valid)
    if low >= 0 and high <= 65535 and np.array_equal(whole := values.astype(np.uint16), values):
        return _with_alpha(whole, valid)
    values = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
    values[~valid] = np.nan
    return values


def _with_alpha(pixels: Pixels, valid: Pixels | None) -> Pixels:
    if valid is None or valid.all():
        return pixels
    opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    alpha = pixels[..., 3] if pixels.shape[2] == 4 else pixels.dtype.type(opaque)
    return np.dstack([pixels[..., :3], alpha * valid])


def _why_unopened(file: Path, error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "The link points to no file." if file.is_symlink() else "There is no such file."
    if file.is_dir():
        return "This is a folder, not an image file."
    return f"The file cannot be opened ({error.strerror or error})."


def bit_depth(data: bytes, *, max_pixels: int = RunSettings.max_pixels) -> int:
    """The depth that the default rule finds in a 16-bit file, by decoding it; 0 for any other file."""
    with open_source(None, "", max_pixels, data) as source:
        if source.scenes[0].is_photo or (pixels := _picture(source)).dtype != "uint16":
            return 0
    return used_bits(pixels[..., :3], pixels[..., 3] >= 2**15 if pixels.shape[2] == 4 else None)
