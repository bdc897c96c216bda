"""A text file that names one input per line."""

import posixpath
from pathlib import PureWindowsPath

from ifsce.errors import UsageError
from ifsce.storage.locations import absolute, exists, split

SUFFIXES = (".txt", ".lst", ".list")


def read_path_list(location: str) -> list[str]:
    """The absolute locations. A relative path may start from the list's folder or from the current one."""
    folder, name = split(location)
    try:
        text = folder.read(name).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{location} is not UTF-8 text; save it again as UTF-8.") from None
    lines = enumerate(text.splitlines(), 1)
    return [_find(line, folder.location, f"line {n} of {location}") for n, line in lines if line.strip()]


def _find(line: str, home: str, where: str) -> str:
    bare = line.strip()
    # Windows quotes a copied path, and separates with backslashes; a real name may do the same.
    for path in (line, bare, bare.strip('"'), PureWindowsPath(bare.strip('"')).as_posix()):
        if not path:
            continue
        here = absolute(path)
        beside = here if "://" in path else absolute(posixpath.join(home, path))
        found = sorted(filter(exists, {here, beside}))
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"{bare!r} on {where} could be {found[0]} or {found[1]}; write the full path.")
    raise UsageError(f"{bare!r} on {where} does not exist; correct that line or remove it.")
