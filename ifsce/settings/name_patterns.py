"""Columns taken from an image's path, by a pattern such as `{genotype}_{date}`."""

import re
from unicodedata import normalize

_FIELD = re.compile(r"\{ *([^\W\d][\w .-]*?)? *(?:: *([1-9]\d{0,2}) *)?\}|\*")
_SUFFIX = re.compile(r"(?:\.ome)?\.[^\W_]+$", re.IGNORECASE)
_MOST_FIELDS = 16
_FORM = "a pattern such as '{genotype}_{date}'"


class NamePattern:
    """`{name}` takes text within one folder's or file's name, `{name:8}` just 8 characters, and `*` skips.

    A pattern fits the end of a path, from the start of a name. A bad one raises ValueError, as in `values`.
    """

    def __init__(self, pattern: str) -> None:
        parts = _FIELD.split(normalize("NFC", pattern).replace("\\", "/"))
        self._texts, self._fields = parts[::3], list(zip(parts[1::3], parts[2::3], strict=True))
        self.columns: list[str] = [name for name, _ in self._fields if name]
        if not self.columns or len(self._fields) > _MOST_FIELDS or re.search("[{}]", "".join(self._texts)):
            raise ValueError(_FORM)
        if len(set(self.columns)) < len(self.columns):
            raise ValueError(f"{_FORM}, with each column once")
        for (_, width), between, (_, next_width) in zip(
            self._fields, self._texts[1:], self._fields[1:], strict=False
        ):
            if not (width or between or next_width):
                raise ValueError(f"{_FORM}, with text between two columns, or a width as in {{row:1}}")
        marks = re.escape("".join(char for char in "".join(self._texts) if not char.isalnum()))
        self._strict, self._shortest, self._longest = map(self._compile, (f"[^/{marks}]+", "[^/]+?", "[^/]+"))

    def _compile(self, column: str) -> re.Pattern[str]:
        pieces = [re.escape(self._texts[0])]
        for (name, width), text in zip(self._fields, self._texts[1:], strict=True):
            taken = f"[^/]{{{width}}}" if width else column if name else "[^/]*"
            pieces += [f"({taken})" if name else taken, re.escape(text)]
        return re.compile("".join(pieces), re.IGNORECASE)

    def readings(self, file: str, plane: str = "") -> list[tuple[str, ...]]:
        """The columns' values: none if the path does not fit, and two if it fits in more than one way.

        `plane` is what follows the file in a plane's path, such as `/t03`. A pattern need not mention it.
        A reading in which no value holds a separator of the pattern counts as the only one.
        """
        file = normalize("NFC", file)
        stem, depth = _SUFFIX.sub("", file), "".join(self._texts).count("/") + 1
        endings = [file] if _SUFFIX.search(self._texts[-1]) else []  # the user has typed the suffix too
        for path in *endings, stem, stem + plane:
            end = "/".join(path.split("/")[-depth:])
            for expressions in [self._strict], [self._shortest, self._longest]:
                if found := [match.groups() for each in expressions if (match := each.fullmatch(end))]:
                    return list(dict.fromkeys(found))
        return []

    def values(self, file: str, plane: str = "") -> tuple[str, ...]:
        """Empty ones, unless there is just one reading."""
        found = self.readings(file, plane)
        return found[0] if len(found) == 1 else ("",) * len(self.columns)
