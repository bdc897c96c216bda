"""Files as Windows treats them: for real there, and imitated elsewhere."""

import errno
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from ifsce.storage.backends import windows


@contextmanager
def held_open(path):
    """Meanwhile, the file can be read, but neither replaced nor removed."""

    def refusing(call):
        def refused(*paths):
            if Path(paths[-1]) == path and not file.closed:
                raise PermissionError(errno.EACCES, "Access is denied")
            return call(*paths)

        return refused

    with path.open("rb") as file, pytest.MonkeyPatch.context() as patch:
        if not windows.IS_WINDOWS:
            patch.setattr(windows, "IS_WINDOWS", True)
            patch.setattr(windows, "unlimited", str)
            patch.setattr(windows, "change_time", lambda path: Path(path).stat().st_ctime_ns)
            patch.setattr(os, "replace", refusing(os.replace))
            patch.setattr(os, "unlink", refusing(os.unlink))
        yield file
