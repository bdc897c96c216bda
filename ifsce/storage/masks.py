"""Masks as PNG files.

Each ends with a private chunk that holds the hash of the bytes before it. That tells a mask as ifsce wrote it
from one that somebody has edited, which must not be lost.
"""

import io
import zlib
from typing import TYPE_CHECKING, Any

from ifsce.storage.sealed import digest

if TYPE_CHECKING:
    from numpy.typing import NDArray

FOLDER = "masks"


def mask_path(path: str) -> str:
    return f"{FOLDER}/{path}.png"


def _chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


_END = _chunk(b"IEND", b"")


def _ending(head: bytes) -> bytes:
    # The letters' cases mean: ancillary, private, and not to be copied by an editor that changes the pixels.
    return _chunk(b"ifSC", digest(head).encode()) + _END


def encode_mask(labels: "NDArray[Any]", colors: "NDArray[Any]") -> bytes:
    """An indexed PNG in the (k, 3) colours, or 16-bit grey above 255 classes."""
    import numpy as np
    from PIL import Image

    options: dict[str, Any] = {}
    if len(colors) > 255:
        image = Image.fromarray(labels.astype(np.uint16, copy=False))
    else:
        image = Image.fromarray(labels.astype(np.uint8, copy=False))
        image.putpalette(bytes(3) + colors.astype(np.uint8).tobytes())
        if not labels.all():
            options["transparency"] = 0
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1, **options)
    head = file.getvalue().removesuffix(_END)
    return head + _ending(head)


def is_untouched(mask: bytes) -> bool:
    head = mask[: -len(_ending(b""))]
    return mask == head + _ending(head)
