"""How a setting is declared."""

from dataclasses import field, fields
from typing import Any

from ifsce.errors import UsageError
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


def parse_fields(settings: Any) -> None:
    """Put each field of a new dataclass of settings into its canonical form."""
    for declared in fields(settings):
        given = getattr(settings, declared.name)
        try:
            parsed = declared.default if given is None else declared.metadata["parse"](given)
        except ValueError as error:
            raise UsageError(f"{declared.name} must be {error}, not {given!r}.") from None
        object.__setattr__(settings, declared.name, parsed)


def flag_of(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
