"""Image files in, upright sRGB pixels out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ifsce.errors import ImageError
from ifsce.settings import RunSettings
from ifsce.settings.depth import used_bits
from ifsce.storage.backends.locations import Location, absolute, is_url, split
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.inputs.decoding import formats
from ifsce.storage.inputs.decoding.formats import IMAGE_SUFFIXES
from ifsce.storage.inputs.decoding.orientation import upright
from ifsce.storage.inputs.decoding.quiet import quiet
from ifsce.storage.inputs.decoding.raster import Header, Pixels
from ifsce.storage.inputs.decoding.srgb import to_srgb, with_full_alpha

__all__ = ["IMAGE_SUFFIXES", "bit_depth", "decode", "opened", "read_image", "screen"]

# A file of this size is worth a look at its header before the rest is read.
_LARGE_FILE = 2**28
_HEAD = 2**17


def read_image(path: Location, *, max_pixels: int = RunSettings.max_pixels) -> Pixels:
    """Read an image file or object, upright as a viewer shows it, in sRGB.

    The result is C-contiguous and writable. Its shape is (rows, columns, 3), or (rows, columns, 4) with
    straight alpha when some pixel is not opaque. It is uint8; for a 16-bit file, uint16 with the file's own
    colour values, and 65535 for opaque; and for a deep file that states its scale, such as a 12-bit JPEG or
    a TIFF of fractions, float32 in 0..1. The format is found from the content.

    Raises `ImageError`, naming the file and the cause, for any file that cannot be read.
    """
    if max_pixels != RunSettings.max_pixels:  # a bad limit must not pass for a damaged file
        max_pixels = RunSettings(max_pixels=max_pixels).max_pixels
    folder, name = split(location := absolute(path))
    try:
        if not is_url(location):
            screen(location, os.stat(location).st_size, max_pixels)  # noqa: PTH116
        return decode(folder.read(name), max_pixels=max_pixels)
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error.__cause__
    except OutageError:
        raise
    except OSError as error:
        raise ImageError(f"{path}: {_why_unopened(Path(location), error)}") from None


def decode(data: bytes, *, max_pixels: int = RunSettings.max_pixels) -> Pixels:
    """`read_image` for a file's bytes."""
    with opened(data, max_pixels) as header:
        # The raster gets no name, so that its samples are freed before a turned copy is made.
        return upright(*to_srgb(header.load()))


def bit_depth(data: bytes, *, max_pixels: int = RunSettings.max_pixels) -> int:
    """The depth that the default rule finds in a 16-bit file, by decoding it; 0 for any other file."""
    with opened(data, max_pixels) as header:
        if not header.deep:
            return 0
        pixels, _ = to_srgb(header.load())
    if pixels.dtype != "uint16":
        return 0
    return used_bits(pixels[..., :3], pixels[..., 3] >= 2**15 if pixels.shape[2] == 4 else None)


def screen(location: str, size: int, max_pixels: int) -> None:
    """Refuse a large file on disk as `decode` would, if its header is enough to tell.

    So a slide or a stack of many gigabytes is refused at once, and is never read into memory.
    """
    if size < _LARGE_FILE or is_url(location):
        return
    with suppress(OSError), Path(location).open("rb") as file:  # the real read retries, or explains
        name, read_header = formats.identify(head := file.read(_HEAD))
        if name == "TIFF":  # its directories may lie anywhere in the file
            from ifsce.storage.inputs.decoding import tiff

            with _explained(name):
                rows, columns, _ = tiff.inspect(file)
        else:
            try:
                with _explained(name):
                    rows, columns, *_ = read_header(head)
            except ImageError:  # the head may be too short
                return
        _check_size(name, rows, columns, max_pixels)


@contextmanager
def opened(data: bytes, max_pixels: int) -> Iterator[Header]:
    """Check the header; then, for the whole block, turn what libraries raise into `ImageError`."""
    name, read_header = formats.identify(data)
    with _explained(name):
        header = read_header(data)
        _check_size(name, header.rows, header.columns, max_pixels)
        yield header._replace(load=lambda: with_full_alpha(header.load()))


def _check_size(name: str, rows: int, columns: int, max_pixels: int) -> None:
    if (count := rows * columns) <= 0:
        raise ImageError(f"The {name} file is damaged: its header gives it no pixels.")
    if count > max_pixels:
        raise ImageError(
            f"The image has {count:,} pixels ({columns} x {rows}), over the limit of {max_pixels:,}; "
            "raise max_pixels to read it."
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        with quiet():
            yield
    except ImageError:
        raise
    except MemoryError:
        raise ImageError(f"There is not enough memory to decode this {name} file.") from None
    except Exception as error:  # Decoders meet bad bytes with nearly every type of exception.
        raise ImageError(f"The {name} file is damaged or cut short.") from error


def _why_unopened(file: Path, error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "The link points to no file." if file.is_symlink() else "There is no such file."
    if isinstance(error, IsADirectoryError):
        return "This is a folder, not an image file."
    return f"The file cannot be opened ({error.strerror or error})."
