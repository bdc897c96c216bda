"""Checking the JSON of a file that users edit. Each fault raises ValueError, with a clause that names it."""

from collections.abc import Mapping
from typing import Any

from ifsce.settings.values import Parser


def fields(
    content: Any, parsers: Mapping[str, Parser], owner: str, defaults: Mapping[str, Any] | None = None
) -> list[Any]:
    """The value of each key. Any other key is refused, since it would seem to have an effect."""
    if not isinstance(content, dict):
        raise ValueError(f"{owner} must be in curly brackets")
    for key in content.keys() - parsers.keys():
        raise ValueError(f"{owner} has the key {key!r}, but the keys are {', '.join(parsers)}")
    parsed = []
    for key, parse in parsers.items():
        try:
            parsed.append(parse(content[key]) if key in content else (defaults or {})[key])
        except KeyError:
            raise ValueError(f"{owner} has no {key!r}") from None
        except ValueError as error:
            raise ValueError(f"{key!r} in {owner} must be {error}") from None
    return parsed


def list_of(parse: Parser, fewest: int, most: int) -> Parser:
    def parse_all(value: Any) -> tuple[Any, ...]:
        if not (isinstance(value, list) and fewest <= len(value) <= most):
            raise ValueError(f"a list of {fewest} to {most}" if fewest < most else f"a list of {most}")
        return tuple(map(parse, value))

    return parse_all


def as_given(value: Any) -> Any:
    return value
