"""`OUT/examples/`, in which an edit changes all of its files or none, even if the process is killed.

Half of a class's removal would give the other files' strokes the wrong names. So an edit of several files
first writes what they hold to a journal. While that exists, runs refuse the folder, and the brush puts
the files back.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress

from ifsce.errors import IfsceError
from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs.examples import JOURNAL, stamps_of
from ifsce.storage.outputs import replaced
from ifsce.storage.store.checksums import digest, seal, unseal
from ifsce.storage.store.commits import Store

FOLDER = "examples"

_LOCK = "runs/examples.lock"  # so that a second `ifsce review` does not take an edit for a killed one


class OwnFolder:
    def __init__(self, out: Folder) -> None:
        self._out, self.folder = out, out / FOLDER
        self.stamps: dict[str, str] = {}
        if self.folder.entry(JOURNAL):
            with self._lock():
                self._put_back()
        self.stamps = stamps_of(self.folder)

    def is_current(self) -> bool:
        """Whether there are files, and nobody else has changed them."""
        return bool(self.stamps) and self.stamps == stamps_of(self.folder) and not self.folder.entry(JOURNAL)

    def write(self, files: Mapping[str, bytes]) -> None:
        """No content removes a file."""
        if len(files) < 2:
            self._write(files)
            return
        with self._lock():
            journal = {
                path: [b64encode(self._read(path)).decode(), digest(data)] for path, data in files.items()
            }
            try:
                self.folder.replace(JOURNAL, seal(journal))
                self._write(files)
                self.folder.remove([JOURNAL])
            except IfsceError, OSError:
                with suppress(IfsceError, OSError):
                    self._put_back()
                raise

    def keep(self, path: str, data: bytes) -> None:
        replaced.set_aside(self._out, f"{FOLDER}/{path}", data)

    def _put_back(self) -> None:
        """A file that was changed after the kill is kept in `replaced/`."""
        journal = self._read(JOURNAL)
        for path, (text, ours) in unseal(journal, self.folder.locate(JOURNAL)).items() if journal else ():
            if (present := self._read(path)) != (old := b64decode(text)):
                if digest(present) != ours:
                    self.keep(path, present)
                self._write({path: old})
        self.folder.remove([JOURNAL])

    def _lock(self) -> AbstractContextManager[object]:
        return Store(self._out).folder.lock(_LOCK, lambda: None)

    def _read(self, path: str) -> bytes:
        return self.folder.read_if_present(path) or b""

    def _write(self, files: Mapping[str, bytes]) -> None:
        for path, data in files.items():
            if data:
                self.stamps[path] = self.folder.replace(path, data)
            else:
                self.folder.remove([path])
                self.stamps.pop(path, None)
