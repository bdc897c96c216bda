"""A text file that names one input per line."""

import io
import posixpath

from ifsce.errors import UsageError
from ifsce.storage.locations import absolute, exists, split

SUFFIXES = (".txt", ".lst", ".list")


def read_path_list(location: str) -> list[str]:
    """The absolute locations. A relative path may start from the list's folder or from the current one."""
    folder, name = split(location)
    text = folder.read(name).decode("utf-8-sig", errors="replace")
    if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text:
        raise UsageError(f"{location} is not UTF-8 text; save it again as UTF-8.")
    lines = enumerate(io.StringIO(text, newline=None).read().split("\n"), 1)
    return [_find(line, folder.location, f"line {n} of {location}") for n, line in lines if _bare(line)]


def _bare(line: str) -> str:
    """Windows puts a copied path in quotes."""
    return line.strip().strip('"')


def _find(line: str, home: str, where: str) -> str:
    bare = _bare(line)
    if "://" in (remote := bare if "://" in bare else posixpath.join(home, bare)):
        return absolute(remote)  # `discover` looks for objects in bulk, not with a request per line
    # A real name may have spaces around it, quotes or backslashes, so the line as written comes first.
    for path in dict.fromkeys((line, line.strip(), bare, bare.replace("\\", "/"))):
        found = sorted(filter(exists, {absolute(path), absolute(posixpath.join(home, path))}))
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"{bare!r} on {where} could be {found[0]} or {found[1]}; write the full path.")
    raise UsageError(f"{bare!r} on {where} does not exist; correct that line or remove it.")
