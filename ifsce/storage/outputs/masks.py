"""Masks: writing them as PNG files, and reading and recognising them as PNG or TIFF.

Each ends with the hash of the bytes before it, which a PNG holds in a private chunk. That tells a mask as
ifsce wrote it from one that somebody has edited, which must not be lost.
"""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ifsce.storage.backends.folders import Folder

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ifsce.storage.inputs.labels import LabelFile

FOLDER = "masks"


def png_chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = png_chunk(b"IEND", b"")
_MOST_PIXELS = 2**31 - 1


def _ending(start: bytes, state: hashlib._Hash) -> bytes:
    """For a file that begins with `start`."""
    digest = state.hexdigest()[:32].encode()
    # The letters' cases mean: ancillary, private, and not to be copied by an editor that changes the pixels.
    return png_chunk(b"ifSC", digest) + _END if start == _SIGNATURE[:1] else b"ifSC" + digest


def signed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A mask's file, and then its ending."""
    state, start = hashlib.sha256(), b""
    for chunk in chunks:
        state.update(chunk)
        start = start or chunk[:1]
        yield chunk
    yield _ending(start, state)


def encode_mask(labels: NDArray[Any], colors: NDArray[Any]) -> bytes:
    """An indexed PNG in the (k, 3) colours, or 16-bit grey above 255 classes.

    The rows go unfiltered. Pillow tries every filter on each, takes four times as long, and gains nothing.
    """
    from imagecodecs import zlibng_encode

    height, width = labels.shape
    bits = next(bits for bits in (2, 4, 8, 16) if len(colors) < 2**bits)
    is_indexed = bits < 16
    chunks = [(b"IHDR", struct.pack(">IIBB3x", width, height, bits, 3 if is_indexed else 0))]
    if is_indexed:
        chunks.append((b"PLTE", bytes(3) + colors.astype("u1").tobytes()))
        if labels.min() == 0:
            chunks.append((b"tRNS", bytes(1)))
    chunks.append((b"IDAT", bytes(zlibng_encode(_rows(labels, bits).tobytes(), level=2))))
    head = _SIGNATURE + b"".join(png_chunk(*chunk) for chunk in chunks)
    return b"".join(signed([head]))


def _rows(labels: NDArray[Any], bits: int) -> NDArray[Any]:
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


def is_untouched(mask: bytes | Iterable[bytes]) -> bool:
    """Whether a file, whole or in chunks, is a mask as ifsce wrote it."""
    state, start, tail = hashlib.sha256(), b"", b""
    for chunk in [mask] if isinstance(mask, bytes) else mask:
        start, tail = start or chunk[:1], tail + chunk
        length = len(_ending(start, state))
        state.update(tail[:-length])
        tail = tail[-length:]
    return tail == _ending(start, state)


class MaskFile:
    """An open mask. Level n has every 2^n-th label of every 2^n-th row, for any n and either format."""

    def __init__(self, file: LabelFile) -> None:
        self._file, self.scene = file, file.scene

    def shape(self, level: int = 0) -> tuple[int, int]:
        return -(-self.scene.rows // 2**level), -(-self.scene.columns // 2**level)

    def read(self, window: Sequence[int] | None = None, level: int = 0) -> NDArray[Any]:
        """(rows, columns) labels. The window is a top, left, rows and columns within the level."""
        from ifsce.storage.inputs.sources import Window

        stored = max(at for at, shape in enumerate(self.scene.levels[: level + 1]) if shape == self.shape(at))
        step = 2 ** (level - stored)
        top, left, rows, columns = window or (0, 0, *self.shape(level))
        covered = Window(top * step, left * step, (rows - 1) * step + 1, (columns - 1) * step + 1)
        return self._file.labels(covered, stored)[::step, ::step].copy()


@contextmanager
def open_mask(out: Folder, path: str, data: bytes | None = None) -> Iterator[MaskFile]:
    """For many windows of one mask. `data` is the file's bytes, if they have been read already."""
    from ifsce.storage.inputs.labels import open_labels

    with open_labels(out, path, _MOST_PIXELS, data) as file:
        yield MaskFile(file)


def read_mask(out: Folder, path: str, window: Sequence[int] | None = None, level: int = 0) -> NDArray[Any]:
    with open_mask(out, path) as mask:
        return mask.read(window, level)
