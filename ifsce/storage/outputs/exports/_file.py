"""An export that is one file.

It appears whole or not at all. Near its end it carries the hash of its other bytes, which tells a file that
may be replaced from somebody else's, or from one that has been edited.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ifsce.errors import UsageError
from ifsce.storage.backends.locations import split

SEAL_SIZE = len(b"ifsce:") + 32
_SEAL = re.compile(rb"ifsce:([0-9a-f]{32})")
_TAIL = 64


def not_ours(location: str) -> UsageError:
    return UsageError(
        f"{location} was not exported by ifsce, or has been changed since; move it, or export elsewhere."
    )


def to_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def write_file(location: str, body: Iterable[bytes], end: bytes = b"") -> int:
    """Write the body, the seal and a few last bytes. Return the size."""
    folder, name = split(location)
    if folder.is_folder(name):
        raise UsageError(f"{location} is a folder, and this export is one file; name the file.")
    before = folder.entry(name)
    # A device or a pipe has no entry.
    if (before.problem or not _is_sealed(folder.chunks(name))) if before else os.path.lexists(location):
        raise not_ours(location)
    size = SEAL_SIZE + len(end)

    def sealed() -> Iterator[bytes]:
        nonlocal size
        state = hashlib.sha256()
        for piece in body:
            state.update(piece)
            size += len(piece)
            yield piece
        state.update(end)
        yield b"ifsce:%s%s" % (state.hexdigest()[:32].encode(), end)

    def still_ours() -> None:
        if (now := folder.entry(name)) and now.stamp != (before and before.stamp):
            raise not_ours(location)

    folder.replace(name, sealed(), guard=still_ours)
    return size


def _is_sealed(pieces: Iterable[bytes]) -> bool:
    state, tail = hashlib.sha256(), b""
    for piece in pieces:
        tail += piece
        state.update(tail[:-_TAIL])
        tail = tail[-_TAIL:]
    if (seal := _SEAL.search(tail)) is None:
        return False
    state.update(tail[: seal.start()] + tail[seal.end() :])
    return state.hexdigest()[:32].encode() == seal[1]
