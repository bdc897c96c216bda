"""How a setting is declared."""

from dataclasses import field
from typing import Any

from ifsce.settings import values


def setting(
    default: Any,
    parse: values.Parser,
    form: str,
    summary: str,
    *,
    advanced: bool = False,
    refits: bool = False,
    incidental: bool = False,
) -> Any:
    """Declare a setting. `form` shows its value in `--help`; a switch has none.

    With `refits`, a change to it asks for a new fit of a collection's classes. An `incidental` one decides
    how a run goes, and not what it finds in an image.
    """
    traits = {"advanced": advanced, "refits": refits, "incidental": incidental}
    return field(default=default, metadata={"parse": parse, "form": form, "summary": summary} | traits)


def flag_of(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
