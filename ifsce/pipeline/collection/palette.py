"""`palette.json`: a model, with the names and colours that users give its classes."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, SupportsInt

from ifsce.errors import UsageError
from ifsce.pipeline.collection.fields import as_given, fields, list_of
from ifsce.pipeline.collection.lighting import Lighting
from ifsce.pipeline.collection.model import Model, model_of
from ifsce.pipeline.pixels.scale import EIGHT_BITS, Scale
from ifsce.settings import MOST_SHARED_CLASSES, Settings, values

FORMAT = 2
_MARK = "ifsce_palette"
_MOST_BYTES = 8_000_000


def first_name(label: int) -> str:
    """What a fit calls a class."""
    return f"class {label}"


class Entry(NamedTuple):
    name: str
    color: str  # #rrggbb
    id: int
    """Which of the model's classes it is, from 1."""
    ignore: bool = False
    note: str = ""
    """As JSON, since it may be any value; empty if there is none."""

    def content(self) -> dict[str, Any]:
        return {"name": self.name, "color": self.color, "ignore": self.ignore, "id": self.id} | _noted(
            self.note
        )


class Palette(NamedTuple):
    """Entries with equal names are one class, in the colour of the first. Labels follow the file's order."""

    entries: tuple[Entry, ...]
    model: Model
    light: str = "fixed"
    """`follow` if the light is taken out first: its change between images by `lighting`, and `falloff`."""
    falloff: str = "follow"
    """Then whether its fall-off across a frame is: `fixed` never, `auto` on clear evidence, or `follow`."""
    lighting: Lighting | None = None
    scale: Scale = EIGHT_BITS
    """The one scale of all the images."""
    bit_depth: int | None = None
    """That of 16-bit images, where `scale` does not describe them."""
    fit: tuple[tuple[str, str], ...] = ()
    """The settings that it was fitted with."""
    note: str = ""

    @classmethod
    def for_model(
        cls, model: Model, colors: Iterable[Iterable[SupportsInt]], names: Sequence[str] = (), **others: Any
    ) -> Self:
        """With the model's classes in their order. `colors` is (k, 3), and `others` are further fields."""
        entries = (
            Entry(names[label - 1] if names else first_name(label), values.hex_color(color), label)
            for label, color in enumerate(colors, 1)
        )
        return cls(tuple(entries), model, **others)

    @property
    def names(self) -> list[str]:
        """From label 1. An ignored class keeps its place."""
        return list(dict.fromkeys(entry.name for entry in self.entries))

    @property
    def colors(self) -> list[str]:
        """From label 1."""
        return [next(entry.color for entry in self.entries if entry.name == name) for name in self.names]

    @property
    def ignored(self) -> list[int]:
        """The labels whose pixels are left out. One entry decides for all that share its name."""
        return sorted({self.names.index(entry.name) + 1 for entry in self.entries if entry.ignore})

    @property
    def groups(self) -> list[int]:
        """For each class of the model, its label from 0."""
        return [self.names.index(entry.name) for entry in sorted(self.entries, key=lambda entry: entry.id)]

    @property
    def is_named(self) -> bool:
        """Whether somebody has named, merged, renumbered, ignored or annotated the classes."""
        return bool(self.note) or any(
            entry.name != first_name(label) or entry.ignore or entry.note
            for label, entry in enumerate(self.entries, 1)
        )

    def checked(self, settings: Settings) -> Self:
        """Refuse settings that ask for other classes."""
        settings.check_shareable()
        if settings.k not in (None, len(self.entries), len(self.names)):
            raise UsageError(f"The palette has {len(self.names)} classes, not {settings.k}; leave out k.")
        return self

    def content(self) -> dict[str, Any]:
        """What `of` reads."""
        return {
            _MARK: FORMAT,
            **_noted(self.note),
            "classes": [entry.content() for entry in self.entries],
            "light": self.light,
            "falloff": self.falloff,
            "fit": dict(self.fit),
            "scale": self.scale.content(),
            "bit_depth": self.bit_depth or "auto",
            **({"lighting": self.lighting.content()} if self.lighting else {}),
            "model": self.model.content(),
        }

    def encode(self) -> bytes:
        # A note may hold half of a surrogate pair, which only JSON's own escape can write.
        return f"{json.dumps(self.content(), indent=2, ensure_ascii=False)}\n".encode(
            errors="backslashreplace"
        )

    @classmethod
    def decode(cls, file: bytes, where: str) -> Self:
        """Read the file as any editor saves it. `where` names it in errors."""
        try:
            if len(file) > _MOST_BYTES:
                raise ValueError("it is over 8 MB")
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
        """Read any format. Raises ValueError, with a clause that says what is wrong."""
        if not (isinstance(content, dict) and _MARK in content):
            raise ValueError("it does not come from a run with `--classes collection` or `--examples`")
        if content[_MARK] == 1:
            from ifsce.pipeline.collection.format_1 import upgraded

            content = upgraded(content)
        elif content[_MARK] != FORMAT:
            raise ValueError(f"this release reads formats up to {FORMAT}; upgrade ifsce")
        parsers: dict[str, values.Parser] = {
            _MARK: as_given,
            "classes": list_of(as_given, 1, MOST_SHARED_CLASSES),
            "model": lambda model: json.dumps(model, sort_keys=True),
            "light": values.one_of("fixed", "follow"),
            "falloff": values.one_of("fixed", "auto", "follow"),
            "lighting": Lighting.read,
            "scale": Scale.of,
            "bit_depth": values.auto_or(values.whole(6, 16)),
            "fit": _settings,
            "note": json.dumps,
        }
        _, listed, text, *others = fields(content, parsers, "the file", cls._field_defaults)
        palette = cls(tuple(_entry(each, n) for n, each in enumerate(listed, 1)), model_of(text), *others)
        if sorted(entry.id for entry in palette.entries) != list(range(1, palette.model.k + 1)):
            raise ValueError(
                f"its classes must have each 'id' from 1 to {palette.model.k} once; "
                "to be rid of a class, merge or ignore it"
            )
        if name := _repeated(name.casefold() for name in palette.names):
            raise ValueError(f"two names for {name!r} differ only in case; make them equal to merge them")
        return palette


def _entry(content: Any, number: int) -> Entry:
    parsers: dict[str, values.Parser] = {
        "name": _name,
        "color": lambda value: values.hex_color(values.color(value)),
        "id": values.whole(1, MOST_SHARED_CLASSES),
        "ignore": values.switch,
        "note": json.dumps,
    }
    return Entry(*fields(content, parsers, f"class {number}", Entry._field_defaults))


def _noted(note: str) -> dict[str, Any]:
    return {"note": json.loads(note)} if note else {}


def _repeated(words: Iterable[str]) -> str | None:
    return next((word for word, count in Counter(words).items() if count > 1), None)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if key := _repeated(key for key, _ in pairs):
        raise ValueError(f"it gives {key!r} twice in one place; remove one")
    return dict(pairs)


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
