"""From a location, as a user types it, to a folder."""

import os

from ifsce.errors import UsageError
from ifsce.storage.disk import Disk
from ifsce.storage.folders import Folder

Location = str | os.PathLike[str]


def absolute(location: Location) -> str:
    """A form that means the same in every process, with `/`. Links stay as the user named them."""
    text = os.fspath(location)
    if "://" in text:
        raise UsageError(f"{text.partition('://')[0]}:// locations are not supported; give a local path.")
    if not text:
        raise UsageError("A path is empty; name a file or a folder.")
    return os.path.abspath(os.path.expanduser(text)).replace(os.sep, "/")  # noqa: PTH100, PTH111


def open_folder(location: Location) -> Folder:
    return Disk(absolute(location))


def split(location: str) -> tuple[Folder, str]:
    """The folder that holds an absolute location, and its name there."""
    parent, _, name = location.rpartition("/")
    return open_folder(f"{parent}/"), name


def exists(location: str) -> bool:
    folder, name = split(location)
    return folder.entry(name) is not None or folder.is_folder(name)


def resolved(location: str) -> str:
    """The same for every name of one place."""
    return os.path.realpath(location).replace(os.sep, "/")


def is_within(location: str, folder: str) -> bool:
    return f"{location}/".startswith(f"{folder.rstrip('/')}/")
