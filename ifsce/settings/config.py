"""Settings from a TOML file."""

import io
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ifsce.errors import UsageError
from ifsce.settings.measures import is_grid


def decode_text(data: bytes, name: str) -> str:
    """A user's text file, with plain line ends: UTF-8, or the UTF-16 that PowerShell writes."""
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace").read()
    if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text:
        raise UsageError(f"{name} is not UTF-8 text; save it again as UTF-8.")
    return text


def _is_local(location: str) -> bool:
    return "://" not in location and not is_grid(location)


def read_config(file: str | os.PathLike[str], paths: Collection[str]) -> dict[str, Any]:
    """The settings by name. Those that are `paths` start from the file's own folder."""
    import tomllib

    path = Path(file).expanduser()
    try:
        written = tomllib.loads(decode_text(path.read_bytes(), f"The config file {file}"))
    except OSError as error:
        raise UsageError(f"The config file {file} cannot be read: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"The config file {file} is not valid TOML: {error}; "
            "text needs straight quotes, and a path with backslashes single ones."
        ) from None
    options: dict[str, Any] = {}
    for key, value in written.items():
        if (name := key.replace("-", "_")) in options:
            raise UsageError(f"The config file {file} sets {name} twice; remove one.")
        if name in paths and isinstance(value, str) and value.strip() and _is_local(value):
            if not value.isprintable():  # TOML has read the \t of "C:\truth" as a tab
                raise UsageError(f"{key} in {file} has a backslash in double quotes; use single quotes.")
            value = str(path.parent / Path(value.replace("\\", "/")).expanduser())
        options[name] = value
    return options
