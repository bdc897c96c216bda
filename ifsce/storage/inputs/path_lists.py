"""A text file that names one input per line."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from unicodedata import normalize

from ifsce.errors import UsageError
from ifsce.settings.config import decode_text
from ifsce.storage.backends.locations import absolute, exists, split
from ifsce.storage.inputs.formats import IMAGE_SUFFIXES

SUFFIXES = (".txt", ".lst", ".list")


def read_path_list(location: str) -> list[str]:
    """The absolute locations. A relative path may start from the list's folder or from the current one."""
    return [_find(*line) for line in _lines(location)]


def is_path_list(location: str) -> bool:
    """Whether any line names an image, or something that exists. Notes and annotations have none."""
    for line, home, where in _lines(location):
        with suppress(UsageError):
            if posixpath.splitext(_bare(line))[1].lower() in IMAGE_SUFFIXES or _find(line, home, where):
                return True
    return False


def _lines(location: str) -> Iterator[tuple[str, str, str]]:
    """Each line that is not blank, with the list's folder and the words that name the line."""
    folder, name = split(location)
    for number, line in enumerate(decode_text(folder.read(name), location).split("\n"), 1):
        if _bare(line):
            yield line, folder.location, f"line {number} of {location}"


def _bare(line: str) -> str:
    """Windows puts a copied path in double quotes, and other systems in single ones."""
    line = line.strip()
    return line[1:-1] if line[:1] == line[-1:] and line.startswith(('"', "'")) else line


def _find(line: str, home: str, where: str) -> str:
    bare = _bare(line)
    if "://" in (remote := bare if "://" in bare else posixpath.join(home, bare)):
        return absolute(remote)  # `discover` looks for objects in bulk, not with a request per line
    # A real name may have spaces around it, quotes or backslashes, so the line as written comes first.
    # Last come the two ways of storing an accent.
    plain = bare.replace("\\", "/")
    for path in dict.fromkeys(
        (line, line.strip(), bare, plain, normalize("NFC", plain), normalize("NFD", plain))
    ):
        found = sorted(filter(exists, {absolute(path), absolute(posixpath.join(home, path))}))
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"{bare!r} on {where} could be {found[0]} or {found[1]}; write the full path.")
    raise UsageError(f"{bare!r} on {where} does not exist; correct that line or remove it.")
