"""Masks as PNG files.

Each ends with a private chunk that holds the hash of the bytes before it. That tells a mask as ifsce wrote it
from one that somebody has edited, which must not be lost.
"""

import struct
import zlib
from typing import TYPE_CHECKING, Any

from ifsce.storage.store.checksums import digest

if TYPE_CHECKING:
    from numpy.typing import NDArray

FOLDER = "masks"


def mask_path(path: str) -> str:
    return f"{FOLDER}/{path}.png"


def png_chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = png_chunk(b"IEND", b"")


def _ending(head: bytes) -> bytes:
    # The letters' cases mean: ancillary, private, and not to be copied by an editor that changes the pixels.
    return png_chunk(b"ifSC", digest(head).encode()) + _END


def encode_mask(labels: "NDArray[Any]", colors: "NDArray[Any]") -> bytes:
    """An indexed PNG in the (k, 3) colours, or 16-bit grey above 255 classes.

    The rows go unfiltered. Pillow tries every filter on each, takes four times as long, and gains nothing.
    """
    from imagecodecs import deflate_encode

    height, width = labels.shape
    bits = next(bits for bits in (2, 4, 8, 16) if len(colors) < 2**bits)
    is_indexed = bits < 16
    chunks = [(b"IHDR", struct.pack(">IIBB3x", width, height, bits, 3 if is_indexed else 0))]
    if is_indexed:
        chunks.append((b"PLTE", bytes(3) + colors.astype("u1").tobytes()))
        if labels.min() == 0:
            chunks.append((b"tRNS", bytes(1)))
    chunks.append((b"IDAT", bytes(deflate_encode(_rows(labels, bits).tobytes(), level=1))))
    head = _SIGNATURE + b"".join(png_chunk(*chunk) for chunk in chunks)
    return head + _ending(head)


def _rows(labels: "NDArray[Any]", bits: int) -> "NDArray[Any]":
    """Each row as a zero, which means no filter, and then its labels with the first in the highest bits."""
    import numpy as np

    height, width = labels.shape
    if bits >= 8:
        packed = labels.astype(f">u{bits // 8}", order="C", copy=False).view(np.uint8)
    else:
        per_byte = 8 // bits
        padded = np.zeros((height, width + -width % per_byte), np.uint8)
        padded[:, :width] = labels
        # One multiplication shifts every label of a word to its place in the word's highest byte.
        words = padded.view(f"<u{per_byte}")
        words *= sum(1 << place * (8 + bits) for place in range(per_byte))
        words >>= 8 * (per_byte - 1)
        packed = words
    rows = np.zeros((height, 1 + packed.shape[1]), np.uint8)
    rows[:, 1:] = packed
    return rows


def is_untouched(mask: bytes) -> bool:
    head = mask[: -len(_ending(b""))]
    return mask == head + _ending(head)
