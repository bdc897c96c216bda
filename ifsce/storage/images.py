"""Image files in, upright sRGB pixels out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ifsce.errors import ImageError
from ifsce.settings import RunSettings
from ifsce.storage.decoding import formats
from ifsce.storage.decoding.formats import IMAGE_SUFFIXES
from ifsce.storage.decoding.orientation import upright
from ifsce.storage.decoding.quiet import quiet
from ifsce.storage.decoding.raster import Header, Pixels
from ifsce.storage.decoding.srgb import to_srgb

__all__ = ["IMAGE_SUFFIXES", "decode", "measure", "opened", "read_image"]


def read_image(path: str | os.PathLike[str], *, max_pixels: int = RunSettings.max_pixels) -> Pixels:
    """Read an image file, upright as a viewer shows it, in sRGB.

    The result is C-contiguous and writable. Its shape is (rows, columns, 3), or (rows, columns, 4) with
    straight alpha when some pixel is not opaque. It is uint8, or uint16 with the file's own values when the
    file has more than 8 bits; alpha spans the whole type. The format is found from the content.

    Raises `ImageError`, naming the file and the cause, for any file that cannot be read.
    """
    file = Path(path)
    try:
        return decode(file.read_bytes(), max_pixels=max_pixels)
    except ImageError as error:
        raise ImageError(f"{file}: {error}") from error.__cause__
    except OSError as error:
        raise ImageError(f"{file}: {_why_unopened(file, error)}") from None


def decode(data: bytes, *, max_pixels: int = RunSettings.max_pixels) -> Pixels:
    """`read_image` for a file's bytes."""
    with opened(data, max_pixels) as header:
        # The raster gets no name, so that its samples are freed before a turned copy is made.
        return upright(*to_srgb(header.load()))


def measure(data: bytes, *, max_pixels: int = RunSettings.max_pixels) -> int:
    """Count the pixels of a file from its header. A file that passes may still fail in `decode`."""
    with opened(data, max_pixels) as header:
        return header.rows * header.columns


@contextmanager
def opened(data: bytes, max_pixels: int) -> Iterator[Header]:
    """Check the header; then, for the whole block, turn what libraries raise into `ImageError`."""
    name, read_header = formats.identify(data)
    try:
        with quiet():
            header = read_header(data)
            count = header.rows * header.columns
            if count <= 0:
                raise ImageError(f"The {name} file is damaged: its header gives it no pixels.")
            if count > max_pixels:
                raise ImageError(
                    f"The image has {count:,} pixels ({header.columns} x {header.rows}), over the limit of "
                    f"{max_pixels:,}; raise max_pixels to read it."
                )
            yield header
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
