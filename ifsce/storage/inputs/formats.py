"""Telling a file's format: the everyday ones are in a table here, and each other is a module of `readers`."""

import pkgutil
import posixpath
import re
from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from ifsce.errors import ImageError
from ifsce.storage.inputs import readers
from ifsce.storage.inputs.decoding.raster import unreadable

HEAD = 2**10  # bytes that tell a file's format


class Format(NamedTuple):
    """`reader` is named and not imported, so that a codec is loaded only when a file needs it.

    In `decoding`, it is a function from a whole file's bytes to a `Header`; elsewhere, a `Source`.
    """

    name: str
    suffixes: str
    signature: bytes
    reader: str
    extra: str = ""  # the part of ifsce that installs its library


_FORMATS = (
    Format("JPEG", "jpg jpeg jpe jfif mpo", rb"\xff\xd8\xff", "decoding.jpeg:read_header"),
    Format("PNG", "png apng", rb"\x89PNG\r\n\x1a\n", "decoding.png:read_header"),
    Format(
        "TIFF",
        "tif tiff btf tf8 svs ndpi scn bif qptiff lsm",
        rb"(?:II[*+]\0|MM\0[*+])(?!.{4}(?:CR\x02|IIII))",
        "sources.tiff:TiffSource",
    ),
    Format("WebP", "webp", rb"RIFF.{4}WEBP", "decoding.webp:read_header"),
    Format("AVIF", "avif", rb".{4}ftyp(?:.{4}){0,8}?avi[fs]", "decoding.avif:read_header"),
    Format("HEIC", "heic heif hif", rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)", "decoding.heic:read_header"),
    Format("GIF", "gif", rb"GIF8[79]a", "decoding.bitmaps:read_gif_header"),
    Format("BMP", "bmp", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "decoding.bitmaps:read_bmp_header"),
    Format("Netpbm", "pbm pgm ppm pnm", rb"P[1-6]\s+[#\d]", "decoding.bitmaps:read_netpbm_header"),
)
OME_ZARR = Format("OME-Zarr", "zarr", b"", "sources.ome_zarr:OmeZarrSource")  # a folder, known by its name
_READERS = [module.name for module in pkgutil.iter_modules(readers.__path__)]

# A run must report a file of these types, not pass over it.
_OTHER_SUFFIXES = (
    "jxl jp2 j2k jpf jpx jxr psd psb xcf exr hdr tga pcx qoi pam pfm dib",
    "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw",
    "x3f oib oif oir vsi ims zvi mrxs dm3 dm4 dcm fits",
)
_UNREADABLE = (
    (rb"II\*\0.{4}(?:CR\x02|IIII)|IIR[OS]|MMOR|IIU\0|II.{4}HEAPCCDR", "a camera raw image"),
    (rb"FUJIFILMCCD-RAW|FOVb|\0MRM|.{4}ftypcrx ", "a camera raw image"),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL image"),
    (rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ", "a JPEG 2000 image"),
    (rb"II\xbc", "a JPEG XR image"),
    (rb"8BPS", "a Photoshop document"),
    (rb"gimp xcf", "a GIMP document"),
    (rb"\x76\x2f\x31\x01", "an OpenEXR image"),
    (rb"#\?(?:RADIANCE|RGBE)", "a Radiance HDR image"),
    (rb".{128}DICM", "a DICOM image"),
    (rb"SIMPLE  =", "a FITS image"),
    (rb"%PDF-", "a PDF document"),
)

IMAGE_SUFFIXES = frozenset(
    f".{suffix}"
    for group in (*(each.suffixes for each in _FORMATS), *_READERS, *_OTHER_SUFFIXES)
    for suffix in group.replace("_", " ").split()
)


def _formats() -> Iterator[Format]:
    """A module of `readers` is imported only for a file that is of no everyday format."""
    yield from _FORMATS
    for name in _READERS:
        module = import_module(f"{readers.__name__}.{name}")
        yield Format(module.NAME, name, module.SIGNATURE, f"readers.{name}:Reader", name)


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def is_folder_image(path: str) -> bool:
    return suffix_of(path) == f".{OME_ZARR.suffixes}"


def identify(head: bytes) -> Format:
    """The format of a file that starts with these bytes."""
    if not head:
        raise ImageError("The file is empty.")
    for each in _formats():
        if re.match(each.signature, head, re.DOTALL):
            return each
    for signature, kind in _UNREADABLE:
        if re.match(signature, head, re.DOTALL):
            raise unreadable(kind)
    names = ", ".join(each.name for each in (*_formats(), OME_ZARR))
    raise ImageError(f"The file is not an image of a type that can be read ({names}).")
