"""From a location, as a user types it, to a folder."""

import os
import posixpath
import re

from ifsce.errors import UsageError
from ifsce.storage.backends.disk import Disk
from ifsce.storage.backends.folders import Folder

Location = str | os.PathLike[str]

_S3 = "s3://"


def is_url(location: str) -> bool:
    """Of an absolute location."""
    return location.startswith(_S3)


def absolute(location: Location) -> str:
    """A form that means the same in every process, with `/`. Links stay as the user named them.

    A URL that could hold a secret is refused, and never repeated. So the result may be stored and shown.
    """
    if not isinstance(location, str | os.PathLike):
        raise UsageError(f"A path must be text or a Path, not {type(location).__name__}.")
    text = os.fspath(location)
    if start := re.match(r"s3://?", text, re.IGNORECASE):  # pathlib leaves one of the slashes
        return _url(text[start.end() :])
    if "://" in text:
        raise UsageError(
            "Only local paths and s3:// URLs can be used; for another S3 server, set AWS_ENDPOINT_URL."
        )
    if not text:
        raise UsageError("A path is empty; name a file or a folder.")
    return os.path.abspath(os.path.expanduser(text)).replace(os.sep, "/")  # noqa: PTH100, PTH111


def _url(text: str) -> str:
    bucket, _, key = text.partition("/")
    if not re.fullmatch(r"\w[\w.-]*", bucket, re.ASCII) or re.search(r"\?.*=", key):  # a lone ? is a glob's
        raise UsageError(
            "Write a URL as s3://BUCKET/KEY, with no user, password, port or query; "
            "credentials and the endpoint come from the AWS environment variables or profile."
        )
    return f"{_S3}{bucket}{posixpath.normpath('/' + key.lstrip('/'))}".rstrip("/")


def open_folder(location: Location) -> Folder:
    if not is_url(location := absolute(location)):
        return Disk(location)
    from ifsce.storage.backends.bucket import Bucket

    return Bucket(location)


def parent_and_name(location: str) -> tuple[str, str]:
    """Of an absolute location. A root is its own parent, and has no name."""
    parent, _, name = location.rpartition("/")
    if is_url(location):
        return (parent, name) if is_url(parent) else (location, "")
    return parent if "/" in parent else f"{parent}/", name


def split(location: str) -> tuple[Folder, str]:
    """The folder that holds an absolute location, and its name there."""
    parent, name = parent_and_name(location)
    return open_folder(parent), name


def exists(location: str) -> bool:
    folder, name = split(location)
    return folder.is_folder(name) or folder.entry(name) is not None


def resolved(location: str) -> str:
    """The same for every name of one place."""
    return location if is_url(location) else os.path.realpath(location).replace(os.sep, "/")


def is_within(location: str, folder: str) -> bool:
    return f"{location}/".startswith(f"{folder.rstrip('/')}/")
