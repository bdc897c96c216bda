"""How every table is written: UTF-8 that Excel reads, in which a user's text is never a formula."""

import codecs
import csv
import io
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from ifsce.storage.backends.folders import CHUNK

Block = Mapping[str, Any]
"""Some rows by column: each an array of numbers, booleans or Python strings, or one string for them all."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", " ")
_NUMBER = "%.10g"
_ROWS_AT_ONCE = 8192


def guarded(text: str, column: str = "") -> str:
    """With something before it, if a spreadsheet would take it for a formula."""
    return ("./" if column == "path" else "'") + text if text.startswith(_FORMULA_STARTS) else text


def rounded(number: float) -> float:
    """To the digits that a table shows."""
    return float(_NUMBER % number)


def _encoded(text: str) -> bytes:
    """A file name need not be valid UTF-8, but the table must be."""
    return text.encode(errors="backslashreplace")


def _lines(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _mark(is_ascii: bool) -> bytes:
    """Excel needs a byte-order mark to see UTF-8. ASCII gets none, as it trips some other readers."""
    return b"" if is_ascii else codecs.BOM_UTF8


def to_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    data = _encoded(_lines(rows))
    return _mark(data.isascii()) + data


def stream_csv(header: Sequence[str], blocks: Iterable[Block]) -> Iterator[bytes]:
    """A table of any length, in chunks. It waits on disk, since its start depends on all of its text."""
    with tempfile.TemporaryFile() as file:
        file.write(start := _encoded(_lines([list(map(guarded, header))])))
        is_ascii = start.isascii()
        for block in blocks:
            for data in map(_encoded, _block_lines(header, block)):
                is_ascii &= data.isascii()
                file.write(data)
        file.seek(0)
        yield _mark(is_ascii)
        yield from iter(partial(file.read, CHUNK), b"")


def _block_lines(header: Sequence[str], block: Block) -> Iterator[str]:
    """One format for a whole row takes a third of the time of `csv.writer`."""
    forms, arrays = [], []
    for name in header:
        if isinstance(values := block[name], str):
            forms.append(_cell(values, name).replace("%", "%%"))
            continue
        if values.dtype.kind == "f" and (values != values).any():
            values = values.astype(object)
        forms.append({"f": _NUMBER, "i": "%d"}.get(values.dtype.kind, "%s"))
        arrays.append(values)
    line = ",".join(forms) + "\r\n"
    for start in range(0, len(arrays[0]), _ROWS_AT_ONCE):
        some = (values[start : start + _ROWS_AT_ONCE] for values in arrays)
        columns = (map(_cell, each) if each.dtype == object else each.tolist() for each in some)
        yield "".join(map(line.__mod__, zip(*columns, strict=True)))


@lru_cache(maxsize=_ROWS_AT_ONCE)
def _cell(value: str | float, column: str = "") -> str:
    if not isinstance(value, str):
        return "" if math.isnan(value) else _NUMBER % value
    text = guarded(value, column)
    return text if text.lstrip("#").isalnum() or not text else _lines([[text]]).removesuffix("\r\n")
