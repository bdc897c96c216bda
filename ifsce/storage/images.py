"""Image files in, upright sRGB pixels out."""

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
from ifsce.storage.decoding.srgb import to_srgb, used_bits
from ifsce.storage.locations import Location, absolute, split
from ifsce.storage.outages import OutageError

__all__ = ["IMAGE_SUFFIXES", "bit_depth", "decode", "measure", "opened", "read_image"]


def read_image(path: Location, *, max_pixels: int = RunSettings.max_pixels) -> Pixels:
    """Read an image file or object, upright as a viewer shows it, in sRGB.

    The result is C-contiguous and writable. Its shape is (rows, columns, 3), or (rows, columns, 4) with
    straight alpha when some pixel is not opaque. It is uint8; for a 16-bit file, uint16 with the file's own
    values; and for a deep file that states its scale, such as a 12-bit JPEG or a TIFF of fractions, float32
    in 0..1. The format is found from the content.

    Raises `ImageError`, naming the file and the cause, for any file that cannot be read.
    """
    folder, name = split(location := absolute(path))
    try:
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


def measure(data: bytes, *, max_pixels: int = RunSettings.max_pixels) -> int:
    """Count the pixels of a file from its header. A file that passes may still fail in `decode`."""
    with opened(data, max_pixels) as header:
        return header.rows * header.columns


def bit_depth(data: bytes, *, max_pixels: int = RunSettings.max_pixels) -> int:
    """The depth that the default rule finds in a 16-bit file, by decoding it; 0 for any other file."""
    with opened(data, max_pixels) as header:
        if not header.deep:
            return 0
        pixels, _ = to_srgb(header.load())
    if pixels.dtype != "uint16":
        return 0
    return used_bits(pixels[..., :3], pixels[..., 3] if pixels.shape[2] == 4 else None)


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
