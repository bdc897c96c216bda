"""Which format a file has, by its first bytes."""

import re
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name

from ifsce.errors import ImageError
from ifsce.storage.inputs.decoding.raster import Header, unreadable

HeaderReader = Callable[[bytes], Header]

# Types that cannot be read are here too: a run must report such a file, not pass over it.
IMAGE_SUFFIXES = frozenset(
    f".{suffix}"
    for group in (
        "jpg jpeg jpe jfif mpo png apng tif tiff btf tf8 webp avif gif bmp pbm pgm ppm pnm",
        "heic heif hif jxl jp2 j2k jpf jpx jxr psd psb xcf exr hdr tga pcx qoi pam pfm dib",
        "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw",
        "x3f czi nd2 lif lsm oib oif oir vsi ims zvi svs ndpi scn mrxs bif qptiff dm3 dm4 dcm fits",
    )
    for suffix in group.split()
)

# Each reader is named and not imported, so that a codec is loaded only when a file needs it.
_READABLE = (
    (rb"\xff\xd8\xff", "JPEG", "jpeg:read_header"),
    (rb"\x89PNG\r\n\x1a\n", "PNG", "png:read_header"),
    (rb"(?:II[*+]\0|MM\0[*+])(?!.{4}(?:CR\x02|IIII))", "TIFF", "tiff:read_header"),
    (rb"RIFF.{4}WEBP", "WebP", "webp:read_header"),
    (rb".{4}ftyp(?:.{4}){0,8}?avi[fs]", "AVIF", "avif:read_header"),
    (rb"GIF8[79]a", "GIF", "bitmaps:read_gif_header"),
    (rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "BMP", "bitmaps:read_bmp_header"),
    (rb"P[1-6]\s+[#\d]", "Netpbm", "bitmaps:read_netpbm_header"),
)

_UNREADABLE = (
    (rb"II\*\0.{4}(?:CR\x02|IIII)|IIR[OS]|MMOR|IIU\0|II.{4}HEAPCCDR", "a camera raw image"),
    (rb"FUJIFILMCCD-RAW|FOVb|\0MRM|.{4}ftypcrx ", "a camera raw image"),
    (rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)", "a HEIC image"),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL image"),
    (rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ", "a JPEG 2000 image"),
    (rb"II\xbc", "a JPEG XR image"),
    (rb"8BPS", "a Photoshop document"),
    (rb"gimp xcf", "a GIMP document"),
    (rb"\x76\x2f\x31\x01", "an OpenEXR image"),
    (rb"#\?(?:RADIANCE|RGBE)", "a Radiance HDR image"),
    (rb"ZISRAWFILE", "a Zeiss CZI microscope image"),
    (rb"\xda\xce\xbe\x0a", "a Nikon ND2 microscope image"),
    (rb"\x70\0\0\0.{4}\x2a", "a Leica LIF microscope image"),
    (rb".{128}DICM", "a DICOM image"),
    (rb"SIMPLE  =", "a FITS image"),
    (rb"%PDF-", "a PDF document"),
)


@cache
def _loaded(reader: str) -> HeaderReader:
    function: HeaderReader = resolve_name(f"{__package__}.{reader}")
    return function


def identify(data: bytes) -> tuple[str, HeaderReader]:
    """The format's name, and the function that reads its header."""
    if not data:
        raise ImageError("The file is empty.")
    for signature, name, reader in _READABLE:
        if re.match(signature, data, re.DOTALL):
            return name, _loaded(reader)
    for signature, kind in _UNREADABLE:
        if re.match(signature, data, re.DOTALL):
            raise unreadable(kind)
    names = ", ".join(name for _, name, _ in _READABLE)
    raise ImageError(f"The file is not an image of a type that can be read ({names}).")
