"""`replaced/`: where a file goes that a run must rewrite and could not make again."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress

from ifsce.errors import StoreError
from ifsce.storage.backends.folders import Folder
from ifsce.storage.store import commits
from ifsce.storage.store.checksums import digest, seal, unseal

FOLDER = "replaced"

_RECORD = f"{commits.NAME}/runs/replaced.json"
_EDIT = re.compile(rf"{FOLDER}/(.*)\.[0-9a-f]{{8}}(\.\w+)", re.DOTALL)


def set_aside(out: Folder, path: str, data: bytes | Iterable[bytes], tag: str = "") -> None:
    """The tag, by default a hash of the content, goes before the name's suffix. Chunks need one."""
    if data:  # a power cut can leave an empty file
        stem, suffix = posixpath.splitext(path)
        tag = digest(data)[:8] if isinstance(data, bytes) and not tag else tag
        out.replace(f"{FOLDER}/{stem}.{tag}{suffix}", data)


class Arrivals:
    """The edited files that are set aside from now on, or that a stopped run set aside without a word.

    The folder itself is asked, since any worker may move a mask there, and then be killed.
    """

    def __init__(self, out: Folder) -> None:
        self._out = out
        self._told: list[str] = []
        with suppress(FileNotFoundError, StoreError):
            self._told = unseal(out.read(_RECORD), _RECORD)
        stamps = self._stamps()
        self._known = {path: stamps.get(path) for path in self._told}

    def _stamps(self) -> dict[str, str]:
        return {entry.path: entry.stamp for entry in self._out.walk(FOLDER) if _EDIT.fullmatch(entry.path)}

    def paths(self) -> list[str]:
        """Where in OUT they were."""
        new = (path for path, stamp in self._stamps().items() if self._known.get(path) != stamp)
        return sorted({_EDIT.sub(r"\1\2", path) for path in new})

    def mark_as_told(self) -> None:
        if (present := sorted(self._stamps())) != self._told:
            self._out.replace(_RECORD, seal(present))
