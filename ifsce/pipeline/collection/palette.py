"""`palette.json`: a collection's classes, with the names and colours that users give them."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from ifsce.errors import UsageError
from ifsce.pipeline.collection.model import FARTHEST, Model, Triple
from ifsce.settings import MOST_SHARED_CLASSES, Settings, values

FORMAT = 1
_MARK = "ifsce_palette"
_MOST_BYTES = 1_000_000
_COORDINATE, _DISTANCE = values.number(-FARTHEST, FARTHEST), values.number(0, FARTHEST)


def first_name(label: int) -> str:
    """What a fit calls a class."""
    return f"class {label}"


class Entry(NamedTuple):
    name: str
    color: str  # #rrggbb
    centers: tuple[Triple, ...]
    spreads: tuple[float, ...]


class Palette(NamedTuple):
    """Entries with equal names are one class, in the colour of the first. Labels follow the file's order."""

    entries: tuple[Entry, ...]
    space: str
    light: tuple[Triple, ...]
    drift: float
    reach: float
    bit_depth: int | None
    """The scale of 16-bit images, if the collection had any."""
    fit: tuple[tuple[str, str], ...]
    """The settings that it was fitted with."""

    @property
    def names(self) -> list[str]:
        """From label 1."""
        return list(dict.fromkeys(entry.name for entry in self.entries))

    @property
    def is_named(self) -> bool:
        """Whether somebody has named, merged or renumbered the classes."""
        return any(entry.name != first_name(label) for label, entry in enumerate(self.entries, 1))

    @property
    def colors(self) -> list[str]:
        """From label 1."""
        return [next(entry.color for entry in self.entries if entry.name == name) for name in self.names]

    @property
    def model(self) -> Model:
        """The same whatever the entries' order, names and colours, so that no such edit outdates a stage."""
        parts = (
            (*part, owner)
            for owner, entry in enumerate(self._by_center())
            for part in zip(entry.centers, entry.spreads, strict=True)
        )
        centers, spreads, classes = zip(*sorted(parts), strict=True)
        return Model(self.space, centers, spreads, self.light, self.drift, classes, self.reach)

    @property
    def groups(self) -> list[int]:
        """For each class of the model, its label from 0."""
        return [self.names.index(entry.name) for entry in self._by_center()]

    def _by_center(self) -> list[Entry]:
        return sorted(self.entries, key=lambda entry: min(entry.centers))

    def checked(self, settings: Settings) -> Self:
        """Refuse settings that ask for other classes."""
        settings.check_shareable()
        if settings.k not in (None, len(self.entries), len(self.names)):
            raise UsageError(f"The palette has {len(self.names)} classes, not {settings.k}; leave out k.")
        if settings.space not in (None, self.space):
            raise UsageError(f"The palette's space is {self.space}, not {settings.space}; leave out space.")
        return self

    def content(self) -> dict[str, Any]:
        """What `of` reads."""
        return {
            _MARK: FORMAT,
            "classes": [
                entry._asdict() | {"centers": list(map(list, entry.centers)), "spreads": list(entry.spreads)}
                for entry in self.entries
            ],
            "space": self.space,
            "light": list(map(list, self.light)),
            "drift": self.drift,
            "reach": self.reach,
            "bit_depth": self.bit_depth or "auto",
            "fit": dict(self.fit),
        }

    def encode(self) -> bytes:
        return f"{json.dumps(self.content(), indent=2, ensure_ascii=False)}\n".encode()

    @classmethod
    def decode(cls, file: bytes, where: str) -> Self:
        """Read the file as any editor saves it. `where` names it in errors."""
        try:
            if len(file) > _MOST_BYTES:
                raise ValueError("it is over 1 MB")
            return cls.of(json.loads(file, object_pairs_hook=_without_repeats))
        except UnicodeDecodeError:
            fault = "it is not Unicode text; save it again as UTF-8"
        except json.JSONDecodeError as error:
            fault = (
                f"it is not valid JSON at line {error.lineno}, column {error.colno}; "
                "look there for a curly quote, a comment, or a comma too many or too few"
            )
        except RecursionError:
            fault = "its brackets nest too deeply"
        except ValueError as error:
            fault = str(error)
        raise UsageError(f"{where} cannot be used as a palette: {fault}.")

    @classmethod
    def of(cls, content: Any) -> Self:
        """Raises ValueError, with a clause that says what is wrong."""
        if not (isinstance(content, dict) and _MARK in content):
            raise ValueError("it does not come from a run with `--classes collection`")
        if content[_MARK] != FORMAT:
            raise ValueError(f"this release reads only format {FORMAT}; upgrade ifsce")
        parsers: dict[str, values.Parser] = {
            _MARK: int,
            "classes": _list_of(lambda entry: entry, 1, MOST_SHARED_CLASSES),
            "space": values.one_of("rgb", "lab"),
            "light": _list_of(_point, 3, 3),
            "drift": values.number(0.001, FARTHEST),
            "reach": _DISTANCE,
            "bit_depth": values.auto_or(values.whole(6, 16)),
            "fit": _settings,
        }
        _, listed, *others = _fields(content, parsers, "the file")
        parsers = {
            "name": _name,
            "color": _color,
            "centers": _list_of(_point, 1, 2),
            "spreads": _list_of(_DISTANCE, 1, 2),
        }
        entries = tuple(Entry(*_fields(each, parsers, f"class {n}")) for n, each in enumerate(listed, 1))
        if any(len(entry.centers) != len(entry.spreads) for entry in entries):
            raise ValueError("each class must have a spread for each center")
        if _repeated(str(center) for entry in entries for center in entry.centers):
            raise ValueError("two classes have the same center; remove one")
        palette = cls(entries, *others)
        if name := _repeated(name.casefold() for name in palette.names):
            raise ValueError(f"two names for {name!r} differ only in case; make them equal to merge them")
        return palette


def _repeated(words: Iterable[str]) -> str | None:
    return next((word for word, count in Counter(words).items() if count > 1), None)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if key := _repeated(key for key, _ in pairs):
        raise ValueError(f"it gives {key!r} twice in one place; remove one")
    return dict(pairs)


def _fields(content: Any, parsers: Mapping[str, values.Parser], owner: str) -> list[Any]:
    """The value of each key. Any other key but `note` is refused, since it would seem to have an effect."""
    if not isinstance(content, dict):
        raise ValueError(f"{owner} must be in curly brackets")
    for key in content.keys() - {*parsers, "note"}:
        raise ValueError(f"{owner} has the key {key!r}, but the keys are {', '.join(parsers)} and note")
    parsed = []
    for key, parse in parsers.items():
        if key not in content:
            raise ValueError(f"{owner} has no {key!r}")
        try:
            parsed.append(parse(content[key]))
        except ValueError as error:
            raise ValueError(f"{key!r} in {owner} must be {error}") from None
    return parsed


def _settings(value: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise ValueError("settings in curly brackets")
    return tuple(sorted((name, str(setting)) for name, setting in value.items()))


def _name(value: Any) -> str:
    """Names that look alike are equal, however an editor spells their spaces and accents."""
    name = unicodedata.normalize("NFC", " ".join(value.split())) if isinstance(value, str) else ""
    name = name.strip("\u200b\u2060\ufeff ")
    if not 0 < len(name) <= 200 or any(unicodedata.category(char) in ("Cc", "Cs") for char in name):
        raise ValueError("1 to 200 characters of text, in quotes")
    return name


def _color(value: Any) -> str:
    return values.hex_color(values.color(value))


def _point(value: Any) -> Any:
    return _list_of(_COORDINATE, 3, 3)(value)


def _list_of(parse: values.Parser, fewest: int, most: int) -> values.Parser:
    def parse_all(value: Any) -> tuple[Any, ...]:
        if not (isinstance(value, list) and fewest <= len(value) <= most):
            raise ValueError(f"a list of {fewest} to {most}" if fewest < most else f"a list of {most}")
        return tuple(map(parse, value))

    return parse_all
